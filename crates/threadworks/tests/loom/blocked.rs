//! Submitters that wait for room.

use threadworks::{RejectReason, Rejection, ThreadPool, advance_time};

use crate::kit::{Latch, SECOND, beside, block_on, check, check_race, close, poll, threads};

/// A pool whose one slot is taken until the latch opens.
fn full_pool(capacity: usize) -> (ThreadPool, Latch) {
    let (pool, latch) =
        (threads(1).queue_capacity(capacity).rejection(Rejection::Block).build().unwrap(), Latch::default());
    pool.execute(latch.waiter()).unwrap();
    (pool, latch)
}

#[test]
fn two_blocked_submitters_both_get_in() {
    check(2, || {
        let pool = threads(1).queue_capacity(0).rejection(Rejection::Block).build().unwrap();
        pool.execute(|| ()).unwrap();
        let other = beside(&pool, |pool| pool.execute(|| ()).unwrap());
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
fn room_is_kept_for_the_submitter_that_has_waited() {
    check(3, || {
        let (pool, latch) = full_pool(0);
        let (mut waiting, woken) = (pool.run(|| ()), Latch::default());
        assert!(poll(&mut waiting, &woken).is_pending());
        latch.open();
        assert_eq!(pool.try_execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
        woken.wait();
        block_on(waiting).unwrap();
        close(pool);
    });
}

#[test]
fn a_future_that_is_dropped_passes_its_room_on() {
    check(2, || {
        let (pool, latch) = full_pool(0);
        let mut first = pool.run(|| ());
        assert!(poll(&mut first, &Latch::default()).is_pending());
        let second = beside(&pool, |pool| pool.execute(|| ()).unwrap());
        latch.open();
        drop(first);
        second.join();
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn a_wait_for_room_that_times_out_as_room_comes_leaves_none_promised() {
    check_race(2, [false, true], || {
        let (pool, latch) = full_pool(0);
        let submitter = beside(&pool, |pool| pool.task().wait_for_room(SECOND).execute(|| ()).is_ok());
        advance_time(SECOND);
        latch.open();
        let accepted = submitter.join();
        pool.wait_idle();
        pool.try_execute(|| ()).unwrap();
        assert_eq!(close(pool).completed, 2 + u64::from(accepted));
        accepted
    });
}

#[test]
fn a_waiter_gets_its_key_although_a_newcomer_wants_it() {
    check(2, || {
        let pool = threads(1).queue_capacity(0).rejection(Rejection::Block).build().unwrap();
        let (latch, woken) = (Latch::default(), Latch::default());
        pool.task().key(1).execute(latch.waiter()).unwrap();
        let mut waiting = pool.task().key(1).run(|| ());
        assert!(poll(&mut waiting, &woken).is_pending());
        latch.open();
        assert!(pool.task().key(1).try_execute(|| ()).is_err());
        woken.wait();
        block_on(waiting).unwrap();
        close(pool);
    });
}
