//! The count of a queue's tasks in the pool, and of those among them that wait for the dispatcher to bring a job.

use std::collections::VecDeque;
use std::time::Duration;

use threadworks::Settings;

use crate::store::backend::Claim;

const MOST_THREADS: usize = 10_000;
/// After a job as short as this, a worker would lose much of its time if it had to wait for the feeder.
const SHORT_JOB: Duration = Duration::from_millis(10);

/// Names a worker's request for a job. Numbers rise in the order of asking.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RequestNumber(u64);

/// A job on its way to the worker that asked for one.
pub(super) type Handover = (oneshot::Sender<Claim>, Claim);

#[derive(Default)]
pub(super) struct Permits {
    threads: usize,
    /// The queue's own limit on the jobs that run at once.
    max_running: Option<usize>,
    /// How many may wait in the pool's queue while jobs are short.
    spare: usize,
    last_job_was_short: bool,
    /// Those for stored jobs that have no job yet, including those that have asked for one.
    without_job: usize,
    running: usize,
    requests: VecDeque<(RequestNumber, oneshot::Sender<Claim>)>,
    last_request: RequestNumber,
}

impl Permits {
    pub fn new(max_running: Option<usize>) -> Self {
        Self { max_running, ..Self::default() }
    }

    /// Follows the pool's size, and says whether there is room for more than before. At least half of the pool's queue
    /// is left to other work.
    pub fn fit_to(&mut self, settings: &Settings) -> bool {
        let before = self.most();
        self.threads = settings.max_threads.min(MOST_THREADS);
        self.spare = self.threads.min(settings.queue_capacity / 2);
        self.most() > before
    }

    /// The most that the pool is ever given.
    pub fn most(&self) -> usize {
        (self.threads + self.spare).max(1)
    }

    /// Whether to offer one more, when `startable` stored jobs could start and `in_memory` wait under permits of their
    /// own.
    pub fn wants_another(&self, startable: usize, in_memory: usize) -> bool {
        let spare = if self.last_job_was_short { self.spare } else { self.spare.min(1) };
        self.without_job < startable
            && self.without_job + self.running + in_memory < self.threads + spare
            && self.is_below_max_running(in_memory)
    }

    /// Any permit may come to run a job, so the limit on running jobs is one on permits.
    pub fn is_below_max_running(&self, in_memory: usize) -> bool {
        self.max_running.is_none_or(|most| self.without_job + self.running + in_memory < most)
    }

    pub fn running(&self) -> usize {
        self.running
    }

    pub fn note_offered(&mut self) {
        self.without_job += 1;
    }

    pub fn note_ended_without_job(&mut self) {
        self.without_job -= 1;
    }

    pub fn note_stored_job_started(&mut self) {
        self.without_job -= 1;
        self.running += 1;
    }

    pub fn note_unstored_job_started(&mut self) {
        self.running += 1;
    }

    pub fn note_job_ended(&mut self, run_time: Duration) {
        self.running -= 1;
        self.last_job_was_short = run_time < SHORT_JOB;
    }

    /// Whether one for a stored job has yet to be run by a worker.
    pub fn any_waits_for_worker(&self) -> bool {
        self.without_job > self.requests.len()
    }

    /// How many workers wait for a job.
    pub fn asking(&self) -> usize {
        self.requests.len()
    }

    pub fn last_request(&self) -> RequestNumber {
        self.last_request
    }

    pub fn ask_for_job(&mut self) -> (RequestNumber, oneshot::Receiver<Claim>) {
        let (request, answer) = oneshot::channel();
        self.last_request.0 += 1;
        self.requests.push_back((self.last_request, request));
        (self.last_request, answer)
    }

    /// Drops the requests up to this one, which tells their workers that there is no job.
    pub fn refuse_requests_through(&mut self, last: RequestNumber) {
        self.requests.retain(|(number, _)| *number > last);
    }

    pub fn refuse_all_requests(&mut self) {
        self.requests.clear();
    }

    /// Pairs the oldest requests with the jobs that `next_job` gives, and counts those as running.
    pub fn answer_requests(&mut self, mut next_job: impl FnMut() -> Option<Claim>) -> Vec<Handover> {
        let claims: Vec<Claim> = std::iter::from_fn(&mut next_job).take(self.requests.len()).collect();
        self.without_job -= claims.len();
        self.running += claims.len();
        self.requests.drain(..claims.len()).map(|(_, request)| request).zip(claims).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_jobs_keep_more_than_one_task_waiting_in_the_pool() {
        for (threads, capacity, with_long_jobs, with_short_jobs) in
            [(4, 1024, 5, 8), (4, 4, 5, 6), (4, 0, 4, 4), (usize::MAX, usize::MAX, 10_001, 20_000)]
        {
            let (mut permits, mut settings) = (Permits::default(), Settings::default());
            (settings.max_threads, settings.queue_capacity) = (threads, capacity);
            permits.fit_to(&settings);
            for (run_time, expected) in [(SHORT_JOB, with_long_jobs), (Duration::ZERO, with_short_jobs)] {
                permits.note_unstored_job_started();
                permits.note_job_ended(run_time);
                while permits.wants_another(usize::MAX, 0) {
                    permits.note_offered();
                }
                assert_eq!(permits.without_job, expected, "{settings:?}");
            }
        }
    }
}
