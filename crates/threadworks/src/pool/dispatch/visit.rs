//! The end of every visit to the lock.

use super::{Chore, Dispatch};
use crate::pool::RunState;

impl Dispatch {
    /// Ends every visit. Whatever the visit changed, this sees to whoever it concerns, so no other method has to.
    pub fn end_visit(&mut self) -> Vec<Chore> {
        self.serve_waiters();
        if self.roster.state() != RunState::Running {
            self.wind_down();
        }
        self.keep_user_code_off_timer();
        self.instruct_front();
        if cfg!(any(debug_assertions, threadworks_loom)) {
            self.check_invariants();
        }
        self.gate.forget_load();
        self.chores.take()
    }
}
