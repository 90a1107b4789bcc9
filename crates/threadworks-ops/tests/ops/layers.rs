//! The same inputs give the same settings.

use std::time::Duration;

use serde_json::json;
use threadworks::{Growth, Rejection, ThreadPool};

use crate::fixture::*;
use crate::followed::Followed;

const SMALL: &str = "[pools.a]\ncore_threads = 2\nmax_threads = 4\n";

fn four_threads() -> ThreadPool {
    ThreadPool::builder().name("a").threads(4).build().unwrap()
}

#[test]
fn a_pool_that_the_config_builds_grows_queue_first_only_with_a_core_of_its_own() {
    for (table, core, max, growth) in [
        ("threads = 8", Some(8), 8, Growth::ThreadsFirst),
        ("max_threads = 640", None, 640, Growth::ThreadsFirst),
        ("core_threads = 2\nmax_threads = 8", Some(2), 8, Growth::QueueFirst),
        ("core_threads = 2\nmax_threads = 8\ngrowth = 'threads-first'", Some(2), 8, Growth::ThreadsFirst),
        ("threads = 8\ngrowth = 'queue-first'", Some(8), 8, Growth::QueueFirst),
    ] {
        let ops = threadworks_ops::Ops::builder().start().unwrap();
        ops.apply_config(format!("[pools.a]\n{table}\n")).unwrap();
        let settings = ops.pool("a").unwrap().settings();
        assert_eq!((settings.max_threads, settings.growth), (max, growth), "{table}");
        assert!(core.is_none_or(|core| core == settings.core_threads), "{table}");
    }
}

