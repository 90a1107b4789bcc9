//! Submitters that wait for room.
//!
//! Room is promised to them in order of arrival, in the same visit that frees it, and is kept from everyone else
//! until they come for it. So none starves, and yet nobody waits behind one that is slow to wake.

use std::collections::BTreeMap;

use super::Dispatch;
use crate::pool::admission::Key;
use crate::queue::Alarm;
use crate::sync::{Stamp, Waiter};
use crate::task::KeyId;

#[derive(Default)]
pub(super) struct Blocked {
    /// Those that were taken out of `line` and have not yet come.
    pub promised: usize,
    line: BTreeMap<u64, Entry>,
}

struct Entry {
    key: Option<KeyId>,
    /// `None` once it has been woken to look again.
    waiter: Option<Waiter>,
}

/// A submitter's place in the line, which it keeps however often it has to wait again.
#[derive(Debug, Default)]
pub(super) struct Turn {
    number: Option<u64>,
    /// While it is in the line or has a promise: when its alarm is set for.
    listed: Option<Stamp>,
}

impl Turn {
    pub fn is_listed(&self) -> bool {
        self.listed.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Promised,
    Newcomer,
}

impl Blocked {
    #[inline]
    pub fn anyone_waits(&self) -> bool {
        !self.line.is_empty()
    }
}

impl Dispatch {
    /// A thread minds its own deadline. A future has none but the timer thread's.
    pub(super) fn join_line(&mut self, turn: &mut Turn, key: Option<KeyId>, waiter: Waiter, until: Stamp) {
        let number = *turn.number.get_or_insert_with(|| self.next_serial());
        let alarm = if matches!(waiter, Waiter::Future(_)) { until } else { Stamp::NEVER };
        turn.listed = Some(alarm);
        self.blocked.line.insert(number, Entry { key, waiter: Some(waiter) });
        self.backlog.set_alarm(alarm, Alarm::Submitter(number));
        self.mind_timer();
    }

    /// After a promise is given up or used, call `promise_room`.
    pub(super) fn leave_line(&mut self, turn: &mut Turn) -> Standing {
        let (Some(number), Some(alarm)) = (turn.number, turn.listed.take()) else { return Standing::Newcomer };
        self.backlog.clear_alarm(alarm, Alarm::Submitter(number));
        if let Some(entry) = self.blocked.line.remove(&number) {
            self.forget(entry.waiter);
            return Standing::Newcomer;
        }
        self.blocked.promised -= 1;
        Standing::Promised
    }

    pub(super) fn has_unpromised_room(&self, key: Key) -> bool {
        self.counts().room(&self.settings, key) > self.blocked.promised
    }

    #[inline(never)]
    pub(super) fn promise_room(&mut self) {
        while self.has_unpromised_room(Key::Free) {
            // One whose key is busy cannot use an idle worker, and must not hold up those that can.
            let fits = |entry: &Entry| self.has_unpromised_room(self.key_state(entry.key));
            let next = self.blocked.line.iter().find(|(_, entry)| fits(entry)).map(|(number, _)| *number);
            let Some(entry) = next.and_then(|number| self.blocked.line.remove(&number)) else { break };
            self.blocked.promised += 1;
            entry.waiter.into_iter().for_each(|waiter| self.wake(waiter));
        }
    }

    /// Has one submitter look again, keeping its place.
    pub(super) fn nudge_submitter(&mut self, number: u64) {
        if let Some(waiter) = self.blocked.line.get_mut(&number).and_then(|entry| entry.waiter.take()) {
            self.wake(waiter);
        }
    }

    pub(super) fn nudge_submitters(&mut self) {
        let waiters: Vec<_> = self.blocked.line.values_mut().filter_map(|entry| entry.waiter.take()).collect();
        waiters.into_iter().for_each(|waiter| self.wake(waiter));
    }
}
