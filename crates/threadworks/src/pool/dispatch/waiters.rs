//! Giving room to the tasks that wait for it, and waking whoever waits for room or for idleness.

use super::{Chore, Dispatch};
use crate::task::RejectReason;

impl Dispatch {
    /// The part of [`end_visit`](Self::end_visit) that gives room away, and that may leave user code to be run. A
    /// visitor that is about to take room or a task does it early.
    pub(super) fn serve_waiters(&mut self) {
        self.review_shedding();
        self.ask_for_reports();
        if self.settings.holds_tasks_back() {
            self.see_to_held_jobs();
        }
        if self.blocked.anyone_waits() {
            self.let_blocked_tasks_in();
        }
        self.announce_if_room();
        self.announce_if_idle();
        for panic in self.backlog.take_panics() {
            self.chores.add_user_code(Chore::Report(panic));
        }
    }

    /// Moves in the blocked tasks that have waited longest and can use the room that there is.
    fn let_blocked_tasks_in(&mut self) {
        if !self.may_queue() {
            if self.roster.starting() == 0 {
                // Each tries to start a worker of its own. After a failure, futures of one key would try out of order.
                let has_failed = self.roster.has_failed_to_grow();
                self.blocked.hand_back(|blocked| !has_failed || blocked.job.needs().key.is_none(), &mut self.chores);
                self.refuse_blocked_tasks(RejectReason::SpawnFailed, |_| true);
            }
            return;
        }
        while let Some((number, admission)) = self.next_to_enter() {
            let (job, placement) = (self.blocked.accept(number, &mut self.chores), self.provide_for(admission));
            self.accept(job, placement);
        }
        if std::mem::take(&mut self.blocked.needs_review) {
            self.review_blocked_tasks();
        }
    }
}
