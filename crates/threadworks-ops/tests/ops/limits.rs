//! The limits of groups, weight and rate, and shedding, as settings and as they are shown.

use std::time::Duration;

use serde_json::json;
use threadworks::{Rate, ThreadPool, ThreadPriority};

use crate::fixture::*;
use crate::followed::check;

#[test]
fn each_limit_is_set_by_every_layer_and_is_logged_and_exported() {
    let pool = pool("a");
    let ops = served().pool(&pool).environment_from("T", [("T_POOLS_A_GROUP_THREADS", "1")]).start().unwrap();
    assert!(ops.metrics().contains("threadworks_rate_limit_per_second{pool=\"a\"} +Inf"));
    ops.apply_config("[pools.a]\nrate_limit = '120/m'\n").unwrap();
    assert_eq!(patch(&ops, "a", r#"{"group_queue_capacity": 1}"#).0, 200);

    let settings = pool.settings();
    let rate = Some(Rate::new(120, Duration::from_secs(60)));
    assert_eq!((settings.group_threads, settings.group_queue_capacity, settings.rate_limit), (1, 1, rate));
    let logged = &get(&ops, "/api/changes")[1]["changes"];
    assert_eq!(*logged, json!({ "rate_limit": { "from": "unbounded", "to": "120/m" } }));
    for (metric, value) in [("group_threads", 1), ("group_queue_capacity", 1), ("rate_limit_per_second", 2)] {
        assert!(ops.metrics().contains(&format!("\nthreadworks_{metric}{{pool=\"a\"}} {value}\n")), "{metric}");
    }
}

#[test]
fn a_rate_is_read_as_people_type_it_or_its_fault_is_named() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    let set = |value| patch(&ops, "a", &json!({ "rate_limit": value }).to_string());
    for (typed, written) in [
        ("50/s", "50/s"),
        (" 50 / SEC ", "50/s"),
        ("50 Per Second", "50/s"),
        ("1_000/min", "1000/m"),
        ("100 per 5 minutes", "100/5m"),
        ("1/250ms", "1/250ms"),
        ("10000/day", "10000/day"),
        ("none", "unbounded"),
        ("Unlimited", "unbounded"),
    ] {
        assert_eq!(set(json!(typed)).0, 200, "{typed}");
        assert_eq!(get(&ops, "/api/pools/a")["settings"]["rate_limit"], written);
    }
    for (typed, cause) in [
        (json!(50), "a count and a period"),
        (json!("50"), "a count and a period"),
        (json!("50/5"), "a count and a period"),
        (json!("50/never"), "a count and a period"),
        (json!("0.5/s"), "a whole count"),
        (json!("1,000/s"), "plain digits"),
        (json!("5000000000/s"), "up to 4294967295"),
        (json!("50/M"), "minutes or months"),
        (json!("0/s"), "at least 1 start"),
        (json!("5/0s"), "longer than zero"),
        (json!("5/2years"), "at most 366 days"),
    ] {
        let (status, answer) = set(typed.clone());
        assert!(status == 422 && answer.contains("rate_limit") && answer.contains(cause), "{typed}: {answer}");
    }
    assert!(check("[pools.a]\nrate_limit = 50/s\n").unwrap_err().contains(r#"needs quotes, as "50/s""#));
    assert!(check("[pools.a]\ngroup_threads = 0\n").unwrap_err().contains("group_threads (0) must be at least 1"));
}

#[test]
fn a_group_limit_that_cannot_work_is_warned_of() {
    let warnings = |keys: &str| {
        let checked = check(format!("[pools.a]\ncore_threads = 4\nmax_threads = 4\n{keys}\n")).unwrap();
        checked["pools"][0]["warnings"].to_string()
    };
    assert!(warnings("group_threads = 5").contains("never reached"));
    assert!(warnings("queue_capacity = 50\ngroup_queue_capacity = 50").contains("fill the whole queue"));
    let unbounded = "queue_capacity = 'unbounded'\nalarms.backlog.threshold = 500";
    assert_eq!(warnings(&format!("{unbounded}\ngroup_queue_capacity = 50\nrejection = 'block'")), "[]");
}

#[test]
fn a_variable_that_reads_two_ways_goes_to_the_pool_that_exists() {
    let [mail, sms_group, mail_group] = ["mail", "sms-group", "mail-group"].map(pool);
    let variables = [("T_POOLS_MAIL_GROUP_QUEUE_CAPACITY", "1"), ("T_POOLS_SMS_GROUP_QUEUE_CAPACITY", "7")];
    let ops = served().pool(&mail).pool(&sms_group).environment_from("T", variables).start().unwrap();
    assert_eq!((mail.settings().group_queue_capacity, sms_group.settings().queue_capacity), (1, 7));
    assert_eq!(get(&ops, "/api/instance")["warnings"], json!([]));
    ops.register(&mail_group).unwrap();
    assert!(get(&ops, "/api/instance")["warnings"].to_string().contains("sets both pool MAIL and pool MAIL_GROUP"));
}

#[test]
fn timeouts_are_counted() {
    let pool = ThreadPool::builder().name("a").threads(1).build().unwrap();
    let ops = served().pool(&pool).start().unwrap();
    let task = pool.task().timeout(Duration::from_millis(1)).submit(|| threadworks::sleep(DEADLINE));
    assert!(matches!(task.unwrap().join(), Err(threadworks::TaskError::TimedOut)));
    eventually("the count", || get(&ops, "/api/pools/a")["stats"]["timed_out"] == 1);
    assert!(ops.metrics().contains("\nthreadworks_tasks_timed_out_total{pool=\"a\"} 1\n"));
}

#[test]
fn a_weight_is_read_as_people_type_it_or_its_fault_is_named() {
    let pool = pool("a");
    let ops = served().pool(&pool).environment_from("T", [("T_POOLS_A_GROUP_WEIGHT_CAPACITY", "1kB")]).start().unwrap();
    assert_eq!((pool.settings().weight_capacity, pool.settings().group_weight_capacity), (u64::MAX, 1000));
    let set = |value| patch(&ops, "a", &json!({ "weight_capacity": value }).to_string());
    for (typed, weight) in [
        (json!(5000), 5000),
        (json!("10_000"), 10_000),
        (json!("Unbounded"), u64::MAX),
        (json!(" 256 MiB "), 256 << 20),
        (json!("64mb"), 64_000_000),
        (json!("1.5GiB"), 3 << 29),
    ] {
        assert_eq!((set(typed.clone()).0, pool.settings().weight_capacity), (200, weight), "{typed}");
    }
    assert!(ops.metrics().contains("\nthreadworks_weight_capacity{pool=\"a\"} 1610612736\n"));
    for typed in [json!(0), json!(-1), json!(1.5), json!("256M"), json!("1,5 GB"), json!("10.000"), json!("99 EiB")] {
        let (status, answer) = set(typed.clone());
        assert!(status == 422 && answer.contains("weight_capacity"), "{typed}: {answer}");
    }
    assert!(set(json!(500)).1.contains("lets one group take all the weight"));
}

#[test]
fn the_weight_that_tasks_hold_and_the_workers_priority_are_shown() {
    let pool = ThreadPool::builder().name("a").threads(1).thread_priority(ThreadPriority::Background).build().unwrap();
    let ops = served().pool(&pool).start().unwrap();
    pool.submit(|| ()).unwrap().join().unwrap();
    let _delayed = pool.task().weight(7).schedule(DEADLINE, || ()).unwrap();
    let shown = get(&ops, "/api/pools/a");
    assert_eq!(
        json!([shown["stats"]["weight"], shown["thread_priority"], shown["warnings"]]),
        json!([7, "background", []])
    );
    assert_eq!(get(&ops, "/api/pools/a/workers")[0]["priority"], "background");
    assert!(ops.metrics().contains("\nthreadworks_weight{pool=\"a\"} 7\n"));
}

#[test]
fn shedding_is_shown_with_its_cause_raises_the_alarm_and_can_be_switched_off() {
    let pool = ThreadPool::builder().name("a").threads(1).build().unwrap();
    let ops = served().pool(&pool).start().unwrap();
    eventually("the API to show it", || {
        give_up_on(&pool);
        let shown = get(&ops, "/api/pools/a");
        let is_above_zero = |figure: &serde_json::Value| figure.as_f64() > Some(0.0);
        [&shown["stats"]["shed"], &shown["recent"]["shed_per_second"], &shown["recent"]["patience_seconds"]]
            .into_iter()
            .all(is_above_zero)
            && shown["alarms"].as_array().unwrap().contains(&json!("refusals"))
    });
    assert!(get_text(&ops, "/api/alarms").contains("the pool is shedding, as callers give up after"));
    assert_eq!(patch(&ops, "a", r#"{"shedding": "off"}"#).0, 200);
    let shed = pool.stats().shed;
    for (metric, value) in [("shedding_enabled", 0), ("patience_seconds", 0), ("tasks_shed_total", shed)] {
        assert!(ops.metrics().contains(&format!("\nthreadworks_{metric}{{pool=\"a\"}} {value}\n")), "{metric}");
    }
}
