//! What a handle's owner does, against its task's start and end.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use loom::sync::atomic::AtomicBool;
use threadworks::{Cancelled, Rejection, advance_time};

use crate::kit::{
    Count, Fate, Latch, Probe, SECOND, beside, block_on, check, check_race, close, fate, poll, set_up, threads, warm,
};

#[test]
fn a_task_is_cancelled_or_starts_but_not_both() {
    check_race(2, [Fate::Ran, Fate::Cancelled], || {
        let (pool, probe) = (warm(threads(1)), Probe::default());
        let task = pool.submit(probe.task()).unwrap();
        let cancelled = task.cancel();
        if cancelled {
            probe.assert_ended(Fate::Cancelled);
        }
        let fate = fate(task.join());
        probe.assert_ended(fate);
        assert_eq!((fate == Fate::Cancelled, close(pool).cancelled), (cancelled, u64::from(cancelled)));
        fate
    });
}

#[test]
fn a_cancel_that_comes_as_its_task_ends_does_not_reach_the_next() {
    check_race(2, [false, true], || {
        let (pool, latches) = (threads(1).build().unwrap(), [Latch::default(), Latch::default()]);
        let wait_and_look = |latch: Latch| {
            let task = move || {
                latch.wait();
                threadworks::is_cancelled()
            };
            pool.submit(task).unwrap()
        };
        let [first, second] = set_up(|| latches.clone().map(wait_and_look));
        latches[0].open();
        assert!(!first.cancel());
        loom::skip_branch();
        latches[1].open();
        assert!(!second.join().unwrap());
        close(pool);
        first.join().unwrap()
    });
}

#[test]
fn a_cancel_cuts_a_sleep_short() {
    check(2, || {
        let pool = threads(1).build().unwrap();
        let nap = pool.submit(|| threadworks::sleep(Duration::MAX)).unwrap();
        assert!(!nap.cancel());
        assert_eq!(nap.join().unwrap(), Err(Cancelled));
        close(pool);
    });
}

#[test]
fn a_cancel_and_shutdown_now_end_a_task_once() {
    check_race(2, [Fate::Cancelled, Fate::Shutdown], || {
        let (pool, latch, probe) = (threads(1).build().unwrap(), Latch::default(), Probe::default());
        pool.execute(latch.waiter()).unwrap();
        let task = pool.submit(probe.task()).unwrap();
        let closer = beside(&pool, |pool| pool.shutdown_now().len());
        let cancelled = task.cancel();
        let fate = fate(task.join());
        assert_eq!((closer.join(), fate == Fate::Cancelled), (usize::from(!cancelled), cancelled));
        probe.assert_ended(fate);
        latch.open();
        close(pool);
        fate
    });
}

#[test]
fn a_value_is_dropped_once_if_its_handle_goes_as_it_comes() {
    check(2, || {
        let (pool, drops) = (threads(1).build().unwrap(), Count::default());
        let value = drops.on_drop();
        drop(pool.submit(move || value).unwrap());
        pool.wait_idle();
        assert_eq!(drops.get(), 1);
        close(pool);
    });
}

#[test]
fn the_newest_waker_is_woken_when_the_task_ends() {
    check(2, || {
        let pool = threads(1).build().unwrap();
        let mut task = pool.submit(|| 7).unwrap();
        let result = match poll(&mut task, &Latch::default()) {
            Poll::Ready(result) => result,
            Poll::Pending => block_on(task),
        };
        assert_eq!(result.unwrap(), 7);
        close(pool);
    });
}

#[test]
fn a_polled_handle_may_be_dropped_as_its_task_ends() {
    check(2, || {
        let (pool, drops) = (threads(1).build().unwrap(), Count::default());
        let value = drops.on_drop();
        drop(poll(&mut pool.submit(move || value).unwrap(), &Latch::default()));
        pool.wait_idle();
        assert_eq!(drops.get(), 1);
        close(pool);
    });
}

#[test]
fn whoever_sees_a_task_finished_sees_what_it_did() {
    check_race(2, [false, true], || {
        let (pool, written) = (threads(1).build().unwrap(), Arc::new(AtomicBool::new(false)));
        let write = Arc::clone(&written);
        let task = pool.submit(move || write.store(true, Relaxed)).unwrap();
        let reader = beside(&pool, move |_| {
            let finished = task.is_finished();
            assert!(!finished || written.load(Relaxed));
            finished
        });
        let finished = reader.join();
        close(pool);
        finished
    });
}

#[test]
fn a_wait_that_times_out_as_the_task_ends_tells_the_truth() {
    check_race(2, [false, true], || {
        let pool = threads(1).build().unwrap();
        let task = pool.submit(|| 7).unwrap();
        let clock = beside(&pool, |_| advance_time(SECOND));
        let ended = task.wait_timeout(SECOND);
        assert!(!ended || task.is_finished());
        assert_eq!(task.join().unwrap(), 7);
        clock.join();
        close(pool);
        ended
    });
}

#[test]
fn a_child_runs_once_whether_its_parent_or_another_worker_takes_it() {
    check(1, || {
        let (pool, probe) = (warm(threads(2)), Probe::default());
        let (inner, child) = (pool.handle(), probe.task());
        pool.submit(move || inner.submit(child).unwrap().join().unwrap()).unwrap().join().unwrap();
        probe.assert_ended(Fate::Ran);
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn a_task_is_evicted_or_starts_but_not_both() {
    check_race(2, [Fate::Ran, Fate::Discarded], || {
        let probe = Probe::default();
        let pool = threads(1).queue_capacity(1).rejection(Rejection::DiscardOldest).build().unwrap();
        pool.execute(|| ()).unwrap();
        let oldest = pool.submit(probe.task()).unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        let fate = fate(oldest.join());
        probe.assert_ended(fate);
        close(pool);
        fate
    });
}

#[test]
fn a_scope_outlasts_its_closures_and_their_values() {
    check(3, || {
        let (pool, drops) = (threads(1).build().unwrap(), Count::default());
        pool.scope(|scope| {
            let (capture, value) = (drops.on_drop(), drops.on_drop());
            let task = move || {
                let _capture = capture;
                value
            };
            drop(scope.submit(task).unwrap());
        });
        assert_eq!(drops.get(), 2);
        close(pool);
    });
}
