//! Getting stuck work back: timeouts, `on_cancel`, cancellers, and a request by a task's id.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use threadworks::{Cancelled, Rejection, RunError, TaskError, ThreadPool, is_cancelled, on_cancel};

use crate::rig::*;
use crate::support::{DropCounter, GLANCE, Gate};

/// A task that blocks in a call which only its callback can break off. It gives the callback's thread.
fn hangs(armed: Gate) -> impl FnOnce() -> thread::Thread + Send {
    move || {
        let (interrupt, blocking_call) = mpsc::channel();
        let _guard = on_cancel(move || interrupt.send(thread::current()));
        armed.open();
        blocking_call.recv_timeout(DEADLINE).expect("the callback runs")
    }
}

#[test]
fn every_kind_of_request_runs_the_callback_on_a_thread_of_its_own() {
    for kind in ["handle", "canceller", "timeout", "id", "stop"] {
        let (pool, armed) = (ThreadPool::single(), Gate::new());
        let timeout = if kind == "timeout" { MOMENT } else { HOUR };
        let (hang, callbacks) = (hangs(armed.clone()), Log::default());
        let log = callbacks.clone();
        let task = pool.task().timeout(timeout).submit(move || log.push(hang())).unwrap();
        armed.wait();
        match kind {
            "handle" => assert!(!task.cancel()),
            "canceller" => assert!(!task.canceller().cancel()),
            "id" => assert!(pool.cancel_running(running_task(&pool))),
            "stop" => assert!(pool.shutdown_now().is_empty()),
            _ => {}
        }
        pool.wait_idle();
        assert_eq!(callbacks.entries()[0].name(), Some("on-cancel"), "{kind}");
        match (kind, join(task)) {
            ("handle" | "canceller", Ok(())) => {}
            ("timeout", Err(TaskError::TimedOut)) | ("id" | "stop", Err(TaskError::Interrupted)) => {}
            other => panic!("{other:?}"),
        }
        assert_eq!((pool.stats().timed_out, pool.stats().completed), (u64::from(kind == "timeout"), 1), "{kind}");
    }
}

#[test]
fn dropping_a_run_future_breaks_its_task_off() {
    let ((pool, panics), armed) = (reporting(builder(1, 0, Rejection::Abort)), Gate::new());
    let mut future = pool.run(hangs(armed.clone()));
    assert!(poll_once(&mut future).is_pending());
    armed.wait();
    drop(future);
    pool.wait_idle();
    assert_eq!((pool.stats().completed, panics.entries().len()), (1, 0));
}

#[test]
fn a_timeout_counts_from_the_start_and_the_task_keeps_its_slot() {
    let (pool, gate) = (pool(1, 1, Rejection::Abort), Gate::new());
    let (busy, at_gate, (wake, woken)) = (stall(&pool), gate.task(), mpsc::channel());
    let task = pool.task().timeout(3 * MOMENT).execute(move || {
        wake.send((threadworks::sleep(HOUR), Instant::now())).unwrap();
        at_gate();
    });
    task.unwrap();
    thread::sleep(4 * MOMENT);
    let released_at = Instant::now();
    drop(busy);
    gate.wait_for_arrivals(1);
    assert_eq!((pool.stats().active, pool.stats().timed_out), (1, 1));
    gate.open();
    let (slept, woke_at) = woken.recv().unwrap();
    assert_eq!(slept, Err(Cancelled));
    assert!(woke_at - released_at >= 3 * MOMENT);
}

#[test]
fn a_timeout_reaches_tasks_without_a_handle_on_a_caller_and_after_a_shutdown() {
    let (pool, log) = (pool(1, 1, Rejection::CallerRuns), Log::default());
    let busy = stall(&pool);
    for _ in 0..2 {
        let log = log.clone();
        pool.task().timeout(MOMENT).execute(move || log.push(threadworks::sleep(DEADLINE))).unwrap();
    }
    assert_eq!(log.entries(), [Err(Cancelled)]);
    pool.shutdown();
    drop(busy);
    assert!(pool.await_termination(2 * DEADLINE));
    assert_eq!(log.entries(), [Err(Cancelled); 2]);
}

#[test]
fn no_request_reaches_the_next_task_on_the_worker() {
    let pool = ThreadPool::single();
    pool.task().timeout(MOMENT).execute(|| ()).unwrap();
    pool.task().timeout(Duration::ZERO).execute(|| _ = threadworks::sleep(DEADLINE)).unwrap();
    let first = stall(&pool);
    let first_id = running_task(&pool);
    assert!(pool.cancel_running(first_id.to_string().parse().unwrap()));
    drop(first);
    let gate = Gate::new();
    let at_gate = gate.task();
    let next = pool
        .submit(move || {
            at_gate();
            threadworks::sleep(2 * MOMENT)
        })
        .unwrap();
    gate.wait_for_arrivals(1);
    assert!(!pool.cancel_running(first_id));
    gate.open();
    assert_eq!(join(next).unwrap(), Ok(()));
}

