//! What the front may do by itself. Every visit to the lock ends by working that out afresh from the pool's state.
//!
//! The dispatch steers the front in two ways. First, it keeps the gate closed while a task waits for room, a worker is
//! starting, or the pool is *restricted*. A pool is restricted while it has a rate limit, is shedding load, has a
//! worker that is to leave, or is shut down. Second, it gives the workers three [`Orders`]:
//!
//! - `ask_for_tasks` makes a worker take its next task under the lock. It is given while the backlog has a ready job or
//!   the pool is restricted.
//! - `come_if_idle` makes an idle worker get up. It is given while the backlog has a runnable job or a worker is to
//!   leave.
//! - `report_endings` makes a worker end its task under the lock. It is given while a task waits for room, a caller
//!   waits for idleness or for room, or the pool has a rate limit, is shedding load or is shut down.
//!
//! A worker acts and then reads the orders. The dispatch gives an order and then reads what the workers have done. All
//! four steps are sequentially consistent, so at least one side sees the other.

use super::{Dispatch, Event};
use crate::pool::RunState;
use crate::pool::admission::Limits;
use crate::pool::front::Orders;

impl Dispatch {
    pub(super) fn instruct_front(&mut self) {
        let (state, is_overstaffed) = (self.roster.state(), self.roster.is_overstaffed(self.settings.max_threads));
        let come_if_idle = (self.backlog.runnable() > 0 && state < RunState::Stop) || self.wants_a_worker_gone();
        let is_restricted = is_overstaffed || self.sees_every_task() || state != RunState::Running;
        let ask_for_tasks = is_restricted || self.backlog.ready() > 0;
        self.front.give_orders(Orders { ask_for_tasks, come_if_idle, report_endings: self.needs_reports() });

        let is_settled = !is_restricted && self.roster.starting() == 0 && !self.blocked.anyone_waits();
        match Limits::of(self.roster.workers(), &self.settings).filter(|_| is_settled) {
            Some(limits) => self.gate.open(limits),
            None => self.gate.close(),
        }

        self.front.burst.watch_backlog(self.backlog.runnable() + self.backlog.held() + self.backlog.scheduled.len());
        for sleeper in self.front.idle.set_keep_alive(self.keep_alive()) {
            self.chores.unpark(sleeper);
        }
    }

    fn needs_reports(&self) -> bool {
        let is_watched = self.watchers.is_watched(Event::Idle) || self.watchers.is_watched(Event::Room);
        is_watched || self.blocked.anyone_waits() || self.sees_every_task() || self.roster.state() != RunState::Running
    }

    /// Call it before acting on the load for someone who waits. An ending that the load then misses will be reported.
    pub(super) fn ask_for_reports(&mut self) {
        let orders = self.front.orders();
        if !orders.report_endings && self.needs_reports() {
            self.front.give_orders(Orders { report_endings: true, ..orders });
            self.gate.forget_load();
        }
    }
}
