//! Since when some jobs have waited, so that an observer finds the oldest without a scan.

use std::collections::BTreeSet;

use crate::sync::Stamp;
use crate::task::Job;

#[derive(Default)]
pub(super) struct Ages {
    timed: BTreeSet<(Stamp, u64)>,
    untimed: usize,
}

impl Ages {
    pub fn add(&mut self, job: &Job) {
        if job.queued_at == Stamp::UNTIMED {
            self.untimed += 1;
        } else {
            self.timed.insert((job.queued_at, job.serial));
        }
    }

    pub fn remove(&mut self, job: &Job) {
        if job.queued_at == Stamp::UNTIMED {
            self.untimed -= 1;
        } else {
            self.timed.remove(&(job.queued_at, job.serial));
        }
    }

    pub fn oldest(&self) -> Option<Stamp> {
        if self.untimed > 0 { Some(Stamp::UNTIMED) } else { self.timed.first().map(|&(since, _)| since) }
    }
}
