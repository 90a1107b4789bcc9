//! Where a pool keeps a task that waits in its backlog or behind a key.

use std::cmp::Reverse;

use super::KeyId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Area {
    /// It went straight to a new worker.
    HandedOver,
    /// A worker is on its way to it, so it goes before the queue.
    Ahead,
    /// It waits for a worker.
    Queue,
    /// It waits for this key.
    BehindKey(KeyId),
    /// It waits for this group's turn, or for one of the group's threads.
    Group(KeyId),
    /// Its deadline has passed, and it waits to be dropped.
    Expired,
    /// A shutdown has given it up, and it waits to be dropped.
    GivenUp,
}

impl Area {
    /// Whether the jobs here have been given their keys.
    pub fn has_key(self) -> bool {
        matches!(self, Self::Ahead | Self::Queue | Self::Group(_))
    }
}

/// Where a job stands among those of its area. The smaller rank starts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub priority: Reverse<i32>,
    pub serial: u64,
}

impl Rank {
    /// The rank of a job in an area that priorities do not order.
    pub fn of_serial(serial: u64) -> Self {
        Self { priority: Reverse(0), serial }
    }
}

/// All that it takes to find a job without a scan. It goes stale when the job leaves, so the pool checks what it
/// finds there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub area: Area,
    pub rank: Rank,
}
