//! `run` and `terminated`, with no runtime.

use std::sync::Arc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use pollster::block_on;
use threadworks::{RejectReason, Rejection, RunError, RunState, TaskError, ThreadPool};

use crate::rig::*;

#[test]
fn run_gives_a_value_a_panic_or_a_refusal() {
    let pool = ThreadPool::single();
    assert_eq!(block_on(pool.run(|| 7)).unwrap(), 7);
    assert!(matches!(block_on(pool.run(|| panic!("run"))), Err(RunError::Task(TaskError::Panicked(_)))));
    pool.shutdown();
    assert!(matches!(block_on(pool.run(|| 7)), Err(RunError::Rejected(RejectReason::Shutdown))));
}

#[test]
fn nothing_is_admitted_before_the_first_poll() {
    let (pool, capture) = (ThreadPool::single(), Arc::new(()));
    let held = Arc::clone(&capture);
    drop(pool.run(move || drop(held)));
    assert_eq!((pool.stats().accepted, Arc::strong_count(&capture)), (0, 1));
}

#[test]
fn a_full_pool_refuses_or_discards_at_the_first_poll() {
    for policy in [Rejection::Abort, Rejection::Discard, Rejection::DiscardOldest] {
        let pool = pool(1, 0, policy);
        let _busy = stall(&pool);
        match (policy, poll_once(&mut pool.run(|| ()))) {
            (Rejection::Abort, Poll::Ready(Err(RunError::Rejected(RejectReason::Saturated)))) => {}
            (Rejection::Discard | Rejection::DiscardOldest, Poll::Ready(Err(RunError::Task(TaskError::Discarded)))) => {
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn run_awaits_room_without_blocking_or_borrowing_the_thread() {
    for policy in [Rejection::Block, Rejection::CallerRuns] {
        let pool = pool(1, 0, policy);
        let busy = stall(&pool);
        let mut call = pool.run(|| thread::current().id());
        assert!(poll_once(&mut call).is_pending());
        // The second waker must replace the first.
        let awaiting = thread::spawn(|| block_on(call).unwrap() != thread::current().id());
        thread::sleep(MOMENT);
        drop(busy);
        eventually("it is woken", || awaiting.is_finished());
        assert!(awaiting.join().unwrap());
    }
}

#[test]
fn a_future_that_is_dropped_while_it_waits_leaves_the_room_to_the_next() {
    let pool = pool(1, 0, Rejection::Block);
    let busy = stall(&pool);
    let (mut first, mut second) = (pool.run(|| 1), pool.run(|| 2));
    assert!(poll_once(&mut first).is_pending() && poll_once(&mut second).is_pending());
    drop(first);
    drop(busy);
    assert_eq!(block_on(second).unwrap(), 2);
    assert_eq!(pool.stats().completed, 2);
}

#[test]
fn a_wait_for_room_ends_at_its_bound_its_deadline_or_a_shutdown() {
    let pool = pool(1, 0, Rejection::Block);
    let _busy = stall(&pool);
    let bounded = block_on(pool.task().wait_for_room(MOMENT).run(|| ()));
    assert!(matches!(bounded, Err(RunError::Rejected(RejectReason::Saturated))));
    let expiring = block_on(pool.task().expire_after(MOMENT).run(|| ()));
    assert!(matches!(expiring, Err(RunError::Task(TaskError::Expired))));
    let mut endless = pool.run(|| ());
    assert!(poll_once(&mut endless).is_pending());
    pool.shutdown();
    assert!(matches!(block_on(endless), Err(RunError::Rejected(RejectReason::Shutdown))));
}

#[test]
fn forty_callers_that_give_up_put_four_calls_into_the_back_end() {
    let (pool, entered) = (pool(4, 20, Rejection::Block), Log::default());
    let back_end = Arc::new(std::sync::RwLock::new(()));
    let stalled = back_end.write().unwrap();
    let mut calls: Vec<_> = (0..40)
        .map(|n| {
            let (entered, back_end) = (entered.clone(), Arc::clone(&back_end));
            pool.run(move || {
                entered.push(n);
                drop(back_end.read());
            })
        })
        .collect();
    assert!(calls.iter_mut().all(|call| poll_once(call).is_pending()));
    eventually("four have entered", || entered.entries().len() == 4);
    drop(calls);
    // Each cancel of a queued task lets a waiting one in, which is then cancelled in turn.
    assert_eq!((pool.stats().active, pool.stats().queued, pool.stats().cancelled), (4, 0, 36));
    drop(stalled);
    assert_ledger_balances(&pool);
    assert_eq!(entered.entries().len(), 4);
}

#[test]
fn dropping_the_future_asks_a_running_task_to_cancel() {
    let (pool, log) = (ThreadPool::single(), Log::default());
    let started = log.task(());
    let mut call = pool.run(move || (started(), threadworks::sleep(Duration::MAX)));
    assert!(poll_once(&mut call).is_pending());
    eventually("it starts", || log.entries().len() == 1);
    drop(call);
    eventually("it ends", || pool.stats().completed == 1);
}

#[test]
fn terminated_resolves_for_every_waiter_after_the_hook() {
    let log = Log::default();
    let pool = ThreadPool::builder().on_terminated(log.task("hook")).build().unwrap();
    let busy = stall(&pool);
    let waiters = [pool.terminated(), pool.terminated()].map(|terminated| {
        let after = log.task("woken");
        thread::spawn(|| (block_on(terminated), after()))
    });
    assert!(poll_once(&mut pool.terminated()).is_pending());
    assert_eq!(pool.state(), RunState::Running);
    pool.shutdown();
    assert!(poll_once(&mut pool.terminated()).is_pending());
    drop(busy);
    eventually("both are woken", || waiters.iter().all(|waiter| waiter.is_finished()));
    assert_eq!(log.entries(), ["hook", "woken", "woken"]);
    assert!(poll_once(&mut pool.terminated()).is_ready());
}

#[test]
fn started_tasks_run_side_by_side_before_any_is_awaited() {
    let (pool, gate) = (ThreadPool::fixed(4), crate::support::Gate::new());
    let started: Vec<_> = (0..4).map(|_| pool.run(gate.task()).start().start()).collect();
    gate.wait_for_arrivals(4);
    gate.open();
    started.into_iter().for_each(|task| block_on(task).unwrap());
    assert_eq!(pool.stats().accepted, 4);
}

#[test]
fn start_never_blocks_and_its_tasks_enter_in_order_unpolled() {
    let (pool, log) = (pool(1, 1, Rejection::Block), Log::default());
    let busy = stall(&pool);
    let mut started: Vec<_> = (0..5).map(|n| pool.run(log.task(n)).start()).collect();
    assert_eq!((pool.stats().queued, pool.stats().blocked), (1, 4));
    drop((started.remove(3), started.remove(0)));
    drop(busy);
    eventually("the rest have run", || log.entries() == [1, 2, 4]);
    started.into_iter().for_each(|task| block_on(task).unwrap());
}

#[test]
fn a_started_task_that_waits_for_room_wakes_whoever_awaits_it_later() {
    let pool = pool(1, 0, Rejection::Block);
    let busy = stall(&pool);
    let (refused, served) = (pool.task().wait_for_room(MOMENT).run(|| 6).start(), pool.run(|| 7).start());
    assert!(matches!(block_on(refused), Err(RunError::Rejected(RejectReason::Saturated))));
    let waiter = std::thread::spawn(move || block_on(served));
    drop(busy);
    assert_eq!(waiter.join().unwrap().unwrap(), 7);
}

#[test]
fn a_refusal_at_start_comes_when_the_future_is_awaited() {
    let pool = pool(1, 0, Rejection::Abort);
    let busy = stall(&pool);
    let refused = pool.run(|| ()).start();
    drop(busy);
    pool.wait_idle();
    assert!(matches!(block_on(refused), Err(RunError::Rejected(RejectReason::Saturated))));
}
