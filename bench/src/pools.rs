//! The contestants behind one interface.

use std::fmt;
use std::thread;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use threadworks::{Builder, Rejection, ThreadPool};

/// The name of every task that has one.
pub const TASK_NAME: &str = "lookup";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
pub enum Contestant {
    Threadworks,
    /// threadworks in another build of this program.
    #[value(skip)]
    Baseline,
    Tokio,
    TokioSharded,
    Rayon,
    Threadpool,
    Crossbeam,
    HashedChannels,
    BinaryHeap,
    ScheduledThreadPool,
    JdkExecutor,
    JdkForkJoin,
}

impl Contestant {
    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Threadworks | Self::Baseline)
    }

    pub fn is_java(self) -> bool {
        matches!(self, Self::JdkExecutor | Self::JdkForkJoin)
    }
}

impl fmt::Display for Contestant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Threadworks => "threadworks",
            Self::Baseline => "baseline",
            Self::Tokio => "tokio",
            Self::TokioSharded => "tokio, sharded",
            Self::Rayon => "rayon",
            Self::Threadpool => "threadpool",
            Self::Crossbeam => "crossbeam",
            Self::HashedChannels => "hashed channels",
            Self::BinaryHeap => "binary heap",
            Self::ScheduledThreadPool => "scheduled-thread-pool",
            Self::JdkExecutor => "JDK executor",
            Self::JdkForkJoin => "JDK fork-join",
        })
    }
}

pub trait Pool: Sync {
    /// `capacity` bounds the queue, and a full queue blocks the submitter. Only threadworks and crossbeam can do that.
    fn new(workers: usize, capacity: Option<usize>) -> Self;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Returns the means to join the task. A pool without handles gets a oneshot channel.
    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || _ = sender.send(task()));
        move || receiver.recv().expect("the task ran")
    }
}

/// The settings that threadworks has in every workload.
pub fn builder(workers: usize, capacity: Option<usize>) -> Builder {
    ThreadPool::builder().threads(workers).queue_capacity(capacity.unwrap_or(usize::MAX)).rejection(Rejection::Block)
}

/// Checks that the pool recorded the times of this many tasks under [`TASK_NAME`].
pub fn assert_timed(pool: &ThreadPool, tasks: u64) {
    pool.wait_idle();
    let timed = pool.timings().by_name.get(TASK_NAME).map(|times| (times.wait.count(), times.run.count()));
    assert_eq!(timed, Some((tasks, tasks)), "the wrong number of tasks was timed");
}

impl Pool for ThreadPool {
    fn new(workers: usize, capacity: Option<usize>) -> Self {
        builder(workers, capacity).build().expect("valid settings")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        (**self).execute(task).expect("the pool is running");
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = (**self).submit(task).expect("the pool is running");
        move || handle.join().expect("the task ran")
    }
}

impl Pool for tokio::runtime::Runtime {
    fn new(workers: usize, _: Option<usize>) -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).max_blocking_threads(workers).build().expect("a runtime")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.spawn_blocking(task);
        move || self.block_on(handle).expect("the task ran")
    }
}

impl Pool for rayon::ThreadPool {
    fn new(workers: usize, _: Option<usize>) -> Self {
        rayon::ThreadPoolBuilder::new().num_threads(workers).build().expect("a rayon pool")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Pool for threadpool::ThreadPool {
    fn new(workers: usize, _: Option<usize>) -> Self {
        Self::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

/// The pool that people write by hand: boxed closures on a channel.
pub struct ChannelPool(crossbeam_channel::Sender<Box<dyn FnOnce() + Send>>);

impl Pool for ChannelPool {
    fn new(workers: usize, capacity: Option<usize>) -> Self {
        let (sender, receiver) = capacity.map_or_else(crossbeam_channel::unbounded, crossbeam_channel::bounded);
        for _ in 0..workers {
            let tasks: crossbeam_channel::Receiver<Box<dyn FnOnce() + Send>> = receiver.clone();
            thread::spawn(move || tasks.iter().for_each(|task| task()));
        }
        Self(sender)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(task)).expect("the workers live");
    }
}
