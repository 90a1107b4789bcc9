//! A submission against workers that are searching, going to sleep or timing out, and a timeout against the timer.

use std::time::Duration;

use threadworks::{Order, PoolHandle, advance_time};

use crate::kit::{Count, Fate, Latch, SECOND, beside, busy, check, close, fate, set_up, threads, warm};

#[test]
fn a_task_reaches_a_worker_that_is_going_to_sleep() {
    check(2, || {
        let (pool, latch, running) = busy(threads(1));
        latch.open();
        running.join().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(close(pool).completed, 2);
    });
}

/// The first of two tasks waits for the second, so each needs a worker of its own.
fn run_a_pair(pool: &PoolHandle) {
    let latch = Latch::default();
    let first = pool.submit(latch.waiter()).unwrap();
    pool.execute(latch.opener()).unwrap();
    first.join().unwrap();
}

#[test]
fn two_tasks_that_need_each_other_wake_two_sleepers() {
    check(2, || {
        let pool = warm(threads(2));
        run_a_pair(&pool);
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn a_searcher_that_takes_one_of_two_tasks_wakes_a_sleeper_for_the_other() {
    check(2, || {
        let (pool, latch, running) = busy(threads(2));
        latch.open();
        running.join().unwrap();
        run_a_pair(&pool);
        assert_eq!(close(pool).completed, 3);
    });
}

#[test]
fn the_first_task_of_a_priority_reaches_a_worker_that_is_going_to_sleep() {
    check(2, || {
        let (pool, latch, running) = busy(threads(1).order(Order::Priority));
        latch.open();
        running.join().unwrap();
        pool.task().priority(1).submit(|| ()).unwrap().join().unwrap();
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn no_later_task_starts_ahead_of_the_first_of_a_new_priority() {
    // The first goes to the backlog and opens its lane. The later one goes to that lane, or to the one below.
    for later_priority in [1, 0] {
        check(2, move || {
            let ((pool, latch, _), starts) = (busy(threads(1).order(Order::Priority)), Count::default());
            latch.open();
            let tasks = [1, later_priority].map(|priority| {
                let starts = starts.clone();
                pool.task().priority(priority).submit(move || starts.bump()).unwrap()
            });
            // The search can end here, but a shutdown must wait: it would send the worker to the lock for every task.
            loom::skip_branch();
            assert_eq!(tasks.map(|task| task.join().unwrap()), [0, 1]);
            close(pool);
        });
    }
}

#[test]
fn a_timeout_that_is_armed_as_the_timer_scans_still_fires() {
    check(2, || {
        let (pool, started) = (warm(threads(1)), Latch::default());
        // This task leaves its alarm behind, so the timer scans after one second and finds nothing to wait for.
        set_up(|| pool.task().timeout(SECOND).execute(|| ()).unwrap());
        let announce_start = started.opener();
        let nap = move || {
            announce_start();
            threadworks::sleep(Duration::MAX)
        };
        let task = pool.task().timeout(2 * SECOND).submit(nap).unwrap();
        advance_time(SECOND);
        started.wait();
        advance_time(2 * SECOND);
        assert_eq!(fate(task.join()), Fate::TimedOut);
        assert_eq!(close(pool).timed_out, 1);
    });
}

#[test]
fn two_submitters_share_one_worker() {
    check(1, || {
        let pool = threads(1).queue_capacity(1).build().unwrap();
        let other = beside(&pool, |pool| pool.submit(|| ()).unwrap().join().unwrap());
        pool.submit(|| ()).unwrap().join().unwrap();
        other.join();
        assert_eq!(close(pool).largest, 1);
    });
}

#[test]
fn a_queued_task_keeps_a_worker_that_has_no_keep_alive() {
    check(2, || {
        let pool = threads(1).core_threads(0).keep_alive(Duration::ZERO).build().unwrap();
        pool.execute(|| ()).unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn a_spare_worker_that_times_out_takes_no_wake_up_with_it() {
    check(1, || {
        let pool = warm(threads(2).keep_alive(SECOND).core_timeout(true));
        pool.reconfigure(|settings| (settings.core_threads, settings.core_timeout) = (1, false)).unwrap();
        advance_time(SECOND);
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(close(pool).completed, 1);
    });
}

#[test]
fn wait_idle_returns_after_the_last_task() {
    check(2, || {
        let (pool, runs) = (threads(1).build().unwrap(), Count::default());
        for runs in [runs.clone(), runs.clone()] {
            pool.execute(move || _ = runs.bump()).unwrap();
        }
        pool.wait_idle();
        assert_eq!((runs.get(), pool.stats().completed), (2, 2));
        close(pool);
    });
}
