//! Stores with jobs in every state come through a migration whole. Never write these fixtures again.

use std::fs;
use std::time::Duration;

use threadworks_durable::{DeathCause, JobStatus, Producer, Store};

use crate::child::Child;
use crate::formats::fixture;
use crate::place::{Place, builder, dead_letters, gated_with, threads};
use crate::waiting::until;

const SUCCEEDED: &str = "00000000-0000-7000-8000-000000000013";

/// Whether jobs 0 to 3 share a key. On SQLite and Redis, version 1 has none.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Shared,
    None,
}

/// The store holds these jobs.
///
/// | Job | Is |
/// | --- | --- |
/// | 0 | A dead letter, with the unique key `dead` |
/// | 1, 11 | Held by a process that died, and by one that was shutting down |
/// | 2, 3, 8 | Waiting |
/// | 4, 6 | Delayed until long ago and until 2200, with the unique keys `order-7` and `later` |
/// | 7 | Past its backoff |
/// | 10 | Orphaned by a crash; on Redis, which has no such state, waiting |
/// | A string | Put back as undecodable |
///
/// The recurring jobs `yearly` and `ticked` were first seen in 2020, and the second had its tick of 2026.
fn check_listing(store: &Store) {
    let stats = store.stats().unwrap();
    assert_eq!((stats.backlog, stats.running, stats.delayed, stats.dead_letters), (10, 2, 4, 1));
    let payloads = |status| {
        let mut payloads: Vec<String> = store.jobs(status, 99).unwrap().into_iter().map(|job| job.payload).collect();
        payloads.sort();
        payloads.join(" ")
    };
    assert_eq!(payloads(JobStatus::Waiting), "\"of another release\" 10 2 3 4 7 8");
    assert_eq!((payloads(JobStatus::Running), payloads(JobStatus::Delayed)), ("1 11".into(), "6".into()));
    let [letter] = &dead_letters(store)[..] else { panic!("not one dead letter") };
    assert_eq!((&*letter.payload, &*letter.error), ("0", "the printer is on fire"));
    assert_eq!(store.status(letter.id).unwrap(), Some(JobStatus::Dead));
}

fn check_whole(place: &Place, keys: Keys) {
    // The short lease only spares the wait before a new consumer takes anything over.
    let (store, pool) = (Store::options().lease(Duration::from_secs(1)).open(&place.location).unwrap(), threads(1));
    check_listing(&store);
    let add = |key| Producer::new(&store).job(99).unique(key, Duration::from_secs(60)).enqueue().unwrap();
    assert!(["dead", "order-7", "later"].into_iter().all(|key| add(key).is_duplicate()));
    assert!(store.cancel(add("later").id()).unwrap() && store.cancel(add("later").id()).unwrap());
    assert_eq!(store.retry_all_dead_letters().unwrap(), 1);

    let builder = builder(&store).undecodable_grace(Duration::ZERO);
    #[cfg(feature = "recurring")]
    let builder = builder.recurring("yearly", "0 0 1 1 *", "UTC", || 5);
    let (_queue, seen, gate) = gated_with(builder, &pool);
    gate.open();
    seen.reach(9 + usize::from(cfg!(feature = "recurring")));
    until("no job is left", || store.stats().unwrap().backlog == 0);
    let runs: Vec<_> = seen.sorted().into_iter().filter(|(job, _)| ![5, 10].contains(job)).collect();
    assert_eq!(runs, [(0, 2), (1, 2), (2, 1), (3, 1), (4, 1), (7, 2), (8, 1), (11, 2)]);
    let in_key: Vec<u32> = seen.all().into_iter().map(|(job, _)| job).filter(|job| *job < 4).collect();
    assert!(keys == Keys::None || in_key == [1, 2, 3, 0], "{in_key:?}");
    assert_eq!(dead_letters(&store).iter().map(|letter| letter.cause).collect::<Vec<_>>(), [DeathCause::Undecodable]);
}

