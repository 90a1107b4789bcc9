//! Jobs that are claimed before a worker asks for them.

use std::time::Duration;

use threadworks_durable::{Producer, Queue, Store};

use crate::place::{Place, builder, drain, first_attempts, threads};
use crate::waiting::{DEADLINE, Gate, Seen, until};

on_each_store!(
    no_more_is_claimed_than_the_bound_and_a_stuck_consumer_gives_it_back,
    a_shutdown_gives_back_what_was_claimed_ahead_and_it_keeps_its_turn,
);

const JOBS: u32 = 400;
const AHEAD: usize = 20;

/// Starts a queue on one thread, whose handler waits at the gate as soon as it finds jobs claimed ahead.
fn start_and_get_stuck(store: &Store, pool: &threadworks::ThreadPool) -> (Queue<u32>, Seen<(u32, u32)>, Gate) {
    Producer::new(store).enqueue_many(0..JOBS).unwrap();
    let (seen, gate, claimed) = (Seen::new(), Gate::default(), Seen::new());
    let (noted, barrier, counts, watched) = (seen.clone(), gate.clone(), claimed.clone(), store.clone());
    let queue = builder(store).claim_ahead(AHEAD).start(pool, move |job, delivery| {
        noted.push((job, delivery.attempt()));
        if job >= 100 {
            let running = watched.stats()?.running as usize;
            counts.push(running);
            if running > 1 {
                barrier.pass();
            }
        }
        Ok(())
    });
    until("jobs are claimed ahead", || claimed.all().iter().any(|count| *count > 1));
    assert!(claimed.all().iter().all(|count| *count <= 1 + AHEAD), "{:?}", claimed.all());
    (queue.unwrap(), seen, gate)
}

fn no_more_is_claimed_than_the_bound_and_a_stuck_consumer_gives_it_back(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = start_and_get_stuck(&store, &pool);
    until("only the job that runs is claimed", || store.stats().unwrap().running == 1);
    gate.open();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.sorted(), first_attempts(0..JOBS));
}

fn a_shutdown_gives_back_what_was_claimed_ahead_and_it_keeps_its_turn(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = start_and_get_stuck(&store, &pool);
    assert_eq!(queue.shutdown_timeout(Duration::ZERO).unwrap_err().still_running(), 1);
    assert_eq!(store.stats().unwrap().running, 1);
    gate.open();
    assert_eq!([seen.all(), drain(&store)].concat(), first_attempts(0..JOBS));
}
