//! What a pool that is shedding refuses, and what it leaves alone. The rule itself is tested in simulated time.

use std::collections::VecDeque;
use std::thread;

use pollster::block_on;
use threadworks::{PoolHandle, RejectReason, Rejection, Run, RunError, Shedding};

use crate::rig::*;
use crate::support::Counter;

/// Has each caller of a pool of one worker give up just after its task has started, until the pool sheds or long after it
/// would have. Returns the calls that are left, whose tasks run until they are dropped, and two that are queued behind them.
fn overload(pool: &PoolHandle, is_to_shed: bool) -> (VecDeque<Run<()>>, [Run<u8>; 2]) {
    // A call that would wait for room is never shed, and its caller's leaving counts as any other's.
    let (started, willing) = (Counter::new(), || pool.task().wait_for_room(HOUR));
    let call = || {
        let started = started.clone();
        let task = move || {
            started.bump();
            _ = threadworks::sleep(HOUR);
        };
        willing().run(task).start()
    };
    let mut calls: VecDeque<_> = (0..4).map(|_| call()).collect();
    for number in 1..=1000 {
        started.wait_for(number);
        thread::sleep(MOMENT);
        if number >= 30 && (pool.stats().patience.is_some() || !is_to_shed) {
            break;
        }
        calls.pop_front();
        calls.push_back(call());
    }
    (calls, [1, 2].map(|n| willing().run(move || n).start()))
}

#[test]
fn only_a_run_that_would_not_wait_for_room_is_shed_and_no_accepted_task_is_dropped() {
    let pool = pool(1, 100, Rejection::Abort);
    let (busy, accepted) = overload(&pool, true);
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
        let _calls = overload(&pool, false);
        assert_eq!((pool.stats().patience, pool.stats().rejected), (None, 0));
    }
}

#[test]
fn switching_it_off_ends_the_shedding_at_once() {
    let pool = pool(1, 100, Rejection::Abort);
    let _calls = overload(&pool, true);
    assert!(pool.stats().patience.is_some());
    pool.reconfigure(|s| s.shedding = Shedding::Off).unwrap();
    assert!(poll_once(&mut pool.run(|| ())).is_pending());
}

#[test]
fn a_pool_that_fills_its_queue_first_grows_before_it_sheds() {
    let pool = builder(1, 100, Rejection::Abort).core_threads(1).max_threads(2).build().unwrap();
    let _calls = overload(&pool, true);
    let _call = pool.run(|| ()).start();
    assert_eq!(pool.stats().workers, 2);
}
