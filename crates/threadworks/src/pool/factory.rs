//! What a new thread is given to run, and its handshake with the thread that launches it.

use std::sync::Arc;
use std::{fmt, io};

use super::status::WorkerStatus;
use super::threads::ThreadPermit;
use crate::sync::{JoinHandle, Mutex, Parker, Stamp, ThreadId, drop_at_thread_exit, park_until};
use crate::task::Job;

pub(super) type Factory = dyn Fn(Worker) -> io::Result<JoinHandle<()>> + Send + Sync;
type Life = dyn Fn(&Arc<WorkerStatus>, Option<Job>) + Send + Sync;

/// A worker that needs a thread: what a [thread factory](crate::Builder::thread_factory) is given.
pub struct Worker {
    /// The worker's life in its pool, which it keeps alive.
    pub(super) live: Box<Life>,
    pub(super) stack_size: Option<usize>,
    pub(super) status: Arc<WorkerStatus>,
    pub(super) handshake: Arc<Handshake>,
    /// The thread takes this when it begins to work.
    pub(super) permit: Option<ThreadPermit>,
}

/// What the launcher and the new thread tell each other. Each says one thing, once.
pub(super) struct Handshake {
    pub launcher: Parker,
    /// The thread that is in the factory, which is the launcher or one that stands in for it.
    pub factory_thread: Mutex<Option<ThreadId>>,
    pub arrival: Mutex<Option<Arrival>>,
    pub instruction: Mutex<Option<Instruction>>,
}

#[derive(Clone)]
pub(super) enum Arrival {
    Arrived(Parker),
    Abandoned,
}

pub(super) enum Instruction {
    Work(Option<Job>),
    Leave,
}

impl Handshake {
    fn arrive(&self, arrival: Arrival) {
        if self.arrival.lock().is_none() {
            *self.arrival.lock() = Some(arrival);
            self.launcher.unpark();
        }
    }
}

pub(super) fn wait_for<T>(look: impl Fn() -> Option<T>) -> T {
    loop {
        match look() {
            Some(found) => return found,
            None => park_until(Stamp::NEVER),
        }
    }
}

impl Worker {
    /// A name for the thread, such as `reports-3`: at most 15 bytes, and distinct among the pool's live workers.
    pub fn name(&self) -> &str {
        &self.status.name
    }

    /// The size given to [`Builder::stack_size`](crate::Builder::stack_size), for the factory to apply.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool until it lets the worker go. Call it on the new thread: on the factory's own thread it
    /// returns at once, and the start counts as failed.
    pub fn run(mut self) {
        let own = Parker::current();
        if *self.handshake.factory_thread.lock() == Some(own.thread()) {
            return;
        }
        self.handshake.arrive(Arrival::Arrived(own));
        if let Instruction::Work(first_job) = wait_for(|| self.handshake.instruction.lock().take()) {
            let _permit = drop_at_thread_exit(self.permit.take());
            (self.live)(&self.status, first_job);
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.handshake.arrive(Arrival::Abandoned);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("name", &self.name()).finish_non_exhaustive()
    }
}
