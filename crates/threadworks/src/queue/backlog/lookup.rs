//! Finding a job wherever it waits, and taking it out of its turn.

use super::Backlog;
use crate::queue::line::{first_victim, victim};
use crate::task::{Area, Header, Job, Needs, Place};

impl Backlog {
    /// Where this very task waits, if that is in the backlog.
    pub fn find(&self, task: &Header) -> Option<Place> {
        let place @ Place { area, rank } = task.place()?;
        let found = match area {
            Area::HandedOver | Area::BehindKey(_) => None,
            Area::Ahead => self.ahead.get(&rank),
            Area::Queue => self.queue.get(&rank),
            Area::Group(group) => self.groups.get(group, rank),
            Area::Expired => self.expired.get(&rank),
            Area::GivenUp => self.given_up.get(&rank),
        };
        found?.is(task).then_some(place)
    }

    /// Removes a job to be run out of its turn, unless something holds it back. It keeps what it needs.
    pub fn take_if_startable(&mut self, place: Place) -> Option<Job> {
        let is_ready = match place.area {
            Area::Ahead | Area::Queue => true,
            Area::Group(group) => self.groups.has_spare_thread(group),
            _ => false,
        };
        if !is_ready || self.pace.allowance() == 0 {
            return None;
        }
        let job = self.remove(place)?;
        self.occupy_group(&job);
        self.note_start();
        Some(job)
    }

    /// Removes a job, and takes it off its group's counts. If it had been given its key, that stays busy.
    pub fn remove(&mut self, place @ Place { area, rank }: Place) -> Option<Job> {
        let job = match area {
            Area::HandedOver | Area::BehindKey(_) => return None,
            Area::Expired | Area::GivenUp => return self.line_to_drop(area).remove(&rank),
            Area::Ahead => self.ahead.remove(&rank)?,
            Area::Queue => self.queue.remove(&rank)?,
            Area::Group(group) => self.groups.remove(group, rank)?,
        };
        match (area, job.needs().group, &mut self.custom) {
            (Area::Ahead, Some(group), _) => self.groups.release(group),
            (Area::Queue, _, Some(custom)) => custom.remove(&job),
            _ => {}
        }
        self.note_departure(&job, place);
        Some(job)
    }

    /// The job for `DiscardOldest` to evict. The first `spoken_for` runnable jobs have workers on their way.
    pub fn victim(&mut self, spoken_for: usize) -> Option<Place> {
        let in_queue = victim(&self.queue, spoken_for.saturating_sub(self.ahead.len())).map(|(oldest, _)| {
            let chosen = self.custom.as_mut().and_then(|custom| custom.victim(&self.queue));
            Place { area: Area::Queue, rank: chosen.unwrap_or(oldest) }
        });
        let ahead = || victim(&self.ahead, spoken_for).map(|(rank, _)| Place { area: Area::Ahead, rank });
        first_victim([in_queue.or_else(ahead), self.groups.victim()])
    }

    pub fn weighted_victims(&self) -> impl Iterator<Item = (Place, Needs)> {
        self.weighted.values().copied()
    }

    /// Removes every job that has its key, in the order in which they would have started without limits.
    pub fn drain(&mut self) -> Vec<Job> {
        let (pace, thread_limit) = (std::mem::take(&mut self.pace), self.groups.set_thread_limit(usize::MAX));
        let jobs: Vec<_> = std::iter::from_fn(|| self.pop()).collect();
        for group in jobs.iter().filter_map(|job| job.needs().group) {
            self.groups.release(group);
        }
        self.pace = pace;
        self.groups.set_thread_limit(thread_limit);
        jobs
    }
}
