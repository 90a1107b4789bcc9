//! What is in the store: from this release, from a later one, and damaged.

use std::time::Duration;

use serde_json::{Value, json};

use crate::fixture::*;
use crate::place::{Place, Start, packed, unpacked, versioned};
use crate::replica::*;

on_every_store! {
    a_store_of_version_1_opens_whole,
    a_store_of_version_2_opens_whole,
    a_snapshot_that_cannot_be_read_spoils_only_its_own_entry,
    a_layer_that_cannot_be_read_changes_nothing_and_is_left_alone,
}

fn put(place: &Place, shelf: &str, key: &str, value: &[u8]) {
    place.put(shelf, key, value, Duration::ZERO);
}

fn put_layer(place: &Place, layer: &[u8]) {
    put(place, "layer", "layer", layer);
    put(place, "layer", "stamp", fastrand::u64(..).to_string().as_bytes());
}

fn stored_layer(place: &Place) -> Value {
    serde_json::from_slice(&place.get("layer", "layer").unwrap()).unwrap()
}

fn load(place: &Place, fixture: &str, is_wanted: impl Fn(&str) -> bool) {
    for line in fixture.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let [shelf, key] = ["shelf", "key"].map(|field| record[field].as_str().unwrap());
        let value = match &record["value"] {
            Value::String(text) => text.clone().into_bytes(),
            snapshot if shelf == "instances" => packed(snapshot),
            other => other.to_string().into_bytes(),
        };
        if is_wanted(shelf) {
            put(place, shelf, key, &value);
        }
    }
}

fn a_store_of_version_2_opens_whole(start: Start) {
    let place = start();
    drop(Replica::start(&place, "new"));
    load(&place, include_str!("../fixtures/fleet-version-2.jsonl"), |_| true);
    let a = Replica::start(&place, "a");
    let small = Replica::of(member(&place.address(), "small"), orders().thread_ceiling(16));
    assert_eq!([&a, &small].map(|it| (it.max(), it.pool.settings().queue_capacity)), [(32, 50), (8, 10)]);
    assert_eq!(a.sees("b")["pools"][0]["provenance"]["keep_alive"]["reason"], "by hand");
    let log = a.get("/api/fleet/changes");
    let reasons = Value::from_iter(log.as_array().unwrap().iter().map(|change| change["reason"].clone()));
    assert_eq!(reasons, json!(["evening peak", "for a", "by hand", "by code", "sale"]));
    a.revert(&log[4]);
    assert_eq!(a.max(), 8);
}

fn a_store_of_version_1_opens_whole(start: Start) {
    const FIXTURE: &str = include_str!("../fixtures/fleet-version-1.jsonl");
    let place = start();
    // It makes the tables.
    drop(Replica::start(&place, "new"));
    load(&place, FIXTURE, |_| true);
    let [a, new] = ["a", "new"].map(|name| Replica::start(&place, name));
    assert_eq!([&a, &new].map(|it| (it.max(), it.pool.settings().queue_capacity)), [(32, 50), (32, 10)]);
    let b = new.sees("b");
    assert_eq!((&b["error"], &b["pools"][0]["stats"]["completed"]), (&json!(null), &json!(3)));
    assert_eq!(b["pools"][0]["stats"]["blocked"], 0, "version 1 was released without this field");
    assert_eq!(b["pools"][0]["ceilings"]["max_threads"], 16);
    assert_eq!(new.get("/api/fleet/pools/orders/timings")["all"]["run"]["count"], 3);
    let log = new.get("/api/fleet/changes");
    let field = |name: &str| Value::from_iter(log.as_array().unwrap().iter().map(|change| change[name].clone()));
    assert_eq!((field("id"), field("reverts")), (json!([1, 2, 3, 4, 5]), json!([null, null, null, 3, null])));
    assert_eq!((&log[0]["reason"], &log[4]["refused"][0]["instance"]), (&json!("evening peak"), &json!("b")));
    let later_setting = json!({ "rate_limit": "5/s", "instances": ["b"] });
    eventually("b to be live", || {
        load(&place, FIXTURE, |shelf| shelf == "instances");
        new.try_change(later_setting.clone()).1["error"].to_string().contains("its release has no setting")
    });
    assert_eq!(log[3]["applied"], json!(["a", "b", "new"]));
    let small = Replica::of(member(&place.address(), "small"), orders().thread_ceiling(16));
    assert_eq!((small.max(), &stored_layer(&place)["version"]), (8, &json!(1)), "reading it changes nothing");

    // The first change writes version 2, even if the log has long lost a change that is in force.
    put(&place, "log", "2", b"");
    new.revert(&log[4]);
    assert_eq!((new.max(), &stored_layer(&place)["version"]), (8, &json!(2)));
    drop((a, new, small));
    let a = Replica::start(&place, "a");
    assert_eq!((a.max(), a.pool.settings().queue_capacity), (8, 50));
    let lasting =
        |change: &Value| ["id", "at", "author", "reason", "changes", "instances"].map(|it| change[it].clone());
    for change in log.as_array().unwrap() {
        assert_eq!(lasting(&a.logged(change)), lasting(change));
    }
    assert_eq!(a.logged(&log[2])["applied"], json!(["a", "b"]));
    a.revert(&log[1]);
    assert_eq!(a.pool.settings().queue_capacity, 10);
}

