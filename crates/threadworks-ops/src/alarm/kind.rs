//! The kinds of alarm, with their thresholds and defaults.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::spelling::{expected, read_count, read_duration};

/// What an alarm watches. It displays as its name in the config file, such as `queue_wait`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AlarmKind {
    /// Busy threads.
    Activity,
    /// Queued tasks.
    Backlog,
    /// Tasks rejected or discarded in the last ten seconds.
    Refusals,
    /// The age of the oldest task that is queued or waits for room.
    QueueWait,
    /// How long the longest-running task has run so far.
    LongTask,
    /// A job queue's dead letters of the last ten minutes.
    DeadLetters,
    /// How long a job that is due has waited in a job queue.
    JobWait,
    /// A job queue cannot be read.
    StoreDown,
}

impl AlarmKind {
    pub(crate) const OF_POOLS: [Self; 5] =
        [Self::Activity, Self::Backlog, Self::Refusals, Self::QueueWait, Self::LongTask];
    pub(crate) const OF_JOB_QUEUES: [Self; 3] = [Self::DeadLetters, Self::JobWait, Self::StoreDown];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Activity => "activity",
            Self::Backlog => "backlog",
            Self::Refusals => "refusals",
            Self::QueueWait => "queue_wait",
            Self::LongTask => "long_task",
            Self::DeadLetters => "dead_letters",
            Self::JobWait => "job_wait",
            Self::StoreDown => "store_down",
        }
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::OF_POOLS.into_iter().chain(Self::OF_JOB_QUEUES)
    }

    pub(super) fn is_of_job_queues(self) -> bool {
        Self::OF_JOB_QUEUES.contains(&self)
    }

    pub(super) fn default_rule(self) -> Rule {
        let (threshold, hold) = match self {
            Self::Activity => (Threshold::Percent(90.0), 60),
            Self::Backlog => (Threshold::Percent(80.0), 30),
            Self::Refusals => (Threshold::Count(1), 0),
            Self::QueueWait => (Threshold::Time(Duration::from_secs(5)), 10),
            Self::LongTask => (Threshold::Time(Duration::from_secs(300)), 0),
            Self::DeadLetters => (Threshold::Count(1), 0),
            Self::JobWait => (Threshold::Time(Duration::from_secs(300)), 0),
            Self::StoreDown => (Threshold::Count(1), 30),
        };
        Rule { enabled: true, threshold, hold: Duration::from_secs(hold), silence: Duration::from_secs(600) }
    }

    pub(super) fn read_threshold(self, value: &Value) -> Result<Threshold, String> {
        let percent = || value.as_str()?.trim().strip_suffix('%')?.trim().parse().ok().map(Threshold::Percent);
        let count = || read_count(value).ok().map(Threshold::Count);
        let threshold = match self {
            Self::Activity | Self::Backlog => {
                percent().or_else(count).ok_or_else(|| expected("plain digits, or a share such as \"80%\"", value))?
            }
            Self::Refusals | Self::DeadLetters => Threshold::Count(read_count(value)?),
            Self::QueueWait | Self::LongTask | Self::JobWait => Threshold::Time(read_duration(value)?),
            Self::StoreDown => return Err("this alarm has none; hold is how long the store may be down".to_owned()),
        };
        threshold.validate().map(|()| threshold)
    }
}

impl fmt::Display for AlarmKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Count(usize),
    /// Of `max_threads` for activity, of `queue_capacity` for backlog.
    Percent(f64),
    Time(Duration),
}

impl Threshold {
    /// In the unit of the measure. A share is of `whole`.
    pub(super) fn value(self, whole: usize) -> f64 {
        match self {
            Self::Count(count) => count as f64,
            Self::Percent(share) => (whole as f64 * share / 100.0).ceil(),
            Self::Time(time) => time.as_secs_f64(),
        }
    }

    pub(super) fn validate(self) -> Result<(), String> {
        match self {
            Self::Percent(share) if share > 0.0 && share <= 100.0 => Ok(()),
            Self::Percent(share) => Err(format!("a share must be above 0% and at most 100%, not {share}%")),
            Self::Count(0) | Self::Time(Duration::ZERO) => Err("at zero the alarm would always fire".to_owned()),
            Self::Count(_) | Self::Time(_) => Ok(()),
        }
    }
}

/// One alarm's values in force for one pool or job queue.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub enabled: bool,
    pub threshold: Threshold,
    pub hold: Duration,
    pub silence: Duration,
}
