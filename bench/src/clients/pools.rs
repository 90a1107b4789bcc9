//! The pools as a careful service calls them: each has a bound on its threads, and skips a task whose caller has left.

use std::sync::Arc;

use threadworks::{ThreadPool, ThreadPriority};
use tokio::sync::{Semaphore, oneshot};

pub enum Pool {
    Ours(ThreadPool),
    SpawnBlocking(Arc<Semaphore>),
    Rayon(rayon::ThreadPool),
}

impl Pool {
    pub fn ours(threads: usize, priority: ThreadPriority) -> anyhow::Result<Self> {
        Ok(Self::Ours(ThreadPool::builder().threads(threads).thread_priority(priority).build()?))
    }

    /// threadworks with only its size set, `spawn_blocking` behind a semaphore, and rayon.
    pub fn each(threads: usize) -> anyhow::Result<[Self; 3]> {
        let rayon = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let permits = Arc::new(Semaphore::new(threads));
        Ok([Self::ours(threads, ThreadPriority::Normal)?, Self::SpawnBlocking(permits), Self::Rayon(rayon)])
    }

    /// Says whether the task ran. Only threadworks has tenants.
    pub async fn run(&self, tenant: Option<u8>, task: impl FnOnce() + Send + 'static) -> bool {
        match (self, tenant) {
            (Self::Ours(pool), Some(tenant)) => pool.task().group(tenant).run(task).await.is_ok(),
            (Self::Ours(pool), None) => pool.run(task).await.is_ok(),
            (Self::SpawnBlocking(permits), _) => {
                let permit = Arc::clone(permits).acquire_owned().await;
                let task = move || {
                    task();
                    drop(permit);
                };
                tokio::task::spawn_blocking(task).await.is_ok()
            }
            (Self::Rayon(pool), _) => {
                let (answer, answered) = oneshot::channel();
                pool.spawn(move || {
                    if !answer.is_closed() {
                        task();
                        _ = answer.send(());
                    }
                });
                answered.await.is_ok()
            }
        }
    }
}
