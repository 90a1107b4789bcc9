//! The console of a replica in a fleet.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use threadworks::operators::{self, Maker};

use crate::browser::*;
use crate::fixture::*;
use crate::network::Network;
use crate::stage::*;

/// The third can have at most 16 threads.
fn three_replicas(folder: &TempDir) -> [Shop; 3] {
    replicas(folder, [64, 64, 16])
}

fn max_threads(replicas: &[Shop; 3]) -> [usize; 3] {
    replicas.each_ref().map(Shop::max_threads)
}

#[test]
#[ignore = "needs chromium"]
fn the_fleet_comes_first_and_leads_down_to_the_odd_one_out() {
    let folder = TempDir::new().unwrap();
    let replicas = three_replicas(&folder);
    let _stuck = replicas.each_ref().map(|replica| Stuck::on(&replica.orders));
    replicas[1].orders.reconfigure(|settings| settings.max_threads = 7).unwrap();

    let browser = replicas[0].console();
    browser.await_text("#pools header", "summed over 3 replicas");
    browser.await_text("#pools .selected", "pod-2 differs");
    browser.await_text("#pools .selected", "3 / 15");
    browser.await_text("#chart-threads .legend.blue", "3 busy");
    browser.await_text("#replicas tbody tr:first-child", "pod-2Healthymax_threads 7");
    assert_eq!(browser.text("#field-max_threads-remarks"), "from code · lowest ceiling 16 · 7 on pod-2");
    browser.await_true("$$('#running tbody tr').length === 3");
    assert_eq!(browser.texts("#running td button"), ["Cancel"]);
    assert_eq!(browser.texts("#running td a"), ["Cancel in its console"; 2]);

    browser.click("#replicas a[href*=pod-2]");
    browser.await_text("#pools .selected", "1 / 7");
    browser.await_text("#field-max_threads-remarks", "by hand (code); code says 4");
    browser.await_text("#running tbody", "orders-1 on pod-2");
    assert_eq!(browser.texts("#running b").len(), 1);
    let own_console = browser.eval("$('#running a').href");
    assert_eq!(own_console, url(&replicas[1].ops, "/#pool=orders&instance=pod-2&span=1m"));
    browser.fill(MAX_THREADS, &format!("6{ENTER}"));
    browser.await_text("#outcome", "Taken by pod-2");
    assert_eq!(max_threads(&replicas), [4, 6, 4]);

    browser.choose("#replica", "pod-1");
    browser.await_text("#groups header", "on pod-1");
    browser.choose("[name=instances]", "process");
    browser.fill(MAX_THREADS, &format!("5{ENTER}"));
    browser.await_text("#changes", "on pod-1 alone");
    assert_eq!(max_threads(&replicas), [5, 6, 4]);
}

#[test]
#[ignore = "needs chromium"]
fn a_change_for_all_shows_who_has_taken_it_and_can_be_reverted() {
    let folder = TempDir::new().unwrap();
    let replicas = three_replicas(&folder);
    let browser = replicas[0].console();
    browser.fill(MAX_THREADS, &format!("32{ENTER}"));
    browser.await_text("#outcome", "Taken by pod-1, pod-2");
    browser.await_text("#changes", "Rejected by pod-3");
    browser.await_text("#replicas tbody tr:first-child", "Rejected change 1");
    browser.await_text("#field-max_threads-remarks", "from fleet change 1");
    assert_eq!(max_threads(&replicas), [32, 32, 4]);
    assert_eq!(browser.texts("#changes li").len(), 1);

    browser.click("#changes li button");
    browser.await_text("#question", "max_threads goes from 32 to 4 on pod-1, pod-2.");
    browser.await_text("#question", "max_threads stays 4 on pod-3.");
    browser.click("#confirm");
    browser.await_text("#changes", "reverts 1");
    eventually("the old value everywhere", || max_threads(&replicas) == [4; 3]);
}

#[test]
#[ignore = "needs chromium"]
fn a_change_can_be_for_chosen_replicas_and_for_a_while() {
    let folder = TempDir::new().unwrap();
    let replicas = three_replicas(&folder);
    let browser = replicas[0].console();
    browser.fill(MAX_THREADS, "9");
    browser.choose("[name=instances]", "chosen");
    browser.click("#apply");
    browser.await_text("#field-instances-remarks", "choose at least one replica");
    browser.click("#chosen [value=pod-2]");
    browser.click("#chosen [value=pod-3]");
    browser.fill("[name=expires_in]", &format!("a bit{ENTER}"));
    browser.await_text("#field-expires_in-remarks", "expires_in");
    browser.fill("[name=expires_in]", &format!("30m{ENTER}"));
    browser.await_text("#changes", "for pod-2, pod-3 · until");
    browser.await_text("#outcome", "Taken by pod-2, pod-3");
    assert_eq!(max_threads(&replicas), [4, 9, 9]);
    assert!(get(&replicas[0].ops, "/api/fleet/changes")[0]["expires_at"].is_string());
}