#[test]
fn threads_sets_both_sizes_and_is_refused_beside_either() {
    let pool = four_threads();
    let ops = served().pool(&pool).start().unwrap();
    assert_eq!(patch(&ops, "a", r#"{"threads": 2, "expect": {"threads": 4}}"#).0, 200);
    assert_eq!((pool.settings().core_threads, pool.settings().max_threads), (2, 2));
    for (body, words) in [
        (r#"{"threads": 3, "max_threads": 9}"#, "max_threads cannot be given beside threads"),
        (r#"{"core_threads": 1, "threads": 3}"#, "core_threads cannot be given beside threads"),
        (r#"{"threads": "many"}"#, r#""threads: "#),
    ] {
        let (status, answer) = patch(&ops, "a", body);
        assert!(status >= 400 && answer.contains(words), "{answer}");
    }
    let error = ops.apply_config("[pools.b]\ntiming = true\nthreads = 0\n").unwrap_err().to_string();
    assert!(error.contains("line 3") && error.contains("at least 1"), "{error}");
    assert_eq!(pool.settings().max_threads, 2);
}

#[test]
fn a_change_by_hand_lasts_until_the_file_changes_that_key() {
    let file = Followed::new(SMALL);
    let settings = || file.ops.pool("a").unwrap().settings();
    assert_eq!(patch(&file.ops, "a", r#"{"core_threads": 32, "max_threads": 32}"#).0, 200);
    file.write(&format!("{SMALL}keep_alive = '5s'\n"));
    eventually("the reload", || settings().keep_alive == Duration::from_secs(5));
    assert_eq!((settings().core_threads, settings().max_threads), (32, 32));

    file.write(&SMALL.replace('4', "64"));
    file.await_max(64);
    assert_eq!(settings().core_threads, 32);
}

#[test]
fn restoring_the_old_file_undoes_an_edit() {
    let pool = ThreadPool::builder().name("a").threads(1).rejection(Rejection::Block).build().unwrap();
    let file = Followed::with(served().pool(&pool), SMALL);
    file.write(&format!("{SMALL}rejection = 'discard'\n"));
    eventually("the edit", || pool.settings().rejection == Rejection::Discard);
    file.write(SMALL);
    eventually("the code's value", || pool.settings().rejection == Rejection::Block);
}

#[test]
fn restoring_the_old_file_undoes_an_edit_of_an_alarm() {
    let file = Followed::new(&format!("{SMALL}[alarms.activity]\nthreshold = 1\nhold = '0s'\n"));
    let _stuck = Stuck::on(&file.ops.pool("a").unwrap());
    eventually("the alarm", || get(&file.ops, "/api/pools/a")["alarms"] == json!(["activity"]));
    file.write(SMALL);
    eventually("its end", || get(&file.ops, "/api/pools/a")["alarms"] == json!([]));
}

#[test]
fn a_file_that_a_live_value_stood_in_the_way_of_is_tried_again() {
    let pool = pool("a");
    let file = Followed::with(served().pool(&pool), "[pools.a]\nmax_threads = 16\n");
    assert_eq!(patch(&file.ops, "a", r#"{"core_threads": 8}"#).0, 200);
    file.write("[pools.a]\nmax_threads = 4\n");
    file.await_error("core_threads (8) exceeds max_threads (4)");
    pool.reconfigure(|settings| settings.core_threads = 2).unwrap();
    file.await_max(4);
    eventually("the error to go", || get(&file.ops, "/api/config")["error"].is_null());
}

#[test]
fn a_file_that_would_fail_the_next_start_is_refused_now() {
    let pool = four_threads();
    let file = Followed::with(served().pool(&pool), "[pools]\n");
    assert_eq!(patch(&file.ops, "a", r#"{"core_threads": 1}"#).0, 200);
    file.write("[pools.a]\nmax_threads = 2\n");
    assert_eq!(file.await_error("core_threads is from the program's code"), 2);
    assert_eq!(file.max("a"), 4);
}

#[test]
fn a_pool_that_no_code_has_asked_for_is_logged_and_warned_of() {
    let file = Followed::new(SMALL);
    file.write(&format!("{SMALL}[pools.misspelt]\nmax_threads = 3\n"));
    let warning = "the config built this pool, but no code has asked for it";
    eventually("the warning", || log().lines().any(|line| line.contains(warning) && line.contains("misspelt")));
    assert!(get_text(&file.ops, "/api/pools/misspelt").contains(warning));
    let built = get(&file.ops, "/api/changes")[0].take();
    assert_eq!([&built["pool"], &built["author"]], ["misspelt", "file"]);
    assert_eq!(built["changes"]["max_threads"], json!({ "from": null, "to": 3 }));

    file.ops.pool("misspelt").unwrap();
    assert_eq!(get(&file.ops, "/api/pools/misspelt")["warnings"], json!([]));
    file.write(SMALL);
    eventually("the next warning", || get_text(&file.ops, "/api/pools/misspelt").contains("a restart will not build"));
    assert_eq!(file.max("misspelt"), 3);
}

#[test]
fn the_file_is_applied_to_a_pool_that_is_registered_late_or_replaced() {
    let file = Followed::new(SMALL);
    for _ in 0..2 {
        let pool = pool("a");
        file.ops.register(&pool).unwrap();
        assert_eq!((pool.settings().max_threads, pool.settings().queue_capacity), (4, 2));
    }
}

#[test]
fn a_pool_that_the_file_built_and_code_has_asked_for_is_not_replaced() {
    let file = Followed::new(SMALL);
    let built = file.ops.pool("a").unwrap();
    assert!(file.ops.register(&pool("a")).unwrap_err().to_string().contains("registered already"));
    assert_eq!(built.submit(|| 7).unwrap().join().unwrap(), 7);
}

#[test]
fn a_pool_that_cannot_take_the_layers_is_not_registered() {
    let (ops, pool) = (served().start().unwrap(), four_threads());
    ops.apply_config("[pools.a]\ntiming = true\nmax_threads = 2").unwrap();
    assert!(ops.register(&pool).unwrap_err().to_string().contains("line 3"));
    assert!(pool.changes_since(0).is_empty());
}

#[test]
fn a_config_that_waits_for_a_handler_does_not_keep_changing_other_pools() {
    let with_handler =
        ThreadPool::builder().name("a").on_rejected(|_, _| unreachable!()).rejection(Rejection::Abort).build().unwrap();
    let without = pool("b");
    let ops = served().pool(&with_handler).pool(&without).start().unwrap();
    for _ in 0..3 {
        let error = ops.apply_config("pools.a.rejection = 'custom'\npools.b.rejection = 'custom'").unwrap_err();
        assert_eq!(error.line(), Some(2));
    }
    let changes = with_handler.changes_since(0);
    assert!(changes.len() <= 2 && with_handler.settings().rejection == Rejection::Abort, "{changes:?}");
}

#[test]
fn each_value_says_which_layer_it_is_from_and_who_changed_it_by_hand() {
    let pool = pool("a");
    let ops = served().pool(&pool).environment_from("SHOP", [("SHOP_POOLS_A_MAX_THREADS", "8")]).start().unwrap();
    ops.apply_config(format!("{SMALL}[pools.b]")).unwrap();
    assert_eq!(patch(&ops, "a", r#"{"core_threads": 3}"#).0, 200);
    let from = |layer, value| json!({ "layer": layer, "value": value, "by_hand": false, "changed_by": null });
    let provenance = get(&ops, "/api/pools/a")["provenance"].take();
    assert_eq!(provenance["queue_capacity"], from("code", 2));
    assert_eq!(provenance["max_threads"], from("environment", 8));
    let by_hand = json!({ "layer": "config", "value": 2, "by_hand": true, "changed_by": "api:alice" });
    assert_eq!(provenance["core_threads"], by_hand);
    assert_eq!(get(&ops, "/api/pools/b")["provenance"]["queue_capacity"], from("default", 1024));
}

#[test]
fn no_config_variable_or_request_passes_a_ceiling() {
    let pool = ThreadPool::builder().name("a").threads(2).thread_ceiling(20).build().unwrap();
    let cause = "max_threads (5000) exceeds the ceiling (20)";
    let start = served().pool(&pool).environment_from("SHOP", [("SHOP_POOLS_A_MAX_THREADS", "5000")]).start();
    assert!(start.unwrap_err().to_string().contains(cause));

    let ops = served().pool(&pool).start().unwrap();
    assert!(ops.apply_config("pools.a.max_threads = 5000").unwrap_err().message().contains(cause));
    let (status, answer) = patch(&ops, "a", r#"{"max_threads": 5000}"#);
    assert!(status == 422 && answer.contains(cause), "{answer}");
    assert_eq!(get(&ops, "/api/pools/a")["ceilings"], json!({ "max_threads": 20, "queue_capacity": null }));
    assert!(pool.changes_since(0).iter().all(|change| change.after.max_threads == 2));
}
