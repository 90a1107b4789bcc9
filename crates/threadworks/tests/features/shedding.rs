//! What a pool that is shedding refuses, and what it leaves alone. The rule itself is tested in simulated time.

use std::thread;

use pollster::block_on;
use threadworks::{PoolHandle, RejectReason, Rejection, Run, RunError, Shedding};

use crate::rig::*;

/// Has many callers give up on a pool whose workers are stuck, for long enough that the queue counts as standing.
fn give_up_for_a_while(pool: &PoolHandle) {
    for _ in 0..15 {
        let calls: Vec<_> = (0..10).map(|_| pool.run(|| ()).start()).collect();
        thread::sleep(MOMENT);
        drop(calls);
    }
}

/// A pool of one stuck worker, with two tasks in its queue.
fn jam(pool: &PoolHandle) -> (Stall, [Run<u8>; 2]) {
    (stall(pool), [1, 2].map(|n| pool.run(move || n).start()))
}

#[test]
fn only_a_run_that_would_not_wait_for_room_is_shed_and_no_accepted_task_is_dropped() {
    let pool = pool(1, 100, Rejection::Abort);
    let (busy, accepted) = jam(&pool);
    give_up_for_a_while(&pool);
    let before = pool.stats();
    assert!(before.patience.is_some_and(|patience| patience >= MOMENT));

    assert!(matches!(block_on(pool.run(|| ())), Err(RunError::Rejected(RejectReason::Saturated))));
    pool.execute(|| ()).unwrap();
    pool.try_submit(|| ()).unwrap();
    let willing = pool.task().wait_for_room(HOUR).run(|| 3).start();
    let after = pool.stats();
    let rises = [after.shed - before.shed, after.saturated - before.saturated, after.rejected - before.rejected];
    assert_eq!(rises, [1; 3]);

    drop(busy);
    assert!(accepted.into_iter().chain([willing]).map(|call| block_on(call).unwrap()).eq(1..=3));
    assert_ledger_balances(&pool);
    eventually("the shedding ends by itself", || pool.stats().patience.is_none());
}

#[test]
fn a_policy_that_waits_sheds_nothing_and_neither_does_a_pool_that_is_told_not_to() {
    let off = builder(1, 100, Rejection::Abort).shedding(Shedding::Off).build().unwrap();
    for pool in [pool(1, 100, Rejection::Block), pool(1, 100, Rejection::CallerRuns), off] {
        let _jam = jam(&pool);
        give_up_for_a_while(&pool);
        assert_eq!((pool.stats().patience, pool.stats().rejected), (None, 0));
    }
}

#[test]
fn switching_it_off_ends_the_shedding_at_once() {
    let pool = pool(1, 100, Rejection::Abort);
    let _jam = jam(&pool);
    give_up_for_a_while(&pool);
    assert!(pool.stats().patience.is_some());
    pool.reconfigure(|s| s.shedding = Shedding::Off).unwrap();
    assert!(poll_once(&mut pool.run(|| ())).is_pending());
}

#[test]
fn a_pool_that_fills_its_queue_first_grows_before_it_sheds() {
    let pool = builder(1, 100, Rejection::Abort).core_threads(1).max_threads(2).build().unwrap();
    let _jam = jam(&pool);
    give_up_for_a_while(&pool);
    block_on(pool.run(|| ())).unwrap();
    assert_eq!(pool.stats().workers, 2);
}
