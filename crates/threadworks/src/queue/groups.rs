//! The groups that have tasks, the jobs that wait in each, and the order in which the groups are served.
//!
//! A job stays in its group's line until it starts. As many of a group's jobs are *ready* as the group has threads to
//! spare, and a group with a ready job has a turn. [`Groups::change`] keeps both true. The turns go by
//! [shares of time](super::shares), in which the jobs without a group are one more party.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use super::line::{Line, count_ahead, first_victim, oldest, victim_place};
use super::shares::{Shares, Tag, Usage};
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
struct Turn {
    /// That of the party's next job.
    priority: Reverse<i32>,
    tag: Tag,
    /// That of its next job when it was given the turn, which makes each turn unique.
    serial: u64,
}

/// What one more task of a party would wait behind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    /// The party's own tasks that would start before it.
    pub ahead: usize,
    pub running: usize,
    pub task_time: Duration,
    /// The parties that would have tasks waiting of its priority or a higher one, this one included.
    pub parties: usize,
}

struct Group {
    name: KeyName,
    usage: Usage,
    line: Line,
    behind_keys: BTreeMap<Rank, KeyId>,
    turn: Option<Turn>,
}

impl Group {
    fn load(&self) -> GroupLoad {
        GroupLoad { running: self.usage.running(), listed: self.line.len(), behind_keys: self.behind_keys.len() }
    }
}

#[derive(Default)]
pub(crate) struct Groups {
    ready: usize,
    listed: usize,
    thread_limit: usize,
    groups: BTreeMap<KeyId, Box<Group>>,
    turns: BTreeMap<Turn, KeyId>,
    shares: Shares,
    /// That of the jobs without a group. Only those count that start while a group waits or the pool is shedding.
    ungrouped: Usage,
    ungrouped_tag: Option<Tag>,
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

    /// Makes the group, unless it has tasks already. The caller must go on to give it one.
    fn open(&mut self, name: KeyName) -> KeyId {
        let usage = Usage::new(self.shares.usual_task_time);
        let new = || Group { name, usage, line: Line::new(), behind_keys: BTreeMap::new(), turn: None };
        self.groups.entry(name.id).or_insert_with(|| Box::new(new()));
        name.id
    }

    /// Applies `edit` to a group, and brings the totals and the group's turn into line with it.
    fn change<R>(&mut self, id: KeyId, edit: impl FnOnce(&mut Group, &mut Shares) -> R) -> R {
        let group = self.groups.get_mut(&id).expect("a group is kept while it has a task");
        let before = group.load();
        let result = edit(group, &mut self.shares);
        let after = group.load();
        let ready = after.ready(self.thread_limit);
        self.ready = self.ready + ready - before.ready(self.thread_limit);
        self.listed = self.listed + after.listed - before.listed;

        let next = group.line.keys().next().filter(|_| ready > 0);
        if next.map(|next| next.priority) != group.turn.map(|turn| turn.priority) {
            if let Some(turn) = group.turn.take() {
                self.turns.remove(&turn);
            }
            if let Some(&Rank { priority, serial }) = next {
                let now = Stamp::about_now();
                self.shares.contested_since = self.shares.contested_since.min(now);
                let turn = Turn { priority, tag: self.shares.tag(&mut group.usage, now), serial };
                self.turns.insert(*group.turn.insert(turn), id);
            }
        }
        if after == GroupLoad::default() {
            self.groups.remove(&id);
        }
        if self.listed == 0 {
            (self.shares.contested_since, self.ungrouped_tag) = (Stamp::NEVER, None);
        }
        result
    }

    pub fn push(&mut self, name: KeyName, rank: Rank, job: Job) {
        if let Some(by_rank) = &mut self.by_rank {
            by_rank.insert(rank, name.id);
        }
        let id = self.open(name);
        self.change(id, |group, _| group.line.insert(rank, job));
    }

