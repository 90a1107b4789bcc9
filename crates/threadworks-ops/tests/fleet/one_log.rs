//! A change for one process and a change for the fleet are of one kind, with one log and one revert.

use serde_json::{Value, json};

use crate::fixture::*;
use crate::place::{Place, Start};
use crate::replica::*;

on_every_store! {
    an_id_means_one_change_and_any_replica_shows_and_reverts_it,
    a_change_for_this_process_works_while_the_store_is_away_and_is_shown_afterwards,
}

fn an_id_means_one_change_and_any_replica_shows_and_reverts_it(start: Start) {
    let place = start();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    a.change(json!({ "queue_capacity": 20 }));
    a.change(json!({ "max_threads": 8 }));
    await_max([&a, &b], [8, 8]);
    assert_eq!(patch(&a.ops, "orders", r#"{"keep_alive": "5s", "reason": "by hand"}"#).0, 200);
    let by_hand =
        a.get("/api/changes").as_array().unwrap().iter().find(|it| it["reason"] == "by hand").unwrap().clone();
    assert!(by_hand["id"].as_u64() > Some(3), "the fleet's next change would have its id: {by_hand}");
    eventually("the other replica to show it", || b.logged(&by_hand)["state"] == "in-force");
    assert_eq!((&by_hand["scope"], &by_hand["instances"]), (&json!("process"), &json!(["a"])));

    let revert = b.revert(&by_hand);
    eventually("it to be undone", || a.pool.settings().keep_alive.as_secs() == 60);
    assert_eq!([a.max(), b.max()], [8, 8]);
    eventually("the log to say so", || {
        b.logged(&by_hand)["state"] == "replaced" && b.logged(&revert)["applied"] == json!(["a"])
    });
    drop(a);
    eventually("its end to show", || b.logged(&revert)["state"] == "ended");
    assert_refused(b.try_revert(&revert), 422, "has ended");
}

fn a_change_for_this_process_works_while_the_store_is_away_and_is_shown_afterwards(start: Start) {
    let place = start();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    place.go_away();
    eventually("the outage to show", || !a.store_is_up());
    let first = a.change_here(json!({ "max_threads": 16 }));
    let second = a.change_here(json!({ "max_threads": 32 }));
    let revert = a.revert(&second);
    assert_eq!((a.max(), a.get("/api/changes").as_array().unwrap().len()), (16, 3));
    place.come_back();
    let ids = |log: Value| Value::from_iter(log.as_array().unwrap().iter().map(|it| it["id"].clone()));
    eventually("the other to show them", || {
        ids(b.get("/api/changes")) == json!([first["id"], second["id"], revert["id"]])
    });
    assert_eq!(ids(b.get(&format!("/api/changes?after={}", second["id"]))), json!([revert["id"]]));
}

#[test]
fn a_revert_says_that_a_change_by_hand_does_not_come_back() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    assert_eq!(patch(&a.ops, "orders", r#"{"max_threads": 16}"#).0, 200);
    let change = b.change(json!({ "max_threads": 1, "instances": ["a"] }));
    await_max([&a, &b], [1, 4]);
    let outcome = json!({ "instances": ["a"], "changes": { "max_threads": { "from": 1, "to": 4 } }, "refused": null });
    assert_eq!(b.preview(&change)["outcomes"], json!([outcome]));
    b.revert(&change);
    await_max([&a, &b], [4, 4]);
}

#[test]
fn a_revert_does_not_promise_a_value_that_has_expired() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 32 }));
    let brief = a.change(json!({ "max_threads": 64, "expires_in": "1s" }));
    let lasting = a.change(json!({ "max_threads": 48 }));
    eventually("the brief one to expire", || a.logged(&brief)["state"] == "expired");
    assert_eq!(a.preview(&lasting)["outcomes"][0]["changes"]["max_threads"], json!({ "from": 48, "to": 32 }));
    a.revert(&lasting);
    assert_eq!(a.max(), 32);
}

#[test]
fn a_revert_that_would_no_longer_do_what_its_preview_said_is_refused() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    let change = a.change(json!({ "max_threads": 32 }));
    let preview = a.preview(&change);
    a.ops.apply_config("pools.orders.max_threads = 6").unwrap();
    let (status, answer) = a.confirm_revert(&change, &preview);
    assert_eq!(
        (status, a.max(), &answer["preview"]["outcomes"][0]["changes"]["max_threads"]["to"]),
        (409, 32, &json!(6))
    );
    assert_eq!((a.confirm_revert(&change, &answer["preview"]).0, a.max()), (200, 6));
}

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
fn a_replica_keeps_a_value_that_was_set_too_late_for_the_expectation_to_be_checked() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    b.pool.reconfigure(|settings| settings.max_threads = 30).unwrap();
    // Whether or not a snapshot has told of it by now.
    let (status, _) = a.try_change(json!({ "max_threads": 8, "expect": { "max_threads": 4 } }));
    a.change(json!({ "queue_capacity": 20 }));
    eventually("it to have caught up", || b.pool.settings().queue_capacity == 20);
    assert_eq!((a.max(), b.max()), (if status == 200 { 8 } else { 4 }, 30));
}

#[test]
fn a_change_by_hand_outlasts_the_expiry_of_an_earlier_change_of_the_fleet() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 64, "queue_capacity": 99, "expires_in": "1s" }));
    assert_eq!(patch(&a.ops, "orders", r#"{"max_threads": 16}"#).0, 200);
    eventually("it to expire", || a.pool.settings().queue_capacity == 10);
    assert_eq!(a.max(), 16);
}

#[test]
fn another_replicas_broken_config_and_its_changes_by_hand_show_with_their_reasons() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    b.ops.apply_config("[pools.orders]\nmax_threads = -1\n").unwrap_err();
    assert_eq!(patch(&b.ops, "orders", r#"{"max_threads": 16, "reason": "a slow disk"}"#).0, 200);
    b.pool.reconfigure_as("warm-up", "a cold cache", |settings| settings.queue_capacity = 50).unwrap();
    eventually("the config's fault", || a.sees("b")["warnings"].to_string().contains("config is not applied: line 2"));
    for reason in ["a slow disk", "a cold cache"] {
        eventually(reason, || {
            a.get("/api/changes").to_string().contains(reason)
                && a.sees("b")["pools"][0]["provenance"].to_string().contains(reason)
        });
    }
}

#[test]
fn a_change_that_cannot_help_a_replica_now_says_so_in_its_answer() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    let _stuck = Stuck::on(&b.pool);
    eventually("it to be seen busy", || a.sees("b")["pools"][0]["stats"]["active"] == 1);
    assert!(a.change(json!({ "max_threads": 8 }))["warnings"].to_string().contains("raise core_threads"));
}
