use std::net::TcpStream;

use axum::Router;
use serde_json::json;
use threadworks_ops::Ops;

use crate::fixture::*;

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

#[test]
fn a_change_that_expects_other_values_is_refused() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    let change = |to: u32| json!({ "max_threads": to, "expect": { "max_threads": "1", "keep_alive": "1m" } });
    assert_eq!(patch(&ops, "a", &change(128).to_string()).0, 200);
    let (status, answer) = patch(&ops, "a", &change(40).to_string());
    assert_eq!((status, pool.settings().max_threads), (409, 128));
    assert!(answer.contains(r#""current":{"max_threads":128}"#), "{answer}");
}

#[test]
fn of_many_who_expect_the_same_value_one_wins() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    let change =
        |to: u32| patch(&ops, "a", &json!({ "max_threads": to, "expect": { "max_threads": 1 } }).to_string()).0;
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let requests: Vec<_> = (2..10).map(|to| scope.spawn(move || change(to))).collect();
        requests.into_iter().map(|request| request.join().unwrap()).collect()
    });
    assert_eq!(statuses.iter().filter(|&&status| status == 409).count(), 7, "{statuses:?}");
    assert_eq!(pool.changes_since(0).len(), 1);
}

#[test]
fn raising_the_maximum_of_a_stuck_queue_first_pool_points_to_core_threads() {
    let pool = threadworks::ThreadPool::builder().name("a").core_threads(1).max_threads(1).build().unwrap();
    let ops = served().pool(&pool).start().unwrap();
    assert!(!patch(&ops, "a", r#"{"max_threads": 2}"#).1.contains("raise core_threads"));
    let _stuck = Stuck::on(&pool);
    assert!(patch(&ops, "a", r#"{"max_threads": 8}"#).1.contains("raise core_threads"));
    assert!(!patch(&ops, "a", r#"{"core_threads": 4, "max_threads": 9}"#).1.contains("raise core_threads"));
}
