//! What is particular to the SQLite store.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{fs, thread};

use rusqlite::Connection;
use threadworks_durable::{ErrorKind, Mode, Producer, Store};

use crate::place::{Place, drain, fill, first_attempts, gated, gated_with, impatient, threads};
use crate::waiting::{DEADLINE, until};

#[cfg(unix)]
#[test]
fn two_processes_never_hold_one_job_even_when_one_is_frozen() {
    use crate::child::{Child, journal};
    use crate::worker::Chore;
    const LEASE: Duration = Duration::from_millis(100);

    let place = Place::sqlite();
    let store = place.open();
    fill(&store, [Chore::Await(place.file("release"))]);
    let mut old = Child::worker(&place, LEASE, 10);
    until("the old process runs its job", || journal(&place).len() == 1);
    old.signal("STOP");

    // The new process knows the file by another name.
    let mut linked = Place::sqlite();
    std::os::unix::fs::symlink(&place.location, linked.file("link.db")).unwrap();
    std::os::unix::fs::symlink(place.file("journal"), linked.file("journal")).unwrap();
    linked.location = linked.file("link.db").to_str().unwrap().to_owned();
    let mut new = Child::worker(&linked, LEASE, 10);
    new.echoed.reach(1);
    // The freeze outlasts the lease and two of the new process's sweeps for dead consumers, which are 500 ms apart.
    thread::sleep(12 * LEASE);
    assert_eq!(journal(&place).len(), 1);
    old.signal("CONT");

    fill(&store, (0..300).map(Chore::Quick));
    until("both have run the rest", || store.stats().unwrap().backlog == 1);
    old.kill();
    until("the new process has taken over", || journal(&place).len() == 302);
    fs::write(place.file("release"), "").unwrap();
    assert!(new.finish().success());

    let runs = journal(&place);
    assert_eq!(runs.iter().map(|run| &run.chore).collect::<BTreeSet<_>>().len(), 301);
    assert_eq!((&runs[301].chore, runs[301].attempt, runs[301].process), (&runs[0].chore, 2, new.id()));
}

#[test]
fn poison_jobs_of_two_queues_in_one_process_take_turns() {
    let (places, pool) = ([Place::sqlite(), Place::sqlite()], threads(8));
    let queues = places.each_ref().map(|place| {
        // Its job 2 has been through a crash, which makes it a poison job where one attempt is allowed.
        fs::copy(crate::formats::fixture("version-1.db"), &place.location).unwrap();
        gated_with(impatient(&place.open(), 1), &pool)
    });
    let suspects_begun = || queues.iter().filter(|(_, seen, _)| seen.all().contains(&(2, 2))).count();
    until("both have begun a job", || queues.iter().all(|(_, seen, _)| !seen.all().is_empty()));
    let at_once = suspects_begun();
    queues.iter().for_each(|(_, _, gate)| gate.open());
    assert!(queues.iter().all(|(queue, ..)| queue.wait_empty(DEADLINE)));
    assert!(at_once < 2, "both poison jobs ran at once");
    assert_eq!(suspects_begun(), 2);
}

#[test]
fn jobs_that_are_deleted_by_hand_keep_their_keys_moving_and_wrong_totals_are_mended() {
    let place = Place::sqlite();
    let store = place.open();
    for job in 0..3 {
        Producer::new(&store).job(job).key("k").enqueue().unwrap();
    }
    let changes = "DELETE FROM jobs WHERE state = 'ready'; UPDATE totals SET backlog = 99";
    Connection::open(&place.location).unwrap().execute_batch(changes).unwrap();
    assert_eq!(drain(&store), first_attempts(1..3));
}

