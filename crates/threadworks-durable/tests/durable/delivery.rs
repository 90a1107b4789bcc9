//! What every store promises of a job, from `enqueue` to success or the dead-letter list.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use threadworks_durable::{DeathCause, Mode, Producer, Queue, Store, StoreStats};

use crate::place::{Place, builder, dead_letters, drain, fill, first_attempts, gated, impatient, threads};
use crate::waiting::{DEADLINE, Seen, until};

on_each_store!(
    stored_jobs_outlive_their_producer_and_run_in_order,
    concurrent_producers_and_consumers_deliver_each_job_once,
    a_job_stays_in_the_store_until_its_handler_succeeds,
    failures_are_retried_with_backoff_under_one_id,
    the_last_error_or_panic_makes_a_dead_letter,
    dead_letters_are_listed_retried_and_purged,
    the_oldest_age_includes_a_job_that_waits_out_its_backoff,
    a_dropped_future_still_stores_its_job,
    a_handler_may_enqueue,
    a_handler_may_drop_its_own_queue,
    a_job_that_outlasts_shutdown_stays_claimed_and_is_recorded,
);

fn stored_jobs_outlive_their_producer_and_run_in_order(place: &Place) {
    fill(&place.open(), 0..100);
    assert_eq!(drain(&place.open()), first_attempts(0..100));
    assert_eq!(place.open().stats().unwrap(), StoreStats::default());
}

fn concurrent_producers_and_consumers_deliver_each_job_once(place: &Place) {
    let (pool, seen, ids) = (threads(4), Seen::new(), Seen::new());
    let start = || {
        let seen = seen.clone();
        let queue = builder(&place.open()).start(&pool, move |job, delivery| {
            seen.push((job, delivery.id()));
            Ok(())
        });
        queue.unwrap()
    };
    let queues = [start(), start()];
    thread::scope(|scope| {
        for producer in 0..8 {
            let (queue, ids) = (&queues[producer as usize % 2], &ids);
            scope
                .spawn(move || (producer * 40..).take(40).for_each(|job| ids.push((job, queue.enqueue(job).unwrap()))));
        }
    });
    assert!(queues[0].wait_empty(DEADLINE));
    assert_eq!(seen.sorted(), ids.sorted());
    assert_eq!(ids.all().iter().map(|(_, id)| id).collect::<BTreeSet<_>>().len(), 320);
}

fn a_job_stays_in_the_store_until_its_handler_succeeds(place: &Place) {
    let (store, pool) = (place.open(), threads(2));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    fill(&store, 0..5);
    seen.reach(2);
    let stats = store.stats().unwrap();
    assert_eq!((stats.backlog, stats.running, stats.delayed), (5, 2, 0));
    assert!(!queue.wait_empty(Duration::from_millis(10)));
    gate.open();
    assert!(queue.wait_empty(Duration::MAX));
}

fn failures_are_retried_with_backoff_under_one_id(place: &Place) {
    let (store, pool, seen) = (place.open(), threads(1), Seen::new());
    let (noted, first) = (seen.clone(), Duration::from_millis(40));
    let queue = impatient(&store, 3).backoff(first, Duration::MAX).start(&pool, move |_, delivery| {
        noted.push((Instant::now(), delivery.id(), delivery.attempt(), delivery.is_last_attempt()));
        match delivery.attempt() {
            1 => Err("not yet".into()),
            2 => panic!("nor now"),
            _ => Ok(()),
        }
    });
    let queue = queue.unwrap();
    let id = queue.enqueue(0).unwrap();
    assert!(queue.wait_empty(DEADLINE));

    let runs = seen.all();
    let facts: Vec<_> = runs.iter().map(|&(_, id, attempt, is_last)| (id, attempt, is_last)).collect();
    assert_eq!(facts, [(id, 1, false), (id, 2, false), (id, 3, true)]);
    assert!(runs[1].0 - runs[0].0 >= first - Duration::from_millis(1));
    assert!(runs[2].0 - runs[1].0 >= 2 * first - Duration::from_millis(1));
    assert_eq!(store.stats().unwrap(), StoreStats::default());
    pool.wait_idle();
    assert_eq!(pool.stats().panicked, 1);
}

fn the_last_error_or_panic_makes_a_dead_letter(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let queue = impatient(&store, 3).start(&pool, |job, _| match job {
        0 => Err(anyhow::anyhow!("no route").context("cannot send").into()),
        1 => panic!("job {job} broke"),
        _ => Err("雪".repeat(1000).into()),
    });
    let queue = queue.unwrap();
    let before = SystemTime::now() - Duration::from_secs(1);
    let ids = [0, 1, 2].map(|job| queue.enqueue(job).unwrap());
    assert!(queue.wait_empty(DEADLINE));

    let mut letters = dead_letters(&store);
    letters.sort_by(|a, b| a.payload.cmp(&b.payload));
    assert!(letters.iter().all(|letter| (before..=SystemTime::now()).contains(&letter.died_at)));
    let facts: Vec<_> = letters.iter().map(|it| (it.id, &*it.payload, it.attempts, it.cause, &*it.error)).collect();
    let expected = [
        (ids[0], "0", 3, DeathCause::Failed, "cannot send: no route"),
        (ids[1], "1", 3, DeathCause::Panicked, "job 1 broke"),
        (ids[2], "2", 3, DeathCause::Failed, &*"雪".repeat(666)),
    ];
    assert_eq!(facts, expected);
}