fn a_snapshot_that_cannot_be_read_spoils_only_its_own_entry(start: Start) {
    let place = start();
    let a = Replica::start(&place, "a");
    let good = unpacked(&place.get("instances", "a").unwrap());
    let edited = |pointer: &str, value: Value| {
        let mut snapshot = good.clone();
        *snapshot.pointer_mut(pointer).unwrap() = value;
        packed(&snapshot)
    };
    let cases = [
        ("text", b"\x05\0\0\0not LZ4".to_vec(), "damaged"),
        ("bomb", b"\xff\xff\xff\xff\0".to_vec(), "too large"),
        ("large", vec![0; 2 << 20], "too large"),
        ("later", edited("/version", json!(2)), "version 2"),
        ("buckets", edited("/pools/orders/recent_waits/lowest", json!(-1)), "damaged"),
        ("settings", edited("/pools/orders/basis/setup/settings", json!(7)), "damaged"),
    ];
    for (name, value, _) in &cases {
        put(&place, "instances", name, value);
    }
    put(&place, "instances", "link", &edited("/console_url", json!("javascript:alert(1)")));
    eventually("them to be read", || a.sees("link").is_object());
    for (name, _, words) in cases {
        assert!(a.sees(name)["error"].as_str().unwrap().contains(words), "{}", a.sees(name));
    }
    assert_eq!((&a.sees("link")["console_url"], &a.sees("link")["error"]), (&json!(null), &json!(null)));
    assert_eq!(a.change(json!({ "max_threads": 8 }))["applied"], json!(["a"]));
}

fn a_layer_that_cannot_be_read_changes_nothing_and_is_left_alone(start: Start) {
    let place = start();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 8 }));
    let mut disordered = stored_layer(&place);
    disordered["last_change"] = u64::MAX.into();
    for (layer, words) in [
        (br#"{"version": 3, "shape": "new"}"#.to_vec(), "version 3"),
        (br#"{"version":1,"chan"#.to_vec(), "damaged"),
        (vec![b' '; 2 << 20], "too large"),
        (disordered.to_string().into_bytes(), "out of order"),
    ] {
        put_layer(&place, &layer);
        assert_refused(a.try_change(json!({ "max_threads": 9 })), 503, words);
        assert_eq!((a.max(), place.get("layer", "layer").unwrap() == layer), (8, true));
    }
    eventually("a warning", || a.warnings().contains("settings cannot be read"));
    place.wipe();
    eventually("the warning to go", || a.warnings() == "[]");
    assert_eq!(Replica::start(&place, "b").max(), 8);
}

#[test]
fn what_a_later_release_adds_is_ignored_and_kept() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 8 }));
    let mut layer = stored_layer(&place);
    layer["owner"] = "new".into();
    let mut known = layer["pools"]["orders"][0].take();
    (known["ticket"], known["value"]) = (7.into(), 9.into());
    let mut unknown = known.clone();
    unknown["key"] = "stack_size".into();
    layer["pools"]["orders"] = json!([known, unknown]);
    put_layer(&place, layer.to_string().as_bytes());
    let mut snapshot = unpacked(&place.get("instances", "a").unwrap());
    snapshot["zone"] = "north".into();
    let basis = &mut snapshot["pools"]["orders"]["basis"];
    basis["setup"]["settings"]["stack_size"] = 1024.into();
    basis["layers"]["secrets"] = json!({ "stack_size": 1024 });
    basis["receipts"]["1"] = json!({ "outcome": "deferred" });
    put(&place, "instances", "later", &packed(&snapshot));

    a.change(json!({ "queue_capacity": 20 }));
    assert_eq!((a.max(), &a.sees("later")["error"], &a.sees("a")["differs"]), (9, &json!(null), &json!(false)));
    eventually("a warning", || {
        a.get("/api/pools/orders")["warnings"].to_string().contains("which this release ignores")
    });
    let kept = stored_layer(&place);
    assert_eq!((&kept["owner"], &kept["pools"]["orders"][1]), (&layer["owner"], &unknown));
}

