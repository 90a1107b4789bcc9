#![cfg(not(threadworks_loom))]
//! The pool through its public API.

mod admission;
mod faults;
mod lifecycle;
mod policies;
#[path = "../support/mod.rs"]
mod support;

use support::Gate;
use threadworks::{Builder, Rejection, ThreadPool};

fn sized(core: usize, max: usize, queue: usize) -> Builder {
    ThreadPool::builder().core_threads(core).max_threads(max).queue_capacity(queue)
}

/// A pool whose only worker waits at the gate.
fn stuck(queue: usize, policy: Rejection) -> (ThreadPool, Gate) {
    let (pool, gate) = (sized(1, 1, queue).rejection(policy).build().unwrap(), Gate::new());
    pool.execute(gate.task()).unwrap();
    gate.wait_for_arrivals(1);
    (pool, gate)
}
