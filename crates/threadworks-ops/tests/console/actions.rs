//! Cancelling a task, reverting a change, and dealing with dead letters. Each asks first and is logged.

use serde_json::json;

use crate::browser::*;
use crate::fixture::*;
use crate::network::{Network, Weather};
use crate::stage::*;

#[test]
#[ignore = "needs chromium"]
fn a_stuck_task_is_found_and_cancelled_with_the_keyboard_alone() {
    let shop = Shop::with_public_reads();
    let mut hanging = Hanging::default();
    hanging.start(&shop.reports, "older");
    hanging.start(&shop.reports, "newer");
    for group in ["tenant-7", "tenant-7", "tenant-2"] {
        hanging.add(&shop.reports, "waits", group);
    }
    let browser = Browser::at(&url(&shop.ops, "/"));
    browser.await_text("#pool-totals", "completed");
    browser.tab_to("#pools a[href*=reports]");
    browser.press(ENTER);
    browser.await_text("#running", "newer");
    assert_eq!(browser.texts("#running b"), ["older", "newer"]);
    let row = browser.text("#running tbody tr:first-child");
    assert!(row.contains("of group tenant-1") && row.contains("tests/console/stage.rs:"), "{row}");
    assert_eq!(browser.texts("#groups td:nth-child(-n + 2)"), ["tenant-7", "2", "tenant-2", "1"]);

    browser.tab_to("[aria-label^='Cancel older']");
    browser.press(ENTER);
    browser.await_text("#question", "Ask older to cancel?");
    browser.press(ESCAPE);
    browser.await_true("$('#question') === null && document.activeElement.ariaLabel?.startsWith('Cancel older')");
    browser.press(ENTER);
    browser.tab_to("#question-reason");
    browser.press(&format!("it hangs{ENTER}"));
    browser.await_text("#token-prompt", "This needs a token");
    assert!(!hanging.finished()[0]);
    browser.press(&format!("{SECOND_TOKEN}{ENTER}"));

    browser.await_text("#report", "Asked older to cancel");
    browser.await_text("#changes", "by api:night-shift · it hangs");
    eventually("only that task to end", || hanging.finished()[..2] == [true, false]);
}

#[test]
#[ignore = "needs chromium"]
fn a_revert_asks_first_and_says_what_it_would_overwrite() {
    let shop = Shop::start();
    for body in [r#"{"max_threads": 8}"#, r#"{"max_threads": 16}"#, r#"{"core_threads": 3}"#] {
        assert_eq!(patch(&shop.ops, "orders", body).0, 200);
    }
    let network = Network::before(&shop.ops);
    let browser = signed_in(&network.url);
    assert_eq!(browser.texts("#changes li button"), ["Revert"; 3]);

    browser.click("[aria-label^='Revert core_threads 2 → 3']");
    browser.await_text("#question", "core_threads goes from 3 to 2.");
    network.set(Weather::SlowChanges);
    browser.click("#confirm");
    browser.await_text("#confirm", "Working");
    browser.press(ENTER);
    network.set(Weather::Clear);
    browser.await_text("#changes", "reverts 3");
    browser.click("#report button");

    browser.click("[aria-label^='Revert max_threads 4 → 8']");
    browser.await_text("#question", "max_threads goes from 16 to 4.");
    assert_eq!(shop.orders.settings().max_threads, 16);
    browser.click("#confirm");
    browser.await_text("#changes", "max_threads 16 → 4");
    assert_eq!((shop.orders.settings().core_threads, shop.last_change()["id"].take()), (2, json!(5)));
}

