//! What a saturated pool does with one more task: the rejection policies, and the bound on how deep they nest.

use std::time::Duration;

use super::blocked::Blocked;
use super::weights::Capacity;
use super::{Caller, Chore, Dispatch, Step, Submission, Verdict};
use crate::pool::nesting::Depth;
use crate::queue::{Placement, first_victim};
use crate::settings::{Rejection, Settings};
use crate::sync::Stamp;
use crate::task::{Area, Ending, Job, Needs, Place, RejectReason, WhenFull};

/// Workers that finish no task for this long may be waiting for the very submitter that waits for them.
const PATIENCE_WITH_WORKERS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Remedy {
    Refuse,
    Wait(Stamp),
    /// Queues the task past the capacity.
    Overfill,
    /// These four run user code on the submitting thread.
    RunHere,
    End(Ending),
    Evict,
    Offer,
}

/// What the policy and the submitter's own wishes call for.
fn remedy(job: &Job, when_full: WhenFull, caller: Caller, settings: &Settings) -> Remedy {
    // A task that a key or a limit applies to runs in its turn on a worker, or not at all.
    let Needs { key, group, .. } = job.needs();
    let is_limited =
        key.is_some() || (group.is_some() && settings.group_threads != usize::MAX) || settings.rate_limit.is_some();
    let is_of_batch = matches!(when_full, WhenFull::Batch(_) | WhenFull::Scope);
    let wait = |until: Stamp| match caller {
        Caller::OwnWorker | Caller::OwnAuxiliary if is_limited && is_of_batch => Remedy::Overfill,
        Caller::OwnWorker | Caller::OwnAuxiliary if is_limited => Remedy::Refuse,
        // A pool of one thread is relied on to run tasks one at a time, in order.
        Caller::OwnWorker | Caller::OwnAuxiliary if settings.max_threads == 1 => Remedy::Overfill,
        Caller::OwnWorker | Caller::OwnAuxiliary => Remedy::RunHere,
        _ if job.expires() <= until && job.expires().has_passed() => Remedy::End(Ending::Expired),
        _ if until.has_passed() => Remedy::Refuse,
        _ => Remedy::Wait(until.min(job.expires())),
    };
    match (when_full, settings.rejection) {
        (WhenFull::Refuse | WhenFull::Withdraw, _) | (WhenFull::Policy, Rejection::Abort) => Remedy::Refuse,
        (WhenFull::Wait(until) | WhenFull::Batch(until), _) => wait(until),
        (WhenFull::Policy, Rejection::CallerRuns) if !is_limited && caller != Caller::Future => Remedy::RunHere,
        (WhenFull::Scope, _) | (WhenFull::Policy, Rejection::Block | Rejection::CallerRuns) => wait(Stamp::NEVER),
        (WhenFull::Policy, Rejection::Discard) => Remedy::End(Ending::Discarded),
        (WhenFull::Policy, Rejection::DiscardOldest) => Remedy::Evict,
        (WhenFull::Policy, Rejection::Custom) if is_limited => Remedy::Refuse,
        (WhenFull::Policy, Rejection::Custom) => Remedy::Offer,
    }
}

fn take(slot: &mut Option<Job>) -> Job {
    slot.take().expect("there is a job to admit")
}

