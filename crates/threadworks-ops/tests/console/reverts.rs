//! A revert does what its dialog says.

use serde_json::json;
use tempfile::TempDir;

use crate::fixture::*;
use crate::network::Network;
use crate::stage::*;

/// Reverts the change that made `max_threads` this, and checks that the pool gets what the dialog has said.
#[track_caller]
fn assert_revert_keeps_its_word(shop: &Shop, threads: usize) {
    eventually("the change", || shop.max_threads() == threads);
    let browser = shop.console();
    browser.await_true(&format!("$('[name=max_threads]').value === '{threads}'"));
    browser.click(&format!("[aria-label^='Revert max_threads'][aria-label*='→ {threads} ']"));
    browser.await_text("#question", &format!("max_threads goes from {threads} "));
    let promise = browser.text("#question-lines p:first-child");
    browser.click("#confirm");
    eventually("the revert", || shop.max_threads() != threads);
    assert!(promise.contains(&format!(" to {}", shop.max_threads())), "{promise} It got {}", shop.max_threads());
}

#[test]
#[ignore = "needs chromium"]
fn the_dialog_is_right_about_a_change_that_replaced_one_by_hand() {
    let folder = TempDir::new().unwrap();
    let [shop] = replicas(&folder, [64]);
    assert_eq!(patch(&shop.ops, "orders", r#"{"max_threads": 16}"#).0, 200);
    eventually("the fleet to know", || get(&shop.ops, "/api/fleet")["pools"][0]["settings"]["max_threads"] == 16);
    shop.change_fleet(json!({ "max_threads": 3, "instances": ["pod-1"] }));
    assert_revert_keeps_its_word(&shop, 3);
}

#[test]
#[ignore = "needs chromium"]
fn the_dialog_is_right_about_a_change_that_replaced_one_which_has_since_expired() {
    let folder = TempDir::new().unwrap();
    let [shop] = replicas(&folder, [64]);
    shop.change_fleet(json!({ "max_threads": 64, "expires_in": "2s" }));
    shop.change_fleet(json!({ "max_threads": 48 }));
    eventually("the expiry", || get(&shop.ops, "/api/fleet/changes")[0]["state"] == "expired");
    assert_revert_keeps_its_word(&shop, 48);
}

#[test]
#[ignore = "needs chromium"]
fn a_double_click_does_not_confirm_the_question_that_follows() {
    let shop = Shop::start();
    assert_eq!(patch(&shop.ops, "orders", r#"{"max_threads": 8}"#).0, 200);
    let browser = shop.console();
    browser.click("#changes li button");
    let confirm = browser.middle_of("#confirm");
    assert_eq!(patch(&shop.ops, "orders", r#"{"max_threads": 16}"#).0, 200);

    browser.click_at(&confirm, 1);
    browser.await_text("#confirm", "Revert anyway");
    browser.click_at(&browser.middle_of("#confirm"), 2);
    browser.await_polls(1);
    assert_eq!((shop.max_threads(), browser.text("#confirm")), (16, "Revert anyway".to_owned()));
}

#[test]
#[ignore = "needs chromium"]
fn a_revert_that_is_confirmed_after_a_restart_spares_the_new_process() {
    let [before, after] = [(); 2].map(|()| Shop::with(served().instance("pod-1"), 200));
    for (shop, reason) in [(&before, "before the restart"), (&after, "after the restart")] {
        assert_eq!(patch(&shop.ops, "orders", &json!({ "max_threads": 8, "reason": reason }).to_string()).0, 200);
    }
    let network = Network::before(&before.ops);
    let browser = signed_in(&network.url);
    browser.click("#changes li button");
    browser.await_text("#question", "max_threads goes from 8");
    network.switch_to(&after.ops);
    browser.await_text("#changes", "after the restart");
    browser.click("#confirm");
    browser.await_text("#question .error", "Not done");
    assert_eq!(after.max_threads(), 8);
}
