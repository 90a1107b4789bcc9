//! What people and other programs do to a SQLite store's files.

use std::fs;

use rusqlite::Connection;
use threadworks_durable::{ErrorKind, Mode, Producer, Store};

use crate::logs::Log;
use crate::place::{Place, dead_letters, drain, drain_with, fill, first_attempts, gated, impatient, threads};
use crate::waiting::{DEADLINE, until};

#[cfg(unix)]
#[test]
fn files_that_were_deleted_and_made_anew_acknowledge_nothing() {
    for suffixes in [&["", "-wal", "-shm"][..], &["-wal"], &["-shm"]] {
        let place = Place::sqlite();
        let producer = Producer::new(&place.open());
        producer.enqueue(0).unwrap();
        for suffix in suffixes {
            let path = format!("{}{suffix}", place.location);
            fs::remove_file(&path).unwrap();
            fs::write(&path, "").unwrap();
        }
        let refusal = producer.enqueue(1).unwrap_err();
        let words = format!("jobs.db{} was deleted", suffixes[0]);
        assert!(refusal.kind() == ErrorKind::NotFound && refusal.to_string().contains(&words), "{refusal}");
        assert_eq!(producer.store().stats().unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn a_program_that_copies_its_own_store_loses_nothing_to_a_visitor() {
    use std::io::Write;

    let place = Place::sqlite();
    let mut owner = crate::child::Child::copier(&place);
    owner.echoed.reach(1);
    assert_eq!(place.sql("SELECT count(*) FROM jobs"), 50);
    assert_eq!(place.open().stats().unwrap().backlog, 50);
    let mut input = owner.input();
    input.write_all(b"go on\n").unwrap();
    owner.echoed.reach(2);
    owner.kill();
    assert_eq!(drain(&place.open()), first_attempts(0..100));
}

#[test]
fn a_store_that_is_closed_is_one_whole_file() {
    let place = Place::sqlite();
    let stores = [place.open(), place.open()];
    fill(&stores[0], 0..3);
    drop(stores);
    let names: Vec<_> = fs::read_dir(place.file("")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, ["jobs.db"]);
}

#[test]
fn a_backup_holds_every_job_and_counts_no_crash_for_the_running_ones() {
    let (place, pool) = (Place::sqlite(), threads(1));
    let (store, log) = (place.open(), Log::about(place.file("backup.db").to_str().unwrap()));
    fill(&store, [99]);
    assert!(impatient(&store, 1).start(&pool, |_, _| Err("no".into())).unwrap().wait_empty(DEADLINE));
    let (_queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    fill(&store, 0..3);
    seen.reach(1);
    store.backup_to(place.file("backup.db")).unwrap();
    gate.open();

    let restored = Store::options().open_existing(place.file("backup.db")).unwrap();
    assert_eq!(dead_letters(&restored), dead_letters(&store));
    assert_eq!((drain_with(impatient(&restored, 1)), log.count("poison")), (vec![(0, 2), (1, 1), (2, 1)], 0));
}

#[test]
fn a_backup_overwrites_nothing() {
    let place = Place::sqlite();
    let store = place.open();
    fs::write(place.file("old.db-wal"), "left over").unwrap();
    for (name, words) in [("jobs.db", "jobs.db exists"), ("old.db", "old.db-wal exists"), ("no/b.db", "cannot back")] {
        let error = store.backup_to(place.file(name)).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert_eq!(fs::read_dir(place.file("")).unwrap().count(), 4);
}

#[test]
fn a_sqlite_url_opens_the_file_that_it_names() {
    let place = Place::sqlite();
    let path = &place.location;
    assert_eq!(Store::open(format!("file:{path}?mode=rw")).unwrap_err().kind(), ErrorKind::NotFound);
    for (job, url) in (0..).zip([format!("file:{path}?mode=rwc"), format!("sqlite:{path}"), format!("sqlite://{path}")])
    {
        fill(&Store::open(url).unwrap(), [job]);
    }
    assert_eq!(drain(&place.open()), first_attempts(0..3));
}

#[test]
fn a_store_that_is_open_for_reading_follows_its_owner_and_makes_no_file() {
    let place = Place::sqlite();
    fill(&place.open(), [0]);
    let reader = Store::open(format!("file:{}?mode=ro", place.location)).unwrap();
    assert_eq!((reader.stats().unwrap().backlog, fs::read_dir(place.file("")).unwrap().count()), (1, 1));
    assert!(Producer::new(&reader).enqueue(1).unwrap_err().to_string().contains("only for reading"));
    let owner = place.open();
    fill(&owner, [1]);
    assert_eq!(reader.stats().unwrap().backlog, 2);
}

#[test]
fn a_store_in_memory_is_private_and_works_like_any_other() {
    crate::logs::record();
    let (store, other, pool) = (Store::open(":memory:").unwrap(), Store::open(":memory:").unwrap(), threads(2));
    fill(&store, 0..4);
    assert_eq!(other.stats().unwrap().backlog, 0);
    let (first, seen, gate) = gated(&store, &pool, Mode::Durable);
    seen.reach(2);
    assert_eq!(first.shutdown_timeout(std::time::Duration::ZERO).unwrap_err().still_running(), 2);
    gate.open();
    assert_eq!(drain(&store), first_attempts(2..4));
}

#[test]
fn a_process_that_keeps_the_write_lock_is_named() {
    let (place, pool) = (Place::sqlite(), threads(1));
    let (log, store) = (Log::about(&place.location), place.open());
    fill(&store, [0]);
    let frozen = Connection::open(&place.location).unwrap();
    frozen.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    log.wait_for("frozen or has left a transaction open");
    if cfg!(all(target_os = "linux", target_pointer_width = "64")) {
        assert_eq!(log.count(&format!("process {} has kept", std::process::id())), 1);
    }
    drop(frozen);
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!((seen.all(), log.count("on hold")), (first_attempts(0..1), 1));
}

#[test]
fn a_reader_that_makes_the_log_grow_is_reported_once() {
    let place = Place::sqlite();
    let (log, store) = (Log::about(&place.location), place.open());
    let add_megabytes = |count| fill(&store, vec!["x".repeat(1_000_000); count]);
    add_megabytes(20);
    assert_eq!(log.count("until a reader ends"), 0);

    let reader = Connection::open(&place.location).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM totals").unwrap();
    add_megabytes(20);
    add_megabytes(2);
    assert_eq!(log.count("until a reader ends"), 1);
    drop(reader);
    until("the log is short again", || {
        fill(&store, [0]);
        log.count("no longer grows") == 1
    });
}
