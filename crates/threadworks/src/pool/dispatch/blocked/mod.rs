//! Submitters that wait for room.
//!
//! Room is promised to them in order of arrival, in the visit that frees it. From then on it counts as taken, so it is
//! kept from everyone else until they come for it. None starves, and yet nobody waits behind one that is slow to wake.
//!
//! A submitter that cannot use the room, because of its key or its group, does not hold up those behind it.

mod candidates;
mod promises;

use std::collections::{BTreeMap, BTreeSet};

use candidates::NeedsIndex;
pub(super) use candidates::{Obstacle, RoomKind};
pub(super) use promises::{Promises, Room};

use super::Chores;
use crate::sync::{Stamp, Waiter};
use crate::task::{KeyId, Needs};

struct Entry {
    needs: Needs,
    /// `None` if it will look again without being woken.
    waiter: Option<Waiter>,
}

/// A submitter's place in the line, which it keeps however often it has to wait again.
#[derive(Debug, Default)]
pub(super) struct Turn {
    number: Option<u64>,
    /// While it is in the line or has a promise: when its alarm is set for.
    listed: Option<Stamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Promised,
    Newcomer,
}

#[derive(Default)]
#[repr(C)] // The fields that every task reads come first.
pub(super) struct BlockedLine {
    waiting: usize,
    pub promises: Promises,
    /// Those whose task has neither key nor group, and can use any room.
    plain: BTreeMap<u64, Entry>,
    with_needs: BTreeMap<u64, Entry>,
    index: NeedsIndex,
    /// When futures stop waiting. A thread minds its own deadline.
    alarms: BTreeSet<(Stamp, u64)>,
    /// The pool's own workers among those that wait.
    workers: BTreeSet<u64>,
    last_number: u64,
}

impl BlockedLine {
    #[inline]
    pub fn anyone_waits(&self) -> bool {
        self.waiting > 0
    }

    pub fn len(&self) -> usize {
        self.waiting
    }

    pub fn anyone_waits_in(&self, group: KeyId) -> bool {
        self.index.has_group(group)
    }

    /// Lists a submitter, and returns when the timer must wake it.
    pub fn join(&mut self, turn: &mut Turn, needs: Needs, waiter: Option<Waiter>, until: Stamp) -> Stamp {
        let number = *turn.number.get_or_insert_with(|| {
            self.last_number += 1;
            self.last_number
        });
        let alarm = if matches!(waiter, Some(Waiter::Future(_))) { until } else { Stamp::NEVER };
        if alarm != Stamp::NEVER {
            self.alarms.insert((alarm, number));
        }
        turn.listed = Some(alarm);
        if needs.is_none() {
            self.plain.insert(number, Entry { needs, waiter });
        } else {
            self.with_needs.insert(number, Entry { needs, waiter });
            self.index.add(number, needs);
        }
        self.waiting += 1;
        alarm
    }

    /// Notes that a submitter that has just joined is one of the pool's workers.
    pub fn note_worker(&mut self, turn: &Turn) {
        self.workers.extend(turn.number);
    }

    pub fn waiting_workers(&self) -> usize {
        self.workers.len()
    }

    fn remove(&mut self, number: u64) -> Option<Entry> {
        let entry = self.plain.remove(&number).or_else(|| self.with_needs.remove(&number))?;
        self.waiting -= 1;
        self.workers.remove(&number);
        if !entry.needs.is_none() {
            self.index.remove(number, entry.needs);
        }
        Some(entry)
    }

    /// Takes a submitter out of the line, or ends the promise made to it.
    pub fn leave(&mut self, turn: &mut Turn, chores: &mut Chores) -> Standing {
        let (Some(number), Some(alarm)) = (turn.number, turn.listed.take()) else { return Standing::Newcomer };
        if alarm != Stamp::NEVER {
            self.alarms.remove(&(alarm, number));
        }
        if let Some(needs) = self.promises.remove(number) {
            self.reconsider(needs);
            return Standing::Promised;
        }
        if let Some(waiter) = self.remove(number).expect("a listed submitter waits or has a promise").waiter {
            chores.forget(waiter);
        }
        Standing::Newcomer
    }

    /// What the submitter that has waited longest needs.
    pub fn first(&self) -> Option<Needs> {
        let firsts = self.plain.first_key_value().into_iter().chain(self.with_needs.first_key_value());
        firsts.min_by_key(|&(number, _)| number).map(|(_, entry)| entry.needs)
    }

    /// The number of the submitter that has waited longest of those without needs.
    pub fn first_plain(&self) -> Option<u64> {
        self.plain.first_key_value().map(|(&number, _)| number)
    }

    /// The submitter with needs that has waited longest of those that could use this kind of room.
    pub fn first_for(
        &mut self,
        kind: RoomKind,
        is_in_the_way: impl Fn(Obstacle, &Promises) -> bool,
    ) -> Option<(u64, Needs)> {
        self.index.candidates_for(kind).first(|obstacle| is_in_the_way(obstacle, &self.promises))
    }

    /// A task with these needs has moved on, so its key and its group may no longer be in anyone's way.
    #[inline]
    pub fn reconsider(&mut self, needs: Needs) {
        if !self.with_needs.is_empty() {
            self.index.reconsider(needs);
        }
    }

    /// The groups' limits have changed.
    pub fn reconsider_all(&mut self) {
        self.index.reconsider_all();
    }

    pub fn promise(&mut self, number: u64, room: Room, chores: &mut Chores) {
        let Entry { needs, waiter } = self.remove(number).expect("room is promised to a submitter that waits");
        self.promises.add(number, room, needs);
        if let Some(waiter) = waiter {
            chores.wake(waiter);
        }
    }

    /// Has one submitter look again, keeping its place.
    fn nudge(&mut self, number: u64, chores: &mut Chores) {
        let entry = self.plain.get_mut(&number).or_else(|| self.with_needs.get_mut(&number));
        if let Some(waiter) = entry.and_then(|entry| entry.waiter.take()) {
            chores.wake(waiter);
        }
    }

    pub fn nudge_workers(&mut self, chores: &mut Chores) {
        for number in std::mem::take(&mut self.workers) {
            self.nudge(number, chores);
        }
    }

    pub fn nudge_all(&mut self, chores: &mut Chores) {
        let entries = self.plain.values_mut().chain(self.with_needs.values_mut());
        entries.filter_map(|entry| entry.waiter.take()).for_each(|waiter| chores.wake(waiter));
    }

    pub fn next_alarm(&self) -> Stamp {
        self.alarms.first().map_or(Stamp::NEVER, |&(at, _)| at)
    }

    /// Nudges one future whose wait is over, and says whether there was one.
    pub fn nudge_overdue(&mut self, now: Stamp, chores: &mut Chores) -> bool {
        let Some(&(_, number)) = self.alarms.first().filter(|&&(at, _)| at <= now) else { return false };
        self.alarms.pop_first();
        self.nudge(number, chores);
        true
    }
}
