//! Pausing a queue.

use std::time::Instant;

use threadworks_durable::{Mode, Queue};

use crate::place::{Place, builder, drain, fill, first_attempts, gated, gated_with, threads};
use crate::waiting::{DEADLINE, Seen, until};

on_each_store!(
    a_pause_lets_running_jobs_end_holds_the_rest_and_outlives_restarts,
    jobs_that_were_claimed_ahead_go_back_at_a_pause,
    spill_mode_stores_its_jobs_while_the_queue_is_paused,
    a_job_waits_for_no_worker_while_its_queue_is_paused,
);

fn a_pause_lets_running_jobs_end_holds_the_rest_and_outlives_restarts(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    fill(&store, 0..3_u32);
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    seen.reach(1);
    for _ in 0..2 {
        place.open().pause().unwrap();
    }
    gate.open();
    // The exchange that records the result is the one that would have claimed the next job.
    until("the first job is recorded", || store.stats().unwrap().backlog == 2);
    queue.enqueue(3).unwrap();
    queue.shutdown().unwrap();
    assert_eq!(seen.all(), first_attempts(0..1));

    let store = place.open();
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    // Jobs of another queue go through the same pool meanwhile.
    let other = place.sibling(&store, "other");
    fill(&other, 0..20_u32);
    assert!(builder(&other).start(&pool, |_, _| Ok(())).unwrap().wait_empty(DEADLINE));
    assert!(seen.all().is_empty() && store.stats().unwrap().is_paused && !other.stats().unwrap().is_paused);

    place.open().resume().unwrap();
    assert!(queue.wait_empty(DEADLINE) && !store.stats().unwrap().is_paused);
    assert_eq!(seen.all(), first_attempts(1..4));
}

fn jobs_that_were_claimed_ahead_go_back_at_a_pause(place: &Place) {
    let (store, pool, seen) = (place.open(), threads(1), Seen::new());
    fill(&store, 0..2000_u32);
    let (noted, operator) = (seen.clone(), place.open());
    let queue: Queue<u32> = (builder(&store).claim_ahead(200))
        .start(&pool, move |job, delivery| {
            if job == 300 {
                operator.pause()?;
            }
            noted.push((job, delivery.attempt()));
            Ok(())
        })
        .unwrap();
    until("no job is held", || store.stats().is_ok_and(|stats| stats.is_paused && stats.running == 0));
    assert!(seen.all().len() < 600);
    store.resume().unwrap();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.sorted(), first_attempts(0..2000));
}

fn spill_mode_stores_its_jobs_while_the_queue_is_paused(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = gated_with(builder(&store).mode(Mode::Spill), &pool);
    queue.enqueue(0).unwrap();
    seen.reach(1);
    queue.enqueue(1).unwrap();
    store.pause().unwrap();
    queue.enqueue(2).unwrap();
    until("the job that waited in memory is stored", || store.stats().unwrap().backlog == 2);
    gate.open();
    pool.wait_idle();
    queue.enqueue(3).unwrap();
    assert_eq!((store.stats().unwrap().backlog, seen.all()), (3, first_attempts(0..1)));
    store.resume().unwrap();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.sorted(), first_attempts(0..4));
}

fn a_job_waits_for_no_worker_while_its_queue_is_paused(place: &Place) {
    let store = place.open();
    let waited = || store.stats().unwrap().oldest_due_age;
    fill(&store, [0_u32]);
    until("it has waited", || waited().unwrap().as_millis() > 300);
    store.resume().unwrap();
    assert!(waited().unwrap().as_millis() > 300, "there was no pause to end");

    store.pause().unwrap();
    assert_eq!(waited(), None);
    let resumed = Instant::now();
    store.resume().unwrap();
    assert!(waited().unwrap().as_millis() <= resumed.elapsed().as_millis() + 2);
    assert_eq!(drain(&store), [(0, 1)]);
}
