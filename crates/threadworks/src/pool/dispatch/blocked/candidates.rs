//! Which blocked submitters could use room, found without passing over those that could not.
//!
//! A submitter is set aside when something is first found to be in its way. When that may have cleared, the first one
//! that was set aside for it is put back, and that one's going on puts back the next.

use std::collections::{BTreeMap, BTreeSet};

use crate::task::{KeyId, Needs};

/// The two kinds of room. A task whose key is busy can use only a place, and one whose group is full only a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool::dispatch) enum RoomKind {
    Place,
    Thread,
}

/// What can keep one task from room that another could use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool::dispatch) enum Obstacle {
    Key(KeyId),
    GroupThreads(KeyId),
    GroupQueue(KeyId),
}

impl RoomKind {
    fn obstacles(self, needs: Needs) -> impl Iterator<Item = Obstacle> {
        let obstacles = match self {
            Self::Place => [needs.group.map(Obstacle::GroupQueue), None],
            Self::Thread => [needs.key.map(Obstacle::Key), needs.group.map(Obstacle::GroupThreads)],
        };
        obstacles.into_iter().flatten()
    }
}

/// The candidates for one kind of room, by their numbers in the line.
pub(in crate::pool::dispatch) struct Candidates {
    kind: RoomKind,
    open: BTreeMap<u64, Needs>,
    set_aside: BTreeMap<(Obstacle, u64), Needs>,
}

impl Candidates {
    fn new(kind: RoomKind) -> Self {
        Self { kind, open: BTreeMap::new(), set_aside: BTreeMap::new() }
    }

    fn remove(&mut self, number: u64, needs: Needs) {
        if self.open.remove(&number).is_none() {
            for obstacle in self.kind.obstacles(needs) {
                self.set_aside.remove(&(obstacle, number));
            }
        }
    }

    /// The candidate that has waited longest of those that nothing is in the way of.
    pub fn first(&mut self, is_in_the_way: impl Fn(Obstacle) -> bool) -> Option<(u64, Needs)> {
        loop {
            let (&number, &needs) = self.open.first_key_value()?;
            let Some(obstacle) = self.kind.obstacles(needs).find(|&obstacle| is_in_the_way(obstacle)) else {
                return Some((number, needs));
            };
            self.open.remove(&number);
            self.set_aside.insert((obstacle, number), needs);
            // It may have been put back for its other obstacle, and the next one there now has that chance.
            for cleared in self.kind.obstacles(needs).filter(|&other| !is_in_the_way(other)) {
                self.put_back_first(cleared);
            }
        }
    }

    fn put_back_first(&mut self, obstacle: Obstacle) {
        if let Some((&(_, number), &needs)) = self.set_aside.range((obstacle, 0)..=(obstacle, u64::MAX)).next() {
            self.set_aside.remove(&(obstacle, number));
            self.open.insert(number, needs);
        }
    }
}

/// The blocked submitters. Only the first of each key is a candidate, and the first of those that have no key and the
/// same group, or none.
pub(in crate::pool) struct NeedsIndex {
    by_party: BTreeMap<(Party, u64), Needs>,
    by_group: BTreeSet<(KeyId, u64)>,
    candidates: [Candidates; 2],
}

/// Tasks that must enter in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Party {
    Key(KeyId),
    OnlyGroup(Option<KeyId>),
}

impl Default for NeedsIndex {
    fn default() -> Self {
        let candidates = [RoomKind::Place, RoomKind::Thread].map(Candidates::new);
        Self { by_party: BTreeMap::new(), by_group: BTreeSet::new(), candidates }
    }
}

impl NeedsIndex {
    fn first_of(&self, party: Party) -> Option<(u64, Needs)> {
        self.by_party.range((party, 0)..=(party, u64::MAX)).next().map(|(&(_, number), &needs)| (number, needs))
    }

    pub fn has_key(&self, key: KeyId) -> bool {
        self.first_of(Party::Key(key)).is_some()
    }

    pub fn has_group(&self, group: KeyId) -> bool {
        self.by_group.range((group, 0)..=(group, u64::MAX)).next().is_some()
    }

    pub(super) fn add(&mut self, number: u64, needs: Needs) {
        self.by_group.extend(needs.group.map(|group| (group, number)));
        self.change(needs, |by_party, party| by_party.insert((party, number), needs));
    }

    pub(super) fn remove(&mut self, number: u64, needs: Needs) {
        if let Some(group) = needs.group {
            self.by_group.remove(&(group, number));
        }
        self.change(needs, |by_party, party| by_party.remove(&(party, number)));
        self.reconsider(needs);
    }

    /// Applies `edit` to the party of a task with these needs, and keeps the party's first submitter as its candidate.
    fn change<R>(&mut self, needs: Needs, edit: impl FnOnce(&mut BTreeMap<(Party, u64), Needs>, Party) -> R) {
        let party = needs.key.map_or(Party::OnlyGroup(needs.group), Party::Key);
        let before = self.first_of(party);
        edit(&mut self.by_party, party);
        let after = self.first_of(party);
        for candidates in self.candidates.iter_mut().filter(|_| before != after) {
            if let Some((number, needs)) = before {
                candidates.remove(number, needs);
            }
            if let Some((number, needs)) = after {
                candidates.open.insert(number, needs);
            }
        }
    }

    pub(in crate::pool::dispatch) fn candidates_for(&mut self, kind: RoomKind) -> &mut Candidates {
        &mut self.candidates[kind as usize]
    }

    /// A task with these needs has moved on, so its key and its group may have stopped being in someone's way.
    pub fn reconsider(&mut self, needs: Needs) {
        for candidates in &mut self.candidates {
            candidates.kind.obstacles(needs).for_each(|obstacle| candidates.put_back_first(obstacle));
        }
    }

    /// The groups' limits have changed.
    pub fn reconsider_all(&mut self) {
        for Candidates { open, set_aside, .. } in &mut self.candidates {
            open.extend(std::mem::take(set_aside).into_iter().map(|((_, number), needs)| (number, needs)));
        }
    }
}
