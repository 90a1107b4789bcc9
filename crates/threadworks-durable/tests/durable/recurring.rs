//! Jobs that are added at the ticks of a schedule.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::SystemTime;

use threadworks_durable::{ErrorKind, Queue};

use crate::logs::Log;
use crate::place::{Place, builder, gated_with, threads};
use crate::waiting::{DEADLINE, Gate, Seen, until};

on_each_store!(
    three_consumers_add_every_tick_and_add_it_once,
    after_downtime_one_missed_tick_runs_and_a_new_schedule_has_missed_none,
    runs_of_one_schedule_never_overlap_and_at_most_one_waits,
    a_schedule_that_comes_back_has_missed_no_tick_of_the_time_between,
);

fn this_second() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn second_of_minute() -> u64 {
    this_second() % 60
}

fn three_consumers_add_every_tick_and_add_it_once(place: &Place) {
    /// Long enough that a busy machine does not make all three consumers sleep through a tick.
    const SECONDS_APART: u64 = 4;
    let (stores, pool, seen) = ([place.open(), place.open(), place.open()], threads(3), Seen::new());
    let first = this_second() + SECONDS_APART;
    let seconds = [0, 1, 2].map(|tick| ((first + tick * SECONDS_APART) % 60).to_string()).join(",");
    let number_of_tick = move || this_second().saturating_sub(first) as u32 / SECONDS_APART as u32;
    let queues = stores.each_ref().map(|store| {
        let noted = seen.clone();
        let builder = builder(store).recurring("shared", format!("{seconds} * * * * *"), "UTC", number_of_tick);
        let queue = builder.start(&pool, move |tick, _| {
            noted.push(tick);
            Ok(())
        });
        queue.unwrap()
    });
    seen.reach(3);
    for queue in queues {
        queue.shutdown().unwrap();
    }
    assert_eq!((seen.sorted(), stores[0].stats().unwrap().backlog), (vec![0, 1, 2], 0));
}

fn after_downtime_one_missed_tick_runs_and_a_new_schedule_has_missed_none(place: &Place) {
    let (store, pool, seen) = (place.open(), threads(1), Seen::new());
    let first = second_of_minute() + 4;
    let seconds = format!("{},{},{} * * * * *", first % 60, (first + 1) % 60, (first + 2) % 60);
    let start = |others: &[&str]| {
        let mut builder = builder(&store).recurring("missed", &seconds, "UTC", || 0);
        for name in others {
            builder = builder.recurring(*name, &seconds, "UTC", || 1);
        }
        let noted = seen.clone();
        let queue = builder.start(&pool, move |job, _| {
            noted.push(job);
            Ok(())
        });
        queue.unwrap()
    };
    start(&[]).shutdown().unwrap();
    assert_eq!((seen.all(), store.stats().unwrap().backlog), (vec![], 0));
    until("three ticks have passed", || (3..30).contains(&((second_of_minute() + 120 - first) % 60)));

    for _ in 0..2 {
        let queue = start(&["new"]);
        seen.reach(1);
        assert!(queue.wait_empty(DEADLINE));
    }
    assert_eq!((seen.all(), store.stats().unwrap().backlog), (vec![0], 0));
}

fn runs_of_one_schedule_never_overlap_and_at_most_one_waits(place: &Place) {
    let (store, pool, other_work, offers) = (place.open(), threads(4), Gate::default(), Seen::new());
    for _ in 0..4 {
        let barrier = other_work.clone();
        pool.execute(move || barrier.pass()).unwrap();
    }
    let noted = offers.clone();
    let make = move || {
        noted.push(());
        0
    };
    let (_queue, seen, gate) = gated_with(builder(&store).recurring("often", "* * * * * *", "UTC", make), &pool);
    let counts_after_more_ticks = || {
        offers.reach(offers.all().len() + 4);
        store.stats().map(|stats| (stats.running, stats.waiting())).unwrap()
    };
    assert_eq!(counts_after_more_ticks(), (0, 1));
    other_work.open();
    seen.reach(1);
    assert_eq!((counts_after_more_ticks(), seen.all().len()), ((1, 1), 1));
    gate.open();
    seen.reach(3);
}

fn a_schedule_that_comes_back_has_missed_no_tick_of_the_time_between(place: &Place) {
    let (store, pool, tick) = (place.open(), threads(1), this_second() + 4);
    let deploy = |expression: &str| {
        builder(&store)
            .recurring("report", expression, "UTC", || 0)
            .start(&pool, |_, _| Ok(()))
            .unwrap()
            .shutdown()
            .unwrap();
    };
    let first = format!("{} * * * * *", tick % 60);
    deploy(&first);
    deploy("0 0 29 2 *");
    until("the first schedule's time has passed", || this_second() > tick);
    deploy(&first);
    assert_eq!((store.outcomes().succeeded, store.stats().unwrap().backlog), (0, 0));
}

#[test]
fn a_tick_whose_job_cannot_be_made_is_logged_and_the_next_is_added() {
    let (place, pool, calls) = (Place::sqlite(), threads(1), Arc::new(AtomicU32::new(0)));
    let (log, store) = (Log::about(&place.location), place.open());
    let counted = Arc::clone(&calls);
    let make = move || if counted.fetch_add(1, SeqCst) == 0 { f64::NAN } else { 1.0 };
    let queue = Queue::builder(&store).recurring("often", "* * * * * *", "UTC", make).start(&pool, |_, _| Ok(()));
    until("a tick has run", || store.outcomes().succeeded > 0);
    assert_eq!(log.count("a tick of recurring job \"often\" is left out"), 1);
    queue.unwrap().shutdown().unwrap();
    let backlog = store.stats().unwrap().backlog;
    until("the closure that makes the jobs is dropped", || Arc::strong_count(&calls) == 1);
    assert_eq!(store.stats().unwrap().backlog, backlog, "a tick was added after the shutdown");
}

#[test]
fn a_bad_schedule_is_an_error_at_start() {
    let (place, pool) = (Place::sqlite(), threads(1));
    let store = place.open();
    for (name, expression, zone, words) in [
        ("a", "0 25 * * *", "UTC", "\"0 25 * * *\" is no cron expression"),
        ("a", "daily", "UTC", "is no cron expression"),
        ("a", "0 3 30 2 *", "UTC", "names no time"),
        ("a", "0 0 3 ? * 2-6", "UTC", "write \"0 0 3 ? * MON-FRI\" or \"0 0 3 ? * TUE-SAT\""),
        ("a", "0 15 10 ? * 6L 2099", "UTC", "write \"0 15 10 ? * FRIL 2099\" or \"0 15 10 ? * SATL 2099\""),
        ("a", "0 0 3 ? * 6#3", "UTC", "write \"0 0 3 ? * FRI#3\""),
        ("a", "0 0 3 1-7 * MON", "UTC", "write \"0 0 3 1-7 * +MON\" for both"),
        ("a", "0 0 3 * * */2", "UTC", "list the days"),
        ("a", "0 3 * * *", "Europe/Berlim", "\"Europe/Berlim\" is no time zone"),
        ("a", "0 3 * * *", "", "is no time zone"),
        ("", "0 3 * * *", "UTC", "name (0)"),
        ("good", "0 4 * * *", "UTC", "two recurring jobs are named \"good\""),
    ] {
        let builder = builder(&store).recurring("good", "@daily", "UTC", || 0);
        let error = builder.recurring(name, expression, zone, || 0).start(&pool, |_, _| Ok(())).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
}
