//! The contestants as async code calls them.

use std::time::Duration;

use tokio::sync::oneshot;
use tracing::Span;

use crate::pools::{ChannelPool, Pool, TASK_NAME};

/// So long that no task reaches it.
const TIMEOUT: Duration = Duration::from_secs(30);

pub trait AsyncPool: Send + Sync + 'static {
    fn run(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send;

    /// Runs the task in the caller's span. A pool that can name its tasks names it too.
    fn run_traced(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send {
        let span = Span::current();
        self.run(move || span.in_scope(task))
    }

    /// As `run_traced`, with a timeout. A pool that has no timeouts of its own gets tokio's.
    fn run_with_timeout(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send {
        async { tokio::time::timeout(TIMEOUT, self.run_traced(task)).await.expect("the task ended in time") }
    }
}

impl AsyncPool for threadworks::PoolHandle {
    async fn run(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.run(task).await.expect("the task ran")
    }

    async fn run_traced(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.task().name(TASK_NAME).run(task).await.expect("the task ran")
    }

    async fn run_with_timeout(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.task().name(TASK_NAME).timeout(TIMEOUT).run(task).await.expect("the task ended in time")
    }
}

/// The blocking pool of the caller's own runtime.
pub struct SpawnBlocking;

impl AsyncPool for SpawnBlocking {
    async fn run(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        tokio::task::spawn_blocking(task).await.expect("the task ran")
    }
}

impl AsyncPool for rayon::ThreadPool {
    fn run(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send {
        through_oneshot(self, task)
    }
}

impl AsyncPool for ChannelPool {
    fn run(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send {
        through_oneshot(self, task)
    }
}

async fn through_oneshot(pool: &impl Pool, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
    let (sender, receiver) = oneshot::channel();
    pool.execute(move || _ = sender.send(task()));
    receiver.await.expect("the task ran")
}
