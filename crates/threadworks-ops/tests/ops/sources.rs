//! The environment, a config URL, and a config that is pushed.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::{Router, routing};
use serde_json::json;
use threadworks_ops::{ConfigUrl, Ops};

use crate::fixture::*;
use crate::followed::Followed;
use crate::program::*;

const KEY: &str = "hidden-key";

fn max_threads(ops: &Ops) -> usize {
    ops.pool("a").unwrap().settings().max_threads
}

fn await_error(ops: &Ops, cause: &str) {
    eventually(cause, || get(ops, "/api/config")["error"]["message"].as_str().is_some_and(|it| it.contains(cause)));
}

#[test]
fn the_environment_is_read_only_if_asked_for_and_overrides_the_file() {
    if child_argument().is_some() {
        let max = |builder| Followed::with(builder, "[pools.order-mail]\nmax_threads = 3\n").max("order-mail");
        return report(&format!("{} {}", max(served()), max(served().environment("SHOP"))));
    }
    assert_eq!(start_child(this_binary().env("SHOP_POOLS_ORDER_MAIL_MAX_THREADS", " 9"), "").1, "3 9");
}

#[test]
fn a_faulty_variable_is_named_at_the_start_and_changes_nothing() {
    let pool = pool("a");
    for (name, value, cause) in [
        ("SHOP_POOLS_A_MAX_THREAD", "4", "\"SHOP_POOLS_A_MAX_THREAD\": expected SHOP_POOLS_, a pool's name"),
        ("SHOP_POOLS_A_KEEP_ALIVE", "60", "\"SHOP_POOLS_A_KEEP_ALIVE\": keep_alive: expected a duration with a unit"),
        ("SHOP_POOLS_A_CORE_THREADS", "4", "exceeds max_threads (1); core_threads is from the environment"),
    ] {
        let variables = [("SHOP_POOLS_A_QUEUE_CAPACITY", "9"), (name, value), ("SHOP_TOKEN", "x")];
        let error = served().pool(&pool).environment_from("SHOP", variables).start().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(pool.changes_since(0).is_empty());
}

#[test]
fn a_pushed_config_has_the_files_checks_and_errors() {
    let ops = served().start().unwrap();
    ops.apply_config("[pools.a]\nmax_threads = 3\n").unwrap();
    ops.apply_config("[pools.a]\nmax_threads = 4").unwrap();
    for (text, line, cause) in [("", 1, "is empty"), ("[pools.a]\nmax_thread = 1", 2, "unknown key")] {
        let error = ops.apply_config(text).unwrap_err();
        assert!(error.line() == Some(line) && error.message().contains(cause), "{error}");
        assert!(ops.metrics().contains("threadworks_config_ok 0") && max_threads(&ops) == 4);
    }
    let file = Followed::new("[pools]\n");
    assert!(file.ops.apply_config("[pools.a]").unwrap_err().message().contains("takes its config from"));
}

/// A server that answers what the test tells it to, if the request has the key.
struct Centre {
    app: App,
    answer: Arc<Mutex<(StatusCode, String)>>,
}

impl Centre {
    fn new(status: StatusCode, text: &str) -> Self {
        let answer = Arc::new(Mutex::new((status, text.to_owned())));
        let current = Arc::clone(&answer);
        let serve = async move |headers: HeaderMap| match headers.get("x-key") {
            Some(key) if key == KEY => current.lock().unwrap().clone(),
            _ => (StatusCode::FORBIDDEN, String::new()),
        };
        Self { app: App::serve(Router::new().route("/pools.toml", routing::get(serve))), answer }
    }

    fn answer(&self, status: StatusCode, text: &str) {
        *self.answer.lock().unwrap() = (status, text.to_owned());
    }

    fn url(&self) -> ConfigUrl {
        let url = ConfigUrl::new(format!("{}/pools.toml?token={KEY}", self.app.url));
        url.header("X-Key", KEY).period(Duration::from_millis(100))
    }
}

#[test]
fn a_url_is_followed_and_changes_nothing_while_it_is_faulty_or_away() {
    let centre = Centre::new(StatusCode::OK, "[pools.a]\nmax_threads = 3\n");
    let builder = served().config_url(centre.url());
    let debug = format!("{builder:?}");
    let ops = builder.start().unwrap();
    assert_eq!(max_threads(&ops), 3);
    for (status, text, cause) in [
        (StatusCode::OK, "", "is empty"),
        (StatusCode::OK, &"#".repeat(2 << 20), "larger than 1 MiB"),
        (StatusCode::OK, "[pools.a]\nmax_thread = 9", "unknown key"),
        (StatusCode::BAD_GATEWAY, "[pools.a]\nmax_threads = 9", "it answered 502"),
    ] {
        centre.answer(status, text);
        await_error(&ops, cause);
        assert_eq!(max_threads(&ops), 3);
    }
    centre.answer(StatusCode::OK, "[pools.a]\nmax_threads = 5");
    eventually("the reload", || max_threads(&ops) == 5);
    assert_eq!(get(&ops, "/api/changes")[0]["author"], "url");

    drop(centre);
    await_error(&ops, "cannot read it");
    assert_eq!(max_threads(&ops), 5);
    let shown = [debug, get_text(&ops, "/console/state"), log()];
    assert!(shown.iter().all(|text| !text.contains(KEY)));
}

#[test]
fn the_password_in_a_url_is_sent_decoded() {
    // This is `ann@shop:p@ss` in Base64.
    let serve = async |headers: HeaderMap| match headers.get("authorization") {
        Some(login) if login == "Basic YW5uQHNob3A6cEBzcw==" => (StatusCode::OK, "[pools.a]\nmax_threads = 3\n"),
        _ => (StatusCode::UNAUTHORIZED, ""),
    };
    let app = App::serve(Router::new().route("/", routing::get(serve)));
    let url = ConfigUrl::new(app.url.replace("://", "://ann%40shop:p%40ss@"));
    assert_eq!(max_threads(&served().config_url(url).start().unwrap()), 3);
}

#[test]
fn a_url_that_cannot_be_read_fails_the_start_unless_it_is_optional() {
    let (pool, centre) = (pool("a"), Centre::new(StatusCode::SERVICE_UNAVAILABLE, ""));
    let error = served().pool(&pool).config_url(centre.url()).start().unwrap_err().to_string();
    assert!(error.ends_with("/pools.toml: cannot read it: it answered 503 Service Unavailable"), "{error}");

    let ops = served().pool(&pool).config_url(centre.url().optional()).start().unwrap();
    assert!(ops.metrics().contains("threadworks_config_ok 0"));
    centre.answer(StatusCode::OK, "[pools.a]\nmax_threads = 5");
    eventually("the first config", || max_threads(&ops) == 5);
}

#[test]
#[ignore = "needs consul"]
fn a_key_in_consul_is_followed_with_its_token() {
    let [http, server, gossip] = [(); 3].map(|()| free_address());
    let folder = tempfile::TempDir::new().unwrap();
    let settings = json!({
        "disable_update_check": true,
        "bind_addr": "127.0.0.1",
        "log_level": "error",
        "connect": { "enabled": false },
        "acl": { "enabled": true, "default_policy": "deny", "tokens": { "master": KEY } },
        "ports": {
            "http": http.port(), "server": server.port(), "serf_lan": gossip.port(),
            "serf_wan": -1, "dns": -1, "grpc": -1,
        },
    });
    std::fs::write(folder.path().join("consul.json"), settings.to_string()).unwrap();
    let mut command = Command::new("consul");
    let consul = start_server(command.args(["agent", "-dev", "-config-file=consul.json"]).current_dir(&folder), http);
    let key = format!("http://{http}/v1/kv/shop/pools.toml");
    let change = |method, text| send(method, &key, &[("X-Consul-Token", KEY)], text).0 == 200;
    eventually("Consul to take a key", || change("PUT", "[pools.a]\nmax_threads = 3\n"));

    let url = ConfigUrl::new(format!("{key}?raw")).period(Duration::from_millis(100));
    assert!(served().config_url(url.clone()).start().unwrap_err().to_string().contains("it answered 403"));
    let ops = served().config_url(url.header("X-Consul-Token", KEY)).start().unwrap();
    assert_eq!(max_threads(&ops), 3);
    assert!(change("PUT", "[pools.a]\nmax_threads = 12"));
    eventually("the reload", || max_threads(&ops) == 12);
    assert!(change("PUT", "[pools.a]\nmax_threads = 0"));
    await_error(&ops, "must be at least 1");
    assert!(change("DELETE", ""));
    await_error(&ops, "it answered 404");
    drop(consul);
    await_error(&ops, "the connection failed");
    assert_eq!(max_threads(&ops), 12);
}
