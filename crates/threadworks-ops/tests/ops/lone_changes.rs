//! A process without a fleet is a fleet of one.

use serde_json::{Value, json};
use threadworks::ThreadPool;
use threadworks_ops::{Alarm, AlarmKind, Ops};

use crate::fixture::*;

fn change(ops: &Ops, body: Value) -> Value {
    let (status, answer) = patch(ops, "a", &body.to_string());
    assert_eq!(status, 200, "{answer}");
    serde_json::from_str::<Value>(&answer).unwrap()["change"].take()
}

fn state(ops: &Ops, change: &Value) -> Value {
    get(ops, "/api/changes").as_array().unwrap().iter().find(|it| it["id"] == change["id"]).unwrap()["state"].clone()
}

#[test]
fn a_change_can_expire_and_what_it_hid_holds_again() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    pool.reconfigure(|settings| settings.max_threads = 10).unwrap();
    let brief = change(&ops, json!({ "max_threads": 16, "queue_capacity": 50, "expires_in": "1s" }));
    assert_eq!(brief["changes"]["max_threads"], json!({ "from": 10, "to": 16 }));
    eventually("it to expire", || pool.settings().queue_capacity == 2);
    assert_eq!((pool.settings().max_threads, state(&ops, &brief)), (10, json!("expired")));
}

#[test]
fn an_expiry_leaves_alone_what_was_set_after_its_change() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    change(&ops, json!({ "max_threads": 16, "queue_capacity": 50, "expires_in": "1s" }));
    pool.reconfigure(|settings| settings.max_threads = 10).unwrap();
    eventually("it to expire", || pool.settings().queue_capacity == 2);
    assert_eq!(pool.settings().max_threads, 10);
}

#[test]
fn a_key_can_be_given_back_and_that_can_be_reverted() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    ops.apply_config("pools.a.max_threads = 4").unwrap();
    let set = change(&ops, json!({ "max_threads": 16 }));
    assert_eq!(state(&ops, &set), "in-force");
    let unset = change(&ops, json!({ "max_threads": null }));
    assert_eq!((pool.settings().max_threads, state(&ops, &set)), (4, json!("replaced")));
    let route = format!("/api/fleet/changes/{}/revert", unset["id"]);
    assert_eq!(get(&ops, &route)["outcomes"][0]["changes"], json!({ "max_threads": { "from": 4, "to": 16 } }));
    assert_eq!(send("POST", &url(&ops, &route), &[BEARER], "").0, 200);
    assert_eq!(pool.settings().max_threads, 16);
}

#[test]
fn what_code_has_set_stays_whatever_author_it_named() {
    for author in ["environment", "file", "fleet", "api:alice", "registration", "default"] {
        let pool = pool("a");
        pool.reconfigure_as(author, "", |settings| settings.max_threads = 9).unwrap();
        let ops = served().pool(&pool).start().unwrap();
        assert_eq!(pool.settings().max_threads, 9, "{author}");
        assert_eq!(get(&ops, "/api/changes")[0]["author"], author);
    }
}

#[test]
fn what_code_has_set_outlasts_a_second_registration() {
    let pool = ThreadPool::builder().name("a").threads(1).build().unwrap();
    let ops = served().pool(&pool).start().unwrap();
    pool.reconfigure(|settings| (settings.max_threads, settings.timing) = (9, false)).unwrap();
    ops.unregister("a");
    ops.register(&pool).unwrap();
    assert_eq!((pool.settings().max_threads, pool.settings().timing), (9, false));
}

#[test]
fn a_stuck_pool_that_says_nothing_of_timing_raises_its_alarms() {
    let pool = ThreadPool::builder().name("a").threads(1).build().unwrap();
    let (builder, notices) = with_notices(served().pool(&pool).alarm(Alarm::long_task(MOMENT)));
    let (ops, _stuck) = (builder.start().unwrap(), Stuck::on(&pool));
    assert_eq!(notices.recv_timeout(DEADLINE).unwrap().kind(), AlarmKind::LongTask);
    assert_eq!(get(&ops, "/api/pools/a")["provenance"]["timing"]["layer"], "default");
    assert_eq!(get(&ops, "/api/changes"), json!([]));
}

#[test]
fn a_watched_pool_is_timed_unless_its_code_or_a_layer_says_not() {
    let builder = |name: &str| ThreadPool::builder().name(name).threads(1);
    let pools = [builder("silent"), builder("told").timing(false), builder("configured")].map(|it| it.build().unwrap());
    let ops = Ops::builder().start().unwrap();
    ops.apply_config("pools.configured.timing = false\n[pools.built]").unwrap();
    pools.iter().for_each(|pool| ops.register(pool).unwrap());
    let is_timed = |name| ops.pool(name).unwrap().settings().timing;
    assert_eq!(["silent", "told", "configured", "built"].map(is_timed), [true, false, false, true]);
    ops.apply_config("[pools.built]").unwrap();
    assert!(is_timed("configured"));
}
