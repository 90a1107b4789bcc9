//! A submission against workers that are searching, going to sleep or timing out.

use std::time::Duration;

use threadworks::advance_time;

use crate::kit::{Count, Latch, SECOND, beside, check, check_race, close, threads};

#[test]
fn a_task_reaches_a_worker_that_is_going_to_sleep() {
    check(3, || {
        let pool = threads(1).queue_capacity(0).build().unwrap();
        for n in 0..3 {
            // With no queue this also shows that the slot is free before the handle resolves.
            assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
        }
        assert_eq!(close(pool).completed, 3);
    });
}

#[test]
fn a_second_task_reaches_a_second_idle_worker() {
    check(2, || {
        let (pool, latch) = (threads(2).build().unwrap(), Latch::default());
        assert_eq!(pool.prestart_core_threads(), 2);
        let first = pool.submit(latch.waiter()).unwrap();
        pool.execute(latch.opener()).unwrap();
        first.join().unwrap();
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn two_submitters_share_one_worker() {
    check(2, || {
        let pool = threads(1).queue_capacity(1).build().unwrap();
        let other = beside(&pool, |pool| pool.submit(|| ()).unwrap().join().unwrap());
        pool.submit(|| ()).unwrap().join().unwrap();
        other.join();
        assert_eq!(close(pool).largest, 1);
    });
}

#[test]
fn a_task_that_comes_as_the_last_worker_times_out_still_runs() {
    check_race(3, [1, 2], || {
        let started = Count::default();
        let count = started.clone();
        let builder = threads(1).core_threads(0).keep_alive(SECOND);
        let pool = builder.on_thread_start(move || _ = count.bump()).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        advance_time(SECOND);
        pool.submit(|| ()).unwrap().join().unwrap();
        close(pool);
        started.get()
    });
}

#[test]
fn a_queued_task_keeps_a_worker_that_has_no_keep_alive() {
    check(3, || {
        let pool = threads(1).core_threads(0).keep_alive(Duration::ZERO).build().unwrap();
        pool.execute(|| ()).unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn a_spare_worker_that_times_out_takes_no_wake_up_with_it() {
    check(2, || {
        let pool = threads(2).keep_alive(SECOND).core_timeout(true).build().unwrap();
        pool.prestart_core_threads();
        pool.reconfigure(|settings| (settings.core_threads, settings.core_timeout) = (1, false)).unwrap();
        advance_time(SECOND);
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(close(pool).completed, 1);
    });
}

#[test]
fn wait_idle_returns_after_the_last_task() {
    check(3, || {
        let (pool, runs) = (threads(1).build().unwrap(), Count::default());
        for runs in [runs.clone(), runs.clone()] {
            pool.execute(move || _ = runs.bump()).unwrap();
        }
        pool.wait_idle();
        assert_eq!((runs.get(), pool.stats().completed), (2, 2));
        close(pool);
    });
}
