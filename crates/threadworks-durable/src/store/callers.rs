//! The threads that call a store for async code.

use std::sync::OnceLock;

use threadworks::{Growth, RunError, TaskError, ThreadPool};

use super::backend::STORE_TIMEOUT;
use crate::error::{Error, ErrorKind};

const MOST_THREADS: usize = 4;
const MOST_WAITING_CALLS: usize = 10_000;

/// It has no pool until the first call, and its threads end when they are idle.
#[derive(Default)]
pub(super) struct Callers(OnceLock<ThreadPool>);

impl Callers {
    /// Puts a call in line now. Dropping the future withdraws a call that has not begun.
    pub fn call<T: Send + 'static, F: FnOnce() -> Result<T, Error> + Send + 'static>(
        &self,
        call: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + use<T, F> {
        let answer = self.0.get_or_init(new_pool).task().expire_after(STORE_TIMEOUT).run(call).start();
        async { answer.await.map_err(explain)? }
    }
}

impl Drop for Callers {
    fn drop(&mut self) {
        if let Some(pool) = self.0.take() {
            pool.shutdown_background();
        }
    }
}

fn new_pool() -> ThreadPool {
    let builder = ThreadPool::builder().name("durable-call").core_threads(0).max_threads(MOST_THREADS);
    builder.growth(Growth::ThreadsFirst).queue_capacity(MOST_WAITING_CALLS).build().expect("these settings are valid")
}

fn explain(cause: RunError) -> Error {
    let message = match &cause {
        RunError::Task(TaskError::Expired) => format!("earlier calls have kept the store busy for {STORE_TIMEOUT:?}"),
        _ if cause.is_overload() => "too many calls wait for the store: await earlier ones".to_owned(),
        _ => format!("cannot call the store: {cause}"),
    };
    Error::new(ErrorKind::Unavailable, message)
}
