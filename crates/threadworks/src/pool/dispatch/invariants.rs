//! What is true whenever the lock is free. Debug builds and the loom models check it at the end of every visit.
//!
//! The front does not stand still meanwhile, so these are the rules that no step of the front's can break.

use super::Dispatch;
use crate::pool::RunState;

impl Dispatch {
    /// No check walks the tasks or the waiters, so a debug build's cost stays linear too.
    pub(super) fn check_invariants(&self) {
        let (backlog, tally, orders) = (&self.backlog, &self.tally, self.front.orders());
        let load = self.load();

        let outcomes =
            [tally.panicked, tally.cancelled, tally.discarded, tally.expired, tally.returned, tally.diverted];
        let without_place = backlog.scheduled.len() + backlog.to_drop() + self.guests.len();
        assert_eq!(
            tally.accepted.wrapping_sub(tally.completed + outcomes.iter().sum::<u64>() + without_place as u64),
            self.gate.entered_less_left(),
            "every accepted task has a place, is scheduled or with a guest, or has one outcome"
        );
        assert!(backlog.runnable() + backlog.held() <= load, "every job in the backlog has a place");
        assert!(backlog.groups.len() <= load + self.guests.len(), "a group is kept only while it has a task");
        assert!(load + without_place > 0 || self.weights.total() == 0, "only a task that has not ended has weight");

        assert!(backlog.ready() == 0 || orders.ask_for_tasks, "no job in the backlog is passed over");
        assert!(
            !self.blocked.anyone_waits() || (orders.report_endings && !self.gate.is_open),
            "while a task waits for room, all room is given out under the lock"
        );
        assert!(
            backlog.runnable() == 0
                || self.roster.workers() > 0
                || self.timer.will_retry_launch()
                || self.roster.state() == RunState::Stop,
            "a runnable job has a worker, or the timer is about to start one"
        );
        assert!(self.timer.will_wake_by(self.next_alarm()), "the timer does not sleep past an alarm");
        assert!(
            self.roster.state() < RunState::Tidying || (load + without_place == 0 && self.roster.is_empty()),
            "a pool that has terminated has no task and no thread"
        );
    }
}
