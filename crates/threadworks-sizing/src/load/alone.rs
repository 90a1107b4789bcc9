//! Times the task on one thread, where it waits for neither a CPU nor its own kind.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::report::Ending;
use super::rig::{Rig, patience};
use super::tally::{Failures, HUNG};
use crate::error::Error;
use crate::formula::TaskTimes;
use crate::meter::{Meter, Usage};

/// Enough tasks for an average, once the time is up.
const ENOUGH_TASKS: u64 = 4;
/// Enough failures, with no success, to stop before then.
const HOPELESS: u64 = 100;

#[derive(Default)]
struct Timing {
    /// The first success pays for connections and cold caches, so it stands in only until there is a second.
    first: Meter,
    rest: Meter,
    succeeded: u64,
    failures: Failures,
    slowest: Duration,
    last_ended: Option<Instant>,
    closed: bool,
}

impl Timing {
    fn record(&mut self, outcome: Result<(), String>, usage: Usage) {
        match outcome {
            Ok(()) => {
                if self.succeeded == 0 { &self.first } else { &self.rest }.record(usage);
                self.succeeded += 1;
            }
            Err(cause) => self.failures.add(&cause, 1),
        }
        (self.slowest, self.last_ended) = (self.slowest.max(usage.wall), Some(Instant::now()));
    }

    fn is_enough(&self, elapsed: Duration, budget: Duration) -> bool {
        let failed = self.failures.total();
        (self.succeeded == 0 && failed >= HOPELESS)
            || (elapsed >= budget / 30 && self.succeeded + failed >= ENOUGH_TASKS)
            || elapsed >= budget / 4
    }
}

/// Returns no times only if the test is stopped before a task succeeds.
pub(super) fn time(rig: &Rig, budget: Duration, failures: &mut Failures) -> Result<Option<TaskTimes>, Error> {
    let pool = rig.pool(1, 0)?;
    let timing = Arc::new(Mutex::new(Timing::default()));
    let (workload, shared) = (Arc::clone(&rig.workload), Arc::clone(&timing));
    let started = Instant::now();
    let repeat = move || {
        loop {
            let mut elsewhere = Usage::default();
            let (outcome, usage) = Usage::of(|| workload.run(Some(&mut elsewhere)));
            let mut timing = shared.lock();
            timing.record(outcome, usage.plus(elsewhere));
            timing.closed |= timing.is_enough(started.elapsed(), budget);
            if timing.closed {
                return;
            }
        }
    };
    pool.try_execute(repeat).map_err(|refused| Error::CannotStart {
        what: "a thread".into(),
        cause: io::Error::other(refused.to_string()),
    })?;

    // The thread stops by itself between tasks. Only a task that hangs, or would use up the budget, is cut off.
    let mut hung = false;
    let waited = rig.wait_until(|| {
        let timing = timing.lock();
        hung = timing.last_ended.is_some_and(|at| at.elapsed() >= patience(timing.slowest));
        timing.closed || hung || started.elapsed() >= budget / 2
    });
    let mut timing = std::mem::replace(&mut *timing.lock(), Timing { closed: true, ..Timing::default() });
    if hung && !timing.closed {
        timing.failures.add(HUNG, 1);
    }
    failures.merge(&timing.failures);
    match (timing.rest.times().or_else(|| timing.first.times()), timing.failures.commonest()) {
        (Some(times), _) => Ok(Some(times)),
        _ if waited == Err(Ending::Interrupted) => Ok(None),
        (None, Some(cause)) => Err(Error::AllFailed { tasks: timing.failures.total(), cause: cause.to_owned() }),
        (None, None) => Err(Error::NeverFinished { waited: budget / 2 }),
    }
}