    /// Gives one of the group's threads to a job that is not in its line.
    pub fn occupy(&mut self, name: KeyName) {
        let id = self.open(name);
        self.change(id, |group, shares| shares.start(&mut group.usage, Stamp::about_now()));
    }

    /// A job gives back one of the group's threads.
    pub fn release(&mut self, id: KeyId) {
        self.change(id, |group, shares| shares.end(&mut group.usage, Stamp::about_now()));
    }

    pub fn add_behind_key(&mut self, name: KeyName, rank: Rank, key: KeyId) {
        let id = self.open(name);
        self.change(id, |group, _| group.behind_keys.insert(rank, key));
    }

    pub fn remove_behind_key(&mut self, id: KeyId, rank: Rank) {
        self.change(id, |group, _| group.behind_keys.remove(&rank));
    }

    /// Whether a group waits for a worker.
    pub fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    /// Gives the turn to the jobs without a group if it is theirs, and says whether it did. `first` is the first of them.
    pub fn give_turn_to_ungrouped(&mut self, Rank { priority, serial }: Rank) -> bool {
        let Some(groups_turn) = self.turns.keys().next() else { return true };
        let tag = *self.ungrouped_tag.get_or_insert_with(|| self.shares.tag(&mut self.ungrouped, Stamp::about_now()));
        let is_theirs = Turn { priority, tag, serial } < *groups_turn;
        if is_theirs {
            self.shares.serve(tag);
            self.ungrouped_tag = None;
        }
        is_theirs
    }

    pub fn start_ungrouped(&mut self) {
        self.shares.start(&mut self.ungrouped, Stamp::about_now());
    }

    pub fn end_ungrouped(&mut self) {
        self.shares.end(&mut self.ungrouped, Stamp::about_now());
    }

    /// Takes the job whose turn it is, and gives it one of its group's threads.
    pub fn pop(&mut self) -> Option<(Place, Job)> {
        let (turn, id) = self.turns.pop_first()?;
        let (rank, job) = self.change(id, |group, shares| {
            group.turn = None;
            shares.serve(turn.tag);
            shares.start(&mut group.usage, Stamp::about_now());
            group.line.pop_first()
        })?;
        self.unlist(rank);
        Some((Place { area: Area::Group(id), rank }, job))
    }

    /// The tasks that have not been timed are taken to be this long.
    pub fn assume_task_time(&mut self, task_time: Duration) {
        self.shares.usual_task_time = task_time;
        self.ungrouped.assume(task_time);
    }

    /// How a task of this rank would stand in this group, or else among the `ungrouped` jobs.
    pub fn standing(&self, group: Option<KeyId>, rank: Rank, ungrouped: &Line, now: Stamp) -> Standing {
        let turn = Turn { priority: rank.priority, tag: Tag::MAX, serial: rank.serial };
        let ungrouped_ahead = count_ahead(ungrouped, rank);
        let parties = count_ahead(&self.turns, turn) + usize::from(ungrouped_ahead > 0);
        let (usage, ahead, is_waiting) = match group.map(|id| self.groups.get(&id)) {
            None => (self.ungrouped, ungrouped_ahead, ungrouped_ahead > 0),
            Some(Some(group)) => {
                (group.usage, count_ahead(&group.line, rank), group.turn.is_some_and(|own| own < turn))
            }
            Some(None) => (Usage::new(self.shares.usual_task_time), 0, false),
        };
        let parties = parties + usize::from(!is_waiting);
        Standing { ahead, running: usage.running(), task_time: usage.task_time(now), parties }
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
        self.change(id, |group, _| group.line.remove(&rank))
    }

    /// Returns the limit that was in force.
    pub fn set_thread_limit(&mut self, limit: usize) -> usize {
        let former = std::mem::replace(&mut self.thread_limit, limit);
        if former != limit {
            self.ready = self.groups.values().map(|group| group.load().ready(limit)).sum();
            for id in self.groups.keys().copied().collect::<Vec<_>>() {
                self.change(id, |_, _| ());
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
