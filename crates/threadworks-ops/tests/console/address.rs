//! The address says what is shown, wherever the console is mounted.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::browser::*;
use crate::fixture::*;
use crate::program::nginx;
use crate::stage::*;

#[test]
#[ignore = "needs chromium"]
fn the_address_names_the_pool_and_the_span_and_a_reload_keeps_them_and_the_theme() {
    let shop = Shop::start();
    let browser = shop.console();
    assert_eq!(browser.eval("location.hash"), "#pool=orders&span=1m");
    choose_pool(&browser, "reports");
    browser.post("/back", json!({}));
    browser.await_text("#pool-name", "orders");

    browser.choose("#span", "5m");
    browser.await_true("location.hash === '#pool=orders&span=5m'");
    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let at_first = background();
    browser.click("#theme");
    let chosen = background();
    browser.post("/refresh", json!({}));
    browser.await_text("#pool-name", "orders");
    assert_eq!(browser.value("#span"), "5m");
    assert!(background() == chosen && chosen != at_first);
}

#[test]
#[ignore = "needs chromium"]
fn an_address_that_names_nothing_says_so_and_has_no_form() {
    let shop = Shop::start();
    let browser = Browser::at(&with_token(&url(&shop.ops, "/#pool=gone"), TOKEN));
    browser.await_text("#detail", "No such pool gone");
    assert_eq!(browser.eval("$('#tune')"), json!(null));

    let late = pool("gone");
    shop.ops.register(&late).unwrap();
    browser.await_text("#tune h3", "Re-tune gone");
    browser.open(&url(&shop.ops, "/#pool=orders&instance=pod-9"));
    browser.await_text("#detail", "No such replica pod-9");
}

#[test]
#[ignore = "needs nginx and chromium"]
fn the_console_works_behind_a_password_and_a_stripped_prefix_without_its_final_slash() {
    let (shop, folder) = (Shop::start(), TempDir::new().unwrap());
    let upstream = url(&shop.ops, "");
    fs::write(folder.path().join("users"), "ann:{PLAIN}pw\n").unwrap();
    let (_nginx, address) = nginx(
        folder.path(),
        &format!(
            "; auth_basic pools; auth_basic_user_file users;
            location /pools {{ proxy_pass {upstream}/; }}
            location /rewritten {{ rewrite ^/rewritten/?(.*)$ /$1 break; proxy_pass {upstream}; }}"
        ),
    );
    let browser = Browser::start();
    for (prefix, threads) in [("pools", 5), ("rewritten", 6)] {
        let mut hanging = Hanging::default();
        hanging.start(&shop.orders, prefix);
        browser.open(&format!("http://ann:pw@{address}/{prefix}"));
        browser.fill("#token", &format!("not-the-token{ENTER}"));
        browser.await_text("#token-error", "not one of the program's");
        browser.fill("#token", &format!("{TOKEN}{ENTER}"));
        browser.fill(MAX_THREADS, &format!("{threads}{ENTER}"));
        browser.await_text("#outcome", "Applied to orders");
        assert_eq!(shop.orders.settings().max_threads, threads);
        browser.click("#running td button");
        browser.click("#confirm");
        eventually("the task to end", || hanging.finished() == [true]);
        browser.await_true("$('header img').naturalWidth > 0");
    }
}
