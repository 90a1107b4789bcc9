//! A stale `expect` overwrites no value on any replica.

use serde_json::{Value, json};

use crate::fixture::*;
use crate::place::Place;
use crate::replica::*;

#[test]
fn a_change_for_all_asks_before_it_overwrites_one_replica() {
    let place = Place::sqlite();
    let [a, b, c] = ["a", "b", "c"].map(|name| Replica::start(&place, name));
    b.change(json!({ "max_threads": 30, "instances": ["c"] }));
    let (status, answer) = a.try_change(json!({ "max_threads": 8, "expect": { "max_threads": 4 } }));
    assert_eq!((status, &answer["current_on"]), (409, &json!({ "c": { "max_threads": 30 } })));
    await_max([&a, &b, &c], [4, 4, 30]);
    a.change(json!({ "max_threads": 8, "expect": { "max_threads": 4 }, "expect_on": answer["current_on"] }));
    await_max([&a, &b, &c], [8; 3]);
}

#[test]
fn expect_sees_the_value_of_a_replica_that_is_restarting() {
    let place = Place::sqlite();
    let [a, c] = ["a", "c"].map(|name| Replica::start(&place, name));
    a.change(json!({ "max_threads": 30, "instances": ["c"] }));
    drop(c);
    let (status, _) = a.try_change(json!({ "max_threads": 8, "expect": { "max_threads": 4 } }));
    assert_eq!((status, Replica::start(&place, "c").max()), (409, 30));
}

/// Has `a` make `changes` on a snapshot of `b` from before its code set `max_threads`. Returns `b` and their entries.
fn play_on_an_old_snapshot(place: &Place, max_threads: usize, changes: &[Value]) -> (Replica, Vec<Value>) {
    let elsewhere = Place::sqlite();
    let b = Replica::start(place, "b");
    let snapshot = place.get("instances", "b").unwrap();
    b.pool.reconfigure(|settings| settings.max_threads = max_threads).unwrap();
    // They are made in another store, where `b` can neither renew its snapshot nor see them one by one.
    let a = Replica::start(&elsewhere, "a");
    let make = |change: &Value| {
        elsewhere.put("instances", "b", &snapshot, Default::default());
        a.change(change.clone())
    };
    let entries: Vec<_> = changes.iter().map(make).collect();
    let ids = entries.iter().map(|entry| ("log", entry["id"].to_string()));
    for (shelf, key) in ids.chain(["layer", "stamp"].map(|key| ("layer", key.to_owned()))) {
        place.put(shelf, &key, &elsewhere.get(shelf, &key).unwrap(), Default::default());
    }
    eventually("it to have caught up", || b.sees("b")["last_change"] == changes.len());
    (b, entries)
}

fn conditional(max_threads: usize, expected: usize) -> Value {
    json!({ "max_threads": max_threads, "expect": { "max_threads": expected } })
}

#[test]
fn a_replica_keeps_a_value_that_no_snapshot_had_shown_and_says_so() {
    let place = Place::sqlite();
    let (b, entries) = play_on_an_old_snapshot(&place, 30, &[conditional(8, 4)]);
    let entry = b.logged(&entries[0]);
    assert_eq!((b.max(), &entry["applied"], &entry["refused"][0]["instance"]), (30, &json!([]), &json!("b")));
    b.change(conditional(8, 30));
    assert_eq!((b.max(), &b.get("/api/pools/orders")["warnings"]), (8, &json!([])));
}

#[test]
fn it_keeps_that_value_whatever_other_change_of_the_key_comes_first() {
    for first in [json!({ "max_threads": 8, "instances": ["a"] }), conditional(8, 4)] {
        let second = json!({ "max_threads": 9, "expect_on": { "a": { "max_threads": 8 } } });
        assert_eq!(play_on_an_old_snapshot(&Place::sqlite(), 30, &[first, second]).0.max(), 30);
    }
}

#[test]
fn it_takes_no_other_key_of_that_change() {
    let change = json!({ "core_threads": 8, "max_threads": 16, "expect": { "max_threads": 4 } });
    let place = Place::sqlite();
    let (b, _) = play_on_an_old_snapshot(&place, 2, &[change]);
    assert_eq!((b.pool.settings().core_threads, b.max()), (1, 2));
}

#[test]
fn a_change_without_a_condition_replaces_that_value() {
    assert_eq!(play_on_an_old_snapshot(&Place::sqlite(), 30, &[json!({ "max_threads": 8 })]).0.max(), 8);
}
