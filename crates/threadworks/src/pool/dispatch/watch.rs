//! Waiting for something to happen to the pool as a whole.

use std::collections::BTreeMap;

use super::Dispatch;
use crate::pool::RunState;
use crate::sync::Waiter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// No task is running or queued.
    Idle,
    /// The start of some thread has succeeded or failed.
    LaunchSettled,
    Terminated,
}

/// One waiter's interest in an event. The event has happened once the waiter's entry is gone, even if the pool has
/// moved on by the time it looks.
#[derive(Debug)]
pub(crate) struct Watch {
    event: Event,
    entry: Option<u64>,
}

impl Watch {
    pub fn new(event: Event) -> Self {
        Self { event, entry: None }
    }

    pub fn is_listed(&self) -> bool {
        self.entry.is_some()
    }
}

#[derive(Default)]
pub(super) struct Watchers([BTreeMap<u64, Waiter>; 3]);

impl Dispatch {
    /// Says whether the event has happened. If it has not, `waiter` will be woken when it does.
    pub fn watch(&mut self, watch: &mut Watch, waiter: Waiter) -> bool {
        let happened = self.unwatch(watch)
            || match watch.event {
                Event::Idle => self.is_idle(),
                Event::LaunchSettled => self.crew.starting() == 0,
                Event::Terminated => self.ctl.state() == RunState::Terminated,
            };
        if happened {
            self.forget(Some(waiter));
        } else {
            let entry = *watch.entry.insert(self.next_serial());
            self.watchers.0[watch.event as usize].insert(entry, waiter);
        }
        happened
    }

    /// Ends the interest, and says whether the event happened first.
    pub fn unwatch(&mut self, watch: &mut Watch) -> bool {
        let Some(entry) = watch.entry.take() else { return false };
        let waiter = self.watchers.0[watch.event as usize].remove(&entry);
        let happened = waiter.is_none();
        self.forget(waiter);
        happened
    }

    #[inline]
    pub(super) fn is_watched(&self, event: Event) -> bool {
        !self.watchers.0[event as usize].is_empty()
    }

    pub(super) fn announce(&mut self, event: Event) {
        std::mem::take(&mut self.watchers.0[event as usize]).into_values().for_each(|waiter| self.wake(waiter));
    }
}
