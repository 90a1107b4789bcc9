use std::time::Duration;

use serde_json::{Value, json};
use threadworks::Histogram;

use crate::fixture::*;
use crate::place::{Place, Start, buckets, packed, unpacked, versioned};
use crate::replica::*;

on_every_store! {
    a_quiet_replica_is_flagged_and_then_forgotten,
}

fn a_quiet_replica_is_flagged_and_then_forgotten(start: Start) {
    let place = start();
    let first = Replica::start(&place, "first");
    let snapshot = place.get("instances", "first").unwrap();
    drop(first);
    place.put("instances", "quiet", &snapshot, Duration::from_secs(10));
    place.put("instances", "gone", &snapshot, Duration::from_secs(301));
    place.put("sweep", "last", b"long ago", Duration::from_secs(61));

    let a = Replica::start(&place, "a");
    assert_eq!(
        (&a.sees("a")["stale"], &a.sees("quiet")["stale"], a.sees("gone")),
        (&json!(false), &json!(true), json!(null))
    );
    assert_eq!(a.get("/api/fleet")["pools"][0]["instance_count"], 1);
    assert_refused(a.try_change(json!({ "max_threads": 8, "instances": ["quiet"] })), 422, "are stale");
    eventually("the sweep", || place.get("instances", "gone").is_none());
    assert!(place.get("instances", "quiet").is_some());
}

#[test]
fn the_odd_replica_is_flagged_until_a_change_brings_it_into_line() {
    let place = Place::sqlite();
    let [a, b, c] = ["a", "b", "c"].map(|name| Replica::start(&place, name));
    c.change(json!({ "max_threads": 6 }));
    await_max([&a, &b, &c], [6; 3]);
    assert_eq!(patch(&a.ops, "orders", r#"{"max_threads": 12}"#).0, 200);
    let odd = json!([{ "instance": "a", "settings": { "max_threads": 12 } }]);
    eventually("it to be flagged", || c.get("/api/fleet")["pools"][0]["differing"] == odd);
    assert_eq!([&c.sees("a")["differs"], &c.sees("b")["differs"]], [true, false]);
    eventually("its pools to be as it gives them itself", || c.sees("a")["pools"] == a.get("/api/pools"));

    c.change(json!({ "max_threads": 6, "expect": { "max_threads": 12 } }));
    await_max([&a, &b, &c], [6; 3]);
    eventually("the flag to go", || c.sees("a")["differs"] == false);
}

#[test]
fn the_view_can_leave_out_pools_of_replicas() {
    let place = Place::sqlite();
    let [a, _b] = ["a", "b"].map(|name| Replica::start(&place, name));
    let other = pool("other");
    a.ops.register(&other).unwrap();
    let counts = |query: &str| {
        let view = a.get(&format!("/api/fleet{query}"));
        [&view["pools"], &view["instances"][0]["pools"], &view["instances"][1]["pools"]]
            .map(|it| it.as_array().unwrap().len())
    };
    assert_eq!(["", "?pool=other", "?instance=b", "?pool="].map(counts), [[2, 2, 1], [2, 1, 0], [2, 0, 1], [2, 0, 0]]);
}

#[test]
fn two_processes_with_one_name_are_warned_of() {
    let place = Place::sqlite();
    let twins = ["a", "a"].map(|name| Replica::start(&place, name));
    eventually("a warning", || twins.iter().any(|twin| twin.warnings().contains("is also named \\\"a\\\"")));
}

#[test]
fn a_pools_counts_and_timings_are_those_of_all_its_replicas() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    let mut runs = Histogram::default();
    for (replica, tasks, millis) in [(&a, 30, 0), (&b, 10, 5)] {
        for _ in 0..tasks {
            replica.pool.submit(move || std::thread::sleep(Duration::from_millis(millis))).unwrap().join().unwrap();
        }
        runs.merge(&replica.pool.timings().all.run);
    }
    let merged = || a.get("/api/fleet/pools/orders/timings")["all"]["run"].take();
    eventually("all to be counted", || merged()["count"] == 40);
    eventually("the sum", || a.get("/api/fleet")["pools"][0]["stats"]["completed"] == 40);
    for (field, share) in [("p50_seconds", 0.5), ("p95_seconds", 0.95), ("max_seconds", 1.0)] {
        assert!((merged()[field].as_f64().unwrap() - runs.quantile(share).as_secs_f64()).abs() < 1e-12);
    }
    assert_refused(a.ask("GET", "/api/fleet/pools/order/timings", ""), 404, "no live replica has");
}

/// The replicas differ in speed a thousandfold, and in load a hundredfold, so no average of their quantiles comes close.
#[test]
fn merged_quantiles_are_within_the_histograms_accuracy_of_the_pooled_samples() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    let mut snapshot = unpacked(&place.get("instances", "a").unwrap());
    let template = snapshot["pools"]["orders"].take();
    let mut random = fastrand::Rng::with_seed(3);
    let (mut pooled, mut snapshots) = (vec![Vec::new(); 10], Vec::new());
    for replica in (0..20).map(|number| format!("r{number}")) {
        let mut timings = json!({ "version": 1 });
        snapshot["pools"] = json!({});
        for (number, samples) in pooled.iter_mut().enumerate() {
            let (scale, mut waits) = (1e-4 * 1000_f64.powf(random.f64()), Histogram::default());
            for _ in 0..random.usize(10..1000) {
                let wait = Duration::from_secs_f64(scale * -(1.0 - random.f64()).ln());
                waits.record(wait);
                samples.push(wait.as_secs_f64());
            }
            let (name, waits) = (format!("p{number}"), buckets(&waits, 1));
            timings["pools"][&name] = json!({ "wait": waits, "run": waits });
            snapshot["pools"][&name] = template.clone();
            snapshot["pools"][&name]["recent_waits"] = waits;
        }
        place.put("timings", &replica, &versioned(timings), Duration::ZERO);
        snapshots.push((replica, packed(&snapshot)));
    }
    let (mut view, mut timings) = (Value::Null, Vec::new());
    eventually("all to be live at once", || {
        snapshots.iter().for_each(|(replica, value)| place.put("instances", replica, value, Duration::ZERO));
        view = a.get("/api/fleet?pool=");
        timings = (0..10).map(|number| a.ask("GET", &format!("/api/fleet/pools/p{number}/timings"), "").1).collect();
        timings.iter().chain([&view["pools"][1]]).all(|merged| merged["instance_count"] == 20)
    });
    let mut worst = 0.0_f64;
    for ((sum, timings), mut samples) in view["pools"].as_array().unwrap()[1..].iter().zip(timings).zip(pooled) {
        samples.sort_by(f64::total_cmp);
        let wait = &timings["all"]["wait"];
        assert_eq!((&wait["count"], &wait["p99_seconds"]), (&json!(samples.len()), &sum["recent"]["wait_p99_seconds"]));
        for (field, share) in [("p50_seconds", 0.5), ("p95_seconds", 0.95), ("p99_seconds", 0.99)] {
            let exact = samples[(share * samples.len() as f64).ceil() as usize - 1];
            worst = worst.max((wait[field].as_f64().unwrap() / exact - 1.0).abs());
        }
    }
    println!("the largest error is {:.2}%", 100.0 * worst);
    assert!(worst <= 0.032);
}
