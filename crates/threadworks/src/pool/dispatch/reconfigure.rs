//! Putting new settings in force.

use super::Dispatch;
use super::held::Pressure;
use crate::pool::shedding::Shedder;
use crate::settings::Settings;
use crate::sync::Stamp;

impl Dispatch {
    pub fn apply(&mut self, settings: Settings) {
        self.gate.close();
        self.timed_since = settings.timing.then(|| self.timed_since.unwrap_or_else(Stamp::now));
        let former = std::mem::replace(&mut self.settings, settings);
        self.backlog.set_limits(&self.settings);
        if !self.may_shed() {
            self.shedder = Shedder::default();
        }
        if former.holds_tasks_back() {
            self.start_owed_workers(Pressure::Ordinary);
            // With no worker and no limit, blocked tasks would each start one, and could do so out of turn.
            if self.blocked.anyone_waits() && self.roster.workers() == 0 {
                self.start_worker();
            }
        }
        let limits =
            |s: &Settings| (s.group_threads, s.group_queue_capacity, s.weight_capacity, s.group_weight_capacity);
        if limits(&former) != limits(&self.settings) {
            self.blocked.by_needs.reconsider_all();
        }
        self.dismiss_idle_workers();
        self.roster.forget_failure();
        self.blocked.needs_review |= former.rejection != self.settings.rejection;
    }
}
