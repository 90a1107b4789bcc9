//! The token is asked for once, lasts as long as the tab, and never stays in the address.

use serde_json::json;
use threadworks_ops::Ops;

use crate::browser::*;
use crate::fixture::*;
use crate::network::Network;
use crate::stage::*;

#[test]
#[ignore = "needs chromium"]
fn nothing_shows_without_the_token_which_outlasts_a_reload_until_it_is_forgotten() {
    let shop = Shop::start();
    let browser = Browser::at(&url(&shop.ops, "/"));
    browser.await_true("document.activeElement.id === 'token'");
    for wrong in ["not-the-token", "pässwörter-passen"] {
        browser.fill("#token", &format!("{wrong}{ENTER}"));
        browser.await_text("#token-error", "not one of the program's");
        assert!(!browser.text("body").contains("reports"));
    }
    browser.fill("#token", &format!(" {TOKEN} {ENTER}"));
    browser.await_text("#pools", "reports");

    browser.post("/refresh", json!({}));
    browser.await_text(".token", "alice");
    assert!(!browser.eval("JSON.stringify([localStorage, document.cookie, location])").to_string().contains(TOKEN));
    browser.click_to_reload("#forget-token");
    browser.await_true("document.activeElement.id === 'token'");
    assert!(!browser.text("body").contains("reports"));
    assert_eq!(browser.eval("sessionStorage.length"), 0);
}

#[test]
#[ignore = "needs chromium"]
fn a_token_in_a_link_is_taken_in_and_leaves_the_address() {
    let shop = Shop::with(served().token("demo", "base64+like/t0ken="), 200);
    let browser = Browser::start();
    for (token, name) in [("base64+like/t0ken=", "demo"), (SECOND_TOKEN, "night-shift")] {
        browser.open(&url(&shop.ops, &format!("/#pool=reports&token={token}&span=5m")));
        browser.await_text(".token", name);
        assert_eq!(browser.eval("location.hash"), "#pool=reports&span=5m");
        let history = browser.devtools("Page.getNavigationHistory", json!({}));
        assert!(history["entries"].as_array().unwrap().iter().all(|it| !it["url"].to_string().contains("t0ken")));
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_token_that_is_no_longer_valid_takes_the_figures_off_the_page() {
    let shop = Shop::start();
    let network = Network::before(&shop.ops);
    let browser = signed_in(&network.url);
    let with_another_token = Ops::builder().token("bob", SECOND_TOKEN).start().unwrap();
    network.switch_to(&with_another_token);
    browser.await_text("#token-error", "not one of the program's");
    assert!(!browser.text("body").contains("reports"));
}

#[test]
#[ignore = "needs chromium"]
fn a_router_without_a_token_says_what_to_configure() {
    let ops = Ops::builder().start().unwrap();
    let network = Network::before(&ops);
    let browser = Browser::at(&network.url);
    browser.await_text("#lost", "public_reads");
    assert_eq!(browser.eval("$('#token')"), json!(null));
}

#[test]
#[ignore = "needs chromium"]
fn with_public_reads_a_list_asks_for_the_token_and_the_page_stays_where_it_is() {
    let shop = Shop::with_public_reads();
    let _mail = Mail::register(&shop.ops, &["a@example.com"]);
    let browser = Browser::at(&url(&shop.ops, "/"));
    browser.await_text("#pool-totals", "completed");
    browser.await_text("#job-queues [data-label='Dead letters']", "1");
    browser.middle_of("#job-queues td button");
    let place = browser.eval("scrollY");
    browser.click("#job-queues td button");
    browser.await_true("document.activeElement.id === 'token'");
    browser.press(TOKEN);
    assert_eq!(browser.eval("scrollY"), place);
    browser.press(ENTER);
    browser.await_text("#dead-letters", "a@example.com");
}

#[test]
#[ignore = "needs chromium"]
fn with_public_reads_enter_asks_for_the_token_and_the_answer_is_in_view() {
    let shop = Shop::with_public_reads();
    let browser = Browser::at(&url(&shop.ops, "/"));
    browser.fill(MAX_THREADS, &format!("9{ENTER}"));
    browser.await_true("document.activeElement.id === 'token'");
    browser.press(ESCAPE);
    browser.await_text("#outcome", "Not applied: this needs a token");
    browser.await_in_view("#outcome");

    browser.click("#apply");
    browser.fill("#token", &format!("{TOKEN}{ENTER}"));
    browser.await_text("#outcome", "Applied to orders");
}

#[test]
#[ignore = "needs chromium"]
fn the_focus_in_the_bar_at_the_top_does_not_scroll_the_page() {
    let shop = Shop::start();
    let browser = shop.console();
    browser.eval("($('#pause').focus(), scrollTo(0, 500))");
    browser.press(TAB);
    assert_eq!((browser.focused(), browser.eval("scrollY")), (json!("theme"), json!(500)));
}
