//! A change goes to the pool that its author meant, and its outcome is told.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use threadworks_ops::Ops;

use crate::browser::*;
use crate::fixture::*;
use crate::network::{Network, Weather};
use crate::stage::*;

#[test]
#[ignore = "needs chromium"]
fn while_polls_are_slow_the_form_names_the_new_pool_and_is_locked() {
    let shop = Shop::start();
    let network = Network::before(&shop.ops);
    let browser = signed_in(&network.url);
    browser.fill(MAX_THREADS, "9");

    network.set(Weather::SlowPolls);
    choose_pool(&browser, "reports");
    assert_eq!(browser.text("#tune h3"), "Re-tune reports");
    assert_eq!(browser.eval("$$('#tune :is(input, select, button):enabled').length"), 0);
    assert_eq!(browser.value(MAX_THREADS), "");
    browser.press(&format!("7{ENTER}"));

    network.set(Weather::Clear);
    browser.fill(MAX_THREADS, &format!("7{ENTER}"));
    browser.await_text("#outcome", "Applied to reports");
    assert_eq!([&shop.orders, &shop.reports].map(|pool| pool.settings().max_threads), [4, 7]);
}

#[test]
#[ignore = "needs chromium"]
fn a_tab_that_would_overwrite_another_is_told_and_confirms() {
    let shop = Shop::start();
    let browser = shop.console();
    browser.fill(MAX_THREADS, "40");

    let first_tab = browser.new_tab();
    browser.open(&url(&shop.ops, "/"));
    browser.fill("#token", &format!("{SECOND_TOKEN}{ENTER}"));
    browser.fill(MAX_THREADS, &format!("128{ENTER}"));
    browser.await_text("#outcome", "Applied");
    browser.await_text(".token", "Token of night-shift");

    browser.switch_to(&first_tab);
    browser.await_text("#field-max_threads-remarks", "Changed to 128 since you began");
    browser.click("#apply");
    browser.await_text("#question", "max_threads is now 128, not 4. You would make it 40.");
    browser.press(ENTER);
    browser.await_true("$('#question') === null");
    assert_eq!((shop.orders.settings().max_threads, browser.value(MAX_THREADS)), (128, json!("40")));

    browser.click("#apply");
    browser.click("#confirm");
    browser.await_text("#changes", "max_threads 128 → 40");
    let authors =
        get(&shop.ops, "/api/changes").as_array().unwrap().iter().map(|it| it["author"].clone()).collect::<Vec<_>>();
    assert_eq!(authors, ["api:night-shift", "api:alice"]);
}

#[test]
#[ignore = "needs chromium"]
fn edits_stay_with_their_pool_and_survive_a_change_in_flight() {
    let shop = Shop::start();
    let network = Network::before(&shop.ops);
    let browser = signed_in(&network.url);
    browser.fill(MAX_THREADS, "9");
    browser.fill("[name=reason]", "for orders");
    choose_pool(&browser, "reports");
    browser.fill(MAX_THREADS, &format!("5{ENTER}"));
    browser.await_text("#outcome", "Applied to reports");
    assert_eq!(shop.last_change()["reason"], "");

    choose_pool(&browser, "orders");
    network.set(Weather::SlowChanges);
    browser.click("#apply");
    browser.await_text("#outcome", "Applying");
    browser.await_text("#changes", "for orders");
    for (field, text) in [(MAX_THREADS, "12"), ("[name=core_threads]", "3"), ("[name=reason]", "and more")] {
        browser.fill(field, text);
    }
    network.set(Weather::Clear);
    browser.await_text("#outcome", "Applied to orders");
    assert_eq!(shop.orders.settings().max_threads, 9);
    browser.click("#apply");
    browser.await_text("#changes", "and more");
    let expected = json!({ "core_threads": { "from": 2, "to": 3 }, "max_threads": { "from": 9, "to": 12 } });
    assert_eq!(shop.last_change()["changes"], expected);
}

#[test]
#[ignore = "needs chromium"]
fn a_bad_value_is_explained_beside_its_field_which_takes_the_focus() {
    let shop = Shop::start();
    let browser = shop.console();
    let cases = [
        ("keep_alive", "soon", "keep_alive"),
        ("max_threads", "1", "exceeds max_threads (1)"),
        ("max_threads", "500", "ceiling"),
    ];
    for (key, text, message) in cases {
        browser.fill(&format!("[name={key}]"), text);
        browser.click("#apply");
        browser.await_text(&format!("#field-{key}-remarks .error"), message);
        assert_eq!(browser.focused(), format!("field-{key}"));
        browser.await_in_view(".error");
        browser.click("#reset");
    }
    assert_eq!(get(&shop.ops, "/api/changes"), json!([]));
}

#[test]
#[ignore = "needs chromium"]
fn each_failure_says_what_to_do_and_a_lost_answer_is_called_unknown() {
    let shop = Shop::start();
    let network = Network::before(&shop.ops);
    let browser = signed_in(&network.url);
    network.set(Weather::GatewayTimeout);
    browser.fill(MAX_THREADS, &format!("9{ENTER}"));
    browser.await_text("#outcome", "The outcome is unknown: a proxy or gateway answered 504");
    browser.await_text("#changes", "max_threads 4 → 9");

    let read_only = Ops::builder().listen("127.0.0.1:0").pool(&shop.orders).start().unwrap();
    browser.open(&url(&read_only, "/"));
    browser.await_text("#outcome", "Give it one with OpsBuilder::token");
    assert_eq!(browser.eval("$$('main :is(input, td button, li button):enabled').length"), 0);
}

