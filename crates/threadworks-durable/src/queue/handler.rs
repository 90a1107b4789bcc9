//! One run of the user's handler, and what its result means for the job.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use threadworks::{PoolHandle, job_queues};
use tracing::{Level, Span};

use super::delivery::Delivery;
use super::retry::Retry;
use super::undecodable::UndecodableJobs;
use super::verdict::{HandlerError, Verdict, with_sources};
use crate::job::Job;
use crate::store::backend::{Action, Claim};
use crate::store::{DeathCause, Outcomes, Store};

const LONGEST_MESSAGE: usize = 2000;

/// How a call of the handler has ended.
enum Ending {
    Succeeded,
    Failed(String),
    Panicked(String),
    FailedForGood(String),
    Postponed(Duration),
    /// Its future was dropped before it was ready.
    Dropped,
}

impl Ending {
    fn of(result: Option<Result<(), HandlerError>>) -> Self {
        let error = match &result {
            None => return Self::Dropped,
            Some(Ok(())) => return Self::Succeeded,
            Some(Err(error)) => error,
        };
        match Verdict::find(&**error) {
            Some(Verdict::Postpone(wait)) => Self::Postponed(*wait),
            Some(Verdict::GiveUp(_)) => Self::FailedForGood(cut(with_sources(&**error))),
            None => Self::Failed(cut(with_sources(&**error))),
        }
    }

    fn error(&self) -> Option<&str> {
        match self {
            Self::Failed(error) | Self::Panicked(error) | Self::FailedForGood(error) => Some(error),
            Self::Succeeded | Self::Postponed(_) | Self::Dropped => None,
        }
    }
}

