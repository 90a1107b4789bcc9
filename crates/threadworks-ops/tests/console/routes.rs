//! The routes behind the console's actions, without a browser.

use std::fs;
use std::io::Read;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use tempfile::TempDir;
use threadworks_ops::{JobQueueStats, Ops};

use crate::fixture::*;
use crate::stage::*;

const LETTERS: &str = "/api/job-queues/mail/dead-letters";

fn call(ops: &Ops, method: &str, route: &str, body: &str) -> (u16, Value) {
    let (status, answer) = send(method, &url(ops, route), &[BEARER], body);
    (status, serde_json::from_str(&answer).unwrap())
}

#[track_caller]
fn assert_refused(ops: &Ops, route: &str, body: &str, expected: (u16, &str)) {
    let (status, answer) = call(ops, "POST", route, body);
    assert!(status == expected.0 && answer["error"].as_str().unwrap().contains(expected.1), "{status} {answer}");
}

fn worker_of(ops: &Ops, task: &str) -> Value {
    let workers = get(ops, "/api/pools/orders/workers");
    workers.as_array().unwrap().iter().find(|worker| worker["task"] == task).cloned().unwrap_or_default()
}

fn cancel_route(ops: &Ops, task: &str) -> String {
    format!("/api/pools/orders/tasks/{}/cancel", worker_of(ops, task)["task_id"].as_str().unwrap())
}