#[test]
#[ignore = "needs chromium"]
fn the_safe_remedy_for_a_long_queue_comes_first_and_the_other_shows_its_cost() {
    let shop = Shop::start();
    shop.orders.reconfigure(|settings| settings.queue_capacity = 10_000).unwrap();
    let _stuck: Vec<_> = (0..52).map(|_| Stuck::on(&shop.orders)).collect();
    let browser = shop.console();
    let advice = browser.text("#warnings");
    let places =
        ["threads-first", "lowering queue_capacity", "tasks are rejected"].map(|words| advice.find(words).unwrap());
    assert!(places.is_sorted(), "{advice}");

    browser.fill("[name=queue_capacity]", &format!("10{ENTER}"));
    browser.await_text("#question", "50 tasks wait now, and the queue would hold 10");
    assert_eq!(shop.orders.settings().queue_capacity, 10_000);
    browser.click("#confirm");
    browser.await_text("#changes", "queue_capacity 10000 → 10");
}

#[test]
#[ignore = "needs chromium"]
fn every_setting_has_a_field_that_shows_its_layer_and_its_ceiling() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("pools.toml");
    fs::write(&file, "[pools.orders]\nmax_threads = 8\nqueue_capacity = 60\n").unwrap();
    let shop = Shop::with(served().config_file(&file), 64);
    assert_eq!(patch(&shop.ops, "orders", r#"{"queue_capacity": 70}"#).0, 200);

    let browser = shop.console();
    for (key, value) in get(&shop.ops, "/api/pools/orders")["settings"].as_object().unwrap() {
        let shown = browser
            .eval(&format!("((it) => it.type === 'checkbox' ? `${{it.checked}}` : it.value)($('[name={key}]'))"));
        assert_eq!(shown, value.to_string().trim_matches('"'), "{key}");
    }
    assert_eq!(browser.text("#field-core_threads-remarks"), "from code");
    assert_eq!(browser.text("#field-max_threads-remarks"), "from config · ceiling 64");
    assert_eq!(browser.text("#field-queue_capacity-remarks"), "by hand (api:alice); config says 60");
    browser.await_text("#config-source", &format!("Config: file {}, loaded ", file.display()));
}

#[test]
#[ignore = "needs chromium"]
fn a_capacity_that_is_no_plain_number_is_refused_and_not_misread() {
    let shop = Shop::start();
    let _stuck: Vec<_> = (0..52).map(|_| Stuck::on(&shop.orders)).collect();
    let browser = shop.console();
    for text in ["10k", "1e4", "1,0", "10.000"] {
        browser.fill("[name=queue_capacity]", &format!("{text}{ENTER}"));
        browser.await_text("#field-queue_capacity-remarks .error", text);
        assert_eq!(browser.eval("$('#question')"), json!(null));
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_outcome_of_a_change_comes_into_view() {
    let shop = Shop::start();
    let browser = shop.console();
    browser.fill("[name=core_threads]", "3");
    browser.eval("$('[name=core_threads]').scrollIntoView({ block: 'end' })");
    browser.press(ENTER);
    browser.await_text("#outcome", "Applied to orders");
    browser.await_in_view("#outcome");
}

#[test]
#[ignore = "needs chromium"]
fn a_change_that_fails_while_another_pool_is_shown_is_reported() {
    let shop = Shop::start();
    let network = Network::before(&shop.ops);
    let browser = signed_in(&network.url);
    network.set(Weather::SlowChanges);
    browser.fill(MAX_THREADS, &format!("500{ENTER}"));
    choose_pool(&browser, "reports");
    network.set(Weather::Clear);
    browser.await_text("#report", "orders: Not applied");
}

#[test]
#[ignore = "needs chromium"]
fn a_process_without_a_fleet_takes_a_change_for_a_while_and_the_form_says_when_it_has_expired() {
    let shop = Shop::start();
    let browser = shop.console();
    browser.fill(MAX_THREADS, "9");
    browser.fill("[name=expires_in]", &format!("1s{ENTER}"));
    browser.await_text("#outcome", "has expired");
    browser.await_true("$('[name=max_threads]').value === '4'");
}

#[test]
#[ignore = "needs chromium"]
fn the_form_does_not_claim_a_change_that_has_ended_with_its_process() {
    let [before, after] = [(); 2].map(|()| Shop::with(served().instance("pod-1"), 200));
    assert_eq!(patch(&after.ops, "orders", r#"{"core_threads": 3}"#).0, 200);
    let network = Network::before(&before.ops);
    let browser = signed_in(&network.url);
    browser.fill(MAX_THREADS, &format!("9{ENTER}"));
    browser.await_text("#outcome", "Applied to orders");
    network.switch_to(&after.ops);
    browser.await_text("#outcome", "is no longer in the change log");
}
