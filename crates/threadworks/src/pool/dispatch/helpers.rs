//! The timer's helper threads, and the errands that wait for them.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Chore, Chores};
use crate::sync::{Parker, Stamp};
use crate::task::{Ending, Job};

const MAX_HELPERS: usize = 64;
const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// While errands wait, the timer looks this often at whether the helpers are held up.
const CHECK_INTERVAL: Duration = Duration::from_millis(2);
/// Helpers that get through this many errands between two checks are busy, not held up. More of them would not help.
const BRISK_PACE: u64 = 100;

pub(in crate::pool) enum Errand {
    Chore(Chore),
    /// The helper is now a guest that ends this job.
    End(Job, Ending),
}

/// A helper's own state between visits.
pub(in crate::pool) struct HelperLocal {
    parker: Parker,
    activity: Activity,
}

#[derive(Clone, Copy)]
enum Activity {
    Starting,
    Busy,
    IdleSince(Stamp),
}

impl HelperLocal {
    pub fn new() -> Self {
        Self { parker: Parker::current(), activity: Activity::Starting }
    }
}

#[must_use]
pub(in crate::pool) enum HelperStep {
    Run(Errand),
    Sleep(Stamp),
    Exit,
}

#[derive(Default)]
pub(super) struct Helpers {
    pub errands: VecDeque<Chore>,
    /// Those being started included.
    threads: usize,
    busy: usize,
    idle: Vec<Parker>,
    /// More that the last check found to be needed.
    wanted: usize,
    /// While errands wait: when the next check is, and how many have been taken since the last.
    next_check: Option<Stamp>,
    taken_since_check: u64,
}

impl Helpers {
    pub fn is_empty(&self) -> bool {
        self.threads == 0
    }

    pub fn wake_idle(&mut self, most: usize, chores: &mut Chores) {
        let stay_idle = self.idle.len().saturating_sub(most);
        self.idle.drain(stay_idle..).for_each(|helper| chores.unpark(helper));
    }

    /// Sees that `waiting` errands will be done soon. Says whether to start a helper, which is then counted.
    pub fn supervise(&mut self, waiting: usize, now: Stamp, chores: &mut Chores) -> bool {
        if waiting == 0 {
            (self.next_check, self.wanted) = (None, 0);
            return false;
        }
        let is_check_due = self.next_check.is_some_and(|at| at <= now);
        let are_held_up = is_check_due && self.busy == self.threads && self.taken_since_check < BRISK_PACE;
        if self.threads == 0 {
            self.wanted = 1;
        } else if are_held_up {
            self.wanted = waiting.min(self.threads).min(MAX_HELPERS - self.threads);
        }
        if is_check_due || self.next_check.is_none() {
            (self.next_check, self.taken_since_check) = (Some(now.plus(CHECK_INTERVAL)), 0);
        }
        self.wake_idle(waiting, chores);
        if self.wanted == 0 {
            return false;
        }
        self.wanted -= 1;
        self.threads += 1;
        true
    }

    pub fn next_check(&self) -> Stamp {
        self.next_check.unwrap_or(Stamp::NEVER)
    }

    pub fn start_failed(&mut self) {
        self.threads -= 1;
        self.wanted = 0;
    }

    /// A helper's visit, in which it gets `errand`. Without one it exits, unless it may stay and has not been idle long.
    pub fn step(&mut self, helper: &mut HelperLocal, errand: Option<Errand>, may_stay: bool, now: Stamp) -> HelperStep {
        let idle_since = match helper.activity {
            Activity::Starting => now,
            Activity::Busy => {
                self.busy -= 1;
                now
            }
            Activity::IdleSince(since) => {
                self.idle.retain(|other| other.thread() != helper.parker.thread());
                since
            }
        };
        if let Some(errand) = errand {
            helper.activity = Activity::Busy;
            self.busy += 1;
            self.taken_since_check += 1;
            return HelperStep::Run(errand);
        }
        let until = idle_since.plus(KEEP_ALIVE);
        if !may_stay || until <= now {
            self.threads -= 1;
            return HelperStep::Exit;
        }
        helper.activity = Activity::IdleSince(idle_since);
        self.idle.push(helper.parker.clone());
        HelperStep::Sleep(until)
    }
}
