//! Rows keep their identity and their place, and trouble comes first.

use std::time::Duration;

use threadworks::PoolHandle;
use threadworks_ops::{Alarm, JobQueueStats};

use crate::browser::*;
use crate::fixture::*;
use crate::stage::*;

fn run(pool: &PoolHandle, name: &'static str, times: usize) {
    for _ in 0..times {
        pool.task().name(name).submit(|| {}).unwrap().join().unwrap();
    }
}

fn select(browser: &Browser, selector: &str, text: &str) {
    browser.await_text(selector, text);
    browser
        .eval(&format!("getSelection().selectAllChildren($$('{selector}').find((it) => it.textContent === '{text}'))"));
}

#[test]
#[ignore = "needs chromium"]
fn a_selected_name_keeps_its_place_and_its_selection_and_tables_sort() {
    let shop = Shop::start();
    run(&shop.orders, "charge", 1);
    run(&shop.orders, "ship", 2);
    let browser = shop.console();
    let names = || browser.texts("#timings td .name");
    browser.click("#timings th:nth-child(2) button");
    eventually("the most frequent to come first", || names() == ["ship", "charge"]);

    select(&browser, "#timings td .name", "charge");
    run(&shop.orders, "charge", 8);
    run(&shop.orders, "audit", 20);
    browser.await_text("#timings", "audit");
    assert_eq!(names(), ["ship", "charge", "audit"]);
    assert_eq!(browser.eval("getSelection().toString()"), "charge");

    let mut hanging = Hanging::default();
    hanging.start(&shop.orders, "stuck-import");
    select(&browser, "#running b", "stuck-import");
    drop(hanging);
    browser.await_text("#running .gone", "Ended");
    assert_eq!(browser.eval("getSelection().toString()"), "stuck-import");
    eventually("the rows to be sorted again", || names()[..2] == ["audit", "charge"]);
}

#[test]
#[ignore = "needs chromium"]
fn a_paused_page_stays_as_it_is_and_running_tasks_move_nothing_below_them() {
    let shop = Shop::start();
    shop.orders.reconfigure(|settings| (settings.core_threads, settings.max_threads) = (20, 20)).unwrap();
    let browser = shop.console();
    let below = || browser.eval("$('#timings').offsetTop");
    let at_first = below();

    browser.click("#pause");
    browser.await_text("#link", "Paused");
    let _stuck: Vec<_> = (0..20).map(|_| Stuck::on(&shop.orders)).collect();
    let samples = || get(&shop.ops, "/console/state?pool=orders")["selected"]["history"].as_array().unwrap().len();
    let earlier = samples();
    eventually("the time of two polls to pass", || samples() >= earlier + 2);
    assert_eq!(browser.text("#running .scroll"), "No task is running.");

    browser.click("#pause");
    browser.await_true("$$('#running tbody tr').length === 20");
    assert_eq!(below(), at_first);
}

#[test]
#[ignore = "needs chromium"]
fn among_sixty_pools_those_in_trouble_come_first_and_every_alarm_is_listed() {
    let pools: Vec<_> = (1..=60).map(|number| pool(&format!("pool-{number:02}"))).collect();
    let ops = pools.iter().fold(served(), |ops, pool| ops.pool(pool)).alarm(Alarm::long_task(MOMENT)).start().unwrap();
    let _stuck: Vec<_> = pools[50..57].iter().map(|pool| Stuck::on(pool)).collect();
    eventually("the alarms", || get(&ops, "/api/alarms")["firing"].as_array().unwrap().len() == 7);

    let browser = signed_in(&url(&ops, "/"));
    let troubled: Vec<_> = (51..=57).map(|number| format!("pool-{number}")).collect();
    assert_eq!(browser.texts("#pools td a")[..7], troubled);
    assert_eq!(browser.texts("#alarms li a"), troubled);
    assert_eq!(browser.text("#pool-name"), "pool-51");
    assert_eq!(browser.eval("$('#alarms .scroll').scrollHeight === $('#alarms .scroll').clientHeight"), true);
    browser.fill("#filter", "L-07");
    eventually("the filter", || browser.texts("#pools td a") == ["pool-07"]);
}

#[test]
#[ignore = "needs chromium"]
fn an_alarm_that_fires_again_in_its_silence_is_the_newest_notice() {
    let shop = Shop::with(served().alarm(Alarm::long_task(MOMENT).silence(Duration::from_secs(3600))), 200);
    let notices = || get(&shop.ops, "/api/alarms")["notices"].as_array().unwrap().len();
    let stuck = Stuck::on(&shop.orders);
    eventually("the alarm", || notices() == 1);
    assert_eq!(get(&shop.ops, "/api/alarms")["firing"][0]["silenced"], false);
    drop(stuck);
    eventually("its recovery", || notices() == 2);
    let _stuck = Stuck::on(&shop.orders);

    let browser = shop.console();
    browser.await_text("#notices", "silenced");
    assert_eq!(browser.texts("#notices .pill"), ["Firing (silenced)", "Recovered", "Firing"]);
}

