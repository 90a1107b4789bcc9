//! A task does not pay for another thread's stall.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use threadworks::{Ticket, WorkQueue};

use crate::rig::{hold, outcome, sized};

/// Longer than a busy machine takes to run an empty task.
const STALL: Duration = Duration::from_secs(1);

/// Its methods run under the pool's lock, so a slow one stalls the lock's holder.
#[derive(Default)]
struct SlowQueue(VecDeque<Ticket>);

impl WorkQueue for SlowQueue {
    fn push(&mut self, ticket: Ticket) {
        self.0.push_back(ticket);
    }

    fn pop(&mut self) -> Option<Ticket> {
        thread::sleep(STALL);
        self.0.pop_front()
    }
}

#[test]
fn a_stall_under_the_lock_counts_as_the_next_tasks_wait_and_not_as_its_run() {
    let pool = sized(1, 1, 8).timing(true).queue(SlowQueue::default()).build().unwrap();
    let busy = hold(&pool, 1);
    let task = pool.task().name("empty").submit(|| ()).unwrap();
    busy.open();
    outcome(task).unwrap();
    let times = &pool.timings().by_name["empty"];
    assert!(times.wait.max() >= STALL && times.run.max() < STALL, "{times:?}");
}
