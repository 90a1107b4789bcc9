//! Trouble is told once, truly, and to the right log.

use std::thread;
use std::time::Duration;

use threadworks_durable::Mode;

use crate::logs::Log;
use crate::place::{Place, drain_with, fill, first_attempts, gated, impatient, threads};
use crate::waiting::{DEADLINE, until};

on_each_store!(
    a_store_that_can_only_be_read_is_reported_once_and_so_is_its_recovery,
    a_retry_that_was_put_off_by_a_fast_clock_runs_within_the_longest_backoff,
    a_handler_runs_in_its_jobs_span_and_events_have_fields,
);

fn a_store_that_can_only_be_read_is_reported_once_and_so_is_its_recovery(place: &Place) {
    let (log, store, pool) = (Log::about(&place.location), place.open(), threads(2));
    fill(&store, 0..3);
    place.refuse_writes();
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    log.wait_for("on hold");
    // Longer than the second without a failure after which the log would say that the store works again.
    thread::sleep(Duration::from_millis(1500));
    assert_eq!((log.count("on hold"), log.count("INFO")), (1, 0));

    place.allow_writes();
    assert!(queue.wait_empty(DEADLINE));
    log.wait_for("INFO");
    assert_eq!((log.count("on hold"), log.count("INFO"), seen.sorted()), (1, 1, first_attempts(0..3)));
}

fn a_retry_that_was_put_off_by_a_fast_clock_runs_within_the_longest_backoff(place: &Place) {
    let (store, pool, hour) = (place.open(), threads(1), Duration::from_secs(3600));
    let queue = impatient(&store, 2).backoff(hour, hour).start(&pool, |_, _| Err("later".into())).unwrap();
    queue.enqueue(0).unwrap();
    until("the job is delayed", || store.stats().unwrap().delayed == 1);
    queue.shutdown().unwrap();
    assert_eq!(store.stats().unwrap().oldest_due_age, None);
    // To a consumer with no backoff, the job is as far off as if the clock had been set back by an hour.
    assert_eq!(drain_with(impatient(&store, 2)), [(0, 2)]);
}

fn a_handler_runs_in_its_jobs_span_and_events_have_fields(place: &Place) {
    let (log, store, pool) = (Log::about(&place.location), place.open(), threads(1));
    let queue = impatient(&store, 2).start(&pool, |_, _| {
        tracing::info!("from the handler");
        Err("no".into())
    });
    let queue = queue.unwrap();
    let id = queue.enqueue(0).unwrap();
    assert!(queue.wait_empty(DEADLINE));
    let [first, second] = &log.lines_with("from the handler")[..] else { panic!("not two lines in the span") };
    assert!(first.contains(&format!("job{{id={id} attempt=1 ")) && second.contains(" attempt=2 "), "{first}{second}");
    assert_eq!(log.count(&format!("job={id} cause=failed")), 1);
}
