//! The three traits, for code that should not depend on which executor it has.

use std::sync::Arc;
use std::time::Duration;

use crate::batch::{self, InvokeError};
use crate::pool::{PoolHandle, RunState, ThreadPool};
use crate::task::{Rejected, Task, TaskError, TaskHandle, WhenFull};

/// Something that runs tasks. It is object-safe, and its one method gives it all of [`ExecutorExt`].
///
/// ```
/// use threadworks::{Executor, ExecutorExt, Rejected, Task};
///
/// struct ThreadPerTask;
///
/// impl Executor for ThreadPerTask {
///     fn execute_task(&self, task: Task) -> Result<(), Rejected<Task>> {
///         std::thread::spawn(|| task.run());
///         Ok(())
///     }
/// }
///
/// let executor: &dyn Executor = &ThreadPerTask;
/// assert_eq!(executor.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Executor {
    /// Runs the task, now or later, or drops it.
    ///
    /// # Errors
    /// The task is rejected, and is handed back unrun.
    fn execute_task(&self, task: Task) -> Result<(), Rejected<Task>>;
}

/// Closures and results for every [`Executor`]. On a pool these do what the pool's methods of the same names do.
pub trait ExecutorExt: Executor {
    /// See [`PoolHandle::submit`].
    ///
    /// # Errors
    /// The task is rejected.
    fn submit<F, T>(&self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Task::with_handle(task, WhenFull::Policy, |task| self.execute_task(task))
    }

    /// See [`PoolHandle::invoke_all`].
    ///
    /// # Errors
    /// A task is rejected.
    fn invoke_all<F, T>(&self, tasks: impl IntoIterator<Item = F>) -> Result<Vec<Result<T, TaskError>>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// See [`PoolHandle::invoke_all_timeout`].
    ///
    /// # Errors
    /// A task is rejected before the timeout.
    fn invoke_all_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<Vec<Result<T, TaskError>>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        batch::invoke_all(&|task| self.execute_task(task), tasks, timeout)
    }

    /// See [`PoolHandle::invoke_any`].
    ///
    /// # Errors
    /// No task succeeded.
    fn invoke_any<F, T, E>(&self, tasks: impl IntoIterator<Item = F>) -> Result<T, InvokeError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// See [`PoolHandle::invoke_any_timeout`].
    ///
    /// # Errors
    /// No task succeeded in time.
    fn invoke_any_timeout<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, InvokeError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        batch::invoke_any(&|task| self.execute_task(task), tasks, timeout)
    }
}

impl<E: Executor + ?Sized> ExecutorExt for E {}

/// An [`Executor`] with a lifecycle. It is object-safe.
pub trait ExecutorService: Executor {
    /// See [`PoolHandle::state`].
    fn state(&self) -> RunState;
    /// See [`PoolHandle::shutdown`].
    fn shutdown(&self);
    /// See [`PoolHandle::shutdown_now`].
    fn shutdown_now(&self) -> Vec<Task>;
    /// See [`PoolHandle::await_termination`].
    fn await_termination(&self, timeout: Duration) -> bool;
}

impl Executor for PoolHandle {
    fn execute_task(&self, task: Task) -> Result<(), Rejected<Task>> {
        self.adopt(task)
    }
}

impl ExecutorService for PoolHandle {
    fn state(&self) -> RunState {
        self.state()
    }

    fn shutdown(&self) {
        self.shutdown();
    }

    fn shutdown_now(&self) -> Vec<Task> {
        self.shutdown_now()
    }

    fn await_termination(&self, timeout: Duration) -> bool {
        self.await_termination(timeout)
    }
}

/// Implements both traits for a type by way of what it derefs to.
macro_rules! through_deref {
    ($($type:ty $(where $inner:ident)?),+) => {$(
        impl$(<$inner: Executor + ?Sized>)? Executor for $type {
            fn execute_task(&self, task: Task) -> Result<(), Rejected<Task>> {
                (**self).execute_task(task)
            }
        }

        impl$(<$inner: ExecutorService + ?Sized>)? ExecutorService for $type {
            fn state(&self) -> RunState {
                (**self).state()
            }

            fn shutdown(&self) {
                (**self).shutdown();
            }

            fn shutdown_now(&self) -> Vec<Task> {
                (**self).shutdown_now()
            }

            fn await_termination(&self, timeout: Duration) -> bool {
                (**self).await_termination(timeout)
            }
        }
    )+};
}

through_deref!(ThreadPool, &E where E, Box<E> where E, Arc<E> where E);
