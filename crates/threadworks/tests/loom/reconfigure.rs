//! A change of settings against a submission.

use std::time::Duration;

use threadworks::Rejection;

use crate::kit::{Latch, beside, busy, check, close, threads, warm};

#[test]
fn a_worker_that_is_dismissed_strands_no_task() {
    check(2, || {
        let pool = warm(threads(2));
        let task = pool.submit(|| ()).unwrap();
        pool.reconfigure(|settings| (settings.core_threads, settings.max_threads) = (1, 1)).unwrap();
        assert_eq!(pool.stats().workers, 1);
        task.join().unwrap();
        close(pool);
    });
}

#[test]
fn a_task_that_comes_as_the_pool_shrinks_still_runs() {
    check(1, || {
        let pool = warm(threads(2));
        let submitter = beside(&pool, |pool| pool.submit(|| ()).unwrap().join().unwrap());
        pool.reconfigure(|settings| (settings.core_threads, settings.max_threads) = (1, 1)).unwrap();
        submitter.join();
        assert_eq!(close(pool).completed, 1);
    });
}

#[test]
fn a_task_that_comes_as_the_pool_grows_gets_the_new_worker() {
    check(1, || {
        let (pool, latch, stuck) = busy(threads(1));
        let opener = latch.opener();
        let submitter = beside(&pool, |pool| pool.execute(opener).unwrap());
        pool.reconfigure(|settings| (settings.core_threads, settings.max_threads) = (2, 2)).unwrap();
        submitter.join();
        stuck.join().unwrap();
        assert_eq!(close(pool).largest, 2);
    });
}

#[test]
fn a_worker_that_is_going_to_sleep_learns_of_a_new_keep_alive() {
    check(3, || {
        let stopped = Latch::default();
        let latch = stopped.clone();
        let pool = threads(1).on_thread_stop(move || latch.open()).build().unwrap();
        pool.execute(|| ()).unwrap();
        pool.reconfigure(|settings| (settings.core_timeout, settings.keep_alive) = (true, Duration::ZERO)).unwrap();
        stopped.wait();
        assert_eq!(close(pool).completed, 1);
    });
}

#[test]
fn a_blocked_submitter_is_governed_by_the_new_settings() {
    type Edit = fn(&mut threadworks::Settings);
    let changes: [(Edit, bool); 2] =
        [(|settings| settings.queue_capacity = 1, true), (|settings| settings.rejection = Rejection::Abort, false)];
    for (change, accepted) in changes {
        check(2, move || {
            let latch = Latch::default();
            let pool = threads(1).queue_capacity(0).rejection(Rejection::Block).build().unwrap();
            pool.execute(latch.waiter()).unwrap();
            let submitter = beside(&pool, |pool| pool.execute(|| ()).is_ok());
            pool.reconfigure(change).unwrap();
            assert_eq!(submitter.join(), accepted);
            latch.open();
            close(pool);
        });
    }
}