/// From format 4, or 3 on PostgreSQL, the store is also paused, and remembers job 13, which has succeeded. Job 8 holds
/// the key `held`.
fn check_pause_outcome_and_held_key(place: &Place) {
    let store = place.open();
    let held = Producer::new(&store).job(99).unique_until_done("held").enqueue().unwrap();
    assert!(held.is_duplicate() && store.stats().unwrap().is_paused);
    assert_eq!(store.status(SUCCEEDED.parse().unwrap()).unwrap(), Some(JobStatus::Succeeded));
    store.resume().unwrap();
}

fn sqlite_place(version: i64) -> Place {
    let place = Place::sqlite();
    fs::copy(fixture(&format!("all-states-{version}.db")), &place.location).unwrap();
    place
}

#[test]
fn each_sqlite_format_can_be_read_as_it_is_and_opens_whole() {
    for (version, keys) in [(1, Keys::None), (2, Keys::Shared), (3, Keys::Shared), (4, Keys::Shared)] {
        let place = sqlite_place(version);
        check_listing(&Store::open(format!("file:{}?mode=ro", place.location)).unwrap());
        check_listing(&Store::options().open_existing(&place.location).unwrap());
        assert_eq!(place.sql("PRAGMA user_version"), version);
        if version == 4 {
            check_pause_outcome_and_held_key(&place);
        }
        check_whole(&place, keys);
        assert_eq!(place.sql("PRAGMA user_version"), 4);
    }
}

#[test]
fn a_sqlite_migration_that_is_killed_leaves_the_older_store_whole() {
    let place = sqlite_place(2);
    let change = |sql| rusqlite::Connection::open(&place.location).unwrap().execute_batch(sql).unwrap();
    change(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 200000)
         INSERT INTO jobs (id, stored_at, state, payload) SELECT 'filler', 0, 2, zeroblob(100) FROM numbers",
    );
    let mut migrating = Child::opener(&place.location);
    until("it is half way", || fs::metadata(place.file("jobs.db-wal")).is_ok_and(|log| log.len() > 1 << 20));
    migrating.kill();
    assert_eq!((place.sql("PRAGMA user_version"), place.sql("SELECT count(*) FROM jobs")), (2, 200_010));

    // Replicas that start together wait for the one that migrates.
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(place.open().stats().unwrap().backlog, 200_010));
        }
    });
    change("DELETE FROM jobs WHERE id = 'filler'");
    check_whole(&place, Keys::Shared);
}

#[cfg(feature = "redis")]
mod redis {
    use threadworks_test_servers::Fault;

    use super::*;
    use crate::formats::from_snapshot;

    fn meta(place: &Place, field: &str) -> Option<i64> {
        place.redis_server().run(&["HGET", "threadworks:{default}:meta", field])
    }

    #[test]
    #[ignore = "needs redis-server"]
    fn each_format_can_be_read_as_it_is_and_opens_whole() {
        for (version, keys) in [(1, Keys::None), (2, Keys::Shared), (3, Keys::Shared), (4, Keys::Shared)] {
            let place = from_snapshot(&format!("all-states-{version}.rdb"));
            check_listing(&Store::options().open_existing(&place.location).unwrap());
            assert_eq!(meta(&place, "version"), Some(version));
            if version == 4 {
                check_pause_outcome_and_held_key(&place);
            }
            check_whole(&place, keys);
            assert_eq!(meta(&place, "version"), Some(4));
        }
    }

