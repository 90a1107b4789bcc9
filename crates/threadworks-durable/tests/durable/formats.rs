//! Stores of each format must open for good. Never write these fixtures again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use threadworks_durable::{DeathCause, Producer, Store};

use crate::place::{Place, dead_letters, drain};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The server keeps nothing of what follows the snapshot.
#[cfg(feature = "redis")]
pub fn from_snapshot(name: &str) -> Place {
    let mut place = Place::redis_with(threadworks_test_servers::RedisServer::from_snapshot(&fixture(name)));
    place.location += "&accept_loss=true";
    place
}

/// The store holds, in this order: job 0 as a dead letter after two failures; job 1 delayed after one failure, and long
/// since due; job 2 held by a process that died; jobs 3 and 4 waiting.
fn check_version_1(store: &Store, dead_id: &str) {
    let stats = store.stats().unwrap();
    assert_eq!((stats.backlog, stats.running, stats.delayed, stats.dead_letters), (4, 1, 1, 1));
    let letter = dead_letters(store).remove(0);
    assert_eq!(letter.id.to_string(), dead_id);
    assert_eq!((&*letter.payload, letter.attempts, letter.cause), ("0", 2, DeathCause::Failed));
    assert_eq!(letter.error, "the printer is on fire");

    assert!(store.retry_dead_letter(letter.id).unwrap());
    let mut runs = drain(store);
    runs.sort();
    assert_eq!(runs, [(0, 3), (1, 2), (2, 2), (3, 1), (4, 1)]);
}

#[test]
fn a_version_1_sqlite_file_opens_and_drains() {
    let place = Place::sqlite();
    std::fs::copy(fixture("version-1.db"), &place.location).unwrap();
    check_version_1(&place.open(), "01a2ae59-ac03-767f-942e-5e19f3f0c56c");
}

#[cfg(feature = "redis")]
#[test]
#[ignore = "needs redis-server"]
fn a_version_1_redis_snapshot_opens_and_drains() {
    let place = from_snapshot("version-1.rdb");
    let store = Store::options().lease(Duration::from_secs(1)).open(&place.location).unwrap();
    check_version_1(&store, "01a2ae59-b257-7517-b4fb-207969f81efe");
}

/// The store holds, all with one key: job 0 as a dead letter; job 1 held by a process that died; jobs 2 and 3 behind
/// it. Job 4 has no key, is delayed and long since due, and has the unique key `order-7` until the year 2200. The
/// recurring job `yearly`, which is job 5, was first seen in 2020, and no tick of it has been added.
fn check_store_with_keys(place: &Place) {
    let store = Store::options().lease(Duration::from_secs(1)).open(&place.location).unwrap();
    let stats = store.stats().unwrap();
    assert_eq!((stats.backlog, stats.running, stats.delayed, stats.dead_letters), (4, 1, 1, 1));
    let repeat = Producer::new(&store).job(9).unique("order-7", Duration::from_secs(1)).enqueue().unwrap();
    assert!(repeat.is_duplicate() && store.status(repeat.id()).unwrap().is_some());
    assert_eq!(store.retry_all_dead_letters().unwrap(), 1);
    let (keyed, others): (Vec<_>, Vec<_>) = drain(&store).into_iter().partition(|(job, _)| *job < 4);
    assert_eq!((keyed, others), (vec![(1, 2), (2, 1), (3, 1), (0, 2)], vec![(4, 1)]));

    #[cfg(feature = "recurring")]
    {
        let pool = crate::place::threads(1);
        let builder = crate::place::builder(&store).recurring("yearly", "0 0 1 1 *", "UTC", || 5);
        let _queue = builder.start(&pool, |_, _| Ok(())).unwrap();
        crate::waiting::until("the missed tick has run", || store.outcomes().succeeded == 6);
    }
}

#[test]
fn a_version_2_sqlite_file_opens_and_drains() {
    let place = Place::sqlite();
    std::fs::copy(fixture("version-2.db"), &place.location).unwrap();
    check_store_with_keys(&place);
}

#[cfg(feature = "redis")]
#[test]
#[ignore = "needs redis-server"]
fn a_version_2_redis_snapshot_opens_and_drains() {
    check_store_with_keys(&from_snapshot("version-2.rdb"));
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs postgresql"]
fn a_version_1_postgres_dump_opens_and_drains_and_has_the_schema_that_is_made_today() {
    let [restored, new] = [Place::postgres(), Place::postgres()];
    assert!(
        restored.postgres_server().client("pg_restore").arg(fixture("version-1.pgdump")).status().unwrap().success()
    );
    for place in [&restored, &new] {
        place.open();
    }
    let [old_schema, new_schema] = [&restored, &new].map(|place| {
        let dump = place.postgres_server().client("pg_dump").arg("--schema-only").output().unwrap().stdout;
        // The lines for psql itself differ in each dump.
        String::from_utf8(dump).unwrap().lines().filter(|line| !line.starts_with('\\')).collect::<Vec<_>>().join("\n")
    });
    assert!(new_schema.contains("threadworks.enqueue"));
    assert!(old_schema == new_schema, "a migrated store differs from a new one");
    check_store_with_keys(&restored);
}