impl Dispatch {
    pub(super) fn saturated(&mut self, slot: &mut Option<Job>, submission: &mut Submission) -> Step {
        self.tally.saturated += u64::from(!submission.was_saturated);
        submission.was_saturated = true;
        let Some(job) = slot else { return Step::Accepted };
        let (needs, mut remedy) = (job.needs(), remedy(job, submission.when_full, submission.caller, &self.settings));
        // With no capacity, weight is lacking only if its sum would overflow. That is a mistake and not a lack of room.
        if !self.settings.limits_weight() && self.lacking_weight(needs).is_some() {
            remedy = Remedy::Refuse;
        }
        // The weight that it would wait for may be its own, or be owed to a task that waits for its own.
        if matches!(remedy, Remedy::Wait(_)) && needs.weight > 0 && self.settings.limits_weight() && self.is_inside() {
            remedy = if self.waits_behind_key(needs) { Remedy::Refuse } else { Remedy::Overfill };
        }
        let runs_user_code = matches!(remedy, Remedy::RunHere | Remedy::End(_) | Remedy::Evict | Remedy::Offer);
        if runs_user_code && submission.depth == Depth::TooDeep {
            remedy = self.remedy_without_nesting(remedy, submission);
        }
        match remedy {
            Remedy::Refuse => Step::Refused(self.why_full(needs)),
            Remedy::Offer => Step::Offer(self.why_full(needs)),
            Remedy::Overfill => self.queue_or_await_launch(slot, Placement::Waits, submission),
            Remedy::RunHere => {
                self.backlog.occupy_group(job);
                self.count_accepted(job);
                Step::RunHere(take(slot), self.add_running_guest())
            }
            Remedy::End(ending) => self.accept_and_end(slot, ending),
            Remedy::Evict => self.evict_for(slot, needs),
            Remedy::Wait(until) => self.block(slot, submission, until),
        }
    }

    fn block(&mut self, slot: &mut Option<Job>, submission: &mut Submission, until: Stamp) -> Step {
        let turn = self.blocked.join(take(slot), submission, until, self.is_inside());
        self.timer.wake_by(self.blocked.next_alarm(), &mut self.chores);
        Step::Wait(turn, until)
    }

    pub(super) fn queue_or_await_launch(
        &mut self,
        slot: &mut Option<Job>,
        placement: Placement,
        submission: &mut Submission,
    ) -> Step {
        if self.may_queue() {
            self.accept(take(slot), placement);
            Step::Accepted
        } else if self.roster.is_this_thread_launching() {
            // The thread factory is submitting, and would wait for itself.
            Step::Refused(RejectReason::SpawnFailed)
        } else {
            self.await_launch(slot, submission)
        }
    }

    /// Has the job wait, under any policy, for the pool's first worker to be started.
    fn await_launch(&mut self, slot: &mut Option<Job>, submission: &mut Submission) -> Step {
        self.blocked.needs_review = true;
        match slot.as_ref().map(|job| remedy(job, submission.when_full, submission.caller, &self.settings)) {
            Some(Remedy::Wait(until)) => self.block(slot, submission, until),
            _ => self.block(slot, submission, Stamp::NEVER),
        }
    }

    /// Applies the policy, as it is now, to the blocked jobs. A future that tried again later could enter out of turn.
    pub(super) fn review_blocked_tasks(&mut self) {
        let remedy = |blocked: &Blocked| remedy(&blocked.job, blocked.when_full, blocked.caller, &self.settings);
        let is_refused = |blocked: &Blocked| blocked.caller == Caller::Future && remedy(blocked) == Remedy::Refuse;
        let refused = self.blocked.take(is_refused);
        self.blocked.hand_back(|blocked| remedy(blocked) != Remedy::Wait(blocked.until), &mut self.chores);
        refused.into_iter().for_each(|blocked| self.refuse_for_lack_of_room(blocked));
    }

    /// Ends the wait of one future whose time is up, and says whether there was one.
    pub(super) fn end_next_overdue_wait(&mut self, now: Stamp) -> bool {
        let Some(blocked) = self.blocked.pop_overdue(now) else { return false };
        if blocked.job.expires() <= blocked.until {
            self.tally.accepted += 1;
            self.backlog.push_to_drop(Area::Expired, blocked.job.without_weight());
            // The future is woken when its task has been dropped.
            blocked.turn.decide(Verdict::Accepted);
        } else {
            self.refuse_for_lack_of_room(blocked);
        }
        true
    }

    /// A thread takes its closure back and tries again. A future is refused now, as it may not be polled for long.
    pub(super) fn refuse_blocked_tasks(&mut self, reason: RejectReason, is_concerned: impl Fn(&Blocked) -> bool) {
        self.blocked.hand_back(|blocked| is_concerned(blocked) && blocked.caller != Caller::Future, &mut self.chores);
        self.blocked.take(is_concerned).into_iter().for_each(|blocked| self.refuse_future(blocked, reason));
    }

    fn refuse_for_lack_of_room(&mut self, blocked: Blocked) {
        let reason = self.why_full(blocked.job.needs());
        self.refuse_future(blocked, reason);
    }

