//! The two policies that hold the submitter: `Block` and `CallerRuns`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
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
    let pool = sized(1, 1, 0).rejection(Block).build().unwrap();
    let own = pool.handle();
    let parent = pool.submit(move || {
        let child = own.submit(|| thread::current().id()).unwrap();
        assert!(child.is_finished());
        assert_eq!(child.join().unwrap(), thread::current().id());
    });
    parent.unwrap().join().unwrap();
    assert_eq!((pool.stats().completed, pool.stats().saturated), (2, 1));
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
fn blocked_submitters_get_room_in_order_of_arrival() {
    let ((pool, gate), log) = (stuck(0, Block), Log::new());
    let submitters: Vec<_> = (0..8).map(|n| latecomer(&pool, log.task(n))).collect();
    gate.open();
    submitters.into_iter().for_each(|submitter| submitter.join().unwrap().unwrap());
    pool.wait_idle();
    assert_eq!(log.take(), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(pool.stats().saturated, 8);
}

#[test]
fn newcomers_cannot_take_the_room_of_a_blocked_submitter() {
    let ((pool, gate), log, stop) = (stuck(0, Block), Log::new(), AtomicBool::new(false));
    let waiter = latecomer(&pool, log.task("waiter"));
    thread::scope(|s| {
        s.spawn(|| {
            while !stop.load(SeqCst) {
                _ = pool.try_execute(log.task("newcomer"));
                thread::yield_now();
            }
        });
        eventually("the newcomer is trying", || pool.stats().rejected > 0);
        gate.open();
        let admitted = waiter.join();
        stop.store(true, SeqCst);
        admitted.unwrap().unwrap();
    });
    pool.wait_idle();
    assert_eq!(log.take()[0], "waiter");
}

#[test]
fn new_room_admits_blocked_submitters() {
    let edits: [fn(&mut Settings); 3] =
        [|s| s.queue_capacity = 3, |s| s.max_threads = 4, |s| (s.max_threads, s.queue_capacity) = (2, 2)];
    for edit in edits {
        let (pool, gate) = stuck(0, Block);
        let submitters = [(); 4].map(|()| latecomer(&pool, gate.task()));
        pool.reconfigure(edit).unwrap();
        let [first @ .., last] = submitters;
        first.into_iter().for_each(|submitter| submitter.join().unwrap().unwrap());
        assert_eq!((pool.stats().accepted, last.is_finished()), (4, false));
        gate.open();
        last.join().unwrap().unwrap();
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