#[test]
fn calls_that_wait_for_a_locked_file_give_up_together() {
    let place = Place::sqlite();
    let (store, frozen) = (place.open(), Connection::open(&place.location).unwrap());
    let id = Producer::new(&store).enqueue(0).unwrap();
    frozen.execute_batch("BEGIN IMMEDIATE").unwrap();
    let began = std::time::Instant::now();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(store.cancel(id).unwrap_err().to_string().contains("locked")));
        }
    });
    // One after another, they would take 20 s.
    assert!(began.elapsed() < Duration::from_secs(10));
}

#[test]
fn many_may_create_one_file_at_once() {
    let place = Place::sqlite();
    thread::scope(|scope| {
        for job in 0..8 {
            let place = &place;
            scope.spawn(move || fill(&place.open(), [job]));
        }
    });
    assert_eq!(drain(&place.open()).len(), 8);
}

#[track_caller]
fn assert_refused_untouched(place: &Place, words: &str) {
    let snapshot = || {
        let paths = fs::read_dir(place.file("")).unwrap().map(|entry| entry.unwrap().path());
        // The shared-memory index holds no data, and any reader rebuilds it.
        let files = paths.filter(|path| !path.to_str().unwrap().ends_with("-shm"));
        files.map(|path| (fs::read(&path).unwrap(), path)).collect::<BTreeSet<_>>()
    };
    let before = snapshot();
    let error = Store::open(&place.location).unwrap_err();
    assert!(error.kind() == ErrorKind::Incompatible && error.to_string().contains(words), "{error}");
    assert!(snapshot() == before, "the files have changed");
}

#[test]
fn a_foreign_file_is_refused_untouched() {
    for text in ["x", "a short note\n", &"a long note\n".repeat(1000)] {
        let place = Place::sqlite();
        fs::write(&place.location, text).unwrap();
        assert_refused_untouched(&place, "not a threadworks job store");
    }
    for (mode, keep_log) in [("DELETE", false), ("WAL", false), ("WAL", true)] {
        let place = Place::sqlite();
        let other = Connection::open(&place.location).unwrap();
        other.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep_log).unwrap();
        other.pragma_update(None, "journal_mode", mode).unwrap();
        other.execute_batch("CREATE TABLE jobs (title); INSERT INTO jobs VALUES ('baker')").unwrap();
        drop(other);
        assert_refused_untouched(&place, "not a threadworks job store");
    }
}

fn set_version(place: &Place, version: i64) {
    Connection::open(&place.location).unwrap().pragma_update(None, "user_version", version).unwrap();
}

#[test]
fn a_newer_format_is_refused_untouched_even_if_it_arrives_while_open() {
    let place = Place::sqlite();
    let producer = Producer::new(&place.open());
    set_version(&place, 99);
    assert_eq!(producer.enqueue(0).unwrap_err().kind(), ErrorKind::Incompatible);
    drop(producer);
    assert_refused_untouched(&place, "has format version 99");
}

#[test]
fn results_wait_out_a_store_that_cannot_be_written() {
    let place = Place::sqlite();
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    fill(&store, 0..3);
    seen.reach(1);
    set_version(&place, 99);
    gate.open();
    pool.wait_idle();
    set_version(&place, 4);
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.all(), first_attempts(0..3));
}

#[test]
fn a_shutdown_that_cannot_store_hands_the_jobs_back() {
    let place = Place::sqlite();
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    for job in 0..3 {
        queue.enqueue(job).unwrap();
    }
    seen.reach(1);
    set_version(&place, 99);
    let error = queue.shutdown_timeout(Duration::ZERO).unwrap_err();
    gate.open();
    assert_eq!((error.still_running(), error.store_error().unwrap().kind()), (1, ErrorKind::Incompatible));
    assert_eq!(error.into_jobs(), [1, 2]);
}

#[cfg(unix)]
#[test]
fn a_deleted_file_acknowledges_nothing() {
    let place = Place::sqlite();
    let producer = Producer::new(&place.open());
    fs::remove_file(&place.location).unwrap();
    assert_eq!(producer.enqueue(0).unwrap_err().kind(), ErrorKind::NotFound);
}
