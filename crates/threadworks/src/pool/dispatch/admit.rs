//! Acting on the admission table and the rejection policies.

use std::io;
use std::ops::RangeInclusive;

use super::blocked::{Standing, Turn};
use super::chores::Weight;
use super::{Dispatch, Errand, Event, Reservation, Watch};
use crate::pool::RunState;
use crate::pool::admission::{Admission, Key, admit, admit_without_growth};
use crate::queue::{Prospect, Vacancy};
use crate::settings::Rejection;
use crate::sync::{Stamp, Waiter, thread};
use crate::task::{Custody, Ending, Job, Patience, Place, RejectReason};

/// The tries after which a blocked thread gives way and looks again, keeping its place in the line, before it parks.
const RETRIES: RangeInclusive<u32> = if cfg!(threadworks_loom) { 0..=0 } else { 1..=32 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool) enum Caller {
    Thread,
    /// One of the pool's own threads, which must never wait for the pool.
    Insider,
    /// Async code, which must neither block nor be borrowed.
    Future,
}

/// One call to submit, which may take several visits.
pub(in crate::pool) struct Call {
    /// The job, until the pool takes it.
    pub job: Option<Job>,
    /// Why the thread started for it failed.
    pub launch_error: Option<io::Error>,
    patience: Patience,
    caller: Caller,
    /// How often it has found the pool saturated.
    tries: u32,
    turn: Turn,
    launch: Watch,
}

impl Call {
    pub fn new(job: Option<Job>, patience: Patience, caller: Caller) -> Self {
        let (turn, launch) = (Turn::default(), Watch::new(Event::LaunchSettled));
        Self { job, launch_error: None, patience, caller, tries: 0, turn, launch }
    }

    pub fn is_listed(&self) -> bool {
        self.turn.is_listed() || self.launch.is_listed()
    }
}

/// What the submitter does next.
#[must_use]
pub(in crate::pool) enum Step {
    Accepted,
    Refused(RejectReason),
    Launch(Reservation),
    /// As `Wait`, but room may be only a moment away: give way to other threads instead of parking, if that is cheap.
    Retry(Stamp),
    /// Come back when woken, or at this time.
    Wait(Stamp),
    /// The call's job is accepted, and the caller is now a guest that runs it.
    RunHere,
    /// The call's job is accepted, and the caller is now a guest that ends this one, which may be the same.
    End(Job, Ending),
    /// Ask the rejection handler, and count what it did.
    Offer,
}

/// What saturation means for one call.
enum Remedy {
    Refuse,
    RunHere,
    Discard,
    Evict,
    Wait(Stamp),
    Offer,
}

fn remedy(call: &Call, job: &Job, policy: Rejection) -> Remedy {
    // A keyed task runs in its turn on a worker, or not at all.
    let keyed = job.key().is_some();
    let wait = |until| match call.caller {
        Caller::Insider if keyed => Remedy::Refuse,
        Caller::Insider => Remedy::RunHere,
        Caller::Thread | Caller::Future => Remedy::Wait(until),
    };
    match (call.patience, policy) {
        (Patience::Refuse, _) | (Patience::Policy(_), Rejection::Abort) => Remedy::Refuse,
        (Patience::Policy(_), Rejection::CallerRuns) if !keyed && call.caller != Caller::Future => Remedy::RunHere,
        (Patience::Wait(until), _) | (Patience::Policy(until), Rejection::Block | Rejection::CallerRuns) => wait(until),
        (Patience::Policy(_), Rejection::Discard) => Remedy::Discard,
        (Patience::Policy(_), Rejection::DiscardOldest) => Remedy::Evict,
        (Patience::Policy(_), Rejection::Custom) if keyed || job.custody() == Custody::Scope => Remedy::Refuse,
        (Patience::Policy(_), Rejection::Custom) => Remedy::Offer,
    }
}

