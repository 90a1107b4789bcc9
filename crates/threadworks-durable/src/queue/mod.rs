//! Running a store's jobs on a pool. `shared` explains how the parts work together.

#[cfg(feature = "tokio")]
mod async_handler;
mod builder;
mod consumer;
#[cfg(feature = "recurring")]
mod cron;
mod delivery;
mod dispatcher;
mod feeder;
mod handler;
mod job_builder;
mod outage;
mod outbox;
mod permit;
mod permits;
mod poison;
mod prefetch;
mod producer;
#[cfg(feature = "recurring")]
mod recurring;
mod retry;
mod running;
#[cfg(feature = "recurring")]
mod schedule;
mod shared;
mod shutdown;
mod state;
mod store_view;
mod tasks;
mod thread;
mod undecodable;
mod unstored;
mod verdict;

pub use builder::{Mode, QueueBuilder};
pub use delivery::Delivery;
pub use job_builder::JobBuilder;
pub use producer::Producer;
pub use running::Queue;
pub use shutdown::{Shutdown, Unfinished};
pub use verdict::{HandlerError, Permanent, RetryAfter};
