//! Equal shares of the workers' time, as a pure function of when tasks start and end.
//!
//! A *party* is a group, or all the tasks that have none. Each has used some worker time, and the one that will have used
//! the least is served next: this is self-clocked fair queueing. A task's length is not known when it starts, so time is
//! counted as it passes, and a party's [`Tag`] adds what its tasks can be expected to use yet.
//!
//! The *clock* is the highest tag that has been served. No new tag is below it, so idle time earns no credit. Time in
//! which no party waited is not counted, so it is no debt either.

use std::time::Duration;

use crate::sync::{Stamp, nanos_of};

/// A party's mean task time is taken over at least this many tasks, and one more for each that it has running.
const RECENT_TASKS: u64 = 16;

/// Nanoseconds of worker time, which a large pool would take past 64 bits within a year.
pub(super) type Tag = u128;

/// What one party has used.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    running: usize,
    counted_until: Stamp,
    used: Tag,
    /// The nanoseconds that its recent tasks have run for, those that still run included.
    recent_time: u64,
    recent_tasks: u64,
}

impl Usage {
    /// A party whose tasks are taken to be this long, until its own have run.
    pub fn new(task_time: Duration) -> Self {
        Self { running: 0, counted_until: Stamp::UNTIMED, used: 0, recent_time: nanos_of(task_time), recent_tasks: 1 }
    }

    pub fn running(&self) -> usize {
        self.running
    }

    fn time_since(&self, since: Stamp, now: Stamp) -> u64 {
        now.nanos_since(self.counted_until.max(since)).saturating_mul(self.running as u64)
    }

    /// How long its recent tasks have taken on average. It grows while they are stuck.
    pub fn task_time(&self, now: Stamp) -> Duration {
        Duration::from_nanos(self.recent_time.saturating_add(self.time_since(Stamp::UNTIMED, now)) / self.recent_tasks)
    }

    /// Takes its tasks to be this long, whatever they have been.
    pub fn assume(&mut self, task_time: Duration) {
        (self.recent_time, self.recent_tasks) = (nanos_of(task_time).saturating_mul(RECENT_TASKS), RECENT_TASKS);
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self::new(Duration::ZERO)
    }
}

/// What the parties have in common.
#[derive(Default)]
pub(crate) struct Shares {
    clock: Tag,
    /// Since when some party has always been waiting. `NEVER` while none is.
    pub contested_since: Stamp,
    /// The task time of the party whose task ended last, which stands in for that of a new party.
    pub usual_task_time: Duration,
}

impl Shares {
    fn count(&self, usage: &mut Usage, now: Stamp) {
        usage.used += Tag::from(usage.time_since(self.contested_since, now));
        usage.recent_time = usage.recent_time.saturating_add(usage.time_since(Stamp::UNTIMED, now));
        usage.counted_until = now;
    }

    /// The party's place in the order of service, for its next task.
    pub fn tag(&self, usage: &mut Usage, now: Stamp) -> Tag {
        self.count(usage, now);
        // A running task is half done on average. The next one counts as much.
        let half_a_task = usage.task_time(now).as_nanos() / 2;
        let expected = half_a_task * (usage.running as Tag + 1);
        // A newcomer is a step past the clock, or a stream of them would keep it still and starve the others.
        let least = self.clock + half_a_task.min(self.usual_task_time.as_nanos() / 2) + 1;
        usage.used = usage.used.max(least.saturating_sub(expected));
        usage.used + expected
    }

    pub fn serve(&mut self, tag: Tag) {
        self.clock = self.clock.max(tag);
    }

    pub fn start(&self, usage: &mut Usage, now: Stamp) {
        self.count(usage, now);
        if usage.recent_tasks >= 2 * (RECENT_TASKS + usage.running as u64) {
            usage.recent_time -= usage.recent_time / usage.recent_tasks * (usage.recent_tasks / 2);
            usage.recent_tasks -= usage.recent_tasks / 2;
        }
        usage.recent_tasks += 1;
        usage.running += 1;
    }

    pub fn end(&mut self, usage: &mut Usage, now: Stamp) {
        self.count(usage, now);
        usage.running -= 1;
        self.usual_task_time = usage.task_time(now);
    }
}
