//! When the timer thread will wake, and waking it sooner.

use std::time::Duration;

use super::Chores;
use crate::sync::{Parker, Stamp};

/// How long due jobs wait before the next try, after a worker for them failed to start.
const LAUNCH_RETRY: Duration = Duration::from_millis(10);

/// The timer thread, as others see it.
pub(super) struct Timer {
    /// While it sleeps, when it will wake by itself. Otherwise `UNTIMED`, which no alarm is earlier than.
    pub wakes_at: Stamp,
    /// From its first step to its last.
    pub thread: Option<Parker>,
    /// When to try again to start workers. `NEVER` unless a start has failed.
    pub next_launch: Stamp,
}

impl Default for Timer {
    fn default() -> Self {
        Self { wakes_at: Stamp::UNTIMED, thread: None, next_launch: Stamp::NEVER }
    }
}

impl Timer {
    pub fn will_wake_by(&self, time: Stamp) -> bool {
        self.wakes_at <= time
    }

    /// Wakes the thread if it would sleep past this time.
    pub fn wake_by(&mut self, time: Stamp, chores: &mut Chores) {
        if time != Stamp::NEVER && !self.will_wake_by(time) {
            self.wake(chores);
        }
    }

    pub fn wake(&mut self, chores: &mut Chores) {
        let is_asleep = std::mem::replace(&mut self.wakes_at, Stamp::UNTIMED) != Stamp::UNTIMED;
        if let Some(thread) = self.thread.as_ref().filter(|_| is_asleep) {
            chores.unpark(thread.clone());
        }
    }

    pub fn has_failed_launch(&self) -> bool {
        self.next_launch != Stamp::NEVER
    }

    pub fn retry_launch_later(&mut self) {
        self.next_launch = Stamp::after(LAUNCH_RETRY);
    }

    pub fn will_retry_launch(&self) -> bool {
        self.has_failed_launch() && self.will_wake_by(self.next_launch)
    }

    pub fn wake_for_retry(&mut self, chores: &mut Chores) {
        self.wake_by(self.next_launch, chores);
    }
}