#[test]
#[ignore = "needs chromium"]
fn dead_letters_are_read_with_a_token_and_retried_or_purged_by_touch() {
    let shop = Shop::with_public_reads();
    let mail = Mail::register(&shop.ops, &["a@example.com", "b@example.com", "c@example.com", "d@example.com"]);
    let browser = Browser::at(&url(&shop.ops, "/"));
    browser.use_screen(Screen::Phone);
    browser.await_text("#job-queues [data-label='Dead letters']", "4");
    browser.tap("#job-queues td button");
    browser.await_text("#token-prompt", "This needs a token");
    assert!(!browser.text("body").contains("example.com"));
    browser.fill("#token", &format!("{TOKEN}{ENTER}"));
    browser
        .await_text("#dead-letters tbody tr", &format!(r#"{PRIVATE_ERROR} "a@example.com"{{"to":"a@example.com"}}"#));

    let dispose = |button: &str, question: &str, report: &str| {
        let before = mail.counts();
        browser.tap(&format!("#dead-letters [aria-label^='{button}']"));
        browser.await_text("#question", question);
        assert_eq!(mail.counts(), before);
        browser.tap("#confirm");
        browser.await_text("#report", report);
        browser.await_true(&format!("$$('#dead-letters tbody tr:not(.gone)').length === {}", mail.counts().1));
        mail.counts()
    };
    assert_eq!(dispose("Retry job", "a@example.com", "Retried 1 dead letter of mail"), (1, 3));
    assert_eq!(dispose("Purge job", "b@example.com", "Purged 1 dead letter of mail"), (1, 2));
    assert_eq!(dispose("Purge all", "deleted for good", "Purged 2 dead letters of mail"), (1, 0));
    browser.await_text("#changes", "purged 2 dead letters");
    browser.await_text("#job-queues [data-label=Waiting]", "1");
    assert_eq!(browser.texts("#job-queues :is([data-label=Delayed], [data-label=Running])"), ["0", "0"]);
    assert_eq!(browser.eval("$$('img').length"), 1);
}

#[test]
#[ignore = "needs chromium"]
fn all_dead_letters_are_retried_at_once_and_leave_the_page_with_the_token() {
    let shop = Shop::with_public_reads();
    let mail = Mail::register(&shop.ops, &["a@example.com", "b@example.com"]);
    let browser = shop.console();
    browser.click("#job-queues td button");
    browser.await_text("#dead-letters", "b@example.com");
    browser.click_to_reload("#forget-token");
    browser.await_text(".bar", "Enter token");
    assert!(!browser.text("body").contains("example.com"));

    browser.click("#job-queues td button");
    browser.fill("#token", &format!("{TOKEN}{ENTER}"));
    browser.click("[aria-label^='Retry all']");
    browser.click("#confirm");
    browser.await_text("#report", "Retried 2 dead letters");
    assert_eq!(mail.counts(), (2, 0));
}

#[test]
#[ignore = "needs chromium"]
fn a_queue_is_paused_and_resumed_after_a_question_and_its_status_says_so() {
    let shop = Shop::start();
    let mail = Mail::register(&shop.ops, &[]);
    threadworks_durable::Producer::new(&mail.store).enqueue(7).unwrap();
    let browser = shop.console();
    browser.await_text("#job-queues [data-label=Status]", "No consumer");

    browser.click("[aria-label='Pause mail']");
    browser.await_text("#question", "No replica starts another of its jobs");
    assert!(!mail.store.stats().unwrap().is_paused);
    browser.click("#confirm");
    browser.await_text("#job-queues [data-label=Status]", "Paused");
    browser.await_text("#changes", "paused the queue");
    assert!(mail.store.stats().unwrap().is_paused);

    browser.click("[aria-label='Resume mail']");
    browser.click("#confirm");
    browser.await_text("#changes", "resumed the queue");
    browser.await_true("!$$('#job-queues [data-label=Status]')[0].textContent.includes('Paused')");
    assert!(!mail.store.stats().unwrap().is_paused);
}

#[test]
#[ignore = "needs chromium"]
fn an_open_list_of_dead_letters_follows_the_queue_and_so_does_the_question_about_all() {
    let shop = Shop::start();
    let mail = Mail::register(&shop.ops, &[]);
    let browser = shop.console();
    browser.click("#job-queues td button");
    browser.await_text("#dead-letters", "There is no dead letter");
    mail.add_dead_letters(&["a@example.com", "b@example.com"]);
    browser.await_text("#dead-letters", "b@example.com");

    browser.click("[aria-label^='Purge all']");
    browser.await_text("#question", "2 dead letters");
    mail.add_dead_letters(&["c@example.com"]);
    browser.await_text("#question", "3 dead letters");
}

#[test]
#[ignore = "needs chromium"]
fn dead_letters_that_are_asked_for_at_the_foot_of_the_window_come_into_view() {
    let shop = Shop::start();
    let _mail = Mail::register(&shop.ops, &["a@example.com", "b@example.com"]);
    let browser = shop.console();
    browser.await_text("#job-queues", "Show dead letters");
    browser.eval("$('#job-queues').scrollIntoView({ block: 'end' })");
    browser.click("#job-queues td button");
    browser.await_text("#dead-letters", "b@example.com");
    browser.await_in_view("#dead-letters");
}

#[test]
#[ignore = "needs chromium"]
fn a_cancel_that_is_confirmed_after_a_restart_spares_the_new_process() {
    // Both watch one pool, so that the task's id means a task to the second too, as it may after a restart.
    let before = Shop::with(served().instance("pod-1"), 200);
    let after = served().instance("pod-1").service("restarted").pool(&before.orders).start().unwrap();
    let mut hanging = Hanging::default();
    hanging.start(&before.orders, "stuck");
    let network = Network::before(&before.ops);
    let browser = signed_in(&network.url);
    browser.click("#running td button");
    browser.await_text("#question", "Ask stuck to cancel?");

    network.switch_to(&after);
    browser.await_text("#host", "restarted");
    browser.click("#confirm");
    browser.await_text("#question .error", "Not done");
    assert_eq!((hanging.finished(), get(&after, "/api/changes")), (vec![false], json!([])));
}

#[test]
#[ignore = "needs chromium"]
fn the_second_click_of_a_double_click_does_nothing_to_what_the_first_has_uncovered() {
    let shop = Shop::start();
    let mail = Mail::register(&shop.ops, &[]);
    let browser = shop.console();
    browser.click_at(&browser.middle_of("[aria-label='Pause mail']"), 1);
    browser.click_at(&browser.middle_of("#confirm"), 2);
    browser.await_polls(1);
    assert!(!mail.store.stats().unwrap().is_paused);

    browser.click_at(&browser.middle_of("#dismiss"), 1);
    browser.await_true("$('#question') === null");
    browser.click_at(&browser.middle_of("#pools a[href*=reports]"), 2);
    assert_eq!(browser.eval("location.hash"), "#pool=orders&span=1m");
}
