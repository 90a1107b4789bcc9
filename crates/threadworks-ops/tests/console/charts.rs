//! The charts can be read at one moment, and claim nothing about a time that is not known.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::browser::*;
use crate::fixture::*;
use crate::network::Network;
use crate::program::*;
use crate::stage::*;

const THREADS_LINE: &str = "$$('#chart-threads .stroke.blue')[0].getAttribute('d')";

fn await_samples(browser: &Browser, samples: usize) {
    browser.await_true(&format!(
        "$('#chart-threads .stroke') !== null && {THREADS_LINE}.split(/[ML]/).length > {samples}"
    ));
}

#[test]
#[ignore = "needs chromium"]
fn a_tap_or_a_key_pins_a_moment_until_it_is_let_go() {
    let shop = Shop::start();
    let browser = shop.console();
    browser.use_screen(Screen::Phone);
    await_samples(&browser, 2);
    browser.tap("#chart-queue .plot");
    browser.await_text("#cursor", "The charts read");
    let pinned = browser.text("#cursor b");
    let _stuck = Stuck::on(&shop.orders);
    browser.await_text("#pools .selected", "1 / 4");
    browser.await_polls(2);
    assert_eq!(browser.text("#cursor b"), pinned);
    assert_eq!(browser.text("#chart-threads .legend.blue"), "0 busy");
    assert_eq!(browser.eval("$$('.plot .cursor').length === $$('.plot').length"), true);
    browser.tap("#cursor button");
    browser.await_text("#chart-threads .legend.blue", "1 busy");

    browser.use_screen(Screen::Laptop);
    browser.tab_to("#chart-threads .plot");
    browser.press(HOME);
    browser.await_text("#chart-threads .legend.blue", "0 busy");
    let position = || browser.eval("+document.activeElement.ariaValueNow - document.activeElement.ariaValueMax");
    let oldest = browser.text("#cursor b");
    assert_eq!(browser.eval("document.activeElement.ariaValueText"), format!("{oldest}: 0 busy, 0 alive"));
    browser.press(&RIGHT.repeat(2));
    eventually("the cursor to move", || browser.text("#cursor b") != oldest);
    browser.press(ESCAPE);
    eventually("the cursor to go", || position() == 0);
}

#[test]
#[ignore = "needs chromium"]
fn tasks_that_are_given_up_are_charted_beside_the_refused() {
    let shop = Shop::start();
    let browser = shop.console();
    let mut hanging = Hanging::default();
    hanging.start(&shop.orders, "holds-one-thread");
    let overrun = || _ = threadworks::sleep(Duration::MAX);
    eventually("each kind to have a rate", || {
        let _ = shop.orders.task().timeout(MOMENT).expire_after(MOMENT).try_execute(overrun);
        let _ = shop.orders.task().expire_after(Duration::ZERO).try_execute(|| {});
        shop.orders.schedule(DEADLINE, || {}).unwrap().cancel();
        browser.texts("#chart-losses .legend b")[2..].iter().all(|rate| rate != "0/s" && rate != "–")
    });
    assert_eq!(browser.texts("#chart-losses .legend")[0], "0/s rejected");
    assert_eq!(browser.text("#pools .selected .pill"), "Missing deadlines");
    assert!(!browser.text("#pool-totals").contains(" 0 timed out"));
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_clock_that_is_wrong_changes_nothing() {
    let shop = Shop::start();
    let browser = Browser::start();
    browser.devtools("Emulation.setTimezoneOverride", json!({ "timezoneId": "UTC" }));
    browser.before_each_page(
        "const Real = Date, ahead = 400.3 * 86400000;
         Date = class extends Real {
             constructor(...given) { super(...(given.length ? given : [Real.now() + ahead])); }
             static now() { return Real.now() + ahead; }
         };",
    );
    browser.open(&with_token(&url(&shop.ops, "/"), TOKEN));
    assert_eq!(patch(&shop.ops, "orders", r#"{"max_threads": 9}"#).0, 200);
    await_samples(&browser, 2);
    browser.await_text("#chart-threads .mark", "api:alice");
    assert_eq!(browser.text("#link"), "Live");

    // Only across midnight may the change be shown with its date.
    let (at, shown) = (shop.last_change()["at"].as_str().unwrap().to_owned(), browser.text("#changes time"));
    let is_today = humantime::format_rfc3339(std::time::SystemTime::now()).to_string()[..10] == at[..10];
    assert!(shown == at[11..19] || (!is_today && shown.ends_with(&at[11..19])), "{shown} for {at}");
}

#[test]
#[ignore = "needs chromium"]
fn a_frozen_program_leaves_a_gap_and_its_last_figures_are_readable_and_marked() {
    if child_argument().is_some() {
        let shop = Shop::start();
        return report(&url(&shop.ops, "/"));
    }
    let (program, address) = start_child(&mut this_binary(), "serve");
    let signal = |name: &str| {
        assert!(Command::new("kill").args([name, &program.0.id().to_string()]).status().unwrap().success())
    };
    let browser = signed_in(&address);
    await_samples(&browser, 1);
    let looks =
        || browser.eval("$$('main, .card, td').map(getComputedStyle).map((it) => it.opacity + it.filter + it.color)");
    let live = looks();

    signal("-STOP");
    browser.await_text("#lost", "These figures are stale: they are from");
    assert_eq!((browser.text("#link"), looks()), ("Stale".to_owned(), live));
    signal("-CONT");
    browser.await_true(&format!("{THREADS_LINE}.split('M').length > 2"));
    assert_eq!(browser.text("#link"), "Live");

    drop(program);
    browser.await_text("#lost", "The program does not answer");
    assert_eq!(browser.texts("#pools td a"), ["orders", "reports"]);
}

#[test]
#[ignore = "needs chromium"]
fn a_finger_that_scrolls_from_a_chart_pins_nothing() {
    let shop = Shop::start();
    let browser = shop.console();
    browser.use_screen(Screen::Phone);
    await_samples(&browser, 1);
    browser.middle_of("#chart-queue .plot");
    let before = browser.eval("scrollY");
    browser.swipe_up("#chart-queue .plot", 12);
    browser.await_true(&format!("scrollY > {before}"));
    browser.await_polls(1);
    assert!(!browser.text("#cursor").contains("The charts read"));
    browser.await_true("$('.plot .cursor') === null");
}

#[test]
#[ignore = "needs chromium"]
fn a_pinned_moment_that_leaves_the_span_gives_way_to_the_present() {
    let shop = Shop::start();
    let network = Network::before(&shop.ops);
    let browser = signed_in(&network.url);
    await_samples(&browser, 1);
    browser.click("#chart-queue .plot");
    browser.await_text("#cursor", "The charts read");
    let _stuck = Stuck::on(&shop.orders);

    network.rewrite("/console/state", |state| {
        let two_minutes_later = |time: &mut Value| *time = json!(time.as_u64().unwrap() + 120_000);
        two_minutes_later(&mut state["now"]);
        for sample in state["selected"]["history"].as_array_mut().unwrap() {
            two_minutes_later(&mut sample["at"]);
        }
    });
    browser.await_text("#chart-threads .legend.blue", "1 busy");
    browser.await_text("#cursor", "Click or tap a chart");
}
