//! Finds the right size for a threadworks pool.
//!
//! | You have | Use |
//! | --- | --- |
//! | An estimate of a task's CPU time and waiting time | [`TaskTimes::threads`] and [`queue_capacity`] |
//! | The task | [`Meter`] to measure the two times, or [`LoadTest`] to try sizes |
//! | A live pool whose load changes | [`AutoSizer`] |
//!
//! ```
//! use std::time::Duration;
//! use threadworks_sizing::TaskTimes;
//!
//! let times = TaskTimes::new(Duration::from_millis(2), Duration::from_millis(18))?;
//! assert_eq!(times.threads(8.0)?, 80);
//! # Ok::<(), threadworks_sizing::Error>(())
//! ```
//!
//! # Platforms
//!
//! Only Linux reports how long a thread waited for a CPU, how idle the machine is, and a container's CPU quota.
//! Elsewhere [`TaskTimes::waited_for_cpu`] is `None` and that time counts as waiting, so measure on a quiet machine; and
//! [`AutoSizer`] takes all the CPU time that this process leaves unused to be spare.

#![forbid(unsafe_code)]

mod auto;
mod error;
mod formula;
mod load;
mod meter;
mod synthetic;
mod system;

pub use auto::{AutoSizer, AutoSizerBuilder, AutoSizerState, ImposedBounds};
pub use error::Error;
pub use formula::{TaskTimes, queue_capacity};
pub use load::{Ending, Goal, LoadTest, Measurement, Progress, Recommendation, Report, Verdict};
pub use meter::Meter;
pub use synthetic::SyntheticTask;
pub use system::available_cores;

/// The most threads that live in one pool, and so the largest size that this crate tries or accepts.
pub const MAX_THREADS: usize = 10_000;