#[test]
#[ignore = "needs chromium"]
fn names_and_reasons_stay_text_everywhere() {
    let (first, odd) = (pool("a"), pool(ODD_NAME));
    let ops = served().instance(ODD_NAME).pool(&first).pool(&odd).start().unwrap();
    ops.register_job_queue(ODD_NAME, || Err::<JobQueueStats, _>(ODD_NAME)).unwrap();
    run(&odd, ODD_NAME, 1);
    let mut hanging = Hanging::default();
    hanging.start(&odd, ODD_NAME);
    hanging.add(&odd, ODD_NAME, ODD_NAME);

    let browser = signed_in(&url(&ops, "/#pool=a"));
    browser.click("#pools tr:not(.selected) td:nth-child(3)");
    for part in ["#host", "#pool-name", "#tune h3", "#timings", "#running", "#groups", "#job-queues .status"] {
        browser.await_text(part, ODD_NAME);
    }
    browser.fill(MAX_THREADS, "5");
    browser.fill("[name=reason]", "<img src=x>");
    browser.click("#apply");
    browser.await_text("#changes", "<img src=x>");
    browser.click("#running td button");
    browser.await_text("#question", ODD_NAME);
    assert_eq!((odd.settings().max_threads, first.settings().max_threads), (5, 1));
    assert_eq!(browser.eval("$$('img').length"), 1);
}

#[test]
#[ignore = "needs chromium"]
fn tasks_that_wait_for_room_show_beside_the_queue_and_in_its_chart() {
    let shop = Shop::start();
    let pool = &shop.orders;
    pool.reconfigure(|settings| {
        (settings.core_threads, settings.max_threads) = (1, 1);
        (settings.queue_capacity, settings.rejection) = (0, threadworks::Rejection::Block);
    })
    .unwrap();
    let browser = shop.console();
    std::thread::scope(|scope| {
        let _stuck = Stuck::on(pool);
        scope.spawn(|| pool.execute(|| {}).unwrap());
        browser.await_text("#pools .selected", "0 / 0 + 1 blocked");
        browser.await_text("#chart-queue", "1 blocked");
    });
}

#[test]
#[ignore = "needs chromium"]
fn a_pool_that_is_shedding_says_so_and_why() {
    let shop = Shop::start();
    let browser = shop.console();
    choose_pool(&browser, "orders");
    eventually("the note", || {
        give_up_on(&shop.orders);
        browser.texts("#warnings .note").concat().contains("Callers have been giving up after")
            && browser.texts("#pools .pill").contains(&"Shedding".to_owned())
    });
    eventually("the note to go", || browser.texts("#warnings .note").is_empty());
}

/// A pool of 8 threads whose tasks a test replaces all at once.
struct Turnover {
    tasks: Hanging,
    shop: Shop,
}

impl Turnover {
    fn start() -> Self {
        let shop = Shop::start();
        shop.orders.reconfigure(|settings| (settings.core_threads, settings.max_threads) = (8, 8)).unwrap();
        Self { tasks: Hanging::default(), shop }
    }

    /// Also waits until the page shows the new ones.
    fn replace_tasks(&mut self, browser: &Browser, name: &'static str, meanwhile: impl Fn()) {
        self.tasks = Hanging::default();
        for _ in 0..8 {
            self.tasks.add(&self.shop.orders, name, "tenant-1");
        }
        eventually(name, || {
            meanwhile();
            browser.texts("#running tr:not(.gone) b") == [name; 8]
        });
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_focus_stays_on_a_task_that_ends_and_tab_gets_past_the_table() {
    let mut turnover = Turnover::start();
    let browser = turnover.shop.console();
    turnover.replace_tasks(&browser, "first", || {});
    browser.eval("$('#running .scroll').focus()");
    browser.tab_to("#running td button");
    for name in ["second", "third", "fourth"] {
        turnover.replace_tasks(&browser, name, || {});
        assert_eq!(browser.eval("document.activeElement.closest('#running tr')?.className"), "gone");
        browser.press(&TAB.repeat(3));
    }
    browser.press(&TAB.repeat(2));
    let is_past = "$('#running').compareDocumentPosition(document.activeElement) === Node.DOCUMENT_POSITION_FOLLOWING";
    assert_eq!(browser.eval(is_past), true);
}

#[test]
#[ignore = "needs chromium"]
fn under_the_pointer_new_tasks_take_the_places_of_those_that_have_ended() {
    let mut turnover = Turnover::start();
    let browser = turnover.shop.console();
    turnover.replace_tasks(&browser, "first", || {});
    let points = ["name", "thread"].map(|cell| browser.middle_of(&format!("#running tr:first-child td.{cell}")));
    let tremble = || points.iter().for_each(|point| browser.move_mouse_to(point));
    for name in ["second", "third"] {
        tremble();
        turnover.replace_tasks(&browser, name, tremble);
        assert!(browser.texts("#running .gone").len() <= 1, "{:?}", browser.texts("#running b"));
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_pool_that_has_gone_keeps_its_row_while_in_use_and_is_not_called_healthy() {
    let shop = Shop::start();
    let browser = shop.console();
    browser.tab_to("#pools a[href*=reports]");
    shop.ops.unregister("reports");
    browser.await_text("#pools .gone", "reports");
    assert_eq!(browser.text("#pools .gone .status"), "Gone");
}

#[test]
#[ignore = "needs chromium"]
fn an_alarm_whose_pool_has_gone_is_not_shown_as_good_news() {
    let shop = Shop::with(served().alarm(Alarm::long_task(MOMENT)), 200);
    let _stuck = Stuck::on(&shop.reports);
    let browser = shop.console();
    browser.await_text("#notices", "Firing");
    shop.ops.unregister("reports");
    browser.await_text("#notices .pill.grey", "Closed");
}
