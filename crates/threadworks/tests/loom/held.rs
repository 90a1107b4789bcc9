//! Tasks that a group or the rate holds back, against a change of settings, a cancel and a shutdown.

use std::time::Duration;

use threadworks::{Rate, Rejection, ThreadPool, advance_time};

use crate::kit::{Fate, Latch, Probe, SECOND, beside, check, check_race, close, close_in_race, fate, set_up, threads};

/// A pool that has just used the one start that it has in each second.
fn paced(builder: threadworks::Builder) -> ThreadPool {
    let pool = builder.rate_limit(Rate::per_second(1)).build().unwrap();
    pool.submit(|| ()).unwrap().join().unwrap();
    pool
}

#[test]
fn raising_a_groups_limit_gets_its_held_task_a_worker() {
    check(1, || {
        let (pool, latch) = (threads(2).group_threads(1).build().unwrap(), Latch::default());
        let first = pool.task().group(1).submit(latch.waiter()).unwrap();
        let tuner = beside(&pool, |pool| pool.reconfigure(|s| s.group_threads = 2).unwrap());
        pool.task().group(1).execute(latch.opener()).unwrap();
        first.join().unwrap();
        tuner.join();
        close(pool);
    });
}

#[test]
fn lifting_the_rate_lets_a_held_task_go_although_the_worker_may_have_left() {
    check(1, || {
        let pool = paced(threads(1).core_timeout(true).keep_alive(Duration::ZERO));
        let held = pool.submit(|| ()).unwrap();
        pool.reconfigure(|s| s.rate_limit = None).unwrap();
        held.join().unwrap();
        close(pool);
    });
}

#[test]
fn a_shutdown_runs_a_task_that_its_group_holds() {
    check(2, || {
        let (pool, probe) = (threads(2).group_threads(1).build().unwrap(), Probe::default());
        pool.task().group(1).execute(|| ()).unwrap();
        pool.task().group(1).execute(probe.task()).unwrap();
        close_in_race(pool);
        probe.assert_ended(Fate::Ran);
    });
}

#[test]
fn a_shutdown_runs_a_task_that_the_rate_holds() {
    check(1, || {
        let (pool, probe) = (paced(threads(1)), Probe::default());
        pool.execute(probe.task()).unwrap();
        let clock = beside(&pool, |_| advance_time(SECOND));
        close_in_race(pool);
        clock.join();
        probe.assert_ended(Fate::Ran);
    });
}

#[test]
fn a_task_that_is_let_go_as_the_pool_stops_ends_once() {
    check_race(2, [Fate::Ran, Fate::Shutdown], || {
        let (pool, probe) = (set_up(|| paced(threads(1))), Probe::default());
        let task = pool.submit(probe.task()).unwrap();
        pool.reconfigure(|s| s.rate_limit = None).unwrap();
        drop(pool.shutdown_now());
        let fate = fate(task.join());
        close(pool);
        probe.assert_ended(fate);
        fate
    });
}

#[test]
fn cancelling_the_last_held_task_lets_a_shutdown_finish() {
    check(2, || {
        let pool = set_up(|| paced(threads(1)));
        let held = pool.submit(|| ()).unwrap();
        pool.shutdown();
        assert!(held.cancel());
        close_in_race(pool);
    });
}

#[test]
fn a_submitter_that_waits_for_its_group_gets_the_place_that_a_start_frees() {
    check(2, || {
        let pool = threads(1).group_queue_capacity(1).rejection(Rejection::Block).build().unwrap();
        for _ in 0..3 {
            pool.task().group(1).execute(|| ()).unwrap();
        }
        pool.wait_idle();
        assert_eq!(close(pool).completed, 3);
    });
}
