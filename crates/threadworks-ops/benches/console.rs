//! The checks of the console that are too long or too heavy for a test.
//!
//! - `soak [MINUTES]` leaves a page with 200 busy pools open, and prints its size each minute.
//! - `screenshots FOLDER` takes pictures of one pool, and of 60 pools on 20 replicas.

#![allow(dead_code, reason = "the tests use the rest of their helpers")]

#[path = "../tests/console/browser.rs"]
mod browser;
#[path = "../tests/console/driver.rs"]
mod driver;
#[path = "../tests/ops/fixture.rs"]
mod fixture;
#[path = "../tests/console/stage.rs"]
mod stage;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use base64::prelude::*;
use serde_json::json;
use threadworks::{PoolHandle, ThreadPool};
use threadworks_ops::{Alarm, Ops, OpsBuilder};

use browser::{Browser, ENTER, Screen};
use fixture::*;
use stage::*;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["soak"] => soak(10),
        ["soak", minutes] => soak(minutes.parse().expect("a whole number of minutes")),
        ["screenshots", folder] => screenshots(Path::new(folder)),
        _ => println!("Give one of: soak [MINUTES], screenshots FOLDER"),
    }
}

/// A program whose pools each run a few tasks a second.
struct Busy {
    ops: Ops,
    pools: Vec<ThreadPool>,
    arrivals: ThreadPool,
}

impl Busy {
    fn start(builder: OpsBuilder, count: usize) -> Self {
        let build = |number| ThreadPool::builder().name(format!("pool-{number:02}")).core_threads(1).max_threads(4);
        let pools: Vec<_> =
            (1..=count).map(|number| build(number).queue_capacity(50).timing(true).build().unwrap()).collect();
        let builder = builder.listen("127.0.0.1:0").token("on-call", TOKEN).service("shop");
        let builder = builder.alarm(Alarm::queue_wait(Duration::from_secs(3)).hold(Duration::ZERO));
        let ops = pools.iter().fold(builder, |builder, pool| builder.pool(pool)).start().unwrap();
        let (handles, arrivals): (Vec<PoolHandle>, _) =
            (pools.iter().map(|pool| pool.handle()).collect(), ThreadPool::single());
        let submit = move || {
            while threadworks::sleep(Duration::from_millis(fastrand::u64(200..600))).is_ok() {
                for pool in &handles {
                    let task =
                        pool.task().name(["place-order", "check-stock"][fastrand::usize(..2)]).group(fastrand::u8(..4));
                    _ = task
                        .expire_after(Duration::from_secs(8))
                        .try_execute(|| thread::sleep(Duration::from_millis(fastrand::u64(..150))));
                }
            }
        };
        arrivals.execute(submit).unwrap();
        Self { ops, pools, arrivals }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        drop(self.arrivals.shutdown_now());
    }
}

/// It is in a fleet, as the page then keeps samples of its own, and it shows five minutes of them.
fn soak(minutes: u64) {
    let folder = tempfile::tempdir().unwrap();
    let program = Busy::start(Ops::builder().fleet(folder.path().join("fleet.db"), "shop"), 200);
    let browser = signed_in(&url(&program.ops, "/#span=5m"));
    browser.devtools("Performance.enable", json!({}));
    let began = Instant::now();
    println!("minute  heap (KiB)  nodes  listeners  state");
    for minute in 0..=minutes {
        thread::sleep(Duration::from_secs(60 * minute).saturating_sub(began.elapsed()));
        browser.devtools("HeapProfiler.collectGarbage", json!({}));
        let metrics = browser.devtools("Performance.getMetrics", json!({}))["metrics"].take();
        let [heap, nodes, listeners] = ["JSHeapUsedSize", "Nodes", "JSEventListeners"].map(|name| {
            metrics.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["value"].as_f64().unwrap()
        });
        println!("{minute:6}  {:10.0}  {nodes:5}  {listeners:9}  {}", heap / 1024.0, browser.text("#link"));
    }
}

fn screenshots(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    let alone = Busy::start(Ops::builder().instance("pod-1"), 1);
    let browser = signed_in(&url(&alone.ops, "/"));
    browser.await_polls(12);
    shoot(&browser, folder, "one-pool");

    let store = tempfile::tempdir().unwrap();
    let replica =
        |number| Ops::builder().fleet(store.path().join("fleet.db"), "shop").instance(format!("pod-{number}"));
    let fleet: Vec<_> = (1..=20).map(|number| Busy::start(replica(number), 60)).collect();
    let mut hanging = Hanging::default();
    for (replica, pool) in [(12, 50), (12, 51), (3, 50), (0, 50), (7, 8), (7, 9), (15, 33)] {
        hanging.add(&fleet[replica].pools[pool], "fetch-exchange-rates", "tenant-7");
    }
    fleet[12].pools[50].reconfigure(|settings| settings.max_threads = 1).unwrap();
    browser.use_screen(Screen::Laptop);
    browser.open(&with_token(&url(&fleet[0].ops, "/#pool=pool-51"), TOKEN));
    browser.await_text("#pools header", "20 replicas");
    browser.await_polls(8);
    browser.fill("[name=queue_capacity]", &format!("80{ENTER}"));
    browser.await_text("#outcome", "Taken by");
    browser.await_polls(5);
    shoot(&browser, folder, "fleet");
}

fn shoot(browser: &Browser, folder: &Path, name: &str) {
    browser.click("#pause");
    for screen in [Screen::Laptop, Screen::Phone] {
        browser.use_screen(screen);
        for scheme in ["light", "dark"] {
            browser.prefer(scheme);
            let size = browser.eval("(scrollTo(0, 0), [innerWidth, document.body.scrollHeight])");
            let clip = json!({ "x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1 });
            let picture =
                browser.devtools("Page.captureScreenshot", json!({ "clip": clip, "captureBeyondViewport": true }));
            let file = folder.join(format!("{name}-{screen:?}-{scheme}.png").to_lowercase());
            fs::write(&file, BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()).unwrap();
            println!("{}", file.display());
        }
    }
}
