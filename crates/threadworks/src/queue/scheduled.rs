//! Jobs that wait for their due time.
//!
//! A job lies in a numbered slot, which its task's header knows, and a heap sorts an alarm for each. Removing a job
//! leaves its alarm behind, to be dropped when it comes first or when most slots are empty and all are renumbered.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::sync::Stamp;
use crate::task::{Area, Job, Place, Rank};

/// This many empty slots are kept however few jobs there are.
const SPARE_SLOTS: usize = 1024;
/// The most alarms of removed jobs that one call drops before their time, so that the timer need not wake for each.
const EARLY_DROPS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Alarm {
    due: Stamp,
    serial: u64,
    slot: usize,
}

impl Alarm {
    fn place(self) -> Place {
        Place { area: Area::Scheduled, rank: Rank::of_serial(self.slot as u64) }
    }
}

/// Every slot either has one alarm or is free.
#[derive(Default)]
pub(crate) struct ScheduledJobs {
    len: usize,
    /// How many jobs have ever been scheduled. Those that are due together keep that order.
    serials: u64,
    alarms: BinaryHeap<Reverse<Alarm>>,
    slots: Vec<Option<Job>>,
    free_slots: Vec<usize>,
}

impl ScheduledJobs {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The job is due at its `queued_at`.
    pub fn insert(&mut self, job: Job) {
        self.serials += 1;
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let alarm = Alarm { due: job.queued_at, serial: self.serials, slot };
        job.set_place(alarm.place());
        self.slots[slot] = Some(job);
        self.alarms.push(Reverse(alarm));
        self.len += 1;
    }

    pub fn get(&self, rank: Rank) -> Option<&Job> {
        self.slots.get(rank.serial as usize)?.as_ref()
    }

    /// No job is due before this time.
    pub fn next_due_time(&self) -> Stamp {
        self.alarms.peek().map_or(Stamp::NEVER, |Reverse(alarm)| alarm.due)
    }

    /// Removes the job that is due first, if it is due by `time`.
    pub fn pop_due(&mut self, time: Stamp) -> Option<Job> {
        let mut early_drops = 0;
        loop {
            let &Reverse(alarm) = self.alarms.peek()?;
            if alarm.due > time {
                if self.slots[alarm.slot].is_some() || early_drops == EARLY_DROPS {
                    return None;
                }
                early_drops += 1;
            }
            self.alarms.pop();
            self.free_slots.push(alarm.slot);
            if let Some(job) = self.remove(alarm.place().rank) {
                return Some(job);
            }
        }
    }

    pub fn remove(&mut self, rank: Rank) -> Option<Job> {
        let job = self.slots.get_mut(rank.serial as usize)?.take()?;
        self.len -= 1;
        if self.slots.len() > 4 * self.len + SPARE_SLOTS {
            self.renumber();
        }
        Some(job)
    }

    /// Keeps only the slots and alarms that have a job. Three quarters have none by now, so the cost for each job
    /// that was removed is constant.
    fn renumber(&mut self) {
        let (mut slots, mut alarms) = (Vec::with_capacity(self.len), Vec::with_capacity(self.len));
        for Reverse(old) in self.alarms.drain() {
            if let Some(job) = self.slots[old.slot].take() {
                let alarm = Alarm { slot: slots.len(), ..old };
                job.set_place(alarm.place());
                slots.push(Some(job));
                alarms.push(Reverse(alarm));
            }
        }
        (self.alarms, self.slots, self.free_slots) = (alarms.into(), slots, Vec::new());
    }
}

#[cfg(all(test, not(threadworks_loom)))]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::task::{AnyCell, Body, Captures, NewCell};

    fn is_same_task(job: Option<Job>, cell: &Arc<dyn AnyCell>) -> bool {
        job.is_some_and(|job| job.is(cell.header()))
    }

    #[test]
    fn it_behaves_as_a_sorted_map_while_it_grows_and_thins_out() {
        let start = Stamp::now();
        for seed in 0..8 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut jobs, mut model) = (ScheduledJobs::default(), BTreeMap::new());
            for serial in 0..20_000 {
                let time = start.plus(Duration::from_nanos(random.u64(0..500)));
                let is_growing = serial / 5000 % 2 == 0;
                if random.u32(0..10) < if is_growing { 9 } else { 1 } {
                    let cell = NewCell::new(|| (), None, Captures::Owned).share();
                    jobs.insert(Job { queued_at: time, ..Job::new(Body::Cell(Arc::clone(&cell)), None) });
                    model.insert((time, serial), cell);
                } else if random.bool() {
                    match model.first_entry().filter(|first| first.key().0 <= time) {
                        Some(first) => assert!(is_same_task(jobs.pop_due(time), &first.remove()), "seed {seed}"),
                        None => assert!(jobs.pop_due(time).is_none(), "seed {seed}"),
                    }
                } else if let Some((&key, cell)) = model.range((time, 0)..).next() {
                    let rank = cell.header().place().unwrap().rank;
                    assert!(is_same_task(jobs.remove(rank), cell), "seed {seed}");
                    model.remove(&key);
                }
                assert_eq!(jobs.len(), model.len());
                assert!(model.keys().next().is_none_or(|&(due, _)| jobs.next_due_time() <= due), "seed {seed}");
                assert!(jobs.slots.len() <= 4 * jobs.len() + SPARE_SLOTS, "seed {seed}");
            }
        }
    }
}
