//! Telling the log once that the store has failed, and once that it works again.
//!
//! One good exchange does not end an outage. A full or locked file can still be read, and a store that is nearly full
//! or behind a bad network fails only now and then.

use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind};
use crate::store::Store;

/// How long the store must go without a failure before it is said to work.
const STEADY_FOR: Duration = Duration::from_secs(1);

/// How much an exchange asked of the store.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Demand {
    Read,
    Write,
}

struct Outage {
    kind: ErrorKind,
    last_failure: Instant,
    /// What has failed, and has not succeeded since.
    unproven: Option<Demand>,
}

pub(super) struct OutageLog {
    store: String,
    outage: Option<Outage>,
}

impl OutageLog {
    pub fn new(store: &Store) -> Self {
        Self { store: store.to_string(), outage: None }
    }

    pub fn is_failing(&self) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.unproven.is_some())
    }

    pub fn failed(&mut self, error: &Error, demand: Demand) {
        let earlier = self.outage.take();
        if earlier.as_ref().is_none_or(|outage| outage.kind != error.kind()) {
            tracing::warn!(store = %self.store, "jobs are on hold until the store works again: {error}");
        }
        let unproven = earlier.and_then(|outage| outage.unproven).max(Some(demand));
        self.outage = Some(Outage { kind: error.kind(), last_failure: Instant::now(), unproven });
    }

    pub fn succeeded(&mut self, demand: Demand) {
        let Some(outage) = &mut self.outage else { return };
        if outage.unproven <= Some(demand) {
            outage.unproven = None;
        }
        if outage.last_failure.elapsed() >= STEADY_FOR {
            self.end_outage();
        }
    }

    /// Ends the outage now, unless the store is still failing.
    pub fn end_outage(&mut self) {
        if !self.is_failing() && self.outage.take().is_some() {
            tracing::info!(store = %self.store, "{} works again", self.store);
        }
    }
}