    fn refuse_future(&mut self, Blocked { job, turn, .. }: Blocked, reason: RejectReason) {
        self.tally.rejected += 1;
        self.chores.add_user_code(Chore::Refuse(job, turn, reason));
    }

    /// The submitter's stack has no room for more user code. A chain of tasks needs just one place in the queue for
    /// its stack to unwind, and gets it. A task that floods the pool is slowed down, as long as that can help.
    fn remedy_without_nesting(&mut self, wanted: Remedy, submission: &mut Submission) -> Remedy {
        let excess = self.counts().queued().saturating_sub(self.settings.queue_capacity);
        if excess < self.settings.max_threads {
            self.waiting_is_futile = false;
            return Remedy::Overfill;
        }
        if wanted != Remedy::RunHere {
            return Remedy::Refuse;
        }
        let unable = self.blocked.waiting_workers() + usize::from(submission.caller == Caller::OwnWorker);
        if !self.waiting_is_futile && self.roster.started() > unable {
            let tasks_run = self.tasks_run();
            match submission.progress_check {
                Some((at, _)) if !at.has_passed() => return Remedy::Wait(at),
                Some((_, run_before)) if run_before == tasks_run => {}
                _ => {
                    let at = Stamp::after(PATIENCE_WITH_WORKERS);
                    submission.progress_check = Some((at, tasks_run));
                    return Remedy::Wait(at);
                }
            }
        }
        self.waiting_is_futile = true;
        if self.blocked.waiting_workers() > 0 {
            self.blocked.hand_back(|blocked| blocked.caller == Caller::OwnWorker, &mut self.chores);
        }
        Remedy::Overfill
    }

    fn accept_and_end(&mut self, slot: &mut Option<Job>, ending: Ending) -> Step {
        self.tally.accepted += 1;
        self.add_guest();
        Step::End(take(slot).without_weight(), ending)
    }

    fn evict_for(&mut self, slot: &mut Option<Job>, needs: Needs) -> Step {
        if self.lacking_weight(needs).is_some() {
            // The victim's weight is free only once it has been dropped, so the job is then submitted again.
            let Some(victim) = self.victim_for_weight(needs).and_then(|place| self.withdraw(place, |_| true)) else {
                return self.accept_and_end(slot, Ending::Discarded);
            };
            self.add_guest();
            return Step::End(victim, Ending::Discarded);
        }
        // A worker may pass a key to the very job that was chosen, which then moves to the fast queue.
        while let Some(place) = self.victim_for(needs) {
            if let Some(victim) = self.withdraw(place, |_| true) {
                self.add_guest();
                self.accept(take(slot), Placement::Waits);
                return Step::End(victim, Ending::Discarded);
            }
        }
        // If workers have taken every job since the load was read, there is room after all.
        let load = self.load();
        self.gate.forget_load();
        if self.load() < load { Step::TryAgain } else { self.accept_and_end(slot, Ending::Discarded) }
    }

    /// The first of the queued jobs to evict, unless the task would still not fit with all of them gone.
    fn victim_for_weight(&self, needs: Needs) -> Option<Place> {
        let mut first = None;
        for capacity in Capacity::for_weight(needs) {
            let mut excess = self.weights.excess(capacity, needs.weight, &self.settings);
            let mut victims = self.backlog.weighted_victims().filter(|&(_, victim)| capacity.covers(victim));
            while excess > 0 {
                let (place, victim) = victims.next()?;
                (first, excess) = (first.or(Some(place)), excess.saturating_sub(victim.weight.into()));
            }
        }
        first
    }

    fn victim_for(&mut self, needs: Needs) -> Option<Place> {
        match needs.group {
            _ if !self.may_queue() => None,
            Some(group) if self.prospect(needs).is_group_full => self.backlog.groups.victim_in(group),
            _ => {
                let behind_key = self.front.keys.victim();
                self.move_jobs_to_backlog(self.spoken_for() + 1);
                // Workers may have taken some of the jobs that were spoken for, so those are counted again.
                first_victim([self.backlog.victim(self.spoken_for()), behind_key])
            }
        }
    }
}