#[test]
#[ignore = "needs chromium"]
fn a_replica_shares_its_three_longest_tasks_and_they_stay_text() {
    let folder = TempDir::new().unwrap();
    let (own, other) = (Shop::replica(folder.path(), "pod-1", 64), Shop::replica(folder.path(), ODD_NAME, 64));
    other.orders.reconfigure(|settings| settings.core_threads = 4).unwrap();
    let mut hanging = Hanging::default();
    for name in [ODD_NAME, "second", "third", "fourth"] {
        hanging.start(&other.orders, name);
    }
    let browser = own.console();
    browser.await_text("#running", "third");
    browser.await_polls(1);
    assert_eq!(browser.texts("#running b")[1..], ["second", "third"]);
    for part in ["#running b", "#running p", "#replicas", "#replica"] {
        browser.await_text(part, ODD_NAME);
    }
    assert_eq!(browser.eval("$$('img').length"), 1);
}

#[test]
#[ignore = "needs chromium"]
fn the_time_of_a_change_is_announced_and_does_not_pass_to_the_next() {
    let folder = TempDir::new().unwrap();
    let [shop] = replicas(&folder, [64]);
    let browser = shop.console();
    browser.fill(MAX_THREADS, "9");
    browser.fill("[name=expires_in]", &format!("1h{ENTER}"));
    browser.await_text("#outcome", "Taken by pod-1");
    assert_eq!(browser.value("[name=expires_in]"), "");
    browser.await_text("#outcome", "until");

    browser.fill("[name=core_threads]", &format!("3{ENTER}"));
    browser.await_text("#changes", "core_threads 2 → 3");
    assert_eq!(get(&shop.ops, "/api/fleet/changes")[1]["expires_at"], json!(null));
}

#[test]
#[ignore = "needs chromium"]
fn the_form_says_that_its_change_has_expired_or_been_reverted() {
    let folder = TempDir::new().unwrap();
    let [shop] = replicas(&folder, [64]);
    let browser = shop.console();
    browser.fill(MAX_THREADS, &format!("9{ENTER}"));
    browser.await_text("#outcome", "Taken by pod-1");
    browser.click("#changes li button");
    browser.click("#confirm");
    browser.await_text("#outcome", "has been reverted");
    assert!(!browser.text("#outcome").contains("Taken by"));

    browser.fill("[name=core_threads]", "3");
    browser.fill("[name=expires_in]", &format!("1s{ENTER}"));
    browser.await_text("#outcome", "has expired");
    assert!(!browser.text("#outcome").contains("Taken by"));
}

