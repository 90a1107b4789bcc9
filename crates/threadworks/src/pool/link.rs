//! How a task reaches its pool.
//!
//! A task with a handle keeps its pool alive. If each one counted on the pool's own `Arc`, every submitting thread
//! would write to that one word twice for each task. So tasks count on a link, and each thread has a link of its own.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::{Shared, guest};
use crate::task::{Ending, Header, Host, Panic, RunHere, ThreadRole};

/// Further threads share the links.
const LINKS: usize = 32;

#[repr(align(128))]
pub(crate) struct Link {
    pub pool: Arc<Shared>,
}

/// What a pool's handles share. The pool does not own it, so there is no cycle.
#[repr(align(128))]
pub(super) struct Links {
    pub pool: Arc<Shared>,
    by_thread: [OnceLock<Arc<Link>>; LINKS],
}

impl Links {
    pub fn new(pool: Arc<Shared>) -> Self {
        Self { pool, by_thread: [const { OnceLock::new() }; LINKS] }
    }

    pub fn of_this_thread(&self) -> &Arc<Link> {
        self.by_thread[thread_number() % LINKS].get_or_init(|| Link::new(&self.pool))
    }
}

/// Threads are numbered as they first ask. Relaxed: any number will do.
fn thread_number() -> usize {
    static NUMBERED: AtomicUsize = AtomicUsize::new(0);
    std::thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(NUMBERED.fetch_add(1, Relaxed) + 1);
    }
    NUMBER.get()
}

impl Link {
    pub(super) fn new(pool: &Arc<Shared>) -> Arc<Self> {
        Arc::new(Self { pool: Arc::clone(pool) })
    }
}

impl Host for Link {
    fn cancel(&self, task: &Header) -> Option<Ending> {
        let (job, ending) = self.pool.visit(|dispatch| dispatch.cancel(task, self))?;
        guest::end_unstarted(&self.pool, job, ending);
        Some(ending)
    }

    fn run_here(&self, task: &Header) -> RunHere {
        if ThreadRole::get() != ThreadRole::Worker(self.pool.config.id) {
            return RunHere::Elsewhere;
        }
        match self.pool.visit(|dispatch| dispatch.take_runnable(task, self)) {
            Ok((job, signal)) => {
                guest::run(&self.pool, job, &signal);
                RunHere::Ran
            }
            Err(answer) => answer,
        }
    }

    fn report(&self, panic: Panic) {
        self.pool.report(panic);
    }
}