    #[test]
    #[ignore = "needs redis-server"]
    fn a_migration_that_is_killed_is_taken_up_by_the_next_process() {
        let place = from_snapshot("all-states-2.rdb");
        // These expire first, so the store's own keys are the last that the migration comes to.
        let add_keys = "for n = 1, 2500 do
                            redis.call('HSET', KEYS[1], n, 'job-' .. n .. ' 7000000000000')
                            redis.call('ZADD', KEYS[2], '7000000000000', n)
                        end";
        let keys = ["threadworks:{default}:unique", "threadworks:{default}:unique-until"];
        place.redis_server().run::<()>(&["EVAL", add_keys, "2", keys[0], keys[1]]);
        let ((proxy, url), client) = (place.proxy(), ::redis::Client::open(place.redis_server().url()).unwrap());
        proxy.judge_replies(move |_| {
            let mut ask = ::redis::cmd("HEXISTS");
            let has_begun = ask.arg("threadworks:{default}:meta").arg("migration_place");
            has_begun.query::<bool>(&mut client.get_connection().ok()?).ok()?.then_some(Fault::Stall)
        });
        let mut migrating = Child::opener(&url);
        until("it is half way", || meta(&place, "migration_place").is_some());
        migrating.kill();
        assert_eq!((meta(&place, "version"), meta(&place, "migration_place")), (Some(4), Some(1000)));
        check_whole(&place, Keys::Shared);
        assert_eq!(meta(&place, "migration_step"), None);
    }
}

#[cfg(feature = "postgres")]
mod postgres {
    use std::io::Write;
    use std::process::Stdio;
    use std::thread;

    use threadworks_durable::{ErrorKind, Mode, postgres_schema};
    use threadworks_test_servers::PASSWORD;

    use super::*;
    use crate::place::{drain, gated};

    /// It also has the queue `other`, with a job that was added with a key at REPEATABLE READ.
    fn restored(version: i32) -> Place {
        let place = Place::postgres();
        let mut restore = place.postgres_server().client("pg_restore");
        assert!(restore.arg(fixture(&format!("all-states-{version}.pgdump"))).status().unwrap().success());
        place
    }

    fn format_of(place: &Place) -> String {
        place.postgres_server().sql("SELECT threadworks.job_format()")
    }

    /// Runs the printed SQL as an operator would, with no option that makes it one transaction.
    fn run_printed_sql(place: &Place) {
        let mut psql = place.postgres_server().client("psql");
        let mut psql = psql.args(["-Xq", "-v", "ON_ERROR_STOP=1"]).stdin(Stdio::piped()).spawn().unwrap();
        psql.stdin.take().unwrap().write_all(postgres_schema().as_bytes()).unwrap();
        assert!(psql.wait().unwrap().success());
    }

    #[test]
    #[ignore = "needs postgresql"]
    fn each_format_can_be_read_as_it_is_and_opens_whole() {
        for version in [1, 2, 3] {
            let place = restored(version);
            check_listing(&Store::options().open_existing(&place.location).unwrap());
            assert_eq!(format_of(&place), version.to_string());
            let queues = threadworks_durable::list_queues(place.postgres_server().url()).unwrap().unwrap();
            assert_eq!(queues.keys().collect::<Vec<_>>(), ["default", "other"]);
            if version == 3 {
                check_pause_outcome_and_held_key(&place);
            }
            check_whole(&place, Keys::Shared);
            assert_eq!(
                (drain(&Store::open(place.url_of("other")).unwrap()), format_of(&place)),
                (vec![(0, 1)], "3".into())
            );
        }
    }

    #[test]
    #[ignore = "needs postgresql"]
    fn a_migration_that_is_killed_leaves_the_older_store_whole() {
        let place = restored(1);
        let server = place.postgres_server();
        server.sql(
            "CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); END';
             CREATE EVENT TRIGGER pause ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION pause()",
        );
        let mut migrating = Child::opener(&place.location);
        until("it is half way", || {
            !server.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'").is_empty()
        });
        migrating.kill();
        server.kill();
        server.revive();
        server.sql("DROP EVENT TRIGGER pause");
        assert_eq!(format_of(&place), "1");
        check_whole(&place, Keys::Shared);
    }

