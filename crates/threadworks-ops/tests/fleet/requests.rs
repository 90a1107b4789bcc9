use serde_json::json;
use threadworks_ops::{Ops, Webhook};

use crate::fixture::*;
use crate::place::Place;
use crate::replica::*;

#[test]
fn a_bad_request_names_its_cause_and_changes_nothing() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    for (body, words) in [
        (json!({}), "no setting"),
        (json!({ "max_thread": null }), "unknown key \"max_thread\""),
        (json!({ "max_threads": "10k" }), "max_threads: expected a whole number"),
        (json!({ "max_threads": 8, "instances": "a" }), "instances: expected a list"),
        (json!({ "max_threads": 8, "instances": [] }), "the list is empty"),
        (json!({ "max_threads": 8, "instances": ["a", "z"] }), "there is no replica \"z\"; there are \"a\""),
        (json!({ "max_threads": 8, "expires_in": 60 }), "expires_in: expected a duration with a unit"),
        (json!({ "max_threads": 8, "expires_in": "0s" }), "from 1 s to 366 days"),
        (json!({ "max_threads": 8, "expires_in": "9999years" }), "from 1 s to 366 days"),
    ] {
        assert_refused(a.try_change(body), 422, words);
    }
    let (status, conflict) = a.try_change(json!({ "max_threads": 8, "expect": { "max_threads": "5" } }));
    assert_eq!((status, &conflict["current"]), (409, &json!({ "max_threads": 4 })));
    assert_refused(a.ask("PATCH", "/api/fleet/pools/order", r#"{"max_threads": 8}"#), 404, "pool named \"order\"");
    assert_refused(a.ask("PATCH", "/api/fleet/pools/orders", "{"), 400, "not a JSON object");
    assert_refused(a.ask("POST", "/api/fleet/changes/7/revert", ""), 404, "no change 7");
    assert_refused(a.ask("POST", "/api/fleet/changes/x/revert", ""), 400, "whole number");
    assert_refused(a.ask("POST", "/api/fleet/changes/7/revert", r#"{"max_threads": 8}"#), 422, "only reason");
    assert_refused(a.ask("GET", "/api/fleet/changes?limit=many", ""), 400, "limit");
    for (method, route) in [("PATCH", "/api/fleet/pools/orders"), ("POST", "/api/fleet/changes/1/revert")] {
        assert_eq!(send(method, &url(&a.ops, route), &[], r#"{"max_threads": 8}"#).0, 401);
    }
    assert_eq!((a.max(), a.get("/api/fleet/changes")), (4, json!([])));
}

#[test]
fn a_bad_address_is_an_error_that_holds_no_password() {
    for (address, service, words) in [
        ("", "shop", "is empty"),
        (":memory:", "shop", "cannot be in memory"),
        ("mysql://ann:s3cret@localhost/shop", "shop", "is not valid"),
        ("redis://:s3cret/x@localhost", "shop", "is not valid"),
        ("shop", "redis://:s3cret@localhost", "address comes first"),
        ("fleet.db", "a\0b", "NUL"),
    ] {
        let builder = Ops::builder().fleet(address, service);
        let message = builder.start().unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("s3cret"), "{message}");
    }
}

#[test]
fn a_program_outside_a_fleet_says_so() {
    let ops = served().start().unwrap();
    let (status, answer) = send("GET", &url(&ops, "/api/fleet"), &[BEARER], "");
    assert!(status == 404 && answer.contains("not in a fleet"), "{answer}");
    assert_eq!(get(&ops, "/api/instance")["fleet"], json!(null));
}

#[test]
fn the_log_keeps_the_newest_thousand_changes_and_any_older_one_in_force() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    let oldest = a.change(json!({ "queue_capacity": 77 }));
    a.change(json!({ "max_threads": 5 }));
    // Stands for a thousand changes, which would take seconds.
    let mut layer: serde_json::Value = serde_json::from_slice(&place.get("layer", "layer").unwrap()).unwrap();
    layer["last_change"] = 1000.into();
    place.put("layer", "layer", layer.to_string().as_bytes(), std::time::Duration::ZERO);
    place.put("layer", "stamp", b"edited", std::time::Duration::ZERO);
    for size in 10..30 {
        a.change(json!({ "max_threads": size }));
    }
    let ids = |query: &str| {
        let log = a.get(&format!("/api/fleet/changes{query}"));
        log.as_array().unwrap().iter().map(|change| change["id"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(ids(""), [1].into_iter().chain(1001..=1020).collect::<Vec<_>>());
    assert_eq!((ids("?limit=2"), ids("?after=1017")), (vec![1019, 1020], vec![1018, 1019, 1020]));
    assert_eq!(place.get("log", "2"), None);
    a.revert(&oldest);
    assert_eq!(a.pool.settings().queue_capacity, 10);
}

#[test]
fn a_webhook_hears_of_a_change_once() {
    let (sender, posts) = std::sync::mpsc::channel();
    let hook = App::serve(axum::Router::new().fallback(async move |body: String| sender.send(body).unwrap()));
    let place = Place::sqlite();
    let start = |name| {
        Replica::of(member(&place.address(), name).notify(Webhook::slack(&hook.url).announce_changes()), orders())
    };
    let [a, b] = ["a", "b"].map(start);
    a.change(json!({ "max_threads": 8 }));
    await_max([&a, &b], [8, 8]);
    let post = posts.recv_timeout(DEADLINE).unwrap();
    assert!(post.contains("on all replicas (the fleet's change 1): max_threads from 4 to 8"), "{post}");
    drop((a, b));
    assert_eq!(posts.try_iter().count(), 0);
}
