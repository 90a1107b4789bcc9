//! The notices of a replica that have been neither sent nor left to another replica of its fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::outlets::Outlets;
use crate::alarm::Notice;

/// Notices no longer wait for a store that has not been of use for this long.
const PATIENCE: Duration = Duration::from_secs(6);

#[derive(Debug)]
pub struct Outbox(Mutex<State>);

#[derive(Debug)]
struct State {
    /// By serial number.
    waiting: BTreeMap<u64, Waiting>,
    last_serial: u64,
    /// The alarms that fire here and that a notice of the fleet covers.
    shared: BTreeSet<String>,
    served_at: Instant,
}

#[derive(Clone, Debug)]
pub struct Waiting {
    pub notice: Notice,
    #[cfg_attr(not(feature = "fleet"), expect(dead_code, reason = "only the fleet's rounds read it"))]
    pub since: Instant,
}

impl Outbox {
    pub fn new() -> Self {
        let (waiting, shared) = (BTreeMap::new(), BTreeSet::new());
        Self(Mutex::new(State { waiting, last_serial: 0, shared, served_at: Instant::now() }))
    }

    pub fn put(&self, notice: Notice) {
        let state = &mut *self.0.lock();
        state.last_serial += 1;
        state.waiting.insert(state.last_serial, Waiting { notice, since: Instant::now() });
    }

    pub fn is_overdue(&self) -> bool {
        self.0.lock().served_at.elapsed() >= PATIENCE
    }

    pub fn send_alone(&self, outlets: &Outlets) {
        let mut state = self.0.lock();
        for Waiting { notice, .. } in std::mem::take(&mut state.waiting).into_values() {
            state.shared.remove(&alarm_of(&notice));
            outlets.send_alarm(&notice);
        }
    }
}

#[cfg(feature = "fleet")]
impl Outbox {
    /// What waits, and the shared alarms. Notices stay here while the store is asked, in case it never answers.
    pub fn contents(&self) -> (BTreeMap<u64, Waiting>, BTreeSet<String>) {
        let mut state = self.0.lock();
        state.served_at = Instant::now();
        (state.waiting.clone(), state.shared.clone())
    }

    /// Takes a notice out, and sends the fleet's `in_its_place`, unless it has been sent alone meanwhile.
    pub fn settle(&self, serial: u64, in_its_place: Option<Notice>, outlets: &Outlets) {
        let mut state = self.0.lock();
        let Some(Waiting { notice, .. }) = state.waiting.remove(&serial) else { return };
        note(&mut state.shared, &notice);
        if let Some(notice) = in_its_place {
            outlets.send_alarm(&notice);
        }
    }
}

/// Brings a set of firing alarms up to date with a notice.
#[cfg(feature = "fleet")]
pub fn note(firing: &mut BTreeSet<String>, notice: &Notice) {
    if notice.status() == crate::alarm::AlarmStatus::Firing {
        firing.insert(alarm_of(notice));
    } else {
        firing.remove(&alarm_of(notice));
    }
}

/// An alarm's name in the fleet's store. No kind is both of pools and of job queues.
pub fn alarm_of(notice: &Notice) -> String {
    format!("{}:{}", notice.kind(), notice.pool())
}
