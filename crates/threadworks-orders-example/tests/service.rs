//! One replica of the service, with clients that hang up, flood, send nonsense or are caught by a shutdown.
#![cfg(unix)]

#[path = "../examples/drill/replica.rs"]
mod replica;

use std::io::{Read, Write};
use std::net::TcpStream;

use postgres::{Client, NoTls};
use replica::{PATIENCE, Replica, call, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;
use threadworks_test_servers::PostgresServer;

/// A tenant's share of a replica: two queries that run, and four that wait.
const SHARE: usize = 6;

struct Shop {
    replica: Replica,
    /// While it is open, its transaction makes every order of the tenant `slow` hang.
    blocker: Option<Client>,
    database: PostgresServer,
    _logs: TempDir,
}

fn order(tenant: &str, number: usize) -> Value {
    json!({ "tenant": tenant, "request": number.to_string(), "customer": "ann", "items": 7 })
}

impl Shop {
    fn open(grace: &str) -> Self {
        let (database, logs) = (PostgresServer::start(), tempfile::tempdir().unwrap());
        let arguments = ["--query-timeout", "1h", "--grace", grace];
        let replica = Replica::start("orders", "pod-1", &database.url(), &arguments, logs.path()).unwrap();
        let mut blocker = Client::connect(&database.url(), NoTls).unwrap();
        blocker.batch_execute("BEGIN; INSERT INTO customers VALUES ('slow', 'ann', 0)").unwrap();
        Self { replica, blocker: Some(blocker), database, _logs: logs }
    }

    fn place(&self, order: &Value) -> (u16, String) {
        call("POST", &format!("{}/orders", self.replica.url), order).unwrap()
    }

    fn stat(&self, name: &str) -> u64 {
        self.replica.api("GET", "pools/database", &Value::Null).unwrap()["stats"][name].as_u64().unwrap()
    }

    fn hanging_queries(&self) -> String {
        self.database.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
    }

    /// Returns once the slow tenant has used up its share.
    fn send_orders_that_hang(&self) -> Vec<TcpStream> {
        let send = |number| {
            let mut client = TcpStream::connect(self.replica.url.trim_start_matches("http://")).unwrap();
            client.set_read_timeout(Some(PATIENCE)).unwrap();
            let body = order("slow", number).to_string();
            let head =
                "POST /orders HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json";
            write!(client, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
            client
        };
        let clients = (0..SHARE).map(send).collect();
        wait_until("two hang and four wait", || self.stat("queued") == 4 && self.hanging_queries() == "2").unwrap();
        clients
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn clients_that_hang_up_leave_no_task_and_no_query_behind() {
    let shop = Shop::open("1h");
    drop(shop.send_orders_that_hang());
    wait_until("nothing is left", || shop.stat("active") + shop.stat("queued") == 0).unwrap();
    assert_eq!((shop.hanging_queries(), shop.database.sql("SELECT count(*) FROM orders")), ("0".into(), "0".into()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_tenant_beyond_its_share_is_refused_at_once_and_others_are_served() {
    let shop = Shop::open("1h");
    let _clients = shop.send_orders_that_hang();
    let refusal = r#"{"error":"pool \"database\" rejected the task: its group is full"}"#;
    assert_eq!(shop.place(&order("slow", SHARE)), (429, refusal.to_owned()));
    assert_eq!(shop.place(&order("quick", 1)).0, 200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_order_is_checked_stored_once_logged_in_its_span_and_counted_on_one_page() {
    let shop = Shop::open("1h");
    let first = shop.place(&order("it's; --", 1));
    assert_eq!((first.0, &shop.place(&order("it's; --", 1))), (200, &first));
    assert_eq!(shop.place(&order("", 1)).0, 422);
    assert!(shop.replica.log().contains(r#"order{tenant="it's; --" request="1"}: orders::routes: stored"#));

    wait_until("only the reminder is left", || shop.database.sql("SELECT count(*) FROM threadworks.jobs") == "1")
        .unwrap();
    assert_eq!(shop.replica.log().matches(r#""kind":"confirmation""#).count(), 1);
    let (_, metrics) = call("GET", &format!("{}/metrics", shop.replica.url), &Value::Null).unwrap();
    for series in
        ["orders_build_info", r#"threadworks_threads{pool="cpu"}"#, r#"threadworks_job_queue_up{queue="urgent"}"#]
    {
        assert!(metrics.contains(series), "{series} is missing from {metrics}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_client_can_tell_a_job_that_has_succeeded_from_one_that_never_existed() {
    let shop = Shop::open("1h");
    let status = |id: &str| call("GET", &format!("{}/jobs/{id}", shop.replica.url), &Value::Null).unwrap();
    let placed: Value = serde_json::from_str(&shop.place(&order("quick", 1)).1).unwrap();
    let succeeded = (200, r#"{"status":"succeeded"}"#.to_owned());
    wait_until("it is sent", || status(placed["confirmation"].as_str().unwrap()) == succeeded).unwrap();
    assert_eq!(["019b5677-3c1e-7f40-a3b2-5d0c8e41f6a9", "7"].map(|id| status(id).0), [404, 400]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_larger_pack_is_taken_when_it_is_cheaper() {
    let shop = Shop::open("1h");
    let price = |items| {
        let mut order = order("quick", items);
        order["items"] = items.into();
        serde_json::from_str::<Value>(&shop.place(&order).1).unwrap()["cents"].clone()
    };
    assert_eq!([1, 5, 6, 7, 19].map(price), [250, 1250, 1300, 1550, 4100]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_panic_is_answered_with_500_and_its_message_is_kept_from_the_client() {
    let shop = Shop::open("1h");
    // The client library panics when a column has another type than the code expects.
    shop.database.sql("ALTER TABLE orders ALTER id TYPE integer");
    assert_eq!(shop.place(&order("quick", 1)), (500, r#"{"error":"it failed"}"#.to_owned()));

    shop.database.sql("ALTER TABLE orders ALTER id TYPE bigint");
    assert_eq!(shop.place(&order("quick", 1)).0, 200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sigterm_lets_accepted_requests_finish() {
    let mut shop = Shop::open("1h");
    let clients = shop.send_orders_that_hang();
    shop.replica.send_sigterm().unwrap();
    wait_until("it shuts down", || shop.replica.log().contains("shutting down")).unwrap();
    shop.blocker = None;
    for mut client in clients {
        let mut response = String::new();
        client.read_to_string(&mut response).unwrap();
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    }
    assert!(shop.replica.wait_for_exit().unwrap().success());
    assert!(shop.replica.log().contains("service: stopped"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sigterm_gives_up_at_the_deadline_and_stores_nothing_by_halves() {
    let mut shop = Shop::open("100ms");
    let _clients = shop.send_orders_that_hang();
    shop.replica.send_sigterm().unwrap();
    assert!(shop.replica.wait_for_exit().unwrap().success());
    assert!(shop.replica.log().contains("some requests have outlasted the grace"));
    shop.blocker = None;
    assert_eq!(shop.database.sql("SELECT count(*) FROM orders UNION SELECT count(*) FROM threadworks.jobs"), "0");
}