/// Says whether the queue or its pool is shutting down.
pub(super) type IsEnding<'a> = &'a dyn Fn() -> bool;
/// It gives an error, without calling the handler, if the job cannot be decoded.
type Call = dyn Fn(&Job, &Delivery, IsEnding<'_>) -> serde_json::Result<Ending> + Send + Sync;
type Panic = Box<dyn Any + Send>;

/// The handler, with the job's type erased.
pub(super) struct Handler {
    call: Box<Call>,
    retry: Retry,
    timeout: Option<Duration>,
    undecodable: UndecodableJobs,
    store_name: String,
    outcomes: Arc<Mutex<Outcomes>>,
}

impl Handler {
    /// `handler` gives `None` for a run that it has broken off.
    pub fn new<J: DeserializeOwned>(
        handler: impl Fn(J, &Delivery, IsEnding<'_>) -> Option<Result<(), HandlerError>> + Send + Sync + 'static,
        retry: Retry,
        timeout: Option<Duration>,
        store: &Store,
    ) -> Self {
        let call = move |job: &Job, delivery: &Delivery, is_ending: IsEnding<'_>| {
            Ok(Ending::of(handler(job.decode()?, delivery, is_ending)))
        };
        let (store_name, outcomes) = (store.to_string(), store.shared_outcomes());
        Self { call: Box::new(call), retry, timeout, undecodable: UndecodableJobs::new(&retry), store_name, outcomes }
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Runs the job in a task of `pool`, and updates its counts. Returns what is to become of it, and the panic if
    /// there was one.
    pub fn run(&self, claim: &mut Claim, pool: &PoolHandle, is_ending: IsEnding<'_>) -> (Action, Option<Panic>) {
        let _span = self.span(&claim.job).entered();
        let (action, panic) = self.attempt(claim, pool, is_ending);
        if let Action::Complete = action {
            self.outcomes.lock().succeeded += 1;
        } else if let Some((cause, error)) = action.death() {
            self.outcomes.lock().dead_lettered += 1;
            // A decoder's error quotes the job's values, which are not for the log.
            let (job, error) =
                (claim.job.id, if cause == DeathCause::Undecodable { "it cannot be decoded" } else { error });
            tracing::warn!(store = %self.store_name, %job, %cause, "job {job} is a dead letter: {error:?}");
        }
        (action, panic)
    }

    fn span(&self, job: &Job) -> Span {
        // With no subscriber, making a span would write a line to `log` for every job.
        if !tracing::span_enabled!(Level::INFO) {
            return Span::none();
        }
        tracing::info_span!("job", id = %job.id, attempt = job.attempts.saturating_add(1), store = %self.store_name)
    }

    fn attempt(&self, claim: &mut Claim, pool: &PoolHandle, is_ending: IsEnding<'_>) -> (Action, Option<Panic>) {
        if claim.crashes >= self.retry.max_crashes() {
            let error = format!("the process died {} times in a row while this job ran", claim.crashes);
            return (Action::DeadLetter { cause: DeathCause::Crashed, error }, None);
        }
        let job = &claim.job;
        let failures_left = self.retry.max_attempts.saturating_sub(job.failures);
        let delivery = Delivery { id: job.id, attempt: job.attempts.saturating_add(1), failures_left };
        let began = Instant::now();
        if let Some(limit) = self.timeout {
            job_queues::shorten_timeout(pool, limit);
        }
        let (result, has_seen_request) = job_queues::watch_for_cancel(|| (self.call)(job, &delivery, is_ending));
        let (ending, panic) = match result {
            Ok(Ok(ending)) => (ending, None),
            Ok(Err(cause)) => return (self.undecodable.action(claim, &cause, cut(cause.to_string())), None),
            Err(panic) => (Ending::Panicked(cut(panic_message(&*panic))), Some(panic)),
        };
        claim.job.attempts = delivery.attempt;
        let timed_out_after = self.timeout.filter(|limit| began.elapsed() >= *limit);
        (self.judge(&mut claim.job, ending, has_seen_request, timed_out_after), panic)
    }

    /// A handler that has seen a request to cancel may have left its work half done, whatever it has returned.
    fn judge(
        &self,
        job: &mut Job,
        ending: Ending,
        has_seen_request: bool,
        timed_out_after: Option<Duration>,
    ) -> Action {
        match (ending, timed_out_after) {
            (ending, Some(limit)) if has_seen_request => {
                let detail = ending.error().map(|error| format!(": {error}")).unwrap_or_default();
                self.failed(job, DeathCause::Failed, cut(format!("it timed out after {limit:?}{detail}")))
            }
            (Ending::Postponed(after), _) => Action::Postpone { after },
            (Ending::Succeeded, _) if !has_seen_request => Action::Complete,
            (Ending::Succeeded | Ending::Dropped, _) => self.interrupted(job),
            // The queue or the pool has asked the handler to stop, so the failure is not the job's.
            (_, None) if threadworks::is_cancelled() => self.interrupted(job),
            (Ending::FailedForGood(error), _) => {
                self.outcomes.lock().failed += 1;
                Action::DeadLetter { cause: DeathCause::Failed, error }
            }
            (Ending::Failed(error), _) => self.failed(job, DeathCause::Failed, error),
            (Ending::Panicked(error), _) => self.failed(job, DeathCause::Panicked, error),
        }
    }

    fn interrupted(&self, job: &Job) -> Action {
        let (id, store) = (job.id, &self.store_name);
        tracing::info!(%store, job = %id, "job {id} was asked to cancel, and is requeued with no failure counted");
        Action::Release
    }

    fn failed(&self, job: &mut Job, cause: DeathCause, error: String) -> Action {
        self.outcomes.lock().failed += 1;
        job.failures = job.failures.saturating_add(1);
        if job.failures >= self.retry.max_attempts {
            return Action::DeadLetter { cause, error };
        }
        self.outcomes.lock().retried += 1;
        let (id, failures, after) = (job.id, job.failures, self.retry.backoff(job.failures));
        let store = &self.store_name;
        tracing::info!(%store, job = %id, failures, "job {id} {cause} and runs again in {after:.1?}: {error:?}");
        Action::Retry { after }
    }
}

fn cut(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    message
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("a panic with no message").to_owned()
}
