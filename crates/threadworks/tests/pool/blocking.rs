//! The two policies that hold the submitter: `Block` and `CallerRuns`.

use std::task::{Context, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use threadworks::{PoolHandle, RejectReason, Rejection::*, RunState, Settings, TaskError};

use crate::{assert_balanced, cloned, held, reporting, sized, stuck, support::*};

/// Submits from a new thread, and returns once that call has found the pool saturated.
fn latecomer(pool: &PoolHandle, task: impl FnOnce() + Send + 'static) -> JoinHandle<Result<(), RejectReason>> {
    let before = pool.stats().saturated;
    let submitter = thread::spawn(cloned!(pool => move || pool.execute(task).map_err(|no| no.reason())));
    eventually("the submitter finds the pool saturated", || pool.stats().saturated > before);
    submitter
}

#[test]
fn a_worker_that_would_block_on_its_own_pool_runs_the_task() {
    let (pool, gate) = held(sized(2, 2, 0).rejection(Block));
    let own = pool.handle();
    let parent = pool.submit(move || {
        let child = own.submit(|| thread::current().id()).unwrap();
        assert!(child.is_finished());
        assert_eq!(child.join().unwrap(), thread::current().id());
    });
    parent.unwrap().join().unwrap();
    assert_eq!((pool.stats().completed, pool.stats().saturated), (2, 1));
    gate.open();
}

#[test]
fn a_worker_of_another_pool_blocks() {
    let ((full, gate), other) = (stuck(0, Block), sized(1, 1, 0).build().unwrap());
    let target = full.handle();
    let child = move || target.submit(|| thread::current().id()).unwrap().join().unwrap();
    let parent = other.submit(move || (thread::current().id(), child())).unwrap();
    eventually("it blocks", || full.stats().saturated == 1);
    gate.open();
    let (parent, child) = parent.join().unwrap();
    assert_ne!(parent, child);
}

#[test]
fn room_goes_to_the_longest_waiter_and_not_to_a_newcomer() {
    let ((pool, first), mut context) = (stuck(0, Block), Context::from_waker(Waker::noop()));
    let gates = [(); 4].map(|()| Gate::new());
    let mut waiters: Vec<_> = gates.iter().map(|gate| Box::pin(pool.run(gate.task()))).collect();
    waiters.iter_mut().for_each(|waiter| assert!(waiter.as_mut().poll(&mut context).is_pending()));
    let mut running = &first;
    for (n, longest) in gates.iter().enumerate() {
        running.open();
        assert!(pool.try_execute(|| ()).is_err());
        longest.wait_for_arrivals(1);
        assert_eq!((pool.stats().accepted, pool.stats().blocked), (n as u64 + 2, 3 - n));
        running = longest;
    }
    running.open();
}

#[test]
fn a_stream_of_newcomers_starves_no_blocked_submitter() {
    let ((pool, gate), log) = (stuck(0, Block), Log::new());
    let waiters: Vec<_> = (0..8).map(|n| latecomer(&pool, log.task(n))).collect();
    let start = Instant::now();
    gate.open();
    while !waiters.iter().all(JoinHandle::is_finished) {
        assert!(start.elapsed() < DEADLINE, "a waiter starved");
        _ = pool.try_execute(|| thread::sleep(Duration::from_micros(100)));
    }
    pool.wait_idle();
    let mut ran = log.take();
    ran.sort();
    assert_eq!(ran, [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn new_room_admits_blocked_submitters() {
    let edits: [fn(&mut Settings); 3] =
        [|s| s.queue_capacity = 3, |s| s.max_threads = 4, |s| (s.max_threads, s.queue_capacity) = (2, 2)];
    for edit in edits {
        let (pool, gate) = stuck(0, Block);
        let submitters = [(); 4].map(|()| latecomer(&pool, gate.task()));
        pool.reconfigure(edit).unwrap();
        let admitted = || submitters.iter().filter(|submitter| submitter.is_finished()).count();
        eventually("three are admitted", || admitted() >= 3);
        assert_eq!((pool.stats().accepted, admitted()), (4, 3));
        gate.open();
        assert_eq!(submitters.map(|submitter| submitter.join().unwrap()), [Ok(()); 4]);
    }
}

#[test]
fn a_new_policy_governs_blocked_submitters() {
    for (policy, result, ran, discarded) in
        [(Abort, Err(RejectReason::Saturated), 0, 0), (CallerRuns, Ok(()), 3, 0), (Discard, Ok(()), 0, 3)]
    {
        let ((pool, gate), log) = (stuck(0, Block), Log::new());
        let submitters = [(); 3].map(|()| latecomer(&pool, log.task(())));
        pool.reconfigure(|s| s.rejection = policy).unwrap();
        assert_eq!(submitters.map(|submitter| submitter.join().unwrap()), [result; 3]);
        assert_eq!((log.take().len(), pool.stats().discarded, pool.stats().saturated), (ran, discarded, 3));
        gate.open();
    }
}

#[test]
fn either_shutdown_refuses_every_blocked_submitter() {
    for close in [PoolHandle::shutdown, |pool: &PoolHandle| drop(pool.shutdown_now())] {
        let ((pool, gate), log) = (stuck(0, Block), Log::new());
        let submitters = [(); 4].map(|()| latecomer(&pool, log.task(())));
        close(&pool);
        assert_eq!(submitters.map(|submitter| submitter.join().unwrap()), [Err(RejectReason::Shutdown); 4]);
        gate.open();
        assert!(pool.await_termination(DEADLINE));
        assert_eq!((log.take().len(), pool.stats().rejected), (0, 4));
        assert_balanced(&pool);
    }
}

#[test]
fn a_cancel_makes_room_for_a_blocked_submitter() {
    let (pool, gate) = stuck(1, Block);
    let queued = pool.submit(|| ()).unwrap();
    let submitter = latecomer(&pool, || ());
    assert!(queued.cancel());
    submitter.join().unwrap().unwrap();
    gate.open();
}

#[test]
fn the_try_forms_and_a_limited_wait_refuse_under_every_policy() {
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, Block, Custom] {
        let (pool, gate) = held(sized(1, 1, 0).on_rejected(|_, offer| drop(offer.take())).rejection(policy));
        assert_eq!(pool.try_execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
        assert_eq!(pool.try_submit(|| 7).unwrap_err().into_inner()(), 7);
        let (start, wait) = (Instant::now(), Duration::from_millis(3));
        assert_eq!(pool.task().wait_for_room(wait).execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
        assert!(start.elapsed() >= wait);
        let stats = pool.stats();
        assert_eq!((stats.accepted, stats.rejected, stats.saturated), (1, 3, 3));
        gate.open();
    }
}

#[test]
fn a_task_run_by_its_caller_has_hooks_panic_capture_and_counts() {
    let (log, caller) = (Log::new(), thread::current().id());
    let here = move || thread::current().id() == caller;
    let builder = sized(1, 1, 0)
        .rejection(CallerRuns)
        .before_task(cloned!(log => move |task| log.push(format!("before {:?} {}", task.name(), here()))))
        .after_task(cloned!(log => move |_, outcome| log.push(format!("after {} {}", outcome.is_panic(), here()))));
    let (builder, panics) = reporting(builder);
    let (pool, gate) = held(builder);
    assert_eq!(log.take(), ["before None false"]);

    pool.task().name("fine").execute(|| ()).unwrap();
    assert_eq!(log.take(), ["before Some(\"fine\") true", "after false true"]);
    pool.execute(|| panic!("unseen")).unwrap();
    assert_eq!(log.take(), ["before None true", "after true true"]);
    assert!(matches!(pool.submit(|| panic!("seen")).unwrap().join(), Err(TaskError::Panicked(_))));
    assert_eq!(panics.take(), ["unseen"]);
    assert_eq!((pool.stats().completed, pool.stats().panicked), (1, 2));
    gate.open();
}

#[test]
fn a_task_run_by_its_caller_takes_no_slot_but_is_waited_for() {
    let ((pool, worker), guest) = (stuck(0, CallerRuns), Gate::new());
    let caller = latecomer(&pool, guest.task());
    guest.wait_for_arrivals(1);
    worker.open();
    eventually("the worker is free", || pool.stats().completed == 1);
    pool.try_submit(|| ()).unwrap().join().unwrap();

    let handle = pool.handle();
    let idle = thread::spawn(move || handle.wait_idle());
    pool.shutdown();
    assert!(!pool.await_termination(GLANCE));
    assert_eq!((pool.state(), idle.is_finished()), (RunState::Shutdown, false));
    guest.open();
    assert!(pool.await_termination(DEADLINE));
    caller.join().unwrap().unwrap();
    idle.join().unwrap();
    assert_balanced(&pool);
}
