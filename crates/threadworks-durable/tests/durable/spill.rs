//! Spill mode: the pool while it has room, the store when it has none.

use std::cell::Cell;
use std::thread;

use threadworks::ThreadPool;
use threadworks_durable::{DeathCause, Mode};

use crate::place::{Place, builder, dead_letters, drain, fill, first_attempts, gated, impatient, threads};
use crate::waiting::{DEADLINE, Gate, Seen, until};

on_each_store!(
    only_the_overflow_is_stored,
    a_new_job_does_not_overtake_stored_ones,
    a_clean_shutdown_stores_what_waits_in_memory,
    stopping_the_pool_stores_what_waits_in_memory,
    a_failure_in_memory_is_retried_from_the_store,
    racing_producers_and_a_shutdown_lose_nothing,
    a_job_runs_in_its_own_producers_context_or_in_none,
);

fn only_the_overflow_is_stored(place: &Place) {
    let store = place.open();
    let pool = ThreadPool::builder().threads(1).queue_capacity(2).build().unwrap();
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    let backlogs = [0, 1, 2, 3, 4].map(|job| queue.enqueue(job).map(|_| store.stats().unwrap().backlog).unwrap());
    assert_eq!(backlogs, [0, 0, 0, 1, 2]);
    gate.open();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.all(), first_attempts(0..5));
}

fn a_new_job_does_not_overtake_stored_ones(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    fill(&store, 0..5);
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    queue.enqueue(5).unwrap();
    assert_eq!(store.stats().unwrap().backlog, 6);
    gate.open();
    for job in 6..60 {
        queue.enqueue(job).unwrap();
    }
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.all(), first_attempts(0..60));
}

fn a_clean_shutdown_stores_what_waits_in_memory(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    let producer = queue.producer();
    for job in 0..4 {
        queue.enqueue(job).unwrap();
    }
    seen.reach(1);
    let closing = thread::spawn(move || queue.shutdown());
    until("the waiting jobs are stored", || store.stats().unwrap().backlog == 3);
    gate.open();
    closing.join().unwrap().unwrap();
    producer.enqueue(4).unwrap();
    assert_eq!((seen.all(), drain(&store)), (first_attempts(0..1), first_attempts(1..5)));
}

fn stopping_the_pool_stores_what_waits_in_memory(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    for job in 0..4 {
        queue.enqueue(job).unwrap();
    }
    seen.reach(1);
    let unrun = pool.shutdown_now();
    until("the waiting jobs are stored", || store.stats().unwrap().backlog == 3);
    gate.open();
    assert_eq!((unrun.len(), drain(&store)), (3, first_attempts(1..4)));
}

fn a_failure_in_memory_is_retried_from_the_store(place: &Place) {
    let (store, pool, seen) = (place.open(), threads(1), Seen::new());
    for max_attempts in [1, 2] {
        let noted = seen.clone();
        let queue = impatient(&store, max_attempts).mode(Mode::Spill).start(&pool, move |job, delivery| {
            noted.push((job, delivery.attempt()));
            Err("no".into())
        });
        let queue = queue.unwrap();
        let id = queue.enqueue(max_attempts).unwrap();
        assert!(queue.wait_empty(DEADLINE));
        let letter = dead_letters(&store).pop().unwrap();
        assert_eq!((letter.id, letter.cause, letter.payload), (id, DeathCause::Failed, max_attempts.to_string()));
    }
    assert_eq!(seen.all(), [(1, 1), (2, 1), (2, 2)]);
}

fn racing_producers_and_a_shutdown_lose_nothing(place: &Place) {
    let store = place.open();
    for round in 0..8 {
        let pool = ThreadPool::builder().threads(2).queue_capacity(round * 3).build().unwrap();
        let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
        gate.open();
        thread::scope(|scope| {
            for first in [0, 20, 40] {
                let producer = queue.producer();
                scope.spawn(move || (first..first + 20).try_for_each(|job| producer.enqueue(job).map(drop)).unwrap());
            }
            seen.reach(round);
            if round % 2 == 0 {
                pool.shutdown_now();
            }
            queue.shutdown().unwrap();
        });
        let mut runs = [seen.all(), drain(&store)].concat();
        runs.sort();
        assert_eq!(runs, first_attempts(0..60), "round {round}");
    }
}

fn a_job_runs_in_its_own_producers_context_or_in_none(place: &Place) {
    thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            TENANT.set(0);
        }
    }
    let enter = |tenant| {
        TENANT.set(tenant);
        Leave
    };
    // The tenants' tasks start in the reverse of the order in which their jobs came.
    let (second_is_in, first_is_capturing) = (Gate::default(), Gate::default());
    let gates = (second_is_in.clone(), first_is_capturing.clone());
    let capture = move || {
        if TENANT.get() == 1 {
            gates.1.open();
            gates.0.pass();
        }
        TENANT.get()
    };
    let pool = ThreadPool::builder().threads(1).queue_capacity(4).context(capture, enter).build().unwrap();
    let (store, seen) = (place.open(), Seen::new());
    let noted = seen.clone();
    let queue = builder(&store).mode(Mode::Spill).start(&pool, move |tenant, _| {
        noted.push((tenant, TENANT.get()));
        Ok(())
    });
    let queue = queue.unwrap();
    let enqueue_as = |tenant, jobs| {
        let _tenant = enter(tenant);
        for _ in 0..jobs {
            queue.enqueue(tenant).unwrap();
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| enqueue_as(1, 1));
        first_is_capturing.pass();
        enqueue_as(2, 1);
        second_is_in.open();
    });
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.sorted(), [(1, 1), (2, 2)]);

    thread::scope(|scope| {
        for tenant in 1..=4 {
            scope.spawn(move || enqueue_as(tenant, 200));
        }
    });
    assert!(queue.wait_empty(DEADLINE));
    let strays: Vec<_> = seen.all().into_iter().filter(|(own, ran_as)| ![*own, 0].contains(ran_as)).collect();
    assert_eq!((seen.all().len(), strays), (802, vec![]));
}
