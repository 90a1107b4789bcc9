//! A job's ordinary way through the backlog: in, and out to a worker.

use super::Backlog;
use crate::queue::groups::Turn;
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
    fn watch_deadline(&mut self, job: &Job, place: Place) {
        if job.expires() != Stamp::NEVER {
            self.deadlines.insert((job.expires(), place));
        }
    }

    fn forget_deadline(&mut self, job: &Job, place: Place) {
        if job.expires() != Stamp::NEVER {
            self.deadlines.remove(&(job.expires(), place));
        }
    }

    pub(super) fn note_departure(&mut self, job: &Job, place: Place) {
        self.forget_deadline(job, place);
        self.ages.remove(job);
    }

    /// The job is about to wait for `key`.
    pub fn add_behind_key(&mut self, job: &Job, key: KeyId) {
        let rank = self.order.rank(job);
        self.watch_deadline(job, Place { area: Area::BehindKey(key), rank });
        if let Some(group) = job.group_name() {
            self.groups.add_behind_key(group, rank, key);
        }
    }

    /// The job has stopped waiting for `key`.
    pub fn remove_behind_key(&mut self, job: &Job, key: KeyId) {
        let rank = self.order.rank(job);
        self.forget_deadline(job, Place { area: Area::BehindKey(key), rank });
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

    /// A job that had one of this group's threads has ended.
    pub fn release_group(&mut self, group: KeyId) {
        self.groups.release(group);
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
        self.watch_deadline(&job, place);
        self.ages.add(&job);
        self.groups.note_arrival(job.serial);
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
            None if self.is_a_groups_turn() => self.groups.pop()?,
            None => self.pop_queue()?,
        };
        self.note_departure(&job, place);
        self.note_start();
        Some(job)
    }

    /// The jobs without a group are one party, which takes turns with the groups.
    fn is_a_groups_turn(&self) -> bool {
        let Some(groups_turn) = self.groups.next_turn() else { return false };
        self.first_in_queue().is_none_or(|Rank { priority, serial }| {
            groups_turn < Turn { priority, since: (serial, 0).max(self.queue_served_at) }
        })
    }

    fn pop_queue(&mut self) -> Option<(Place, Job)> {
        self.queue_served_at = self.groups.next_moment();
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
