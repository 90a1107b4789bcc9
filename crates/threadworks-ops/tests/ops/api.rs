use std::net::TcpStream;

use axum::Router;
use serde_json::{Value, json};
use threadworks_ops::Ops;

use crate::fixture::*;

#[test]
fn every_change_is_logged_with_its_author_and_appended_to_the_file() {
    let (pool, file) = (pool("a"), tempfile::NamedTempFile::new().unwrap());
    let ops = served().pool(&pool).change_log_file(file.path()).start().unwrap();
    assert_eq!(patch(&ops, "a", r#"{"max_threads": 32, "reason": "busy\nday"}"#).0, 200);
    assert_eq!(get(&ops, "/api/pools")[0]["settings"]["max_threads"], 32);
    pool.reconfigure_as("sizer", "idle", |settings| settings.max_threads = 4).unwrap();
    assert_eq!(get(&ops, "/api/changes?after=1")[0]["author"], "sizer");
    drop(ops);

    let written = std::fs::read_to_string(&file).unwrap();
    let lines = written.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let seen: Value = lines.map(|line| json!([line["author"], line["reason"], line["changes"]])).collect();
    let change = |from: u32, to: u32| json!({ "max_threads": { "from": from, "to": to } });
    assert_eq!(seen, json!([["api:alice", "busy\nday", change(1, 32)], ["sizer", "idle", change(32, 4)]]));
}

#[test]
fn unbounded_and_never_round_trip() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    patch(&ops, "a", r#"{"queue_capacity": "unbounded", "keep_alive": "never"}"#);
    let settings = pool.settings();
    assert_eq!((settings.queue_capacity, settings.keep_alive), (usize::MAX, std::time::Duration::MAX));
    assert_eq!(patch(&ops, "a", &get(&ops, "/api/pools/a")["settings"].to_string()).0, 200);
    assert_eq!(pool.settings(), settings);
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_shows_its_task_and_whether_it_is_blocked_or_on_a_cpu() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    let worker = || get(&ops, "/api/pools/a/workers")[0].take();
    let stuck = Stuck::on(&pool);
    eventually("it to block", || {
        let seen = worker();
        seen["os_state"] == "blocked" && seen["task"] == ODD_NAME && seen["running_seconds"].as_f64() > Some(0.0)
    });
    drop(stuck);
    let spinning = pool.submit(|| while !threadworks::is_cancelled() {}).unwrap();
    eventually("it to spin", || worker()["os_state"] == "on-cpu");
    spinning.cancel();
    eventually("its timing", || get(&ops, "/api/pools/a/timings")["by_name"][0]["name"] == ODD_NAME);
}

#[test]
fn the_router_works_under_any_prefix_and_opens_no_port() {
    let pool = pool("a");
    let ops = Ops::builder().pool(&pool).token("alice", TOKEN).start().unwrap();
    assert_eq!(ops.local_addr(), None);
    let app = App::serve(Router::new().nest("/t/{name}/ops", ops.router()).nest_service("/slash", ops.router()));
    for (page, base) in [("/t/x/ops", "./ops"), ("/slash/", ".")] {
        assert!(send("GET", &format!("{}{page}", app.url), &[], "").1.contains(&format!("\"{base}/console/main.js")));
    }
    let route = format!("{}/t/x/ops/api/pools/a", app.url);
    let rebound = [BEARER, ("Host", "other.test"), ("Origin", "http://other.test")];
    assert_eq!(send("PATCH", &route, &rebound, r#"{"max_threads": 5}"#).0, 403);
    assert_eq!(send("PATCH", &route, &[BEARER], r#"{"max_threads": 3}"#).0, 200);
    assert_eq!(pool.settings().max_threads, 3);
}

#[test]
fn a_name_is_taken_only_while_its_pool_runs() {
    let (first, second) = (pool("a"), pool("a"));
    let ops = Ops::builder().pool(&first).start().unwrap();
    assert!(ops.register(&second).unwrap_err().to_string().contains("registered already"));
    drop(first);
    ops.register(&second).unwrap();
    assert!(ops.unregister("a") && ops.pools().is_empty());
}

#[test]
fn slow_clients_stall_nobody() {
    use std::io::Write;
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    let stall = |number| {
        let mut stream = TcpStream::connect(ops.local_addr().unwrap()).unwrap();
        let head = format!("PATCH /api/pools/a HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9\r\n");
        write!(stream, "{head}{}", if number % 2 == 0 { "\r\n{" } else { "" }).unwrap();
        stream
    };
    let _stalled: Vec<_> = (0..270).map(stall).collect();
    assert_eq!(patch(&ops, "a", r#"{"max_threads": 3}"#).0, 200);
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
}
