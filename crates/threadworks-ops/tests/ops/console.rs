use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use threadworks_ops::JobQueueStats;

use crate::fixture::*;

/// Headless Chromium, over WebDriver.
struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    fn start() -> Self {
        let mut driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();
        std::thread::spawn(move || lines.count());
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session") };
        let mut args = vec!["--headless", "--disable-gpu", "--disable-quic", "--disable-component-update"];
        if Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n") {
            args.push("--no-sandbox");
        }
        let session =
            browser.post("", json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": args } } } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn post(&self, route: &str, body: Value) -> Value {
        let (status, answer) = send("POST", &format!("{}{route}", self.session), &[], &body.to_string());
        assert_eq!(status, 200, "{answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["value"].take()
    }

    fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/{action}"), body);
    }

    fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({}));
        self.act(selector, "value", json!({ "text": text }));
    }

    fn await_text(&self, selector: &str, text: &str) {
        let script =
            "const it = document.querySelector(arguments[0]); return it?.checkVisibility() ? it.textContent : ''";
        let shown = || self.post("/execute/sync", json!({ "script": script, "args": [selector] }));
        eventually(&format!("{text} in {selector}"), || shown().as_str().unwrap().contains(text));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = ureq::delete(&self.session).config().proxy(None).build().call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_console_changes_a_pool_keeps_names_as_text_and_notices_a_lost_connection() {
    let (first, odd) = (pool("a"), pool(ODD_NAME));
    let ops = served().pool(&first).pool(&odd).start().unwrap();
    ops.register_job_queue(ODD_NAME, || Ok::<_, String>(JobQueueStats::new(1234, None, 0))).unwrap();
    odd.task().name(ODD_NAME).execute(|| {}).unwrap();
    let _stuck = [Stuck::on(&odd), Stuck::on(&odd)];
    let app = App::serve(axum::Router::new().nest("/admin/pools", ops.router()));
    let browser = Browser::start();

    browser.post("/url", json!({ "url": format!("{}/admin/pools", app.url) }));
    browser.await_text("#pools", ODD_NAME);
    browser.act("#pools tr:nth-child(2) td:nth-child(2)", "click", json!({}));
    for part in ["#pool-name", "#timings", "#running", "#job-queues"] {
        browser.await_text(part, ODD_NAME);
    }
    browser.fill("#token", TOKEN);
    browser.fill("[name=core_threads]", "2");
    browser.act("#apply", "click", json!({}));
    browser.await_text("#outcome", "core_threads (2) exceeds max_threads (1)");
    browser.fill("[name=max_threads]", "5");
    browser.act("#apply", "click", json!({}));
    browser.await_text("#changes", "max_threads 1 → 5");
    browser.await_text("#pools .selected", "2 / 5");
    browser.await_text("#charts .mark", "api:alice");
    assert_eq!((odd.stats().active, first.settings().max_threads), (2, 1));
    let images = json!({ "script": "return document.querySelectorAll('main img').length", "args": [] });
    assert_eq!(browser.post("/execute/sync", images), 0);

    drop(app);
    browser.await_text("#lost", "Connection lost");
}
