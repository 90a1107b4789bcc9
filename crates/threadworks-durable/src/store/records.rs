//! What a store reports about its jobs.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};

use crate::job::JobId;

/// A store's counts at one moment, across every process that uses it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreStats {
    /// Stored jobs that have neither succeeded nor become dead letters: waiting, running and delayed.
    pub backlog: u64,
    /// The part of the backlog that a consumer holds. That includes a dead consumer's jobs until they are taken over.
    pub running: u64,
    /// The part of the backlog that waits out its delay or a backoff, or for a release that can decode it.
    pub delayed: u64,
    /// How long the oldest job of the backlog has been stored.
    pub oldest_age: Option<Duration>,
    /// How long the job that has waited longest for a worker has done so. A job that runs, is delayed or is behind
    /// another of its key is not waiting for one, so this is the figure that shows consumers to be stopped or too few.
    ///
    /// It is `None` while the queue is paused, and afterwards counts from no earlier than the resume.
    pub oldest_due_age: Option<Duration>,
    /// Jobs in the dead-letter list.
    pub dead_letters: u64,
    /// When the newest job in the dead-letter list was given up on.
    pub last_dead_letter_at: Option<SystemTime>,
    /// Whether the queue is [paused](crate::Store::pause).
    pub is_paused: bool,
    /// Whether jobs are due and no process consumes the queue. On a server, a consumer counts for 10 s after its last
    /// call.
    pub lacks_consumer: bool,
}

impl StoreStats {
    /// The part of the backlog that waits for a worker, or for an earlier job of its key.
    pub fn waiting(&self) -> u64 {
        self.backlog.saturating_sub(self.running + self.delayed)
    }
}

/// What a store knows of one queue, before the rules that hold for every store are applied.
#[derive(Default)]
pub(crate) struct Reading {
    /// Its `oldest_due_age` takes no account of a pause, and `lacks_consumer` is not set.
    pub stats: StoreStats,
    /// `None` if the store cannot tell.
    pub has_consumer: Option<bool>,
    /// How long ago the last pause ended.
    pub since_resume: Option<Duration>,
}

impl Reading {
    /// A server remembers every name that was ever used, also by mistake.
    pub fn is_in_use(&self) -> bool {
        self.stats.backlog + self.stats.dead_letters > 0 || self.stats.is_paused || self.has_consumer == Some(true)
    }

    pub fn into_stats(self) -> StoreStats {
        let Self { stats, has_consumer, since_resume } = self;
        let waited = stats.oldest_due_age.filter(|_| !stats.is_paused);
        StoreStats {
            lacks_consumer: stats.oldest_due_age.is_some() && has_consumer == Some(false),
            oldest_due_age: waited.map(|age| age.min(since_resume.unwrap_or(Duration::MAX))),
            ..stats
        }
    }
}

/// Where a job stands. It prints and serializes in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JobStatus {
    /// It waits for a worker, or for an earlier job of its key.
    Waiting,
    /// It waits out its delay or a backoff.
    Delayed,
    /// A consumer has claimed it.
    Running,
    /// It is a [`DeadLetter`].
    Dead,
    /// Its handler has succeeded. Only a store that [keeps outcomes](crate::StoreOptions::keep_outcomes) says so.
    Succeeded,
    /// It was [cancelled](crate::Store::cancel). Only a store that keeps outcomes says so.
    Cancelled,
}

impl JobStatus {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Delayed => "delayed",
            Self::Running => "running",
            Self::Dead => "dead",
            Self::Succeeded => "succeeded",
            Self::Cancelled => "cancelled",
        }
    }

    pub(crate) fn from_stored(text: &str) -> Option<Self> {
        let all = [Self::Waiting, Self::Delayed, Self::Running, Self::Dead, Self::Succeeded, Self::Cancelled];
        all.into_iter().find(|status| status.as_str() == text)
    }
}

impl Serialize for JobStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl fmt::Display for JobStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A job of the backlog, as [`Store::jobs`](crate::Store::jobs) lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredJob {
    /// The id that `enqueue` returned.
    pub id: JobId,
    /// The job's JSON.
    pub payload: String,
    /// How many runs were begun.
    pub attempts: u32,
    /// The [key](crate::JobBuilder::key) that keeps it in order.
    pub key: Option<String>,
    /// When it was stored.
    pub stored_at: SystemTime,
    /// When it is due, if that is yet to come.
    pub due_at: Option<SystemTime>,
}

/// How this process's runs of a store's jobs have ended, since the store was opened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcomes {
    /// Runs whose handler returned `Ok`.
    pub succeeded: u64,
    /// Runs that ended in an error, a panic or a timeout, other than those that a shutdown asked to cancel.
    pub failed: u64,
    /// The failed runs after which the job runs again.
    pub retried: u64,
    /// Jobs that were given up on, for any cause.
    pub dead_lettered: u64,
}

/// A job that was given up on. It stays in the store until it is retried or purged.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The id that `enqueue` returned.
    pub id: JobId,
    /// The job's JSON.
    pub payload: String,
    /// How many runs were begun.
    pub attempts: u32,
    /// Why it was given up on.
    pub cause: DeathCause,
    /// The last error or panic message, cut to 2,000 bytes.
    pub error: String,
    /// When it was given up on.
    pub died_at: SystemTime,
}

/// Why a job became a dead letter. It prints in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeathCause {
    /// The handler returned an error or timed out on the last attempt, or returned [`Permanent`](crate::Permanent).
    Failed,
    /// The handler panicked on the last attempt.
    Panicked,
    /// The stored JSON is damaged, or has fitted no consumer's job type for the
    /// [grace period](crate::QueueBuilder::undecodable_grace).
    Undecodable,
    /// The process kept dying while the job ran, even when the job was started alone.
    Crashed,
}

impl DeathCause {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Panicked => "panicked",
            Self::Undecodable => "undecodable",
            Self::Crashed => "crashed",
        }
    }

    pub(crate) fn from_stored(text: &str) -> Self {
        let others = [Self::Panicked, Self::Undecodable, Self::Crashed];
        others.into_iter().find(|cause| cause.as_str() == text).unwrap_or(Self::Failed)
    }
}

impl fmt::Display for DeathCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
