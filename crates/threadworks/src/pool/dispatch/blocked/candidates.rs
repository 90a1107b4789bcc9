//! Which blocked submitters could use room, found without passing over those that could not.
//!
//! A submitter is set aside when something is first found to be in its way. When that may have cleared, the first one
//! that was set aside for it is put back, and that one's going on puts back the next.
//!
//! Room for weight comes bit by bit, and light tasks could use up each bit. So a submitter that has lacked weight stays
//! in the way of all later ones at that capacity, until it leaves the line or cannot use the weight that it has waited for.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use crate::pool::dispatch::weights::Capacity;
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
    Weight(Capacity),
}

impl RoomKind {
    /// The pool's weight comes last, so that a task which its own group holds back holds up no other group.
    fn obstacles(self, needs: Needs) -> impl Iterator<Item = Obstacle> {
        let obstacles = match self {
            Self::Place => [needs.group.map(Obstacle::GroupQueue), None],
            Self::Thread => [needs.key.map(Obstacle::Key), needs.group.map(Obstacle::GroupThreads)],
        };
        obstacles.into_iter().flatten().chain(Capacity::for_weight(needs).map(Obstacle::Weight))
    }
}

/// The candidates for one kind of room, by their numbers in the line.
struct Candidates {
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

    fn put_back_first(&mut self, obstacle: Obstacle) {
        if let Some((&(_, number), &needs)) = self.set_aside.range((obstacle, 0)..=(obstacle, u64::MAX)).next() {
            self.set_aside.remove(&(obstacle, number));
            self.open.insert(number, needs);
        }
    }
}

/// The blocked submitters. Only the first of each party is a candidate.
pub(in crate::pool) struct NeedsIndex {
    by_party: BTreeMap<(Party, u64), Needs>,
    by_group: BTreeSet<(KeyId, u64)>,
    /// Those that have been set aside for weight.
    by_capacity: BTreeSet<(Capacity, u64)>,
    candidates: [Candidates; 2],
}

/// Tasks that must enter in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Party {
    Key(KeyId),
    WithoutKey { group: Option<KeyId>, has_weight: bool },
}

impl Default for NeedsIndex {
    fn default() -> Self {
        let candidates = [RoomKind::Place, RoomKind::Thread].map(Candidates::new);
        Self { by_party: BTreeMap::new(), by_group: BTreeSet::new(), by_capacity: BTreeSet::new(), candidates }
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

    /// Whether a submitter waits for weight at this capacity.
    pub(in crate::pool::dispatch) fn is_awaited(&self, capacity: Capacity) -> bool {
        self.by_capacity.range((capacity, 0)..=(capacity, u64::MAX)).next().is_some()
    }

    pub(super) fn add(&mut self, number: u64, needs: Needs) {
        self.by_group.extend(needs.group.map(|group| (group, number)));
        self.change(needs, |by_party, party| by_party.insert((party, number), needs));
    }

    pub(super) fn remove(&mut self, number: u64, needs: Needs) {
        if let Some(group) = needs.group {
            self.by_group.remove(&(group, number));
        }
        for capacity in Capacity::for_weight(needs) {
            self.by_capacity.remove(&(capacity, number));
        }
        self.change(needs, |by_party, party| by_party.remove(&(party, number)));
        self.reconsider(needs);
    }

    /// Applies `edit` to the party of a task with these needs, and keeps the party's first submitter as its candidate.
    fn change<R>(&mut self, needs: Needs, edit: impl FnOnce(&mut BTreeMap<(Party, u64), Needs>, Party) -> R) {
        let party =
            needs.key.map_or(Party::WithoutKey { group: needs.group, has_weight: needs.weight > 0 }, Party::Key);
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

    /// The candidate for this kind of room that has waited longest, of those that nothing is in the way of.
    pub(in crate::pool::dispatch) fn first(
        &mut self,
        kind: RoomKind,
        is_lacking: impl Fn(Obstacle, Needs) -> bool,
    ) -> Option<(u64, Needs)> {
        let Self { by_capacity, candidates, .. } = self;
        let candidates = &mut candidates[kind as usize];
        loop {
            let (&number, &needs) = candidates.open.first_key_value()?;
            let is_owed = |capacity| by_capacity.range((capacity, 0)..(capacity, number)).next().is_some();
            let is_in_the_way = |obstacle| {
                is_lacking(obstacle, needs) || matches!(obstacle, Obstacle::Weight(capacity) if is_owed(capacity))
            };
            let Some(obstacle) = kind.obstacles(needs).find(|&obstacle| is_in_the_way(obstacle)) else {
                return Some((number, needs));
            };
            candidates.open.remove(&number);
            candidates.set_aside.insert((obstacle, number), needs);
            // It may have been put back for another obstacle, and the next one there now has that chance.
            let cleared: SmallVec<[_; 4]> = kind.obstacles(needs).filter(|&other| !is_in_the_way(other)).collect();
            for cleared in cleared {
                candidates.put_back_first(cleared);
                if let Obstacle::Weight(capacity) = cleared {
                    by_capacity.remove(&(capacity, number));
                }
            }
            if let Obstacle::Weight(capacity) = obstacle {
                by_capacity.insert((capacity, number));
            }
        }
    }

    /// A task with these needs has moved on, so its key, its group and its weight may have stopped being in the way.
    pub fn reconsider(&mut self, needs: Needs) {
        for candidates in &mut self.candidates {
            candidates.kind.obstacles(needs).for_each(|obstacle| candidates.put_back_first(obstacle));
        }
    }

    /// The limits have changed.
    pub fn reconsider_all(&mut self) {
        self.by_capacity.clear();
        for Candidates { open, set_aside, .. } in &mut self.candidates {
            open.extend(std::mem::take(set_aside).into_iter().map(|((_, number), needs)| (number, needs)));
        }
    }
}