impl Dispatch {
    /// The common case on its own: accepts a job without a label if it only needs queueing.
    #[inline]
    pub fn accept_plain(&mut self) -> Option<Vacancy<'_>> {
        let unpromised = self.blocked.promised == 0 || self.has_unpromised_room(Key::Free);
        let ordinary = unpromised && self.started() > 0 && self.backlog.is_fifo();
        if !ordinary
            || !matches!(admit(self.counts(), &self.settings, Key::Free), Admission::IdleWorker | Admission::Queue)
        {
            return None;
        }
        self.accepted += 1;
        self.summon();
        Some(self.backlog.push_plain())
    }

    fn accept(&mut self, job: &mut Option<Job>, prospect: Prospect) {
        let Some(job) = job.take() else { return };
        let expires = job.expires();
        self.accepted += 1;
        self.backlog.push(job, prospect);
        self.staff();
        if expires != Stamp::NEVER {
            self.mind_timer();
        }
    }

    /// One visit of a call. A future brings its `waiter`, which is taken if the call is to wait.
    pub fn admit(&mut self, call: &mut Call, waiter: &mut Option<Waiter>) -> Step {
        self.unwatch(&mut call.launch);
        let standing = self.leave_line(&mut call.turn);
        let step = self.step(call, standing, waiter);
        if standing == Standing::Promised {
            self.promise_room();
        }
        self.tally.rejected += u64::from(matches!(step, Step::Refused(_)));
        match step {
            // A waker that parks could use up the wake-up meant for this wait, so the thread looks again first.
            Step::Wait(_) | Step::Retry(_) if self.weight == Weight::UserCode => Step::Wait(Stamp::UNTIMED),
            step => step,
        }
    }

    /// A call that was waiting is given up.
    pub fn abandon(&mut self, call: &mut Call) {
        self.unwatch(&mut call.launch);
        self.leave_line(&mut call.turn);
        self.promise_room();
    }

    fn step(&mut self, call: &mut Call, standing: Standing, waiter: &mut Option<Waiter>) -> Step {
        let key = self.key_state(call.job.as_ref().and_then(Job::key));
        let table = if call.launch_error.is_some() { admit_without_growth } else { admit };
        let admission = match table(self.counts(), &self.settings, key) {
            Admission::Refuse => Admission::Refuse,
            _ if standing == Standing::Newcomer && !self.has_unpromised_room(key) => Admission::Saturated,
            other => other,
        };
        match admission {
            Admission::Refuse => return Step::Refused(RejectReason::Shutdown),
            Admission::StartWorker => return Step::Launch(self.reserve(Errand::Task)),
            Admission::Saturated if call.launch_error.is_some() => return Step::Refused(RejectReason::SpawnFailed),
            Admission::Saturated => return self.saturated(call, waiter),
            Admission::IdleWorker | Admission::Queue if self.started() == 0 => return self.await_launch(call, waiter),
            Admission::IdleWorker => self.accept(&mut call.job, Prospect::IdleWorker),
            Admission::Queue => self.accept(&mut call.job, Prospect::Waits),
        }
        Step::Accepted
    }

    /// The only workers are still being started, and may yet fail.
    fn await_launch(&mut self, call: &mut Call, waiter: &mut Option<Waiter>) -> Step {
        if self.crew.is_launcher(thread::current().id()) {
            // The thread factory is submitting, and would wait for itself.
            return Step::Refused(RejectReason::SpawnFailed);
        }
        self.watch(&mut call.launch, waiter.take().unwrap_or_else(Waiter::this_thread));
        Step::Wait(Stamp::NEVER)
    }

    fn saturated(&mut self, call: &mut Call, waiter: &mut Option<Waiter>) -> Step {
        self.tally.saturated += u64::from(call.tries == 0);
        call.tries = call.tries.saturating_add(1);
        let Some(job) = &call.job else { return Step::Accepted };
        let (expires, key_id) = (job.expires(), job.key());
        match remedy(call, job, self.settings.rejection) {
            Remedy::Refuse => Step::Refused(RejectReason::Saturated),
            Remedy::Offer => Step::Offer,
            Remedy::RunHere => {
                self.accepted += 1;
                self.add_guest();
                Step::RunHere
            }
            Remedy::Discard => self.accept_and_end(call, Ending::Discarded),
            Remedy::Evict => self.evict_for(call),
            Remedy::Wait(until) if expires <= until && expires.has_passed() => {
                self.accept_and_end(call, Ending::Expired)
            }
            Remedy::Wait(until) if until.has_passed() => Step::Refused(RejectReason::Saturated),
            Remedy::Wait(until) => {
                let until = until.min(expires);
                self.join_line(&mut call.turn, key_id, waiter.take().unwrap_or_else(Waiter::this_thread), until);
                if call.caller == Caller::Thread && RETRIES.contains(&call.tries) {
                    Step::Retry(until)
                } else {
                    Step::Wait(until)
                }
            }
        }
    }

    fn accept_and_end(&mut self, call: &mut Call, ending: Ending) -> Step {
        let Some(job) = call.job.take() else { return Step::Accepted };
        self.accepted += 1;
        self.add_guest();
        Step::End(job, ending)
    }

    fn evict_for(&mut self, call: &mut Call) -> Step {
        let spoken_for = self.counts().active().saturating_sub(self.running);
        let Some(victim) = self.backlog.victim(spoken_for).and_then(|place| self.backlog.withdraw(place)) else {
            return self.accept_and_end(call, Ending::Discarded);
        };
        self.add_guest();
        self.accept(&mut call.job, Prospect::Waits);
        Step::End(victim, Ending::Discarded)
    }

    /// The worker started for a call is ready: returns its first job, unless the call must be admitted afresh.
    pub fn hand_over(&mut self, call: &mut Call) -> Option<Job> {
        // `shutdown_now` has collected the unstarted tasks already, and this one was not among them.
        if self.ctl.state() >= RunState::Stop {
            return None;
        }
        let job = call.job.take_if(|job| job.key().is_none_or(|key| self.backlog.occupy(key)))?;
        job.set_place(Place::Handed);
        self.accepted += 1;
        self.running += 1;
        Some(job)
    }

    pub fn count_diverted(&mut self) {
        self.accepted += 1;
        self.tally.diverted += 1;
    }

    pub fn count_rejected(&mut self) {
        self.tally.rejected += 1;
    }
}
