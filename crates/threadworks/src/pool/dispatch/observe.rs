//! What the dispatch reports about the pool.

use super::Dispatch;
use crate::queue::WaitingGroup;
use crate::stats::{Accuracy, Stats};
use crate::sync::Stamp;
use crate::task::KeyId;

impl Dispatch {
    pub fn stats(&mut self) -> Stats {
        self.review_shedding();
        let (completed, counts) = (self.tally.completed + self.front.gate.completed(), self.counts());
        // Jobs are without any worker only while no thread can be started for them. Unless a limit has held them back,
        // they are due jobs, which have not yet been given room in the queue.
        let stranded = if counts.workers == 0 && !self.settings.holds_tasks_back() { counts.queued() } else { 0 };
        Stats {
            workers: counts.workers,
            largest: self.roster.largest(),
            active: counts.active(),
            queued: counts.queued() - stranded,
            blocked: self.blocked.len(),
            scheduled: self.backlog.scheduled.len() + stranded,
            patience: self.shedder.patience(),
            weight: self.weights.total(),
            accepted: self.tally.accepted + self.gate.admitted(),
            completed,
            ..self.tally
        }
    }

    pub fn groups_after(&self, last: Option<KeyId>, most: usize) -> Vec<WaitingGroup> {
        self.backlog.groups.after(last).take(most).collect()
    }

    pub fn timed_since(&self) -> Option<Stamp> {
        self.timed_since
    }

    /// With timing on, since when the oldest task that is queued or blocked is known to have waited.
    pub fn oldest_waiting(&mut self) -> Option<(Stamp, Accuracy)> {
        let (timed_since, mut oldest) = (self.timed_since?, [self.blocked.oldest(), None, None]);
        if self.counts().queued() > 0 {
            oldest[1] = self.front.keys.oldest();
            self.move_jobs_to_backlog(1);
            oldest[2] = self.backlog.oldest();
        }
        Some(Accuracy::known_start(oldest.into_iter().flatten().min()?, timed_since))
    }
}
