//! Putting an accepted job where it is to wait, and taking it out again: behind its key, in the fast queue or in the
//! backlog.
//!
//! The fast queue cannot be inspected. To compare its first jobs with the backlog's, to evict a job or to find the
//! oldest, the dispatch moves jobs to the backlog, where their serial numbers keep them in order. The dispatch moves
//! all of them if empty entries come to outnumber the jobs.

use std::cmp::Reverse;

use super::Dispatch;
use crate::pool::front::Orders;
use crate::queue::{KeyState, Placement};
use crate::task::{Area, Header, Host, Job, KeyId, Place, QueuedJob, Rank};

impl Dispatch {
    /// The job has its weight from now until it ends.
    pub(super) fn count_accepted(&mut self, job: &Job) {
        self.tally.accepted += 1;
        self.weights.add(job.needs());
    }

    pub(super) fn accept(&mut self, job: Job, placement: Placement) {
        self.count_accepted(&job);
        self.enqueue(job, placement);
    }

    /// Gives the job a place in the pool, whatever the load.
    pub(super) fn enqueue(&mut self, mut job: Job, placement: Placement) {
        job.serial = self.gate.enter();
        self.timer.wake_by(job.expires(), &mut self.chores);
        let (key, mut slot) = (job.needs().key, Some(job));
        if let Some(key) = key {
            self.front.keys.admit(key, &mut slot, |job, state| {
                if state == KeyState::Busy {
                    self.backlog.add_behind_key(job, key);
                }
                true
            });
        }
        if let Some(job) = slot {
            self.push_with_key(job, placement);
        }
    }

    fn push_with_key(&mut self, job: Job, placement: Placement) {
        match self.front.lane_for(&job) {
            Some(lane) if placement != Placement::NewWorker && !self.sees_every_task() => {
                self.front.queue.push(job, lane)
            }
            _ => {
                self.ask_for_tasks();
                self.front.open_lane_for(&job);
                self.backlog.push(job, placement);
            }
        }
    }

    /// Call it before a job goes to the backlog. A worker that pops a later job from the fast queue then brings it here.
    fn ask_for_tasks(&self) {
        self.front.give_orders(Orders { ask_for_tasks: true, ..self.front.orders() });
    }

    /// The job that had `key` has ended: the next one that waits for it goes on.
    pub(super) fn release_key(&mut self, key: KeyId) {
        if let Some(mut job) = self.front.keys.release(key, |_| true, |next| next).flatten() {
            self.backlog.remove_behind_key(&job, key);
            // It goes to the back, so that the tasks of other keys do not wait for all of this one's.
            job.serial = self.gate.new_serial();
            self.push_with_key(job, Placement::Waits);
        }
    }

    /// Moves an entry of the fast queue to the backlog, and says whether it had a job.
    pub(super) fn move_to_backlog(&mut self, mut entry: QueuedJob) -> bool {
        let Some(job) = self.front.queue.claim(&mut entry).map(Job::take) else { return false };
        let newest = self.newest_moved.entry(self.front.lane_for(&job).unwrap_or(0)).or_default();
        *newest = job.serial.max(*newest);
        self.backlog.push(job, Placement::Waits);
        true
    }

    /// Moves at most this many jobs from each lane of the fast queue to the backlog.
    pub(super) fn move_jobs_to_backlog(&mut self, most: usize) {
        for lane in self.front.queue.priorities().collect::<Vec<_>>() {
            self.move_from_lane(lane, most);
        }
    }

    /// It looks at no more entries than there were, since submitters may be adding more as fast as this takes them.
    fn move_from_lane(&mut self, priority: i32, mut most: usize) {
        self.ask_for_tasks();
        for _ in 0..self.front.queue.lane(priority).len() {
            let Some(entry) = (most > 0).then(|| self.front.queue.lane(priority).pop()).flatten() else { return };
            most -= usize::from(self.move_to_backlog(entry));
        }
    }

    /// Sees that no job in the fast queue is to start before the first in the backlog's queue.
    pub(super) fn move_first_to_backlog(&mut self) {
        for priority in self.front.queue.priorities().collect::<Vec<_>>().into_iter().rev() {
            // The lane's own jobs were queued after all that have been moved from it.
            let bound =
                Rank { priority: Reverse(priority), serial: self.newest_moved.get(&priority).copied().unwrap_or(0) };
            if self.backlog.first_in_queue().is_none_or(|first| first > bound) {
                self.move_from_lane(priority, 1);
            }
        }
    }

    /// Removes a job that will not run from this place, if it is the one that `is_wanted`.
    pub(super) fn withdraw(&mut self, place: Place, is_wanted: impl FnOnce(&Job) -> bool) -> Option<Job> {
        let job = match place.area {
            Area::Expired | Area::GivenUp => return self.backlog.remove(place),
            Area::BehindKey(key) => {
                let job = self.front.keys.remove(key, place.rank, is_wanted)?;
                self.backlog.remove_behind_key(&job, key);
                job
            }
            _ => self.backlog.remove(place)?,
        };
        self.give_up_place(&job, place.area);
        Some(job)
    }

    /// Frees the place of a job that has left this area and will not run. If it had its key, the key passes on.
    pub(super) fn give_up_place(&mut self, job: &Job, area: Area) {
        self.gate.leave();
        if let Some(key) = job.needs().key.filter(|_| area.has_key()) {
            self.release_key(key);
        }
        self.blocked.by_needs.reconsider(job.needs());
    }

    /// Takes this task's job out of the fast queue, if it is there. It still has its place and its key.
    pub(super) fn take_from_fast_queue(&mut self, task: &Header, host: &dyn Host) -> Option<Job> {
        let job = self.front.queue.withdraw(task, host)?;
        if self.front.queue.has_too_many_empty_entries() {
            self.move_jobs_to_backlog(usize::MAX);
            self.front.queue.open_lanes().for_each(|lane| lane.free_surplus());
        }
        Some(job)
    }

    /// Removes every queued job, in the order in which they would have started without limits. Those that wait for
    /// their key come last, oldest first. The gate must be closed.
    pub(super) fn drain(&mut self) -> Vec<Job> {
        let places = self.front.keys.places();
        let behind_keys: Vec<_> = places.into_iter().filter_map(|place| self.withdraw(place, |_| true)).collect();
        self.move_jobs_to_backlog(usize::MAX);
        let mut jobs = self.backlog.drain();
        jobs.iter().for_each(|job| self.give_up_place(job, Area::Queue));
        jobs.extend(behind_keys);
        jobs
    }
}
