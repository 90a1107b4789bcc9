//! A job's ordinary way through the backlog: in, and out to a worker.

use super::Backlog;
use crate::queue::Standing;
use crate::queue::line::eviction_order;
use crate::sync::Stamp;
use crate::task::{Area, Job, KeyId, Place, Rank};

/// Whether a job has a worker to go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// An idle worker is on its way. In the backlog, the job keeps that worker whatever arrives meanwhile.
    IdleWorker,
    /// A worker was started for it, so it goes before the jobs that wait.
    NewWorker,
    Waits,
}

impl Backlog {
    /// Lists the job by its deadline and for its weight, if it has either.
    fn index(&mut self, job: &Job, place: Place) {
        if job.expires() != Stamp::NEVER {
            self.deadlines.insert((job.expires(), place));
        }
        if job.needs().weight > 0 {
            self.weighted.insert(eviction_order(self.order.rank(job)), (place, job.needs()));
        }
    }

    fn unindex(&mut self, job: &Job, place: Place) {
        if job.expires() != Stamp::NEVER {
            self.deadlines.remove(&(job.expires(), place));
        }
        if job.needs().weight > 0 {
            self.weighted.remove(&eviction_order(self.order.rank(job)));
        }
    }

    pub(super) fn note_departure(&mut self, job: &Job, place: Place) {
        self.unindex(job, place);
        self.ages.remove(job);
    }

    /// The job is about to wait for `key`.
    pub fn add_behind_key(&mut self, job: &Job, key: KeyId) {
        let rank = self.order.rank(job);
        self.index(job, Place { area: Area::BehindKey(key), rank });
        if let Some(group) = job.group_name() {
            self.groups.add_behind_key(group, rank, key);
        }
    }

    /// The job has stopped waiting for `key`.
    pub fn remove_behind_key(&mut self, job: &Job, key: KeyId) {
        let rank = self.order.rank(job);
        self.unindex(job, Place { area: Area::BehindKey(key), rank });
        if let Some(group) = job.needs().group {
            self.groups.remove_behind_key(group, rank);
        }
    }

    /// Gives one of its group's threads to a job that does not wait in the group's line.
    pub fn occupy_group(&mut self, job: &Job) {
        if let Some(group) = job.group_name() {
            self.groups.occupy(group);
        }
    }

    /// What a job that is about to be queued would wait behind, if no job is in the fast queue.
    pub fn standing(&self, job: &Job, now: Stamp) -> Standing {
        self.groups.standing(job.needs().group, Rank { serial: u64::MAX, ..self.order.rank(job) }, &self.queue, now)
    }

    /// Takes a job that has its key, to be run as soon as its group, the rate and a worker allow.
    pub fn push(&mut self, job: Job, placement: Placement) {
        let (rank, group) = (self.order.rank(&job), job.group_name());
        // In order of arrival a job is ahead already if it found an idle worker, as no job waits while one is idle.
        let is_in_order = self.custom.is_none() && rank == Rank::of_serial(job.serial);
        let place = match (placement, group) {
            (Placement::Waits, Some(group)) => Place { area: Area::Group(group.id), rank },
            (Placement::Waits, None) => Place { area: Area::Queue, rank },
            (Placement::IdleWorker, None) if is_in_order => Place { area: Area::Queue, rank },
            _ => Place { area: Area::Ahead, rank: Rank::of_serial(job.serial) },
        };
        job.set_place(place);
        self.index(&job, place);
        self.ages.add(&job);
        if place.area == Area::Ahead {
            self.occupy_group(&job);
            self.ahead.insert(place.rank, job);
        } else if let Some(group) = group {
            self.groups.push(group, rank, job);
        } else {
            if let Some(custom) = &mut self.custom {
                custom.push(&job);
            }
            self.queue.insert(rank, job);
        }
    }

    /// The rank of the first job in the queue, which has those without a group.
    pub fn first_in_queue(&self) -> Option<Rank> {
        self.queue.keys().next().copied()
    }

    /// Takes the next runnable job. It keeps what it needs until it is released.
    pub fn pop(&mut self) -> Option<Job> {
        if self.runnable() == 0 {
            return None;
        }
        let (place, job) = match self.ahead.pop_first() {
            Some((rank, job)) => (Place { area: Area::Ahead, rank }, job),
            None if self.is_the_queues_turn() => self.pop_queue()?,
            None => self.groups.pop()?,
        };
        self.note_departure(&job, place);
        self.note_start();
        Some(job)
    }

    fn is_the_queues_turn(&mut self) -> bool {
        self.first_in_queue().is_some_and(|first| self.groups.give_turn_to_ungrouped(first))
    }

    fn pop_queue(&mut self) -> Option<(Place, Job)> {
        let (rank, job) = match &mut self.custom {
            Some(custom) => custom.pop(&mut self.queue)?,
            None => self.queue.pop_first()?,
        };
        Some((Place { area: Area::Queue, rank }, job))
    }

    pub(super) fn note_start(&mut self) {
        if self.pace.is_limited() {
            self.pace.note_start(Stamp::now(), self.demand());
        }
    }
}