#[test]
fn every_action_needs_a_token_and_the_replica_that_it_is_for() {
    let shop = Shop::with(served().instance("pod-1"), 64);
    let mail = Mail::register(&shop.ops, &["a@example.com"]);
    let mut hanging = Hanging::default();
    hanging.start(&shop.orders, "stuck");
    assert_eq!(patch(&shop.ops, "orders", r#"{"max_threads": 8}"#).0, 200);
    let job = mail.store.dead_letters().next().unwrap().unwrap().id;

    let mut routes = vec![("GET", LETTERS.to_owned()), ("PATCH", "/api/pools/orders".to_owned())];
    routes.extend([cancel_route(&shop.ops, "stuck"), "/api/changes/1/revert".to_owned()].map(|route| ("POST", route)));
    for verb in ["retry", "purge"] {
        routes.extend([format!("{LETTERS}/{verb}"), format!("{LETTERS}/{job}/{verb}")].map(|route| ("POST", route)));
    }
    for (method, route) in routes {
        let status =
            |query: &str, headers: &[_]| send(method, &url(&shop.ops, &format!("{route}{query}")), headers, "").0;
        let statuses =
            [status("", &[]), status("", &[("X-Threadworks-Token", "wrong")]), status("?instance=pod-2", &[BEARER])];
        assert_eq!(statuses, [401, 401, 412], "{route}");
    }
    assert_eq!((hanging.finished(), mail.counts(), shop.last_change()["id"].take()), (vec![false], (0, 1), json!(1)));
}

#[test]
fn of_the_consoles_folder_only_scripts_styles_and_images_are_served() {
    let shop = Shop::start();
    let status = |file: &str| send("GET", &url(&shop.ops, &format!("/console/{file}")), &[BEARER], "").0;
    assert_eq!(["main.js", "vendor/htm.js", "theme.css", "icon.svg"].map(status), [200; 4]);
    assert_eq!(["index.html", "vendor/README.md", "vendor/htm.LICENSE", "vendor"].map(status), [404; 4]);
}

#[test]
fn a_cancel_reaches_one_task_and_is_logged_everywhere() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("changes.jsonl");
    let shop = Shop::with(served().change_log_file(&file), 64);
    let mut hanging = Hanging::default();
    hanging.start(&shop.orders, "to-cancel");
    hanging.start(&shop.orders, "to-leave");
    let route = cancel_route(&shop.ops, "to-cancel");
    for body in [r#"{"max_threads": 1}"#, r#"{"confirm": "1"}"#, r#"{"expect_on": {"a": {"max_threads": 1}}}"#] {
        assert_refused(&shop.ops, &route, body, (422, "takes only reason"));
    }
    assert_refused(&shop.ops, &route.replace("orders", "reports"), "", (404, "is not running"));
    assert_refused(&shop.ops, "/api/pools/orders/tasks/first/cancel", "", (400, "task_id"));

    let (status, entry) = call(&shop.ops, "POST", &route, r#"{"reason": "hangs on the bank"}"#);
    assert_eq!((status, &entry), (200, &shop.last_change()));
    assert_eq!(
        [&entry["author"], &entry["action"]["kind"], &entry["action"]["task"]],
        ["api:alice", "cancel", "to-cancel"]
    );
    eventually("the task to end", || hanging.finished() == [true, false]);
    assert_refused(&shop.ops, &route, "", (404, "may have ended"));
    eventually("the program's log to have it", || log().contains("hangs on the bank"));
    eventually("the file to have it", || {
        fs::read_to_string(&file).is_ok_and(|text| text.contains("hangs on the bank"))
    });
}

#[test]
fn a_worker_says_what_its_thread_waits_in() {
    let shop = Shop::start();
    shop.orders.reconfigure(|settings| settings.core_threads = 4).unwrap();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut socket = TcpStream::connect(server.local_addr().unwrap()).unwrap();
    let (mut pipe, _writer) = std::io::pipe().unwrap();
    let mut hanging = Hanging::default();
    hanging.start(&shop.orders, "lock-or-channel");
    shop.orders.task().name("socket").execute(move || _ = socket.read(&mut [0])).unwrap();
    shop.orders.task().name("pipe").execute(move || _ = pipe.read(&mut [0])).unwrap();

    for kind in ["lock-or-channel", "socket", "pipe"] {
        eventually(kind, || {
            let worker = worker_of(&shop.ops, kind);
            let told = fs::read_to_string(format!("/proc/self/task/{}/wchan", worker["os_thread_id"]));
            // Some kernels name no function.
            let expected = if told.is_ok_and(|function| function.len() > 1) { json!(kind) } else { Value::Null };
            worker["os_state"] == "blocked" && worker["waits_in"]["kind"] == expected
        });
    }
}

#[test]
fn groups_are_listed_by_their_wait_within_a_limit() {
    let shop = Shop::start();
    let mut hanging = Hanging::default();
    hanging.start(&shop.orders, "first");
    hanging.start(&shop.orders, "second");
    for group in ["tenant-1", "tenant-2", "tenant-1"] {
        hanging.add(&shop.orders, "waits", group);
    }
    let mut groups = get(&shop.ops, "/api/pools/orders/groups?limit=1");
    assert!(groups[0]["waited_seconds"].take().is_f64());
    assert_eq!(groups, json!([{ "group": "tenant-1", "queued": 2, "running": 2, "waited_seconds": null }]));
    let refusal = call(&shop.ops, "GET", "/api/pools/orders/groups?limit=1001", "");
    assert_eq!(refusal, (400, json!({ "error": "limit (1001) exceeds 1000" })));
}

#[test]
fn a_revert_puts_back_only_what_that_change_replaced() {
    let shop = Shop::start();
    for body in [r#"{"max_threads": 8, "keep_alive": "5s"}"#, r#"{"core_threads": 6}"#] {
        assert_eq!(patch(&shop.ops, "orders", body).0, 200);
    }
    assert_refused(&shop.ops, "/api/changes/1/revert", "", (422, "core_threads (6) exceeds max_threads (4)"));
    assert_refused(
        &shop.ops,
        "/api/changes/2/revert",
        r#"{"expect": {"core_threads": 5}}"#,
        (409, "core_threads is 6"),
    );
    assert_refused(&shop.ops, "/api/changes/2/revert", r#"{"core_threads": 5}"#, (422, "a revert takes only"));
    assert_refused(&shop.ops, "/api/changes/3/revert", "", (404, "no change 3"));
    assert_refused(&shop.ops, "/api/changes/last/revert", "", (400, "whole number"));

    let (status, pool) = call(&shop.ops, "POST", "/api/changes/2/revert", r#"{"reason": "too many"}"#);
    assert_eq!(
        (status, &pool["settings"]["core_threads"], &pool["settings"]["max_threads"]),
        (200, &json!(2), &json!(8))
    );
    assert_eq!((&pool["change"]["reason"], &pool["change"]["reverts"]), (&json!("too many"), &json!(2)));

    let mut hanging = Hanging::default();
    hanging.start(&shop.orders, "stuck");
    assert_eq!(call(&shop.ops, "POST", &cancel_route(&shop.ops, "stuck"), "").0, 200);
    assert_refused(&shop.ops, "/api/changes/4/revert", "", (422, "replaced no setting"));
    shop.ops.unregister("orders");
    assert_refused(&shop.ops, "/api/changes/1/revert", "", (404, "there is no pool named"));
}

#[test]
fn dead_letters_are_listed_within_limits_and_their_text_reaches_no_open_route_or_log() {
    let shop = Shop::start();
    let mail = Mail::register(&shop.ops, &["private@example.com", &"é".repeat(3000), "c@example.com"]);
    shop.ops.register_job_queue("outbox", || Ok::<_, String>(JobQueueStats::new(1, None, 1))).unwrap();
    let (_, page) = call(&shop.ops, "GET", &format!("{LETTERS}?limit=2"), "");
    let [first, long] = page["letters"].as_array().unwrap().as_slice() else { panic!("{page}") };
    assert_eq!([&page["total"], &first["attempts"], &long["payload_bytes"]], [3, 1, 6009]);
    assert_eq!([&first["payload"], &first["cause"]], [r#"{"to":"private@example.com"}"#, "failed"]);
    assert_eq!((long["payload"].as_str().unwrap().len(), &long["payload_cut"]), (4095, &json!(true)));

    let retry = format!("{LETTERS}/{}/retry", first["id"].as_str().unwrap());
    let (_, entry) = call(&shop.ops, "POST", &retry, "");
    assert_eq!(entry["action"], json!({ "kind": "retry", "job": first["id"], "count": 1 }));
    assert_eq!(entry["job_queue"], "mail");
    assert_refused(&shop.ops, &retry, "", (404, "is not a dead letter"));
    assert_refused(&shop.ops, &format!("{LETTERS}/7/purge"), "", (400, "a job id is a UUID"));
    assert_refused(&shop.ops, &format!("{LETTERS}/{}", long["id"].as_str().unwrap()), "", (404, "retry or purge"));
    assert_refused(&shop.ops, "/api/job-queues/outbox/dead-letters/purge", "", (404, "register_store"));
    assert_refused(&shop.ops, "/api/job-queues/gone/dead-letters/purge", "", (404, "no job queue"));
    assert_eq!(mail.counts(), (1, 2));

    eventually("the counts", || get(&shop.ops, "/api/job-queues")[0]["waiting"] == 1);
    let open = ["/console/state", "/api/changes", "/api/job-queues", "/api/alarms", "/metrics"]
        .map(|route| get_text(&shop.ops, route));
    eventually("the program's log to have it", || log().contains("asked to retry dead letter"));
    let own_log: String = log().lines().filter(|line| line.contains("threadworks_ops")).collect();
    assert!(own_log.contains("dead letters are read"));
    assert!(!open.concat().contains("private@") && !own_log.contains("private@"));
}

#[test]
fn a_purge_that_the_store_fails_is_logged_without_a_count() {
    let shop = Shop::start();
    let mail = Mail::register(&shop.ops, &["a@example.com"]);
    let outsider = rusqlite::Connection::open(mail.folder.path().join("mail.db")).unwrap();
    outsider.execute_batch("DROP TABLE dead_letters").unwrap();

    assert_eq!(call(&shop.ops, "GET", LETTERS, "").0, 503);
    assert_eq!(call(&shop.ops, "POST", &format!("{LETTERS}/purge"), "").0, 504);
    assert_eq!(shop.last_change()["action"], json!({ "kind": "purge", "job": null, "count": null }));
}

#[test]
fn a_queue_is_paused_and_resumed_with_a_token_and_the_log_says_by_whom() {
    let shop = Shop::start();
    let mail = Mail::register(&shop.ops, &[]);
    eventually("the first answer", || get(&shop.ops, "/api/job-queues")[0]["paused"] == false);
    for (action, is_paused) in [("pause", true), ("resume", false)] {
        let route = format!("/api/job-queues/mail/{action}");
        assert_eq!(send("POST", &url(&shop.ops, &route), &[], "").0, 401);
        assert_ne!(mail.store.stats().unwrap().is_paused, is_paused);

        let (status, entry) = call(&shop.ops, "POST", &route, r#"{"reason": "the provider is down"}"#);
        assert_eq!((status, mail.store.stats().unwrap().is_paused), (200, is_paused));
        assert_eq!((&entry, &entry["action"]), (&shop.last_change(), &json!({ "kind": action, "done": true })));
        assert_eq!([&entry["job_queue"], &entry["reason"]], ["mail", "the provider is down"]);
        eventually("it is shown", || get(&shop.ops, "/api/job-queues")[0]["paused"] == is_paused);
    }
    eventually("the program's log to have it", || log().contains(r#"alice" paused job queue "mail""#));
    assert_refused(&shop.ops, "/api/job-queues/gone/pause", "", (404, "no job queue"));

    rusqlite::Connection::open(mail.folder.path().join("mail.db")).unwrap().execute_batch("DROP TABLE queue").unwrap();
    assert_eq!(call(&shop.ops, "POST", "/api/job-queues/mail/pause", "").0, 504);
    assert_eq!(shop.last_change()["action"], json!({ "kind": "pause", "done": false }));
}
