//! Job queues that live elsewhere, read through a closure on a thread of their own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::alarm::{JobLook, JobReader, Watch};
use crate::background::{Panics, Ticker};
use crate::error::Error;
use crate::identity::Identity;
use crate::job_stats::JobQueueStats;

const THREAD: &str = "tw-ops-jobs";
const POLL_PERIOD: Duration = Duration::from_secs(2);
const STALE_AFTER: Duration = Duration::from_secs(10);

type Answer = Result<JobQueueStats, String>;

#[derive(Debug)]
pub struct JobQueue {
    pub name: String,
    pub watch: Mutex<Watch>,
    /// The store that it is, if it came from `register_store`.
    #[cfg(feature = "durable")]
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only the routes act on it"))]
    pub store: Option<threadworks_durable::Store>,
    latest: Arc<Mutex<Latest>>,
    _poller: Ticker,
}

#[derive(Debug)]
struct Latest {
    /// When the queue last answered, or else when it was registered.
    at: Instant,
    /// The answer, and what the alarms make of it.
    answer: Option<(Answer, JobLook)>,
}

impl JobQueue {
    pub fn start(
        name: &str,
        identity: &Arc<Identity>,
        panics: &Arc<Panics>,
        mut read: impl FnMut() -> Answer + Send + 'static,
    ) -> Result<Self, Error> {
        let latest = Arc::new(Mutex::new(Latest { at: Instant::now(), answer: None }));
        let (slot, own_panics) = (Arc::clone(&latest), Arc::clone(panics));
        let mut reader = JobReader::start();
        let poller = Ticker::start(THREAD, POLL_PERIOD, panics, move || {
            let answer = own_panics.survive(THREAD, &mut read).unwrap_or_else(|| Err("reading it panicked".to_owned()));
            let look = reader.look(&answer);
            *slot.lock() = Latest { at: Instant::now(), answer: Some((answer, look)) };
        })?;
        Ok(Self {
            name: name.to_owned(),
            watch: Mutex::new(Watch::new(name, identity)),
            #[cfg(feature = "durable")]
            store: None,
            latest,
            _poller: poller,
        })
    }

    #[cfg(feature = "durable")]
    pub fn of_store(self, store: threadworks_durable::Store) -> Self {
        Self { store: Some(store), ..self }
    }

    #[cfg(feature = "server")]
    pub fn is_store(&self) -> bool {
        #[cfg(feature = "durable")]
        return self.store.is_some();
        #[cfg(not(feature = "durable"))]
        false
    }

    /// Shows a pause or a resume before the queue is next read.
    #[cfg(all(feature = "durable", feature = "server"))]
    pub fn note_paused(&self, is_paused: bool) {
        if let Some((Ok(stats), _)) = &mut self.latest.lock().answer {
            stats.is_paused = is_paused;
        }
    }

    /// The last answer, unless that is too old to pass for the present. `None` while the first is awaited.
    fn current(&self) -> Option<(Answer, JobLook)> {
        let latest = self.latest.lock();
        if latest.at.elapsed() < STALE_AFTER {
            return latest.answer.clone();
        }
        let cause = format!("it has not answered for {} s", latest.at.elapsed().as_secs());
        Some((Err(cause.clone()), JobLook::Down(cause)))
    }

    pub fn latest(&self) -> Answer {
        self.current().map_or_else(|| Err("it has not answered yet".to_owned()), |(answer, _)| answer)
    }

    pub fn look(&self) -> Option<JobLook> {
        self.current().map(|(_, look)| look)
    }
}
