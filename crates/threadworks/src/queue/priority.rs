//! The order of `Order::Priority`.

use std::collections::BTreeSet;

use super::{Ticket, WorkQueue};

/// Pairs of priority and arrival.
#[derive(Default)]
pub(super) struct ByPriority(BTreeSet<(i32, u64)>);

fn ticket(&(priority, arrival): &(i32, u64)) -> Ticket {
    Ticket { arrival, priority }
}

impl WorkQueue for ByPriority {
    fn push(&mut self, ticket: Ticket) {
        self.0.insert((ticket.priority, ticket.arrival));
    }

    fn pop(&mut self) -> Option<Ticket> {
        let &(highest, _) = self.0.last()?;
        let next = self.0.range((highest, 0)..).next().map(ticket)?;
        self.remove(next);
        Some(next)
    }

    fn remove(&mut self, ticket: Ticket) {
        self.0.remove(&(ticket.priority, ticket.arrival));
    }

    fn victim(&self) -> Option<Ticket> {
        self.0.first().map(ticket)
    }
}
