//! The tasks that wait for room.
//!
//! A submitter leaves its job in the line, and whoever frees a place moves the job in. So no room is ever kept for a
//! submitter, and nobody waits for one that is slow to wake or a future that is not polled.
//!
//! Jobs enter in order of arrival. One that cannot use the room, because of its key or its group, holds up only the
//! later ones of its key. One that lacks weight holds up the later ones that need weight at the same capacity.

mod candidates;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use candidates::NeedsIndex;
pub(super) use candidates::{Obstacle, RoomKind};

use super::{Caller, Chores, Submission, Turn, Verdict};
use crate::sync::{Stamp, Waiter};
use crate::task::{Job, WhenFull};

pub(super) struct Blocked {
    pub job: Job,
    pub when_full: WhenFull,
    pub caller: Caller,
    /// Whether one of the pool's own tasks or threads submitted it.
    pub is_from_inside: bool,
    /// When it stops waiting. A thread minds that itself, and the timer does for a future.
    pub until: Stamp,
    pub turn: Arc<Turn>,
}

#[derive(Default)]
pub(in crate::pool) struct BlockedLine {
    line: BTreeMap<u64, Blocked>,
    pub by_needs: NeedsIndex,
    alarms: BTreeSet<(Stamp, u64)>,
    /// How many are the pool's own workers.
    workers: usize,
    /// Some may be here against the policy: they came while the first worker was being started, or it has changed.
    pub needs_review: bool,
    last_number: u64,
}

impl BlockedLine {
    pub fn len(&self) -> usize {
        self.line.len()
    }

    pub fn anyone_waits(&self) -> bool {
        !self.line.is_empty()
    }

    pub fn waiting_workers(&self) -> usize {
        self.workers
    }

    /// When the task that has waited longest was submitted.
    pub fn oldest(&self) -> Option<Stamp> {
        self.line.values().next().map(|blocked| blocked.job.queued_at)
    }

    pub fn join(&mut self, job: Job, submission: &mut Submission, until: Stamp, is_from_inside: bool) -> Arc<Turn> {
        let number = *submission.number.get_or_insert_with(|| {
            self.last_number += 1;
            self.last_number
        });
        let Submission { when_full, caller, .. } = *submission;
        let turn =
            Arc::new(Turn::new(number, submission.waker.take().map_or_else(Waiter::this_thread, Waiter::Future)));
        self.by_needs.add(number, job.needs());
        if caller == Caller::Future && until != Stamp::NEVER {
            self.alarms.insert((until, number));
        }
        self.workers += usize::from(caller == Caller::OwnWorker);
        self.line.insert(number, Blocked { job, when_full, caller, is_from_inside, until, turn: Arc::clone(&turn) });
        turn
    }

    fn remove(&mut self, number: u64) -> Option<Blocked> {
        let blocked = self.line.remove(&number)?;
        self.by_needs.remove(number, blocked.job.needs());
        self.alarms.remove(&(blocked.until, number));
        self.workers -= usize::from(blocked.caller == Caller::OwnWorker);
        Some(blocked)
    }

    /// Takes a submitter's job back out, unless it has left the line.
    pub fn leave(&mut self, turn: &Turn) -> Option<Job> {
        self.remove(turn.number).map(|blocked| blocked.job)
    }

    /// Takes out the job with this number, and tells its submitter that it is accepted.
    pub fn accept(&mut self, number: u64, chores: &mut Chores) -> Job {
        let Blocked { job, turn, .. } = self.remove(number).expect("the number is of a task in the line");
        if let Some(waiter) = turn.decide(Verdict::Accepted) {
            chores.wake(waiter);
        }
        job
    }

    /// Takes some submitters' jobs out. They are yet to be given a verdict.
    pub(super) fn take(&mut self, is_concerned: impl Fn(&Blocked) -> bool) -> Vec<Blocked> {
        let numbers: Vec<_> =
            self.line.values().filter(|blocked| is_concerned(blocked)).map(|b| b.turn.number).collect();
        numbers.into_iter().filter_map(|number| self.remove(number)).collect()
    }

    /// Gives some submitters their jobs back, to submit again.
    pub(super) fn hand_back(&mut self, is_concerned: impl Fn(&Blocked) -> bool, chores: &mut Chores) {
        for Blocked { job, turn, .. } in self.take(is_concerned) {
            if let Some(waiter) = turn.decide(Verdict::TryAgain(job)) {
                chores.wake(waiter);
            }
        }
    }

    pub fn next_alarm(&self) -> Stamp {
        self.alarms.first().map_or(Stamp::NEVER, |&(at, _)| at)
    }

    /// Takes out one future whose wait is over. It is yet to be given a verdict.
    pub(super) fn pop_overdue(&mut self, now: Stamp) -> Option<Blocked> {
        let &(_, number) = self.alarms.first().filter(|&&(at, _)| at <= now)?;
        self.remove(number)
    }
}
