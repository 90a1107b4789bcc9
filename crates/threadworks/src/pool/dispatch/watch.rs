//! Those that wait for something to happen to the pool as a whole.

use std::collections::BTreeMap;

use super::Chores;
use crate::sync::Waiter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool) enum Event {
    /// No task is running or queued.
    Idle,
    /// A task without options would not find the pool saturated.
    Room,
    Terminated,
}

/// One waiter's interest in an event. The event has happened once the waiter's entry is gone, even if the pool has
/// moved on by the time it looks.
#[derive(Debug)]
pub(in crate::pool) struct Watch {
    pub(super) event: Event,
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
pub(super) struct Watchers {
    by_event: [BTreeMap<u64, Waiter>; 3],
    last_entry: u64,
}

impl Watchers {
    pub fn add(&mut self, watch: &mut Watch, waiter: Waiter) {
        self.last_entry += 1;
        watch.entry = Some(self.last_entry);
        self.by_event[watch.event as usize].insert(self.last_entry, waiter);
    }

    /// Ends the interest, and says whether the event happened first.
    pub fn remove(&mut self, watch: &mut Watch, chores: &mut Chores) -> bool {
        let Some(entry) = watch.entry.take() else { return false };
        let Some(waiter) = self.by_event[watch.event as usize].remove(&entry) else { return true };
        chores.forget(waiter);
        false
    }

    pub fn is_watched(&self, event: Event) -> bool {
        !self.by_event[event as usize].is_empty()
    }

    pub fn announce(&mut self, event: Event, chores: &mut Chores) {
        for waiter in std::mem::take(&mut self.by_event[event as usize]).into_values() {
            chores.wake(waiter);
        }
    }
}
