use std::time::Duration;
use threadworks::{Rejection, RunState, TaskError};

use crate::{sized, stuck, support::*};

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
    assert!(running.join().unwrap().is_err());
    assert_eq!(hook.arrived(), 1);
}
