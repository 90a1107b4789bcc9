//! Jobs that wait for their due time.

use std::collections::BTreeMap;

use crate::sync::Stamp;
use crate::task::{Header, HeldFor, Host, Job, ScheduledJob};

#[derive(Default)]
pub(crate) struct ScheduledJobs {
    /// By due time, and then by a serial that keeps jobs which are due together in order.
    jobs: BTreeMap<(Stamp, u64), ScheduledJob>,
    last_serial: u64,
}

impl ScheduledJobs {
    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    /// The job is due at its `queued_at`.
    pub fn insert(&mut self, job: Job) {
        self.last_serial += 1;
        self.jobs.insert((job.queued_at, self.last_serial), ScheduledJob::new(Job { serial: self.last_serial, ..job }));
    }

    pub fn next_due_time(&self) -> Stamp {
        self.jobs.keys().next().map_or(Stamp::NEVER, |&(due, _)| due)
    }

    /// Removes the job that is due first, if it is due by `time`.
    pub fn pop_due(&mut self, time: Stamp) -> Option<Job> {
        self.jobs.first_entry().filter(|first| first.key().0 <= time)?.remove().claim()
    }

    /// Takes this task's job out, if it waits here. `host` is the task's link to this pool.
    pub fn withdraw(&mut self, task: &Header, host: &dyn Host) -> Option<Job> {
        let job = task.take_job_from(host, HeldFor::DueTime)?;
        self.jobs.remove(&(job.queued_at, job.serial));
        Some(job)
    }
}
