//! A durable job queue in front of a threadworks pool.
//!
//! A job is a serde type. It is stored before [`enqueue`](Producer::enqueue) returns, runs on the pool as the pool has
//! room, and leaves the store only when its handler has succeeded. Delivery is at least once. A job that keeps failing
//! becomes a [`DeadLetter`].
//!
//! The [`Store`] is a SQLite file, or a Redis or PostgreSQL server that many machines share. A job can be
//! [delayed, unique or in order by key](JobBuilder). Trouble in the background is reported through `tracing`, or
//! through `log` in a program with no subscriber, and each run of a handler is inside a span named `job`.
//!
//! A process that is killed repeats the jobs that it was running, so a handler should tell a repeat by
//! [`Delivery::id`]. On SIGTERM, give the queues and their pools to a [`Shutdown`]. A process that only adds jobs needs
//! a [`Producer`] and no pool. On PostgreSQL, `JobBuilder::to_sql` adds a job in your own transaction, and so does the
//! SQL function `threadworks.enqueue(queue, job)` from any client.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `sqlite`, on by default | The SQLite store, with SQLite compiled in |
//! | `recurring`, on by default | `QueueBuilder::recurring`, with cron expressions and time zones |
//! | `redis` | The Redis store, with TLS |
//! | `postgres` | The PostgreSQL store, with TLS |
//! | `tokio` | `QueueBuilder::start_async`, for async handlers |
//!
//! ```
//! use std::time::Duration;
//!
//! use threadworks::ThreadPool;
//! use threadworks_durable::{Queue, Store};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Invoice {
//!     order: u64,
//! }
//!
//! # let dir = tempfile::tempdir()?;
//! # let path = dir.path().join("invoices.db");
//! let pool = ThreadPool::builder().threads(4).build()?;
//! let store = Store::open(path)?;
//! let queue = Queue::builder(&store).start(&pool, |invoice: Invoice, delivery| {
//!     println!("billing order {} (job {}, attempt {})", invoice.order, delivery.id(), delivery.attempt());
//!     Ok(())
//! })?;
//!
//! queue.enqueue(Invoice { order: 7 })?;
//! assert!(queue.wait_empty(Duration::from_secs(60)));
//! queue.shutdown()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]
// Only `threadworks-ops` builds this crate with no store, since it leaves that choice to the program.
#![cfg_attr(
    not(any(feature = "sqlite", feature = "redis", feature = "postgres")),
    expect(dead_code, unused_variables, reason = "no store is there to implement `Backend`")
)]

mod error;
mod job;
mod queue;
mod store;

pub use error::{EnqueueError, Error, ErrorKind, ShutdownError};
pub use job::{Added, JobId};
pub use queue::{
    Delivery, HandlerError, JobBuilder, Mode, Permanent, Producer, Queue, QueueBuilder, RetryAfter, Shutdown,
    Unfinished,
};
pub use store::{DeadLetter, DeathCause, JobStatus, Outcomes, Store, StoreOptions, StoreStats, StoredJob, list_queues};
#[cfg(feature = "postgres")]
pub use store::{SqlEnqueue, postgres_schema};
