//! Handlers that say what is to become of their job, or that take too long.

use std::time::{Duration, SystemTime};

use anyhow::Context;
use threadworks_durable::{DeathCause, JobStatus, Permanent, RetryAfter};

use crate::place::{Place, builder, dead_letters, drain, fill, impatient, threads};
use crate::waiting::{DEADLINE, Gate, Seen, until};

on_each_store!(
    a_permanent_error_makes_a_dead_letter_at_once_however_it_is_wrapped,
    retry_after_counts_no_failure_and_its_wait_is_kept,
    a_timeout_is_a_failure_and_the_job_stays_claimed_until_its_handler_returns,
    a_shutdown_is_not_taken_for_a_timeout,
);

fn a_permanent_error_makes_a_dead_letter_at_once_however_it_is_wrapped(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    fill(&store, 0..3);
    let queue = builder(&store).start(&pool, |job, _| match job {
        0 => Err(Permanent::new("no such\0customer").into()),
        1 => Err(anyhow::Error::new(Permanent::new(anyhow::anyhow!("gone").context("no address"))).into()),
        _ => Ok(Err(Permanent::new("gone")).context("cannot send")?),
    });
    assert!(queue.unwrap().wait_empty(DEADLINE));
    let letters = dead_letters(&store);
    assert!(letters.iter().all(|letter| (letter.attempts, letter.cause) == (1, DeathCause::Failed)), "{letters:?}");
    assert!(letters[0].error.starts_with("no such") && letters[0].error.ends_with("customer"));
    assert_eq!((&*letters[1].error, &*letters[2].error), ("no address: gone", "cannot send: gone"));
}

fn retry_after_counts_no_failure_and_its_wait_is_kept(place: &Place) {
    let (store, pool, seen, hour) = (place.open(), threads(1), Seen::new(), Duration::from_secs(3600));
    let noted = seen.clone();
    let start = || {
        let noted = noted.clone();
        impatient(&store, 1).start(&pool, move |_, delivery| {
            noted.push(delivery.attempt());
            Err(RetryAfter::new(if delivery.attempt() < 4 { Duration::from_millis(5) } else { hour }).into())
        })
    };
    fill(&store, [0]);
    let queue = start().unwrap();
    seen.reach(4);
    queue.shutdown().unwrap();
    // A consumer that starts brings forward each backoff that is longer than its own.
    let _queue = start().unwrap();
    until("the job is delayed", || store.stats().unwrap().delayed == 1);
    assert!(store.jobs(JobStatus::Delayed, 1).unwrap()[0].due_at.unwrap() > SystemTime::now() + hour / 2);
    assert_eq!((seen.all(), store.outcomes()), (vec![1, 2, 3, 4], Default::default()));
}

fn a_timeout_is_a_failure_and_the_job_stays_claimed_until_its_handler_returns(place: &Place) {
    let (store, pool, cancelled, gate) = (place.open(), threads(3), Seen::new(), Gate::default());
    let (noted, barrier) = (cancelled.clone(), gate.clone());
    let queue = impatient(&store, 2).timeout(Duration::from_millis(50)).start(&pool, move |job, delivery| {
        let outcome = threadworks::sleep(DEADLINE);
        noted.push((job, delivery.attempt(), outcome.is_err()));
        barrier.pass();
        if job == 0 { Ok(()) } else { Ok(outcome?) }
    });
    let queue = queue.unwrap();
    let [first, _] = [0, 1].map(|job| queue.job(job).key("k").enqueue().unwrap().id());
    cancelled.reach(1);
    assert_eq!((store.status(first).unwrap(), store.stats().unwrap().waiting()), (Some(JobStatus::Running), 1));
    gate.open();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(cancelled.all(), [(0, 1, true), (0, 2, true), (1, 1, true), (1, 2, true)]);
    let letters = dead_letters(&store);
    assert_eq!((&*letters[0].error, store.outcomes().failed), ("it timed out after 50ms", 4));
    assert!(letters[1].error.starts_with("it timed out after 50ms: "), "{letters:?}");
}

fn a_shutdown_is_not_taken_for_a_timeout(place: &Place) {
    let (store, pool, begun) = (place.open(), threads(1), Seen::new());
    let noted = begun.clone();
    let queue = builder(&store).timeout(10 * DEADLINE).start(&pool, move |job, _| {
        noted.push(job);
        threadworks::sleep(DEADLINE).map_err(|cancelled| Permanent::new(cancelled).into())
    });
    fill(&store, [0]);
    begun.reach(1);
    let _ = queue.unwrap().shutdown_timeout(Duration::ZERO);
    assert_eq!((drain(&store), store.outcomes().failed), (vec![(0, 2)], 0));
}
