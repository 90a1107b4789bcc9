//! A durable job store as a job queue.

use threadworks_durable::Store;

use crate::error::Error;
use crate::job_stats::{JobOutcomes, JobQueueStats};
use crate::jobs::JobQueue;
use crate::ops::Ops;

impl Ops {
    /// Shows a durable store in the metrics, the API and the console, and watches it with the alarms for job queues.
    /// Whoever has a token can pause it there, and read, retry or purge its dead letters.
    ///
    /// Runs are counted for the queues that were built on `store` or on a clone of it. The store stays open until
    /// [`unregister_job_queue`](Self::unregister_job_queue) or the end of this `Ops`.
    ///
    /// # Errors
    ///
    /// As for [`register_job_queue`](Self::register_job_queue).
    pub fn register_store(&self, name: impl Into<String>, store: &Store) -> Result<(), Error> {
        let (status, name, polled) = (&self.status, name.into(), store.clone());
        let read = move || read(&polled).map_err(|error| error.to_string());
        let start = || Ok(JobQueue::start(&name, &status.identity, &status.panics, read)?.of_store(store.clone()));
        status.registry.add_job_queue(&name, start)
    }
}

fn read(store: &Store) -> Result<JobQueueStats, threadworks_durable::Error> {
    let (stats, runs) = (store.stats()?, store.outcomes());
    Ok(JobQueueStats {
        backlog: stats.backlog,
        running: Some(stats.running),
        delayed: Some(stats.delayed),
        oldest_age: stats.oldest_age,
        dead_letters: stats.dead_letters,
        oldest_due_age: stats.oldest_due_age,
        last_dead_letter_at: stats.last_dead_letter_at,
        is_paused: stats.is_paused,
        lacks_consumer: stats.lacks_consumer,
        outcomes: Some(JobOutcomes { succeeded: runs.succeeded, failed: runs.failed, retried: runs.retried }),
    })
}
