//! A job that is left in the inbox, against whoever empties or closes it. Under loom one waiting task opens the inbox.

use threadworks::ThreadPool;

use crate::kit::{Fate, Latch, Probe, beside, check, check_race, close, fate, threads};

/// The only worker is held by a task that waits for the latch, and one more task is queued behind that.
fn with_open_inbox(capacity: usize) -> (ThreadPool, Latch) {
    let (pool, latch) = (threads(1).queue_capacity(capacity).build().unwrap(), Latch::default());
    pool.execute(latch.waiter()).unwrap();
    pool.execute(|| ()).unwrap();
    (pool, latch)
}

#[test]
fn tasks_that_come_as_the_worker_takes_the_last_queued_one_still_run() {
    check(2, || {
        let (pool, latch) = with_open_inbox(3);
        latch.open();
        let tasks = [1, 2].map(|n| pool.submit(move || n).unwrap());
        assert_eq!(tasks.map(|task| task.join().unwrap()), [1, 2]);
        assert_eq!(close(pool).completed, 4);
    });
}

#[test]
fn a_task_in_the_inbox_reaches_a_second_worker_when_the_first_is_held() {
    check(2, || {
        let (pool, first, second) = (threads(2).build().unwrap(), Latch::default(), Latch::default());
        pool.execute(first.waiter()).unwrap();
        pool.execute(first.waiter()).unwrap();
        let held = pool.submit(second.waiter()).unwrap();
        first.open();
        pool.execute(second.opener()).unwrap();
        held.join().unwrap();
        assert_eq!(close(pool).completed, 4);
    });
}

#[test]
fn two_submitters_do_not_both_get_the_last_place() {
    check_race(3, [false, true], || {
        let (pool, latch) = with_open_inbox(2);
        let other = beside(&pool, |pool| pool.try_execute(|| ()).is_ok());
        let is_accepted = pool.try_execute(|| ()).is_ok();
        assert_ne!(is_accepted, other.join());
        latch.open();
        pool.wait_idle();
        assert_eq!(close(pool).completed, 3);
        is_accepted
    });
}

#[test]
fn a_task_that_comes_with_shutdown_now_is_refused_or_returned() {
    check_race(3, [Fate::Refused, Fate::Shutdown], || {
        let ((pool, latch), probe) = (with_open_inbox(2), Probe::default());
        let closer = beside(&pool, |pool| pool.shutdown_now().len());
        let task = pool.submit(probe.task()).ok();
        assert_eq!(closer.join(), 1 + usize::from(task.is_some()));
        latch.open();
        let ending = task.map_or(Fate::Refused, |task| fate(task.join()));
        close(pool);
        probe.assert_ended(ending);
        ending
    });
}

#[test]
fn a_task_in_the_inbox_is_cancelled_or_run() {
    check_race(3, [Fate::Ran, Fate::Cancelled], || {
        let ((pool, latch), probe) = (with_open_inbox(2), Probe::default());
        let task = pool.submit(probe.task()).unwrap();
        latch.open();
        let is_cancelled = task.cancel();
        let ending = fate(task.join());
        assert_eq!(is_cancelled, ending == Fate::Cancelled);
        close(pool);
        probe.assert_ended(ending);
        ending
    });
}
