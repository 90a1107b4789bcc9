#![cfg(not(threadworks_loom))]
//! The pool through its public API.

mod admission;
mod blocking;
mod ceilings;
mod defaults;
mod draining;
mod executors;
mod factory;
mod faults;
mod handles;
mod histogram;
mod invoke;
mod lifecycle;
mod long_queue;
mod policies;
mod queues;
mod resizing;
mod settings;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod timing;

use std::time::Duration;

use support::{Gate, Log, exit_if_hung};
use threadworks::{Builder, Cancelled, PoolHandle, Rejection, ThreadPool};

/// Builds a `move` closure over clones of the named variables.
#[macro_export]
macro_rules! cloned {
    ($($name:ident),+ => $code:expr) => {{
        $(let $name = $name.clone();)+
        $code
    }};
}

fn sized(core: usize, max: usize, queue: usize) -> Builder {
    exit_if_hung();
    ThreadPool::builder().core_threads(core).max_threads(max).queue_capacity(queue)
}

/// Builds the pool and holds one worker at the gate.
fn held(builder: Builder) -> (ThreadPool, Gate) {
    let (pool, gate) = (builder.build().unwrap(), Gate::new());
    pool.execute(gate.task()).unwrap();
    gate.wait_for_arrivals(1);
    (pool, gate)
}

/// A pool whose only worker waits at the gate.
fn stuck(queue: usize, policy: Rejection) -> (ThreadPool, Gate) {
    held(sized(1, 1, queue).rejection(policy))
}

/// Has `tasks` run at once, and waits for them to end.
fn burst(pool: &PoolHandle, tasks: usize) {
    let gate = Gate::new();
    (0..tasks).for_each(|_| pool.execute(gate.task()).unwrap());
    gate.wait_for_arrivals(tasks);
    gate.open();
    pool.wait_idle();
}

/// Collects the messages that go to `on_panic`.
fn reporting(builder: Builder) -> (Builder, Log<String>) {
    let log = Log::new();
    (builder.on_panic(cloned!(log => move |panic| log.push(panic.message().to_owned()))), log)
}

fn sleep_for_ever() -> Result<(), Cancelled> {
    threadworks::sleep(Duration::MAX)
}

/// At rest, every accepted task has exactly one outcome.
#[track_caller]
fn assert_balanced(pool: &PoolHandle) {
    let s = pool.stats();
    let ended = s.completed + s.panicked + s.cancelled + s.discarded + s.expired + s.returned + s.diverted;
    assert_eq!((s.accepted, s.active, s.queued), (ended, 0, 0), "{s:?}");
}