fn dead_letters_are_listed_retried_and_purged(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let bury_all = |store: &Store| {
        assert!(impatient(store, 1).start(&pool, |_, _| Err("no".into())).unwrap().wait_empty(DEADLINE));
    };
    fill(&store, 0..230);
    bury_all(&store);
    let letters = dead_letters(&store);
    assert!(letters.iter().map(|letter| letter.payload.parse::<u32>().unwrap()).eq(0..230));

    assert!(store.purge_dead_letter(letters[0].id).unwrap());
    assert!(store.retry_dead_letter(letters[1].id).unwrap());
    assert!(!store.retry_dead_letter(letters[0].id).unwrap());
    assert!(!store.purge_dead_letter(letters[1].id).unwrap());
    assert_eq!(drain(&store), [(1, 2)]);

    assert_eq!(store.retry_all_dead_letters().unwrap(), 228);
    let stats = store.stats().unwrap();
    assert_eq!((stats.backlog, stats.dead_letters), (228, 0));
    bury_all(&store);
    assert!(dead_letters(&store).iter().map(|it| (it.id, it.attempts)).eq(letters[2..].iter().map(|it| (it.id, 2))));
    assert_eq!(store.purge_all_dead_letters().unwrap(), 228);
    assert_eq!(store.stats().unwrap(), StoreStats::default());
}

fn the_oldest_age_includes_a_job_that_waits_out_its_backoff(place: &Place) {
    let (store, pool, hour) = (place.open(), threads(1), Duration::from_secs(3600));
    let queue = impatient(&store, 2).backoff(hour, hour).start(&pool, |_, _| Err("later".into())).unwrap();
    queue.enqueue(0).unwrap();
    until("the job is delayed", || store.stats().unwrap().delayed == 1);
    queue.shutdown().unwrap();
    thread::sleep(Duration::from_millis(60));
    fill(&store, [1]);

    let stats = store.stats().unwrap();
    assert_eq!((stats.backlog, stats.running, stats.delayed), (2, 0, 1));
    assert!((Duration::from_millis(59)..DEADLINE).contains(&stats.oldest_age.unwrap()), "{stats:?}");
}

fn a_dropped_future_still_stores_its_job(place: &Place) {
    fn sendable<T: Send + 'static>(future: T) -> T {
        future
    }
    drop(sendable(Producer::new(&place.open()).enqueue_async(7)));
    assert_eq!(drain(&place.open()), [(7, 1)]);
}

fn a_handler_may_enqueue(place: &Place) {
    let (store, pool, seen) = (place.open(), threads(1), Seen::new());
    let (producer, noted) = (Producer::new(&store), seen.clone());
    let queue = builder(&store).start(&pool, move |job, _| {
        noted.push(job);
        if job < 5 {
            producer.enqueue(job + 1)?;
        }
        Ok(())
    });
    fill(&store, [0]);
    assert!(queue.unwrap().wait_empty(DEADLINE));
    assert_eq!(seen.all(), [0, 1, 2, 3, 4, 5]);
}

fn a_handler_may_drop_its_own_queue(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let owner = Arc::new(Mutex::new(None::<Queue<u32>>));
    let own = Arc::clone(&owner);
    let queue = builder(&store).start(&pool, move |_, _| {
        drop(own.lock().take());
        Ok(())
    });
    *owner.lock() = Some(queue.unwrap());
    fill(&store, 0..2);
    until("the first job is recorded", || store.stats().unwrap().backlog == 1);
    assert_eq!(drain(&store), [(1, 1)]);
}

fn a_job_that_outlasts_shutdown_stays_claimed_and_is_recorded(place: &Place) {
    let (store, pool) = (place.open(), threads(2));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    queue.enqueue(0).unwrap();
    seen.reach(1);
    assert_eq!(queue.shutdown_timeout(Duration::from_millis(10)).unwrap_err().still_running(), 1);

    let (successor, seen_later, later_gate) = gated(&store, &pool, Mode::Durable);
    later_gate.open();
    successor.enqueue(1).unwrap();
    seen_later.reach(1);
    gate.open();
    assert!(successor.wait_empty(DEADLINE));
    assert_eq!((seen.all(), seen_later.all()), (vec![(0, 1)], vec![(1, 1)]));
}
