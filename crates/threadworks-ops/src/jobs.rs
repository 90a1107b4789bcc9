//! Job queues that live elsewhere, read through a closure on a thread of their own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::Error;
use crate::ticker::Ticker;

const POLL_PERIOD: Duration = Duration::from_secs(2);
const STALE_AFTER: Duration = Duration::from_secs(10);

/// A job queue's figures, for [`Ops::register_job_queue`](crate::Ops::register_job_queue).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobQueueStats {
    /// Jobs that wait to be run.
    pub backlog: u64,
    /// The age of the oldest of them.
    pub oldest_age: Option<Duration>,
    /// Jobs that were given up on.
    pub dead_letters: u64,
}

impl JobQueueStats {
    /// Gathers the three figures.
    pub fn new(backlog: u64, oldest_age: Option<Duration>, dead_letters: u64) -> Self {
        Self { backlog, oldest_age, dead_letters }
    }
}

type Answer = Result<JobQueueStats, String>;

#[derive(Debug)]
pub struct JobQueue {
    latest: Arc<Mutex<(Instant, Answer)>>,
    _poller: Ticker,
}

impl JobQueue {
    pub fn start(mut read: impl FnMut() -> Answer + Send + 'static) -> Result<Self, Error> {
        let latest = Arc::new(Mutex::new((Instant::now(), Err("it has not answered yet".to_owned()))));
        let slot = Arc::clone(&latest);
        let poller = Ticker::start("tw-ops-jobs", POLL_PERIOD, move || {
            let answer = catch_unwind(AssertUnwindSafe(&mut read));
            *slot.lock() = (Instant::now(), answer.unwrap_or_else(|_| Err("reading it panicked".to_owned())));
        })?;
        Ok(Self { latest, _poller: poller })
    }

    /// The last answer, unless that is too old to pass for the present.
    pub fn latest(&self) -> Answer {
        let (at, answer) = self.latest.lock().clone();
        if at.elapsed() < STALE_AFTER {
            return answer;
        }
        Err(format!("it has not answered for {} s", at.elapsed().as_secs()))
    }
}
