//! Acting on the admission table.

use super::held::Pressure;
use super::roster::Purpose;
use super::{Dispatch, Step, Submission};
use crate::pool::RunState;
use crate::pool::admission::{Admission, Start};
use crate::queue::Placement;
use crate::task::{Area, Job, Needs, Place, Rank, RejectReason, WhenFull};

/// How a task gets to the worker that was started for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool) enum HandOver {
    Direct,
    /// The worker has a hook to run first, for any length of time. Meanwhile the task must be where a cancel, its
    /// deadline, a shutdown or a free worker can find it.
    ThroughBacklog,
}

impl Dispatch {
    /// One visit of a submission. It takes the job out of `slot`, unless the step is to try again, refuse, launch
    /// or offer.
    pub fn admit(&mut self, slot: &mut Option<Job>, submission: &mut Submission) -> Step {
        // The gate may have been closed only for the visit before. To close it again would send others here in turn.
        if self.front.try_accept(slot) {
            return Step::Accepted;
        }
        if !self.is_open_to_this_thread() {
            self.count_rejected();
            return Step::Refused(RejectReason::Shutdown);
        }
        self.gate.close();
        self.serve_waiters();
        let needs = slot.as_ref().map_or(Needs::default(), Job::needs);
        let mut admission = self.decide_for(needs, submission);
        if admission == Admission::Saturated && self.settings.holds_tasks_back() {
            // A held task starts no worker for itself, but those before it may make room by getting one.
            self.start_owed_workers(Pressure::Saturated);
            admission = self.decide_for(needs, submission);
        }
        if admission == Admission::Queue && slot.as_ref().is_some_and(|job| self.sheds(job, submission)) {
            // The queue is as good as full, so a pool that grows only then must grow now.
            let may_grow = submission.launch_error.is_none() && self.roster.workers() < self.settings.max_threads;
            if !may_grow || self.prospect(needs).start == Start::Held || self.waits_behind_key(needs) {
                return self.count_shed();
            }
            admission = Admission::StartWorker;
        }
        let step = match admission {
            Admission::StartWorker => Step::Launch(self.roster.reserve(Purpose::FirstTask)),
            Admission::IdleWorker => self.queue_or_await_launch(slot, Placement::IdleWorker, submission),
            Admission::Queue => self.queue_or_await_launch(slot, Placement::Waits, submission),
            Admission::Saturated if submission.when_full == WhenFull::Withdraw => {
                return Step::Refused(RejectReason::Saturated);
            }
            Admission::Saturated if submission.launch_error.is_some() => Step::Refused(RejectReason::SpawnFailed),
            Admission::Saturated => self.saturated(slot, submission),
        };
        self.tally.rejected += u64::from(matches!(step, Step::Refused(_)));
        step
    }

    fn decide_for(&self, needs: Needs, submission: &Submission) -> Admission {
        let is_behind_waiter = self.waits_behind_key(needs);
        if self.lacking_weight(needs).is_some() || (is_behind_waiter && self.may_queue()) {
            Admission::Saturated
        } else if is_behind_waiter {
            Admission::Queue
        } else {
            self.decide(needs, submission.launch_error.is_none())
        }
    }

    /// The worker that was started for a job is ready. Returns that worker's first job, if it gets one directly. A job
    /// that is left in `slot` must be admitted afresh.
    pub fn hand_over(&mut self, slot: &mut Option<Job>, how: HandOver) -> Option<Job> {
        let needs = slot.as_ref()?.needs();
        // `shutdown_now` has collected the unstarted tasks already, and this one was not among them.
        if self.roster.state() >= RunState::Stop {
            return None;
        }
        // Others may have taken what it needs while its worker was being started.
        if self.prospect(needs).start == Start::Held || self.lacking_weight(needs).is_some() {
            return None;
        }
        // The backlog counts the starts that the rate allows.
        if how == HandOver::ThroughBacklog || self.backlog.has_rate() {
            self.accept(slot.take()?, Placement::NewWorker);
            return None;
        }
        if let Some(key) = needs.key {
            self.front.keys.admit(key, slot, |_, _| true);
        }
        let job = slot.take()?;
        self.backlog.occupy_group(&job);
        job.set_place(Place { area: Area::HandedOver, rank: Rank::of_serial(self.gate.enter()) });
        self.count_accepted(&job);
        Some(job)
    }

    fn count_shed(&mut self) -> Step {
        self.tally.shed += 1;
        self.tally.saturated += 1;
        self.count_rejected();
        Step::Refused(RejectReason::Saturated)
    }

    pub fn count_diverted(&mut self) {
        self.tally.accepted += 1;
        self.tally.diverted += 1;
    }

    pub fn count_rejected(&mut self) {
        self.tally.rejected += 1;
    }
}
