//! Telling the [shedding rule](crate::pool::shedding) what it needs to know, and acting on its answer.
//!
//! When a caller times out or disconnects, its `run` future is dropped unanswered. The future then reports how long it
//! waited, and the worker's status shows how long the task has run. The clock is read for this only after the first
//! caller has left while tasks were queued, so a pool whose callers never do that pays nothing.
//!
//! The rule turns those reports into a *patience*. It then decides each `run` that the admission table would queue,
//! from a [`Forecast`] of the task's wait.
//!
//! While the pool is shedding, every task enters, starts and ends under the lock, so that all are seen and timed.

use std::time::Duration;

use super::{Caller, Dispatch, Submission};
use crate::pool::shedding::{Forecast, GiveUp};
use crate::queue::Standing;
use crate::settings::{Rejection, Shedding};
use crate::sync::Stamp;
use crate::task::{Header, Job, KeyName, WhenFull};

impl Dispatch {
    pub(super) fn may_shed(&self) -> bool {
        let would_wait = matches!(self.settings.rejection, Rejection::Block | Rejection::CallerRuns);
        self.settings.shedding == Shedding::Adaptive && !would_wait
    }

    /// The caller of a `run` gives up on its task, for which it has waited at least since this time. Says whether that may
    /// lead to shedding.
    pub fn note_give_up(&mut self, task: &Header, since: Stamp) -> bool {
        if !self.may_shed() {
            return false;
        }
        let (now, counts) = (Stamp::now(), self.counts());
        let ran = self.roster.statuses().find_map(|worker| worker.start_of(task)).map(|start| now.since(start));
        let (queued, active) = (counts.queued(), counts.active());
        let give_up = GiveUp { waited: now.since(since), ran, queued, active, ended: self.tasks_run() };
        if let Some(task_time) = self.shedder.note_give_up(now, give_up) {
            self.backlog.groups.assume_task_time(task_time);
        }
        queued > 0
    }

    /// Ends the shedding if its time has come.
    pub(super) fn review_shedding(&mut self) {
        if self.is_shedding() {
            self.shedder.note_queue(Stamp::now(), self.counts().queued() > 0);
            self.move_jobs_to_backlog(usize::MAX);
        }
    }

    /// Whether to refuse this job, which the admission table would have wait.
    pub(super) fn sheds(&mut self, job: &Job, submission: &Submission) -> bool {
        let is_concerned = submission.caller == Caller::Future && submission.when_full == WhenFull::Policy;
        let party = || job.group_name().map_or(u64::MAX, KeyName::fingerprint);
        is_concerned && self.is_shedding() && self.shedder.refuses(party(), self.forecast(job))
    }

    /// By the slowest of the lines that the job would be in: its key's, its group's and that of the parties.
    fn forecast(&self, job: &Job) -> Forecast {
        let (needs, workers) = (job.needs(), self.roster.workers().clamp(1, self.settings.max_threads) as f64);
        let Standing { ahead, running, task_time, parties } = self.backlog.standing(job, Stamp::now());
        let rate = self.settings.rate_limit.map_or(Duration::ZERO, |rate| rate.interval());
        let most_threads =
            if needs.group.is_some() { workers.min(self.settings.group_threads as f64) } else { workers };
        let threads = (workers / parties as f64).max(running as f64).min(most_threads);
        let line = |ahead, interval| Forecast { task_time, ahead, interval };
        let lines = [
            line(needs.key.map_or(0, |key| self.front.keys.tasks_of(key).saturating_sub(1)), task_time),
            line(ahead, task_time.div_f64(threads).max(rate)),
            // So many parties may each have a single task waiting that no party's own line is long.
            line(parties.saturating_sub(workers as usize), task_time.div_f64(workers).max(rate)),
        ];
        lines.into_iter().max_by_key(|line| line.interval.as_nanos() * line.ahead as u128).expect("there are lines")
    }
}
