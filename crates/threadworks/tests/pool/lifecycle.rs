use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{thread, time::Duration};
use threadworks::{Rejection, RunState, TaskError};

use crate::{assert_balanced, cloned, sized, sleep_for_ever, stuck, support::*};

#[test]
fn shutdown_runs_what_is_queued() {
    let (pool, gate) = stuck(1, Rejection::Abort);
    let queued = pool.submit(|| 7).unwrap();
    assert_eq!(pool.state(), RunState::Running);
    pool.shutdown();
    assert_eq!(pool.state(), RunState::Shutdown);
    gate.open();
    assert!(pool.await_termination(DEADLINE));
    assert_eq!((queued.join().unwrap(), pool.state()), (7, RunState::Terminated));
}

#[test]
fn shutdown_now_cuts_sleep_short_returns_the_queue_and_tidies_once() {
    let (gate, hook) = (Gate::new(), Gate::new());
    let pool = sized(1, 1, 1).on_terminated(hook.task()).build().unwrap();
    let wait = gate.task();
    let running = pool
        .submit(|| {
            wait();
            threadworks::sleep(Duration::MAX)
        })
        .unwrap();
    gate.wait_for_arrivals(1);
    let queued = pool.submit(|| ()).unwrap();
    let returned = pool.shutdown_now();
    pool.shutdown();
    assert_eq!((returned.len(), pool.state()), (1, RunState::Stop));
    assert!(matches!(queued.join(), Err(TaskError::Shutdown)));
    gate.open();
    hook.wait_for_arrivals(1);
    assert_eq!(pool.state(), RunState::Tidying);
    hook.open();
    assert!(pool.await_termination(DEADLINE));
    assert!(matches!(running.join(), Err(TaskError::Interrupted)));
    assert_eq!(hook.arrived(), 1);
}

#[test]
fn shutdown_now_wakes_tasks_that_are_already_asleep() {
    let (pool, started, woken) = (sized(2, 2, 1).build().unwrap(), Counter::new(), Log::new());
    let task = cloned!(started, woken => move || {
        started.bump();
        woken.push(sleep_for_ever().is_err());
    });
    pool.execute(task.clone()).unwrap();
    let tracked = pool.submit(task).unwrap();
    started.wait_for(2);
    assert!(!tracked.wait_timeout(GLANCE));
    assert!(pool.shutdown_now().is_empty() && pool.await_termination(DEADLINE));
    assert_eq!(woken.take(), [true, true]);
}

#[test]
fn a_pool_that_never_ran_terminates_and_stays_so() {
    let ended = Log::new();
    let pool = sized(1, 1, 0).on_terminated(ended.task(())).build().unwrap();
    assert!(!pool.await_termination(Duration::ZERO));
    pool.shutdown();
    assert!(pool.await_termination(Duration::ZERO) && pool.shutdown_now().is_empty());
    assert_eq!((pool.state(), ended.take().len()), (RunState::Terminated, 1));
}

#[test]
fn dropping_the_owner_drains_and_dropping_a_handle_does_nothing() {
    let (pool, log) = (sized(1, 1, 8).build().unwrap(), Log::new());
    drop(pool.handle());
    pool.execute(|| thread::sleep(GLANCE)).unwrap();
    (0..3).for_each(|n| pool.execute(log.task(n)).unwrap());
    let handle = pool.handle();
    drop(pool);
    assert_eq!((log.take(), handle.state()), (vec![0, 1, 2], RunState::Terminated));
}

#[test]
fn a_pool_dropped_while_unwinding_stops_and_does_not_wait() {
    let (pool, gate) = stuck(1, Rejection::Abort);
    let (queued, handle) = (pool.submit(|| ()).unwrap(), pool.handle());
    let unwound = catch_unwind(AssertUnwindSafe(move || {
        let _pool = pool;
        panic!("owner")
    }));
    assert!(unwound.is_err() && matches!(queued.join(), Err(TaskError::Shutdown)));
    assert_eq!(handle.state(), RunState::Stop);
    gate.open();
    assert!(handle.await_termination(DEADLINE));
}

#[test]
fn shutdown_timeout_reports_what_it_left_undone() {
    let ((pool, gate), log) = (stuck(2, Rejection::Abort), Log::new());
    let (queued, handle) = ([1, 2].map(|n| pool.submit(log.task(n)).unwrap()), pool.handle());
    let report = pool.shutdown_timeout(GLANCE);
    assert_eq!((report.never_started.len(), report.still_running, handle.state()), (2, 1, RunState::Stop));
    report.never_started.into_iter().for_each(|task| task.run());
    assert_eq!(log.take(), [1, 2]);
    assert!(queued.into_iter().all(|task| matches!(task.join(), Err(TaskError::Shutdown))));
    gate.open();
    assert!(handle.await_termination(DEADLINE));
    assert_eq!(handle.stats().returned, 2);
    assert_balanced(&handle);
}

#[test]
fn shutdown_background_returns_at_once_and_the_queue_still_runs() {
    let (pool, gate) = stuck(1, Rejection::Abort);
    let (queued, handle) = (pool.submit(|| 7).unwrap(), pool.handle());
    pool.shutdown_background();
    assert_eq!(handle.state(), RunState::Shutdown);
    gate.open();
    pollster::block_on(handle.terminated());
    assert_eq!((handle.state(), queued.join().unwrap()), (RunState::Terminated, 7));
    assert!(handle.await_termination(DEADLINE));
}

#[test]
fn a_task_cannot_wait_for_its_own_pool() {
    let pool = sized(1, 1, 0).build().unwrap();
    let own = pool.handle();
    let idle = pool.submit(cloned!(own => move || own.wait_idle())).unwrap().join();
    assert!(matches!(idle, Err(TaskError::Panicked(panic)) if panic.message().contains("wait_idle")));
    let terminated = pool.submit(move || {
        own.shutdown();
        own.await_termination(Duration::MAX)
    });
    assert!(!terminated.unwrap().join().unwrap());
}
