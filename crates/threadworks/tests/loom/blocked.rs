//! Tasks that wait for room, and are moved in by whoever frees a place.

use std::task::Poll;

use threadworks::{RejectReason, Rejection, ThreadPool, advance_time};

use crate::kit::{
    Fate, Latch, Probe, SECOND, beside, block_on, busy, check, check_race, close, poll, set_up, threads, warm,
};

/// A pool whose one slot is taken until the latch opens.
fn full_pool(capacity: usize) -> (ThreadPool, Latch) {
    let (pool, latch, _) = busy(threads(1).queue_capacity(capacity).rejection(Rejection::Block));
    (pool, latch)
}

#[test]
fn two_blocked_submitters_both_get_in() {
    check(1, || {
        let (pool, latch) = full_pool(0);
        let other = beside(&pool, |pool| pool.execute(|| ()).unwrap());
        latch.open();
        pool.execute(|| ()).unwrap();
        other.join();
        assert_eq!(close(pool).completed, 3);
    });
}

#[test]
fn a_shutdown_refuses_a_blocked_submitter() {
    check(2, || {
        let (pool, latch) = full_pool(0);
        let submitter = beside(&pool, |pool| pool.execute(|| ()).unwrap_err().reason());
        pool.shutdown();
        assert_eq!(submitter.join(), RejectReason::Shutdown);
        latch.open();
        close(pool);
    });
}

#[test]
fn a_cancel_makes_room_for_a_blocked_submitter() {
    check(2, || {
        let (pool, latch) = full_pool(1);
        let queued = pool.submit(|| ()).unwrap();
        let submitter = beside(&pool, |pool| pool.execute(|| ()).unwrap());
        assert!(queued.cancel());
        submitter.join();
        latch.open();
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn a_waiting_task_runs_before_a_newcomer_without_another_poll() {
    check_race(3, [false, true], || {
        let ((pool, latch), probe) = (full_pool(0), Probe::default());
        let (mut waiting, woken) = (pool.run(probe.task()), Latch::default());
        assert!(poll(&mut waiting, &woken).is_pending());
        latch.open();
        let is_accepted = pool.try_execute(|| ()).is_ok();
        if is_accepted {
            // The pool has one place, so the waiting task has had it already.
            probe.assert_ended(Fate::Ran);
        }
        woken.wait();
        assert!(matches!(poll(&mut waiting, &woken), Poll::Ready(Ok(()))));
        close(pool);
        is_accepted
    });
}

#[test]
fn a_future_that_is_dropped_as_its_task_is_moved_in_holds_up_nobody() {
    check_race(2, [Fate::Refused, Fate::Ran, Fate::Cancelled], || {
        let ((pool, latch), probe) = (full_pool(0), Probe::default());
        let (mut first, mut second, woken) = (pool.run(probe.task()), pool.run(|| ()), Latch::default());
        set_up(|| assert!(poll(&mut first, &Latch::default()).is_pending() && poll(&mut second, &woken).is_pending()));
        latch.open();
        drop(first);
        woken.wait();
        block_on(second).unwrap();
        let stats = close(pool);
        let ending = match (stats.completed, stats.cancelled) {
            (2, 0) => Fate::Refused,
            (2, 1) => Fate::Cancelled,
            (3, 0) => Fate::Ran,
            _ => panic!("{stats:?}"),
        };
        probe.assert_ended(ending);
        ending
    });
}

#[test]
fn a_task_whose_wait_times_out_as_room_comes_is_run_or_refused() {
    check_race(2, [Fate::Refused, Fate::Ran], || {
        let ((pool, latch), probe) = (full_pool(0), Probe::default());
        let task = probe.task();
        let submitter = set_up(|| beside(&pool, |pool| pool.task().wait_for_room(SECOND).execute(task).is_ok()));
        advance_time(SECOND);
        latch.open();
        let ending = if submitter.join() { Fate::Ran } else { Fate::Refused };
        pool.wait_idle();
        probe.assert_ended(ending);
        pool.try_execute(|| ()).unwrap();
        assert_eq!(close(pool).rejected, u64::from(ending == Fate::Refused));
        ending
    });
}

#[test]
fn a_waiting_task_gets_its_key_before_a_newcomer() {
    check_race(2, [false, true], || {
        let pool = warm(threads(2).queue_capacity(0).rejection(Rejection::Block));
        let (latch, woken, probe) = (Latch::default(), Latch::default(), Probe::default());
        set_up(|| pool.task().key(1).execute(latch.waiter()).unwrap());
        let mut waiting = pool.task().key(1).run(probe.task());
        latch.open();
        let first_poll = poll(&mut waiting, &woken);
        let is_accepted = pool.task().key(1).try_execute(|| ()).is_ok();
        if is_accepted {
            // With no queue, a task is accepted only while its key is free.
            probe.assert_ended(Fate::Ran);
        }
        if first_poll.is_pending() {
            woken.wait();
        }
        probe.assert_ended(Fate::Ran);
        close(pool);
        is_accepted
    });
}