#[test]
fn a_request_that_came_earlier_runs_the_callback_once() {
    let (pool, log, gate) = (ThreadPool::single(), Log::default(), Gate::new());
    let (callback, at_gate) = (log.task("called"), gate.task());
    let task = pool.task().timeout(Duration::ZERO).submit(move || {
        assert_eq!(threadworks::sleep(DEADLINE), Err(Cancelled));
        let _guard = on_cancel(callback);
        at_gate();
    });
    let task = task.unwrap();
    eventually("the callback runs", || !log.entries().is_empty());
    task.cancel();
    pool.shutdown_now();
    gate.open();
    pool.wait_idle();
    assert_eq!((log.entries(), pool.stats().completed), (vec!["called"], 1));
}

#[test]
fn a_dropped_guard_gives_its_callback_up() {
    let (pool, log, drops) = (ThreadPool::single(), Log::default(), DropCounter::new());
    let (callback, token, gate) = (log.task("called"), drops.token(), Gate::new());
    let at_gate = gate.task();
    let task = pool.submit(move || {
        drop(on_cancel(move || (callback(), token)));
        at_gate();
        is_cancelled()
    });
    let task = task.unwrap();
    gate.wait_for_arrivals(1);
    assert_eq!(drops.dropped(), 1);
    task.cancel();
    gate.open();
    assert!(join(task).unwrap());
    drop(on_cancel(log.task("outside a task")));
    assert_eq!(log.entries(), [""; 0]);
}

#[test]
fn a_callback_that_blocks_holds_up_its_own_task_and_nothing_else() {
    let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
    let callback = gate.task();
    let stuck = pool.task().timeout(MOMENT).execute(move || {
        let _guard = on_cancel(callback);
        assert_eq!(threadworks::sleep(DEADLINE), Err(Cancelled));
    });
    stuck.unwrap();
    gate.wait_for_arrivals(1);
    pool.task().timeout(MOMENT).submit(hangs(Gate::new())).unwrap();
    eventually("the other task is broken off", || pool.stats().completed == 1);
    assert!(!pool.wait_idle_timeout(GLANCE), "the guard's drop waits for the callback");
    gate.open();
    pool.wait_idle();
    assert_eq!(pool.stats().completed, 2);
}

#[test]
fn a_callbacks_panic_goes_to_on_panic() {
    let (pool, panics) = reporting(builder(1, 1, Rejection::Abort));
    let task = pool.task().timeout(Duration::ZERO).submit(|| {
        let _guard = on_cancel(|| panic!("no way out"));
        threadworks::sleep(DEADLINE)
    });
    assert!(matches!(join(task.unwrap()), Err(TaskError::TimedOut)));
    pool.wait_idle();
    assert_eq!(panics.entries(), ["no way out"]);
}

#[test]
fn workers_tell_a_running_task_from_its_neighbours() {
    let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
    let (task, line) = (pool.task().name("query").group("acme").submit(gate.task()).unwrap(), line!());
    pool.execute(gate.task()).unwrap();
    gate.wait_for_arrivals(2);
    task.cancel();
    let [with_options, plain] = pool.workers().try_into().unwrap();
    let location = with_options.location.unwrap();
    assert_eq!((location.file(), location.line()), (file!(), line));
    assert_eq!((with_options.group.as_deref(), with_options.cancel_requested), (Some("acme"), true));
    assert_eq!((plain.location, plain.group, plain.cancel_requested), (None, None, false));
    assert_ne!(with_options.task_id, plain.task_id);
    gate.open();
    pool.wait_idle();
    for idle in pool.workers() {
        assert_eq!((idle.task, idle.task_id, idle.location, idle.cancel_requested), (None, None, None, false));
    }
}

#[test]
fn a_canceller_outlives_its_handle_and_cancels_a_queued_task() {
    let pool = ThreadPool::single();
    let _busy = stall(&pool);
    let canceller = pool.submit(|| ()).unwrap().canceller();
    let copy = canceller.clone();
    assert!(thread::spawn(move || copy.cancel()).join().unwrap());
    assert!(!canceller.cancel());
    assert_eq!(pool.stats().cancelled, 1);
}

#[test]
fn a_refusal_becomes_a_run_error_or_sheds_its_closure() {
    let (pool, drops) = (ThreadPool::single(), DropCounter::new());
    pool.shutdown();
    let attempt = || -> Result<u8, RunError> { Ok(pool.submit(|| 7)?.join()?) };
    assert!(matches!(attempt(), Err(RunError::Rejected(threadworks::RejectReason::Shutdown))));
    let token = drops.token();
    let refused = pool.execute(move || drop(token)).unwrap_err().without_task();
    assert_eq!(drops.dropped(), 1);
    assert_eq!(refused.to_string(), "pool \"pool\" rejected the task: the pool is shut down");
}
