//! Counts, ages and order are right after anything ordinary that is done to the database.

use std::process::Stdio;
use std::time::Duration;

use threadworks_durable::{Mode, Producer, Store};
use threadworks_test_servers::{PASSWORD, PostgresServer};

use crate::place::{Place, dead_letters, drain, first_attempts, gated, impatient, threads};
use crate::waiting::{DEADLINE, until};

/// More than are counted outright.
const DELAYED: u64 = 1500;

/// Gives a store a dead letter, jobs 0 to 2 with one key, and many that are delayed.
fn stock(place: &Place) -> Store {
    let (store, pool) = (place.open(), threads(1));
    let producer = Producer::new(&store);
    producer.enqueue(99).unwrap();
    assert!(impatient(&store, 1).start(&pool, |_, _| Err("no".into())).unwrap().wait_empty(DEADLINE));
    for job in 0..2 {
        producer.job(job).key("k").enqueue().unwrap();
    }
    place.postgres_server().sql(&format!(
        "SELECT threadworks.enqueue('default', '2', order_key => 'k');
         SELECT threadworks.enqueue('default', '9', now() + '1 day') FROM generate_series(1, {DELAYED})"
    ));
    store
}

fn counts(store: &Store) -> (u64, u64, u64) {
    store.stats().map(|stats| (stats.backlog, stats.delayed, stats.dead_letters)).unwrap()
}

/// As a monitor would, which can mend nothing.
fn reader(place: &Place) -> Store {
    let read_only = "options=-c%20default_transaction_read_only%3Don";
    Store::options().open_existing(format!("{}&{read_only}", place.location)).unwrap()
}

fn pipe(source: &Place, dump_options: &[&str], target: &Place, setting: &str) {
    let dump = source.postgres_server().client("pg_dump").args(dump_options).stdout(Stdio::piped()).spawn();
    let (mut dump, mut psql) = (dump.unwrap(), target.postgres_server().client("psql"));
    let psql = psql.args(["-Xq", "-v", "ON_ERROR_STOP=1"]).env("PGOPTIONS", setting).stdin(dump.stdout.take().unwrap());
    let output = psql.output().unwrap();
    assert!(dump.wait().unwrap().success() && output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The copy has the true counts at once, and goes on from where the original was.
fn check_copy(copy: &Place) {
    assert_eq!(counts(&reader(copy)), (DELAYED + 3, DELAYED, 1));
    let (store, pool) = (copy.open(), threads(2));
    copy.postgres_server().sql("SELECT threadworks.enqueue('default', '3', order_key => 'k')");
    Producer::new(&store).job(4).key("k").enqueue().unwrap();
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    seen.reach(5);
    queue.shutdown().unwrap();
    assert_eq!(seen.all(), first_attempts(0..5));

    let queue = impatient(&store, 1).start(&pool, |_, _| Err("no".into())).unwrap();
    queue.enqueue(100).unwrap();
    until("it is a dead letter", || counts(&store) == (DELAYED, DELAYED, 2));
    assert_eq!(dead_letters(&store).iter().map(|letter| &*letter.payload).collect::<Vec<_>>(), ["99", "100"]);
}

#[test]
#[ignore = "needs postgresql"]
fn a_data_only_restore_gives_all_jobs_and_true_counts_with_triggers_on_or_off() {
    let source = Place::postgres();
    stock(&source);
    for setting in ["-c session_replication_role=replica", ""] {
        let copy = Place::postgres();
        copy.open();
        pipe(&source, &["--data-only"], &copy, setting);
        check_copy(&copy);
    }
}

#[test]
#[ignore = "needs postgresql"]
fn logical_replication_gives_all_jobs_true_counts_and_their_order() {
    let (source, copy) =
        (Place::postgres_with(PostgresServer::with_settings(&["wal_level=logical"])), Place::postgres());
    source.open();
    pipe(&source, &["--schema-only"], &copy, "");
    source.postgres_server().sql("CREATE PUBLICATION everything FOR ALL TABLES");
    stock(&source);
    let address = format!("host=127.0.0.1 port={} user=postgres password={PASSWORD}", source.postgres_server().port());
    copy.postgres_server()
        .sql(&format!("CREATE SUBSCRIPTION everything CONNECTION '{address}' PUBLICATION everything"));
    let is_copied = "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel";
    until("every table is copied", || copy.postgres_server().sql(is_copied) == "t");
    copy.postgres_server().sql("DROP SUBSCRIPTION everything");
    check_copy(&copy);
}

#[test]
#[ignore = "needs postgresql"]
fn a_sequence_that_was_left_behind_its_rows_keeps_the_order() {
    let place = Place::postgres();
    stock(&place);
    place.postgres_server().sql("SELECT setval('threadworks.jobs_seq_seq', min(seq) - 60000000) FROM threadworks.jobs");
    check_copy(&place);
}

#[test]
#[ignore = "needs postgresql"]
fn counts_mend_themselves_with_no_consumer() {
    let place = Place::postgres();
    let store = stock(&place);
    assert_eq!(counts(&store), (DELAYED + 3, DELAYED, 1));
    place.postgres_server().sql(
        "SET session_replication_role = replica;
         DELETE FROM threadworks.jobs WHERE id IN (SELECT id FROM threadworks.jobs WHERE payload = '9' LIMIT 100)",
    );
    until("the counts are true", || counts(&store) == (DELAYED - 97, DELAYED - 100, 1));
}

#[test]
#[ignore = "needs postgresql"]
fn counts_and_keys_mend_themselves_after_changes_with_triggers_off() {
    let (place, pool) = (Place::postgres(), threads(1));
    let (store, server) = (stock(&place), place.postgres_server());
    server.sql(
        "ALTER TABLE threadworks.arriving_jobs DISABLE TRIGGER ALL; SET session_replication_role = replica;
         SELECT threadworks.enqueue('default', '3', order_key => 'k');
         DELETE FROM threadworks.jobs
         WHERE payload = '0' OR id IN (SELECT id FROM threadworks.jobs WHERE payload = '9' LIMIT 100)",
    );
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    seen.reach(3);
    until("the counts are true", || counts(&store) == (DELAYED - 100, DELAYED - 100, 1));
    assert_eq!(seen.all(), first_attempts(1..4));

    queue.shutdown().unwrap();
    server.sql("TRUNCATE threadworks.jobs, threadworks.dead_letters");
    assert_eq!(reader(&place).stats().unwrap(), Default::default());
}

#[test]
#[ignore = "needs postgresql"]
fn a_keyed_job_from_any_isolation_level_has_its_ages_with_no_consumer() {
    let place = Place::postgres();
    let store = place.open();
    for level in ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"] {
        place.postgres_server().sql(&format!(
            "BEGIN ISOLATION LEVEL {level}; SELECT threadworks.enqueue('default', '0', order_key => 'k'); COMMIT;
             SELECT pg_sleep(0.2)"
        ));
        for stats in [&reader(&place), &store].map(|store| store.stats().unwrap()) {
            assert!(
                stats.oldest_age.min(stats.oldest_due_age) >= Some(Duration::from_millis(200)),
                "{level}: {stats:?}"
            );
        }
        assert_eq!(drain(&store), [(0, 1)]);
    }
}
