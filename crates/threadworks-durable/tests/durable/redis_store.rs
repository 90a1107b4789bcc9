//! What is particular to the Redis store.

use threadworks_durable::{DeathCause, ErrorKind, Mode, Producer, Store};
use threadworks_test_servers::PASSWORD;

use crate::place::{Place, dead_letters, drain, fill, first_attempts, gated, threads};
use crate::waiting::DEADLINE;

#[test]
#[ignore = "needs redis-server"]
fn a_wrong_or_missing_password_is_named_and_not_shown() {
    let place = Place::redis();
    let error = Store::open(place.location.replace(PASSWORD, "wrong-guess")).unwrap_err();
    assert!(error.to_string().contains("refused the user") && !format!("{error:?}").contains("wrong-guess"));
    let error = Store::open(place.location.replace(&format!(":{PASSWORD}@"), "")).unwrap_err();
    assert!(error.to_string().contains("needs a password"), "{error}");
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_out_of_memory_refuses_jobs_and_still_drains() {
    let place = Place::redis();
    let store = place.open();
    fill(&store, 0..3);
    place.redis_server().run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let refusal = Producer::new(&store).enqueue(3).unwrap_err();
    assert!(refusal.kind() == ErrorKind::Full && refusal.to_string().contains("maxmemory"), "{refusal}");
    assert_eq!(drain(&place.open()), first_attempts(0..3));
    place.redis_server().run::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    fill(&store, [refusal.into_job()]);
}

#[test]
#[ignore = "needs redis-server"]
fn foreign_and_newer_keys_are_refused_untouched() {
    let place = Place::redis();
    let server = place.redis_server();
    let producer = Producer::new(&place.open());
    server.run::<()>(&["HSET", "threadworks:{default}:meta", "version", "99"]);
    server.run::<()>(&["SET", "threadworks:{a}:meta", "theirs"]);
    server.run::<()>(&["XADD", "threadworks:{b}:ready", "*", "theirs", "too"]);
    let changes = || server.run::<redis::InfoDict>(&["INFO"]).get::<u64>("rdb_changes_since_last_save").unwrap();
    let before = changes();

    assert_eq!(producer.enqueue(0).unwrap_err().kind(), ErrorKind::Incompatible);
    for (queue, words) in [("default", "format version 99"), ("a", "not a threadworks"), ("b", "not a threadworks")] {
        let error = Store::open(place.url_of(queue)).unwrap_err();
        assert!(error.kind() == ErrorKind::Incompatible && error.to_string().contains(words), "{error}");
    }
    assert_eq!(changes(), before);
}

#[test]
#[ignore = "needs redis-server"]
fn named_queues_are_apart_and_a_drained_one_keeps_no_job() {
    let place = Place::redis();
    let (default, mail) = (place.open(), Store::open(place.url_of("mail")).unwrap());
    fill(&default, [0]);
    fill(&mail, [1]);
    assert_eq!((drain(&default), drain(&mail)), (vec![(0, 1)], vec![(1, 1)]));
    assert_eq!(place.redis_server().run::<u64>(&["XLEN", "threadworks:{mail}:ready"]), 0);
}

#[test]
#[ignore = "needs redis-server"]
fn a_damaged_entry_or_an_emptied_server_blocks_nothing() {
    let (place, pool) = (Place::redis(), threads(1));
    let (queue, seen, gate) = gated(&place.open(), &pool, Mode::Durable);
    gate.open();
    place.redis_server().run::<()>(&["FLUSHALL"]);
    queue.enqueue(0).unwrap();
    place.redis_server().run::<()>(&["XADD", "threadworks:{default}:ready", "*", "attempts", "many"]);
    queue.enqueue(1).unwrap();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.all(), first_attempts(0..2));
    assert_eq!(dead_letters(queue.store())[0].cause, DeathCause::Undecodable);
}
