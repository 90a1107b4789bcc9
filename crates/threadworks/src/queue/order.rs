//! The orders in which waiting jobs can start.

use std::cmp::Reverse;

use super::WorkQueue;
use crate::task::{Job, Rank};

/// The order in which waiting tasks start. Tasks with a [group](crate::TaskBuilder::group) have it among themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// In order of arrival, whatever their priorities.
    Fifo,
    /// Higher [`priority`](crate::TaskBuilder::priority) first, and equals in order of arrival.
    #[default]
    Priority,
}

impl Order {
    pub(crate) fn rank(self, job: &Job) -> Rank {
        let priority = if self == Self::Priority { job.priority() } else { 0 };
        Rank { priority: Reverse(priority), serial: job.serial }
    }
}

/// An order as the builder was given it.
pub(crate) enum OrderChoice {
    BuiltIn(Order),
    Custom(Box<dyn WorkQueue>),
}

impl OrderChoice {
    /// The order that ranks the jobs. A custom queue then picks among those that have no group.
    pub fn ranking(&self) -> Order {
        match self {
            Self::BuiltIn(order) => *order,
            Self::Custom(_) => Order::Fifo,
        }
    }
}
