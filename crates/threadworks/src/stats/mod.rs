//! A pool's statistics.

mod groups;
mod histogram;
mod names;
mod timings;
mod workers;

pub use groups::GroupInfo;
pub use histogram::Histogram;
pub(crate) use names::Names;
pub(crate) use timings::{Recorder, Sample};
pub use timings::{TaskTimings, Timings};
pub use workers::{TaskId, WorkerInfo, WorkerState};

use std::time::Duration;

use crate::sync::Stamp;

/// A pool's gauges and counters. They are exact at rest, and may be off by one task for each worker under load.
///
/// With nothing running, queued or scheduled, `accepted` is the sum of the seven outcomes, `completed` to `diverted`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Stats {
    /// Workers, those being started included.
    pub workers: usize,
    /// The most workers there have been at once.
    pub largest: usize,
    /// Workers that have a task or are about to take one.
    pub active: usize,
    /// Accepted tasks that wait for a worker, their key, their group or the rate.
    pub queued: usize,
    /// Tasks that wait for room, and are not yet accepted. That time counts towards a task's wait.
    pub blocked: usize,
    /// Delayed and periodic tasks that are not yet due.
    pub scheduled: usize,
    /// The [weight](crate::TaskBuilder::weight) of the accepted tasks that have not ended.
    pub weight: u64,
    /// While the pool is [shedding](crate::Shedding), how long callers wait before they time out or disconnect.
    pub patience: Option<Duration>,
    /// Calls that returned `Ok`. Each later run of a periodic task counts as one more.
    pub accepted: u64,
    /// Calls that returned `Err`.
    pub rejected: u64,
    /// Calls that found the pool saturated, whatever the policy then did.
    pub saturated: u64,
    /// Calls that were rejected by [shedding](crate::Shedding). Each also counts as saturated and as rejected.
    pub shed: u64,
    /// Tasks that ran and returned, even if they had timed out or were interrupted.
    pub completed: u64,
    /// Tasks that ran and panicked.
    pub panicked: u64,
    /// Tasks cancelled before they started.
    pub cancelled: u64,
    /// Tasks dropped by `Discard` or `DiscardOldest`.
    pub discarded: u64,
    /// Tasks that had not started by their deadline.
    pub expired: u64,
    /// Tasks that `shutdown_now` took from the queue, and those not yet due at either shutdown.
    pub returned: u64,
    /// Tasks that a custom rejection handler took.
    pub diverted: u64,
    /// Tasks whose [timeout](crate::TaskBuilder::timeout) ran out. This is not an outcome: each also
    /// counts as completed or panicked when it ends.
    pub timed_out: u64,
}

/// Whether a time that is still running is known in full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
pub enum Accuracy {
    /// It is the whole time, or there is none.
    #[default]
    Exact,
    /// It began before timing was switched on, so it is a lower bound.
    AtLeast,
}

impl Accuracy {
    /// The time from which to count something that began at `start`, with timing on since `timed_since`.
    pub(crate) fn known_start(start: Stamp, timed_since: Stamp) -> (Stamp, Self) {
        if start < timed_since { (timed_since, Self::AtLeast) } else { (start, Self::Exact) }
    }
}