#[test]
fn a_bad_value_in_the_layer_is_refused_like_one_in_a_request() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 8 }));
    let change = a.change(json!({ "max_threads": 9, "expires_in": "1h" }));
    let mut layer = stored_layer(&place);
    layer["pools"]["orders"][1]["value"] = (-1).into();
    put_layer(&place, layer.to_string().as_bytes());
    await_max([&a], [8]);
    assert!(a.logged(&change)["refused"][0]["cause"].to_string().contains("expected a whole number"));
}

#[test]
fn a_full_layer_sheds_the_changes_of_replicas_that_are_gone_or_else_refuses() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 8, "expires_in": "1h" }));
    let fill = |vary: &dyn Fn(&mut Value, i64)| {
        let mut layer = stored_layer(&place);
        let mut overrides = layer["pools"]["orders"].as_array().unwrap().clone();
        let [last, at] = ["last_change", "changed_at"].map(|field| layer[field].as_i64().unwrap());
        for number in 1..200 {
            let mut next = overrides[0].clone();
            (next["change"], next["at"]) = ((last + number).into(), (at + number).into());
            vary(&mut next, number);
            overrides.push(next);
        }
        layer["pools"]["orders"] = overrides.into();
        (layer["last_change"], layer["changed_at"]) = ((last + 199).into(), (at + 199).into());
        put_layer(&place, layer.to_string().as_bytes());
    };
    // Each ends before the one before it, so none replaces another.
    fill(&|it, number| it["expires_at"] = (it["expires_at"].as_i64().unwrap() - number).into());
    assert_refused(a.try_change(json!({ "queue_capacity": 5 })), 422, "more than 200 changes in force");
    a.change(json!({ "max_threads": 9 }));

    fill(&|it, number| it["scope"] = json!({ "instances": [format!("gone-{number}")] }));
    let b = Replica::start(&place, "b");
    a.change(json!({ "queue_capacity": 5 }));
    eventually("the other to follow", || b.pool.settings().queue_capacity == 5);
    assert_eq!(stored_layer(&place)["pools"]["orders"].as_array().unwrap().len(), 2, "nobody puts them back");
}

#[test]
fn a_change_expires_on_time_after_the_stores_clock_was_once_ahead() {
    let place = Place::sqlite();
    Replica::start(&place, "a").change(json!({ "queue_capacity": 20 }));
    let mut layer: Value = serde_json::from_slice(&place.get("layer", "layer").unwrap()).unwrap();
    let ahead = json!(layer["changed_at"].as_i64().unwrap() + 3_600_000);
    (layer["pools"]["orders"][0]["at"], layer["changed_at"]) = (ahead.clone(), ahead);
    place.put("layer", "layer", &versioned(layer), Duration::ZERO);
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 64, "expires_in": "1s" }));
    eventually("it to expire", || a.pool.changes_since(0).last().unwrap().before.max_threads == 64);
}

/// A layer as a replica of version 1 writes it. Each change is a value of `max_threads` and its replicas.
fn put_version_1(place: &Place, changes: &[(u64, u64, Value)]) {
    let change = |(id, max, instances): &(u64, u64, Value)| {
        json!({
            "id": id, "stamp": format!("{id:016x}"), "at": 1_700_000_000_000 + id * 1000, "pool": "orders",
            "author": "api:old", "reason": "", "reverts": null, "replaced": [], "effects": {},
            "parts": [{ "values": { "max_threads": max }, "instances": instances, "expires_at": null }],
        })
    };
    let last = changes.last().unwrap().0;
    let layer = json!({ "version": 1, "last_change": last, "changes": Value::from_iter(changes.iter().map(change)) });
    place.put("layer", "layer", &versioned(layer), Duration::ZERO);
    place.put("layer", "stamp", format!("{last:016x}").as_bytes(), Duration::ZERO);
}

#[test]
fn what_an_earlier_release_has_dropped_is_not_put_back_in_a_format_that_it_cannot_read() {
    let place = Place::sqlite();
    drop(Replica::start(&place, "makes-the-table"));
    put_version_1(&place, &[(1, 8, json!(["gone"]))]);
    let a = Replica::start(&place, "a");
    put_version_1(&place, &[(2, 9, json!(["a"]))]);
    await_max([&a], [9]);
    assert!(place.get("layer", "layer").unwrap().starts_with(br#"{"version":1"#));
}

#[test]
fn a_change_that_a_replica_of_an_earlier_release_cannot_read_stays_pending_there() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    put_version_1(&place, &[(1, 8, Value::Null)]);
    await_max([&a], [8]);
    let mut old = unpacked(&place.get("instances", "a").unwrap());
    old.as_object_mut().unwrap().remove("last_own_change");
    place.put("instances", "old", &packed(&old), Duration::ZERO);
    assert_eq!(a.change(json!({ "max_threads": 9 }))["pending"], json!(["old"]));
}
