//! What a pool that is shedding refuses, and what it leaves alone. The rule itself is tested in simulated time.

use std::thread;

use pollster::block_on;
use threadworks::{PoolHandle, RejectReason, Rejection, Run, RunError, Shedding};

use crate::rig::*;
use crate::support::Counter;

/// Has each caller of a pool of one worker give up just after its task has started. Returns the last task that started,
/// which runs until it is dropped, and two that are queued behind it.
fn overload(pool: &PoolHandle, is_to_shed: bool) -> (Run<()>, [Run<u8>; 2]) {
    let (started, mut running) = (Counter::new(), None);
    for number in 1..=1000 {
        let own = started.clone();
        let task = move || {
            own.bump();
            _ = threadworks::sleep(HOUR);
        };
        // This drops the call before it.
        running = Some(pool.run(task).start());
        started.wait_for(number);
        if number == 1 {
            // It stays in the queue throughout.
            pool.task().priority(-1).execute(|| ()).unwrap();
        }
        thread::sleep(MOMENT);
        if number >= 25 && (pool.stats().patience.is_some() || !is_to_shed) {
            break;
        }
    }
    let queued = [1, 2].map(|n| pool.task().wait_for_room(HOUR).run(move || n).start());
    (running.unwrap(), queued)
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
    block_on(pool.run(|| ())).unwrap();
    assert_eq!(pool.stats().workers, 2);
}