    #[test]
    #[ignore = "needs postgresql"]
    fn replicas_migrate_once_and_wait_for_the_applications_transaction_without_holding_up_others() {
        let place = restored(1);
        let [mut open, mut other] = [place.connect(), place.connect()];
        let enqueue = "SELECT threadworks.enqueue('mail', '0', order_key => 'k')";
        open.batch_execute(&format!("BEGIN; {enqueue}")).unwrap();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| place.open());
            }
            until("one waits for its locks", || {
                !place.postgres_server().sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'").is_empty()
            });
            other.batch_execute(enqueue).unwrap();
            open.batch_execute("COMMIT").unwrap();
        });
        other.batch_execute(enqueue).unwrap();
        assert_eq!(drain(&Store::open(place.url_of("mail")).unwrap()).len(), 3);
        check_whole(&place, Keys::Shared);
    }

    #[test]
    #[ignore = "needs postgresql"]
    fn a_migration_waits_for_a_transaction_that_has_only_noted_a_contested_key() {
        let place = restored(2);
        let mut open = place.connect();
        open.batch_execute("BEGIN; LOCK threadworks.contested_keys IN ROW EXCLUSIVE MODE").unwrap();
        thread::scope(|scope| {
            let migration = scope.spawn(|| place.open());
            until("it waits to try again", || {
                let sleepers = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
                migration.is_finished() || !place.postgres_server().sql(sleepers).is_empty()
            });
            open.batch_execute("COMMIT").unwrap();
        });
        assert_eq!(format_of(&place), "3");
    }

    #[test]
    #[ignore = "needs postgresql"]
    fn a_user_who_may_not_migrate_is_told_of_the_sql_and_keeps_its_rights_and_the_owner_its_schema() {
        let mut place = restored(1);
        let manual = include_str!("../../../../docs/durable-stores.md");
        let grants: String = manual.lines().filter(|line| line.starts_with("GRANT ")).collect();
        place.postgres_server().sql(&format!(
            "CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'; {grants}
             CREATE ROLE keeper; ALTER SCHEMA threadworks OWNER TO keeper;
             DO $$ DECLARE step text; BEGIN FOR step IN
                 SELECT 'TABLE ' || oid::regclass FROM pg_class
                 WHERE relnamespace = 'threadworks'::regnamespace AND relkind = 'r'
                 UNION ALL SELECT 'FUNCTION ' || oid::regprocedure FROM pg_proc
                 WHERE pronamespace = 'threadworks'::regnamespace
             LOOP EXECUTE format('ALTER %s OWNER TO keeper', step); END LOOP; END $$"
        ));
        place.location = place.location.replace("//postgres:", "//app:");
        let error = Store::open(&place.location).unwrap_err();
        assert!(error.kind() == ErrorKind::Incompatible && error.to_string().contains("jobs --schema"), "{error}");
        run_printed_sql(&place);
        run_printed_sql(&place);
        let owners = "SELECT DISTINCT proowner::regrole FROM pg_proc WHERE pronamespace = 'threadworks'::regnamespace";
        assert_eq!(place.postgres_server().sql(owners), "keeper");
        check_whole(&place, Keys::Shared);
    }

    #[test]
    #[ignore = "needs postgresql"]
    fn a_release_replaces_older_functions_beside_a_running_queue_and_leaves_newer_ones() {
        let (place, pool) = (Place::postgres(), threads(1));
        let (queue, seen, gate) = gated(&place.open(), &pool, Mode::Durable);
        gate.open();
        let id = queue.job(7).delay(Duration::from_secs(3600)).enqueue().unwrap().id();
        let replace_functions = |revision: i32| {
            place.postgres_server().sql(&format!(
                "CREATE OR REPLACE FUNCTION threadworks.job_revision() RETURNS integer LANGUAGE sql AS 'SELECT {revision}';
                 CREATE OR REPLACE FUNCTION threadworks.job_status(queue_name text, job_id uuid) RETURNS text
                 LANGUAGE sql AS $$ SELECT 'dead' $$"
            ))
        };
        replace_functions(0);
        thread::scope(|scope| {
            for job in 0..6 {
                let (place, queue) = (&place, &queue);
                scope.spawn(move || assert_eq!(place.open().status(id).unwrap(), Some(JobStatus::Delayed)));
                scope.spawn(move || queue.enqueue(job).unwrap());
            }
        });
        seen.reach(6);
        replace_functions(9999);
        run_printed_sql(&place);
        assert_eq!(place.open().status(id).unwrap(), Some(JobStatus::Dead));
    }
}
