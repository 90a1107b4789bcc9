//! The alarms' rules, and where their notices go.

use parking_lot::{Mutex, RwLock};

use crate::alarm::{Notice, Rules, Watch};
use crate::notify::{Outbox, Outlets};

#[derive(Debug)]
pub struct Alarms {
    pub rules: RwLock<Rules>,
    pub outlets: Outlets,
    /// In a fleet, notices wait here until it is known which replica sends them.
    pub outbox: Option<Outbox>,
}

impl Alarms {
    pub fn new(rules: Rules, outlets: Outlets, is_in_fleet: bool) -> Self {
        let outbox = (is_in_fleet && !outlets.is_empty()).then(Outbox::new);
        Self { rules: RwLock::new(rules), outlets, outbox }
    }

    /// Announces what `step` returns while the watch is still locked, so that its notices go out in order.
    pub fn announce(&self, watch: &Mutex<Watch>, step: impl FnOnce(&mut Watch) -> Vec<Notice>) {
        let mut watch = watch.lock();
        for notice in step(&mut watch) {
            self.outlets.record_alarm(&notice);
            match &self.outbox {
                Some(outbox) => outbox.put(notice),
                None => self.outlets.send_alarm(&notice),
            }
        }
    }

    /// Sends the notices that wait for the fleet, as this replica's own.
    pub fn send_alone(&self) {
        if let Some(outbox) = &self.outbox {
            outbox.send_alone(&self.outlets);
        }
    }
}
