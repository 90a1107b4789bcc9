//! The groups that have tasks, the jobs that wait in each, and the order in which the groups are served.
//!
//! A job stays in its group's line until it starts. As many of a group's jobs are *ready* as the group has threads to
//! spare, and a group with a ready job has a turn. [`Groups::change`] keeps both true.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use super::line::{Line, first_victim, oldest, victim_place};
use crate::sync::Stamp;
use crate::task::{Area, Job, KeyId, KeyName, Place, Rank};

/// One group's tasks, by where they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct GroupLoad {
    /// These have one of the group's threads: they are running, or a worker is on its way to them.
    pub running: usize,
    /// These are in the group's line.
    pub listed: usize,
    /// These wait for their key, and will then join the line.
    pub behind_keys: usize,
}

impl GroupLoad {
    pub fn waiting(self) -> usize {
        self.listed + self.behind_keys
    }

    pub fn ready(self, thread_limit: usize) -> usize {
        self.listed.min(thread_limit.saturating_sub(self.running))
    }
}

/// A group as it is shown.
pub(crate) struct WaitingGroup {
    pub name: KeyName,
    pub load: GroupLoad,
    /// The serial of the oldest job in its line, and when that was submitted.
    pub oldest: Option<(u64, Stamp)>,
}

/// A party's place in the order of service. The smaller turn comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    /// That of the party's next job.
    pub priority: Reverse<i32>,
    pub since: Moment,
}

/// A moment in the order of arrival: after the job with this serial, and after this many other moments.
pub(super) type Moment = (u64, u64);

struct Group {
    name: KeyName,
    running: usize,
    line: Line,
    behind_keys: BTreeMap<Rank, KeyId>,
    turn: Option<Turn>,
}

impl Group {
    fn load(&self) -> GroupLoad {
        GroupLoad { running: self.running, listed: self.line.len(), behind_keys: self.behind_keys.len() }
    }
}

#[derive(Default)]
pub(crate) struct Groups {
    ready: usize,
    listed: usize,
    thread_limit: usize,
    groups: BTreeMap<KeyId, Box<Group>>,
    turns: BTreeMap<Turn, KeyId>,
    now: Moment,
    /// Every listed job. It is made for the first eviction, so a pool with any other policy never pays for it.
    by_rank: Option<BTreeMap<Rank, KeyId>>,
}

impl Groups {
    /// The listed jobs that their groups have threads for.
    pub fn ready(&self) -> usize {
        self.ready
    }

    pub fn listed(&self) -> usize {
        self.listed
    }

    /// The groups that have tasks.
    pub fn len(&self) -> usize {
        self.groups.len()
    }

    pub fn load(&self, id: KeyId) -> GroupLoad {
        self.groups.get(&id).map_or_else(GroupLoad::default, |group| group.load())
    }

    /// A job with this serial has arrived, so turns that are given from now on come after it.
    pub fn note_arrival(&mut self, serial: u64) {
        self.now.0 = self.now.0.max(serial);
    }

    pub fn next_moment(&mut self) -> Moment {
        self.now.1 += 1;
        self.now
    }

    /// Makes the group, unless it has tasks already. The caller must go on to give it one.
    fn open(&mut self, name: KeyName) -> KeyId {
        let new = || Group { name, running: 0, line: Line::new(), behind_keys: BTreeMap::new(), turn: None };
        self.groups.entry(name.id).or_insert_with(|| Box::new(new()));
        name.id
    }

    /// Applies `edit` to a group, and brings the totals and the group's turn into line with it.
    fn change<R>(&mut self, id: KeyId, edit: impl FnOnce(&mut Group) -> R) -> R {
        let since = self.next_moment();
        let group = self.groups.get_mut(&id).expect("a group is kept while it has a task");
        let before = group.load();
        let result = edit(group);
        let after = group.load();
        let ready = after.ready(self.thread_limit);
        self.ready = self.ready + ready - before.ready(self.thread_limit);
        self.listed = self.listed + after.listed - before.listed;

        let priority = group.line.keys().next().filter(|_| ready > 0).map(|next| next.priority);
        if priority != group.turn.map(|turn| turn.priority) {
            if let Some(turn) = group.turn.take() {
                self.turns.remove(&turn);
            }
            if let Some(priority) = priority {
                self.turns.insert(*group.turn.insert(Turn { priority, since }), id);
            }
        }
        if after == GroupLoad::default() {
            self.groups.remove(&id);
        }
        result
    }

