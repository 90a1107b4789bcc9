//! A managed thread pool for blocking and CPU work, with the model of Java's `ThreadPoolExecutor`: core and maximum
//! threads, keep-alive, a bounded queue, rejection policies, result handles and five run states.
//!
//! ```
//! use threadworks::{Rejection, ThreadPool};
//!
//! let pool = ThreadPool::builder().threads(8).rejection(Rejection::Block).build()?;
//! let answer = pool.submit(|| 6 * 7)?;
//! pool.reconfigure(|s| s.max_threads = 16)?;
//! assert_eq!(answer.join()?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Async code awaits [`run`](PoolHandle::run), on any runtime. Dropping that future cancels the task.
//!
//! ```
//! async fn read(pool: &threadworks::PoolHandle, path: String) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
//!     Ok(pool.task().name("read").run(move || std::fs::read(path)).await??)
//! }
//! ```
//!
//! [`Builder`] makes a [`ThreadPool`], which owns the pool; nearly every method is on [`PoolHandle`].
//!
//! | To | Use |
//! | --- | --- |
//! | Give a task a name, a priority, a key that keeps order, or a deadline | [`TaskBuilder`] |
//! | Share a pool fairly between tenants | [`TaskBuilder::group`] |
//! | Keep serving under overload | Nothing: see [`Shedding`] |
//! | Bound the memory that tasks hold | [`TaskBuilder::weight`] |
//! | Keep CPU work out of the runtime's way | [`Builder::thread_priority`] |
//! | Keep to a rate | [`Builder::rate_limit`] |
//! | Get a stuck thread back | [`TaskBuilder::timeout`] and [`on_cancel`] |
//! | Keep a connection for each worker | [`PoolHandle::worker_local`] |
//! | Run many tasks | [`TaskSet`], [`PoolHandle::map`], [`PoolHandle::scope`] |
//! | Run a task later or repeatedly | [`PoolHandle::schedule`], [`PoolHandle::schedule_at_fixed_rate`] |
//! | Watch or resize a pool | [`PoolHandle::stats`], [`PoolHandle::reconfigure`] |
//!
//! # Admission
//!
//! `active` is the smaller of `workers` and the number of runnable or running tasks; `queued` is every other accepted
//! task that waits. The first row that fits decides, so a pool holds exactly `max_threads + queue_capacity` tasks.
//!
//! | When | Then |
//! | --- | --- |
//! | the pool is shut down, or is being dropped and the task is not from one of its own | reject, under every policy |
//! | `workers < max(core_threads, 1)` | start a worker with the task |
//! | `active < min(workers, max_threads)` | an idle worker takes it |
//! | [`Growth::ThreadsFirst`] and `workers < max_threads` | start a worker with it |
//! | `queued < queue_capacity` | queue it |
//! | `workers < max_threads` | start a worker with it |
//! | otherwise | the [`Rejection`] policy |
//!
//! A task that its [key](TaskBuilder::key), its [group](TaskBuilder::group) or the [rate limit](Settings::rate_limit)
//! holds back skips the rows that would give it a worker. A task whose group is full skips the row that would queue it.
//! If a task's [weight](TaskBuilder::weight) does not fit, the rejection policy applies at once. While the pool is
//! [shedding](Shedding), a `run` that would be queued may be rejected instead.
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `tracing` | Each task runs in the span and under the subscriber of the code that submitted it. A periodic task keeps the subscriber but not the span. [`Builder::carry_spans`] turns this off |
//! | `tokio` | Each task runs in the runtime context of the code that submitted it, so `tokio::spawn` and `Handle::current` work |
//! | `serde` | `Serialize` for [`Stats`] and the states; both directions for [`Settings`] |
//! | `tower` | `PoolHandle::service`, a blocking function as a tower `Service` |
#![cfg_attr(docsrs, feature(doc_cfg))]

mod batch;
#[cfg(doctest)]
mod compile_fail;
mod completion;
mod executor;
mod map;
mod pool;
mod queue;
mod rate;
mod run;
mod schedule;
mod scope;
#[cfg(feature = "tower")]
mod service;
mod settings;
mod stats;
mod sync;
mod task;
mod task_builder;
mod task_set;
mod text;

pub use batch::InvokeError;
pub use executor::{Executor, ExecutorExt, ExecutorService};
pub use map::Map;
pub use pool::{
    Builder, Idle, Offer, PoolHandle, RunState, ShutdownReport, TaskInfo, TaskOutcome, Terminated, ThreadPool, Worker,
    WorkerLocal,
};
#[doc(hidden)]
pub use pool::{job_queues, operators};
pub use queue::{Order, Ticket, WorkQueue};
pub use rate::Rate;
pub use run::Run;
pub use schedule::{PeriodicHandle, Repeat};
pub use scope::{Scope, ScopedHandle};
#[cfg(feature = "tower")]
pub use service::PoolService;
pub use settings::{Ceilings, Change, ConfigError, Growth, Rejection, Settings, Shedding, ThreadPriority};
pub use stats::{Accuracy, GroupInfo, Histogram, Stats, TaskId, TaskTimings, Timings, WorkerInfo, WorkerState};
#[cfg(threadworks_loom)]
#[doc(hidden)]
pub use sync::advance_time;
pub use task::{
    CancelGuard, Cancelled, Canceller, Panic, RejectReason, Rejected, RunError, Task, TaskError, TaskHandle,
    is_cancelled, on_cancel, sleep,
};
pub use task_builder::TaskBuilder;
pub use task_set::TaskSet;
