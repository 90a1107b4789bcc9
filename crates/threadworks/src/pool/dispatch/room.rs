//! What room the pool has for one more task, and which of the tasks that wait can use it.

use super::blocked::{Obstacle, RoomKind};
use super::weights::Capacity;
use super::{Dispatch, Event};
use crate::pool::admission::{Admission, Prospect, Start, look_up, look_up_without_growth};
use crate::queue::{GroupLoad, Placement};
use crate::settings::Settings;
use crate::task::{KeyId, Needs, RejectReason};

fn lacks_thread(load: GroupLoad, settings: &Settings) -> bool {
    load.running + load.listed >= settings.group_threads
}

/// How many of a group's tasks must start before there is a place for one more to wait in.
fn places_lacking(load: GroupLoad, settings: &Settings) -> usize {
    (load.waiting() + 1).saturating_sub(settings.group_queue_capacity)
}

impl Dispatch {
    pub(super) fn prospect(&self, needs: Needs) -> Prospect {
        let mut prospect = match needs.group {
            Some(group) if self.settings.limits_groups() => self.prospect_in(group),
            _ => Prospect { start: Start::Free, is_group_full: false },
        };
        // A task that a worker is being started for is about to use a start, too.
        let lacks_start =
            self.backlog.has_rate() && !(self.backlog.has_spare_start() && self.roster.first_tasks() == 0);
        if lacks_start || needs.key.is_some_and(|key| self.front.keys.is_busy(key)) {
            prospect.start = Start::Held;
        }
        prospect
    }

    fn prospect_in(&self, group: KeyId) -> Prospect {
        let load = self.backlog.groups.load(group);
        let is_group_full = match places_lacking(load, &self.settings) {
            0 => false,
            // Whoever has seen a task end must find its room free, although its worker has yet to take the next task.
            // Blocked submitters are given that room once it has, and a newcomer must not get ahead of them.
            lacking => {
                let about_to_start = load.ready(self.settings.group_threads).min(self.spoken_for());
                lacking > about_to_start || self.blocked.by_needs.has_group(group)
            }
        };
        Prospect { start: if lacks_thread(load, &self.settings) { Start::Held } else { Start::Free }, is_group_full }
    }

    /// The weight capacity that has no room for a newcomer, or whose room is owed to a task that waits for it.
    pub(super) fn lacking_weight(&self, needs: Needs) -> Option<Capacity> {
        Capacity::for_weight(needs).find(|&capacity| {
            self.weights.excess(capacity, needs.weight, &self.settings) > 0
                || self.blocked.by_needs.is_awaited(capacity)
        })
    }

    /// No task gets ahead of one of its key that waits, whether for the first worker or for room in its group alone.
    pub(super) fn waits_behind_key(&self, needs: Needs) -> bool {
        needs.key.is_some_and(|key| self.blocked.by_needs.has_key(key))
    }

    /// Why a task is refused for which there is no room. A group that is full is told so even if the pool is, too.
    pub(super) fn why_full(&self, needs: Needs) -> RejectReason {
        if self.prospect(needs).is_group_full {
            RejectReason::GroupFull
        } else {
            self.lacking_weight(needs).map_or(RejectReason::Saturated, Capacity::reason)
        }
    }

    /// How many runnable jobs have a worker on its way.
    pub(super) fn spoken_for(&self) -> usize {
        let counts = self.counts();
        (self.backlog.runnable() + self.front.queue.jobs()).saturating_sub(counts.tasks - counts.active())
    }

    /// What the pool can do for one more task with these needs. The gate must be closed.
    pub(super) fn decide(&self, needs: Needs, may_grow: bool) -> Admission {
        let look_up = if may_grow { look_up } else { look_up_without_growth };
        look_up(self.counts(), &self.settings, self.prospect(needs))
    }

    /// A pool that is closed has room, in that it answers at once.
    pub(super) fn has_room(&mut self) -> bool {
        self.gate.close();
        let lacks_weight = self.blocked.by_needs.is_awaited(Capacity::Pool);
        self.closing.is_some() || (!lacks_weight && self.decide(Needs::default(), true) != Admission::Saturated)
    }

    pub(super) fn announce_if_room(&mut self) {
        if self.watchers.is_watched(Event::Room) && self.has_room() {
            self.watchers.announce(Event::Room, &mut self.chores);
        }
    }

    /// Where a job waits that is accepted with no submitter at hand. It starts the worker that the table calls for.
    pub(super) fn provide_for(&mut self, admission: Admission) -> Placement {
        match admission {
            Admission::StartWorker => {
                self.start_worker();
                Placement::NewWorker
            }
            Admission::IdleWorker => Placement::IdleWorker,
            Admission::Queue | Admission::Saturated => Placement::Waits,
        }
    }

    /// The blocked task that has waited longest of those that can use the room that there is.
    pub(super) fn next_to_enter(&mut self) -> Option<(u64, Admission)> {
        // A task without needs can use any room that another can.
        self.blocked.anyone_waits().then(|| self.room_for(Needs::default()))??;
        let candidates = [self.first_to_use(RoomKind::Place), self.first_to_use(RoomKind::Thread)];
        candidates.into_iter().flatten().min_by_key(|&(number, _)| number)
    }

    fn first_to_use(&mut self, kind: RoomKind) -> Option<(u64, Admission)> {
        let (number, needs) = self.blocked.by_needs.first(kind, |obstacle, needs| match obstacle {
            Obstacle::Key(key) => self.front.keys.is_busy(key),
            Obstacle::GroupThreads(group) => lacks_thread(self.backlog.groups.load(group), &self.settings),
            Obstacle::GroupQueue(group) => places_lacking(self.backlog.groups.load(group), &self.settings) > 0,
            Obstacle::Weight(capacity) => self.weights.excess(capacity, needs.weight, &self.settings) > 0,
        })?;
        Some((number, self.room_for(needs)?))
    }

    /// While threads cannot be started, blocked tasks wait for the workers that there are. With none, one task enters,
    /// and the timer goes on trying for it.
    fn room_for(&self, needs: Needs) -> Option<Admission> {
        let may_grow = !self.roster.has_failed_to_grow() || self.roster.workers() + self.counts().tasks == 0;
        let admission = self.decide(needs, may_grow);
        (admission != Admission::Saturated).then_some(admission)
    }
}