#[test]
#[ignore = "needs chromium"]
fn from_the_odd_replica_any_value_can_be_given_to_all() {
    let folder = TempDir::new().unwrap();
    let replicas = replicas(&folder, [64; 3]);
    assert_eq!(patch(&replicas[1].ops, "orders", r#"{"max_threads": 7, "queue_capacity": 70}"#).0, 200);
    let browser = signed_in(&url(&replicas[0].ops, "/#pool=orders&instance=pod-2"));
    browser.await_true("$('[name=max_threads]').value === '7'");

    browser.fill(MAX_THREADS, "7");
    browser.choose("[name=instances]", "all");
    browser.click("#apply");
    eventually("its own value everywhere", || max_threads(&replicas) == [7; 3]);
    browser.await_text("#outcome", "Taken by");
    browser.fill("[name=queue_capacity]", &format!("80{ENTER}"));
    eventually("another value everywhere", || replicas.iter().all(|it| it.orders.settings().queue_capacity == 80));
}

#[test]
#[ignore = "needs chromium"]
fn a_change_for_all_asks_before_it_overwrites_what_one_replica_was_given_meanwhile() {
    let folder = TempDir::new().unwrap();
    let replicas = replicas(&folder, [64; 3]);
    let browser = replicas[0].console();
    browser.fill(MAX_THREADS, "40");
    replicas[0].change_fleet(json!({ "max_threads": 30, "instances": ["pod-2"] }));
    browser.await_text("#field-max_threads-remarks", "30 on pod-2");

    browser.click("#apply");
    browser.await_text("#question", "max_threads is now 30 on pod-2, not 4. You would make it 40.");
    assert_eq!(max_threads(&replicas), [4, 30, 4]);
    browser.click("#confirm");
    eventually("the new value everywhere", || max_threads(&replicas) == [40; 3]);
}

#[test]
#[ignore = "needs chromium"]
fn a_change_right_after_ones_own_is_no_conflict() {
    let folder = TempDir::new().unwrap();
    let replicas = replicas(&folder, [64; 2]);
    let browser = replicas[0].console();
    for threads in ["9", "10", "4"] {
        browser.fill(MAX_THREADS, &format!("{threads}{ENTER}"));
        browser.await_text("#outcome", "is made for all replicas");
    }
    assert_eq!(get(&replicas[0].ops, "/api/fleet/changes").as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "needs chromium"]
fn another_replicas_broken_config_shows() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("pools.toml");
    fs::write(&file, "[pools.orders]\nmax_threads = 4\n").unwrap();
    let [own] = replicas(&folder, [64]);
    let other = served().fleet(folder.path().join("fleet.db"), "shop").instance("pod-2").config_file(&file);
    let other = Shop::with(other, 64);
    fs::write(&file, "[pools.orders]\nmax_threads = \"many\"\n").unwrap();

    let browser = own.console();
    browser.await_text("#banners", "Check pod-2 the config is not applied");
    browser.await_text("#replicas tbody tr:first-child", "pod-2Warning");
    browser.choose("#replica", "pod-2");
    browser.await_text("#pools header", "on pod-2");
    browser.await_text("#pools .selected .status", "Warning");

    browser.open(&with_token(&url(&other.ops, "/"), TOKEN));
    browser.await_text("#pools header", "2 replicas");
    assert_eq!(browser.texts("#banners .note").len(), 1);
}

#[test]
#[ignore = "needs chromium"]
fn another_replicas_change_by_hand_shows_with_its_reason() {
    let folder = TempDir::new().unwrap();
    let [own, other] = replicas(&folder, [64; 2]);
    assert_eq!(patch(&other.ops, "orders", r#"{"max_threads": 7, "reason": "the bank is slow"}"#).0, 200);
    let browser = signed_in(&url(&own.ops, "/#pool=orders&instance=pod-2"));
    browser.await_text("#changes", "the bank is slow");
    browser.await_text("#changes", "on pod-2 alone");
    browser.await_text("#field-max_threads-remarks", "the bank is slow");
}

#[test]
#[ignore = "needs chromium"]
fn a_change_that_cannot_help_now_is_made_with_a_warning() {
    let folder = TempDir::new().unwrap();
    let [shop] = replicas(&folder, [64]);
    let _stuck: Vec<_> = (0..10).map(|_| Stuck::on(&shop.orders)).collect();
    let browser = shop.console();
    browser.await_text("#pools .selected", "8 / 100");
    browser.fill(MAX_THREADS, &format!("32{ENTER}"));
    browser.await_text("#outcome .warn", "Note:");
}

#[test]
#[ignore = "needs chromium"]
fn neither_a_silent_replica_nor_a_fleet_that_cannot_be_read_is_called_healthy() {
    let folder = TempDir::new().unwrap();
    let [own, _other] = replicas(&folder, [64; 2]);
    let network = Network::before(&own.ops);
    let browser = signed_in(&format!("{}#pool=orders&instance=pod-2", network.url));
    browser.await_text("#pools .selected .status", "Healthy");

    network.rewrite("/api/fleet", |fleet| fleet["instances"][1]["stale"] = json!(true));
    browser.await_text("#banners", "pod-2 has been silent");
    assert_eq!(browser.texts("#pools td.status"), ["Stale"; 2]);
    browser.await_text("#chart-threads .legend.blue", "– busy");

    browser.choose("#replica", "");
    browser.await_text("#replicas", "Silent for");
    network.rewrite("/api/fleet", |fleet| fleet["store"]["up"] = json!(false));
    browser.await_text("#banners", "The fleet cannot be read its store is away");
    assert!(!browser.text("main").contains("Healthy"));
    network.rewrite("/api/fleet", |fleet| *fleet = json!(null));
    browser.await_text("#banners", "The fleet cannot be read a proxy");
    assert!(!browser.text("main").contains("Healthy"));
}

#[test]
#[ignore = "needs chromium"]
fn what_a_sizer_has_done_is_no_conflict() {
    let folder = TempDir::new().unwrap();
    let [shop] = replicas(&folder, [64]);
    let resize = |browser: &Browser, threads| {
        operators::reconfigure(&shop.orders, Maker::Sizer, "sizer", "", |it| it.max_threads = threads).unwrap();
        browser.await_text("#pools .selected", &format!("0 / {threads}"));
    };
    let browser = shop.console();
    resize(&browser, 6);
    browser.await_text("#field-max_threads-remarks", "by the sizer; code says 4");
    browser.fill(MAX_THREADS, "20");
    resize(&browser, 7);
    browser.click("#apply");
    browser.await_text("#outcome", "Taken by pod-1");

    resize(&browser, 8);
    browser.await_true("$('[name=max_threads]').value === '8'");
    browser.choose("[name=instances]", "process");
    browser.fill(MAX_THREADS, &format!("30{ENTER}"));
    browser.await_text("#outcome", "Applied to orders");
}
