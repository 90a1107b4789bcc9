//! What matters is in view on a phone, and an accessibility checker finds nothing.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use threadworks_ops::Alarm;

use crate::browser::*;
use crate::fixture::*;
use crate::stage::*;

const AXE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/lint-tools/node_modules/axe-core/axe.min.js");

/// The text that is cut off at its side, or that lies beyond the side of its card or of the screen.
const CUT_OFF: &str =
    "$$('.bar > *, main :is(td, th, .legend, .pill, code, button, input, select, .note)').filter((it) => {
    const [box, card] = [it, it.closest('.card') ?? document.documentElement].map((of) => of.getBoundingClientRect());
    const overflows = it.matches('td, th') && it.scrollWidth > it.clientWidth + 1;
    return it.checkVisibility() && (overflows || box.right > Math.min(card.right, screen.width) + 1);
}).map((it) => it.outerHTML.slice(0, 150))";

fn axe_source() -> String {
    fs::read_to_string(AXE).expect("scripts/install-tools installs axe-core")
}

#[test]
#[ignore = "needs chromium and axe-core"]
fn with_every_panel_in_use_nothing_is_cut_off_and_axe_finds_nothing() {
    let folder = TempDir::new().unwrap();
    let builder = served().fleet(folder.path().join("fleet.db"), "shop").instance("order-service-7d9f8b6c5d-x2x9k");
    let (shop, other) =
        (Shop::with(builder.alarm(Alarm::long_task(MOMENT)), 64), Shop::replica(folder.path(), "pod-2", 8));
    let _mail = Mail::register(&shop.ops, &[&"long".repeat(60)]);
    let slow = || std::thread::sleep(std::time::Duration::from_micros(30_300));
    shop.orders
        .task()
        .name("a_task_with_a_long_name_that_has_no_space_to_break_at")
        .submit(slow)
        .unwrap()
        .join()
        .unwrap();
    let mut hanging = Hanging::default();
    for group in ["tenant-1", "tenant-2", "tenant-3"] {
        hanging.add(&shop.orders, "fetch-exchange-rates", group);
    }
    other.orders.reconfigure(|settings| settings.queue_capacity = 10_000).unwrap();

    let browser = signed_in(&url(&shop.ops, "/#pool=orders"));
    browser.await_text("#pools header", "2 replicas");
    browser.fill(MAX_THREADS, &format!("32{ENTER}"));
    browser.await_text("#changes", "Rejected by pod-2");
    browser.choose("[name=instances]", "chosen");
    browser.click("#chosen [value=pod-2]");
    browser.fill("[name=keep_alive]", &format!("soon{ENTER}"));
    browser.await_text("#tune .error", "keep_alive");
    browser.click("#job-queues td button");
    browser.await_text("#dead-letters", PRIVATE_ERROR);
    browser.await_text("#alarms", "Long task");
    browser.click("#pause");

    browser.post("/execute/sync", json!({ "script": axe_source(), "args": [] }));
    let violations = || {
        browser.eval("axe.run({ resultTypes: ['violations'] }).then(({ violations }) => violations.map(({ id, nodes }) => [id, nodes[0].html, nodes[0].failureSummary]))")
    };
    for (screen, scheme) in [(Screen::Laptop, "light"), (Screen::Phone, "dark")] {
        browser.use_screen(screen);
        browser.prefer(scheme);
        assert_eq!(browser.eval(CUT_OFF), json!([]), "{screen:?}");
        assert_eq!(browser.eval("document.documentElement.scrollWidth <= screen.width"), true, "{screen:?}");
        assert_eq!(violations(), json!([]), "{screen:?}, {scheme}");
    }
    browser.tap("#running td button");
    browser.await_text("#question", "to cancel");
    assert_eq!(violations(), json!([]));
}
