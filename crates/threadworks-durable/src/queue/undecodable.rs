//! What becomes of a job whose JSON does not fit this program's type.
//!
//! In a deploy it is most likely the next release's job, so it goes back to the store, with no attempt counted, for a
//! consumer that can read it. It is given up on only when none has done so for longer than a deploy takes.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::retry::Retry;
use crate::store::DeathCause;
use crate::store::backend::{Action, Claim};

const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Such jobs come back no closer together than this, so that many of them do not keep the consumer busy.
const SPACING: Duration = Duration::from_millis(2);
const WARN_EVERY: Duration = Duration::from_secs(60);

pub(super) struct UndecodableJobs {
    grace: Duration,
    longest_wait: Duration,
    last_return: Mutex<Instant>,
    next_warning: Mutex<Instant>,
}

impl UndecodableJobs {
    pub fn new(retry: &Retry) -> Self {
        let (now, longest_wait) = (Instant::now(), retry.longest_wait().min(LONGEST_WAIT));
        Self { grace: retry.undecodable_grace, longest_wait, last_return: now.into(), next_warning: now.into() }
    }

    /// `error` is for the dead letter. The log gets only the place of `cause`, whose message quotes the job's values.
    pub fn action(&self, claim: &Claim, cause: &serde_json::Error, error: String) -> Action {
        let waited = claim.undecodable_for.unwrap_or_default();
        // What is not JSON at all was damaged, and no release can read it.
        if waited >= self.grace || serde_json::from_slice::<IgnoredAny>(&claim.job.payload).is_err() {
            return Action::DeadLetter { cause: DeathCause::Undecodable, error };
        }
        if self.is_warning_due() {
            let (job, grace, line, column) = (claim.job.id, self.grace, cause.line(), cause.column());
            tracing::warn!(
                %job,
                "job {job} does not fit this program's job type, at line {line} and column {column} of its JSON; \
                 jobs like it are left for another release, and become dead letters after {grace:?}"
            );
        }
        Action::RetryUndecodable { after: self.next_wait(waited) }
    }

    fn is_warning_due(&self) -> bool {
        let (now, mut next_warning) = (Instant::now(), self.next_warning.lock());
        let is_due = now >= *next_warning;
        if is_due {
            *next_warning = now + WARN_EVERY;
        }
        is_due
    }

    /// A job that has waited long is looked at less often.
    fn next_wait(&self, waited: Duration) -> Duration {
        let (now, mut last_return) = (Instant::now(), self.last_return.lock());
        *last_return = (*last_return + SPACING).clamp(now + SHORTEST_WAIT, now + self.longest_wait);
        (*last_return - now).max(waited / 100).min(self.longest_wait)
    }
}
