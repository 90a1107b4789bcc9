//! A task that has not started by its deadline never does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use threadworks::{Rejection, TaskError, ThreadPool};

use crate::rig::*;

#[test]
fn a_task_expires_while_every_worker_is_stuck_and_frees_its_slot_and_captures() {
    for policy in POLICIES {
        let pool = pool(1, 1, policy);
        let _busy = stall(&pool);
        let (capture, start) = (Arc::new(()), Instant::now());
        let held = Arc::clone(&capture);
        let task = pool.task().expire_after(MOMENT).submit(move || drop(held)).unwrap();
        assert!(matches!(join(task), Err(TaskError::Expired)), "{policy}");
        assert!(start.elapsed() >= MOMENT);
        assert_eq!((Arc::strong_count(&capture), pool.stats().expired), (1, 1));
        pool.try_execute(|| ()).unwrap();
    }
}

#[test]
fn an_early_deadline_is_kept_behind_a_late_one() {
    let pool = ThreadPool::single();
    let busy = stall(&pool);
    let late = [HOUR, Duration::MAX].map(|time| pool.task().expire_after(time).submit(|| 7).unwrap());
    pool.task().expire_after(MOMENT).execute(|| unreachable!()).unwrap();
    eventually("it expires", || pool.stats().expired == 1);
    drop(busy);
    assert_eq!(late.map(|task| join(task).unwrap()), [7, 7]);
    assert_ledger_balances(&pool);
}

#[test]
fn a_task_that_has_started_is_left_alone() {
    let pool = ThreadPool::single();
    // On a busy machine it may well expire first.
    eventually("one starts in time", || {
        let task = pool.task().expire_after(MOMENT).submit(|| threadworks::sleep(MOMENT * 3)).unwrap();
        join(task).map(|slept| slept.unwrap()).is_ok()
    });
}

#[test]
fn the_wait_for_room_counts_against_the_deadline() {
    let pool = pool(1, 0, Rejection::Block);
    let busy = stall(&pool);
    let task = pool.task().expire_after(MOMENT).submit(|| ()).unwrap();
    assert!(matches!(join(task), Err(TaskError::Expired)));
    drop(busy);
    assert_ledger_balances(&pool);
}

#[test]
fn a_task_that_waits_for_its_key_expires() {
    let pool = ThreadPool::fixed(2);
    let _busy = stall_key(&pool, 1);
    assert!(matches!(
        join(pool.task().key(1_u32).expire_after(MOMENT).submit(|| ()).unwrap()),
        Err(TaskError::Expired)
    ));
}

#[test]
fn deadlines_are_kept_after_a_shutdown() {
    let pool = ThreadPool::single();
    let busy = stall(&pool);
    let distant = pool.task().expire_after(HOUR).submit(|| ()).unwrap();
    let near = pool.task().expire_after(MOMENT * 3).submit(|| ()).unwrap();
    pool.shutdown();
    assert!(matches!(join(near), Err(TaskError::Expired)));
    drop(busy);
    join(distant).unwrap();
    assert!(pool.await_termination(DEADLINE));
}
