//! What a job queue reports of itself.

use std::time::{Duration, SystemTime};

/// A job queue's figures, for [`Ops::register_job_queue`](crate::Ops::register_job_queue).
///
/// Make one with [`new`](Self::new), and then set whichever other fields the queue knows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobQueueStats {
    /// Jobs that wait to be run.
    pub backlog: u64,
    /// The age of the oldest of them.
    pub oldest_age: Option<Duration>,
    /// Jobs that were given up on.
    pub dead_letters: u64,
    /// How long the longest-waiting job that could run now has waited. The alarm and the alert rule read this.
    pub oldest_due_age: Option<Duration>,
    /// When the newest dead letter was given up on. With it, the alarm also sees a dead letter that came just before
    /// the queue was registered, or while others were purged.
    pub last_dead_letter_at: Option<SystemTime>,
    /// How the runs of jobs in this process have ended.
    pub outcomes: Option<JobOutcomes>,
    /// The part of the backlog that is being run, by any process.
    pub running: Option<u64>,
    /// The part of the backlog that is not yet due.
    pub delayed: Option<u64>,
    /// Whether someone has paused it. Its jobs then wait for no worker, and raise no alarm.
    pub is_paused: bool,
    /// Whether jobs are due and no process consumes them.
    pub lacks_consumer: bool,
}

impl JobQueueStats {
    /// Gathers the three main figures. Every waiting job is taken to be due.
    pub fn new(backlog: u64, oldest_age: Option<Duration>, dead_letters: u64) -> Self {
        Self { backlog, oldest_age, dead_letters, oldest_due_age: oldest_age, ..Self::default() }
    }

    /// How long a job has waited for a worker.
    pub(crate) fn due_wait(&self) -> Option<Duration> {
        self.oldest_due_age.filter(|_| !self.is_paused)
    }

    /// The part of the backlog that is neither running nor delayed.
    #[cfg(feature = "server")]
    pub(crate) fn waiting(&self) -> Option<u64> {
        Some(self.backlog.saturating_sub(self.running?).saturating_sub(self.delayed?))
    }
}

/// Counts of runs since this process began to run the queue's jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobOutcomes {
    /// Runs that succeeded.
    pub succeeded: u64,
    /// Runs that returned an error or panicked.
    pub failed: u64,
    /// Those of the failed runs whose job will run again.
    pub retried: u64,
}