    pub fn push(&mut self, name: KeyName, rank: Rank, job: Job) {
        if let Some(by_rank) = &mut self.by_rank {
            by_rank.insert(rank, name.id);
        }
        let id = self.open(name);
        self.change(id, |group| group.line.insert(rank, job));
    }

    /// Gives one of the group's threads to a job that is not in its line.
    pub fn occupy(&mut self, name: KeyName) {
        let id = self.open(name);
        self.change(id, |group| group.running += 1);
    }

    /// A job gives back one of the group's threads.
    pub fn release(&mut self, id: KeyId) {
        self.change(id, |group| group.running -= 1);
    }

    pub fn add_behind_key(&mut self, name: KeyName, rank: Rank, key: KeyId) {
        let id = self.open(name);
        self.change(id, |group| group.behind_keys.insert(rank, key));
    }

    pub fn remove_behind_key(&mut self, id: KeyId, rank: Rank) {
        self.change(id, |group| group.behind_keys.remove(&rank));
    }

    pub(super) fn next_turn(&self) -> Option<Turn> {
        self.turns.keys().next().copied()
    }

    /// Takes the job whose turn it is, and gives it one of its group's threads.
    pub fn pop(&mut self) -> Option<(Place, Job)> {
        let (_, id) = self.turns.pop_first()?;
        let (rank, job) = self.change(id, |group| {
            group.turn = None;
            group.running += 1;
            group.line.pop_first()
        })?;
        self.unlist(rank);
        Some((Place { area: Area::Group(id), rank }, job))
    }

    fn unlist(&mut self, rank: Rank) {
        if let Some(by_rank) = &mut self.by_rank {
            by_rank.remove(&rank);
        }
    }

    pub fn has_spare_thread(&self, id: KeyId) -> bool {
        self.load(id).running < self.thread_limit
    }

    pub fn get(&self, id: KeyId, rank: Rank) -> Option<&Job> {
        self.groups.get(&id)?.line.get(&rank)
    }

    pub fn remove(&mut self, id: KeyId, rank: Rank) -> Option<Job> {
        self.unlist(rank);
        self.change(id, |group| group.line.remove(&rank))
    }

    /// Returns the limit that was in force.
    pub fn set_thread_limit(&mut self, limit: usize) -> usize {
        let former = std::mem::replace(&mut self.thread_limit, limit);
        if former != limit {
            self.ready = self.groups.values().map(|group| group.load().ready(limit)).sum();
            for id in self.groups.keys().copied().collect::<Vec<_>>() {
                self.change(id, |_| ());
            }
        }
        former
    }

    /// The listed job for `DiscardOldest` to evict.
    pub fn victim(&mut self) -> Option<Place> {
        let all = self.groups.iter().flat_map(|(&id, group)| group.line.keys().map(move |&rank| (rank, id)));
        victim_place(self.by_rank.get_or_insert_with(|| all.collect()), |&id| Area::Group(id))
    }

    /// The job for `DiscardOldest` to evict from a group that is full.
    pub fn victim_in(&self, id: KeyId) -> Option<Place> {
        let group = self.groups.get(&id)?;
        let listed = victim_place(&group.line, |_| Area::Group(id));
        first_victim([listed, victim_place(&group.behind_keys, |&key| Area::BehindKey(key))])
    }

    /// The groups that come after this one, in an order that stays the same from call to call.
    pub fn after(&self, last: Option<KeyId>) -> impl Iterator<Item = WaitingGroup> {
        self.groups.range((last.map_or(Unbounded, Excluded), Unbounded)).map(|(_, group)| WaitingGroup {
            name: group.name,
            load: group.load(),
            oldest: oldest(&group.line).map(|job| (job.serial, job.queued_at)),
        })
    }
}
