//! The status of one group.

use std::time::Duration;

/// A group that has tasks waiting, from [`longest_waiting_groups`](crate::PoolHandle::longest_waiting_groups).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupInfo {
    /// The group, as [`TaskBuilder::group`](crate::TaskBuilder::group) says that it is shown.
    pub group: String,
    /// Its tasks that wait.
    pub queued: usize,
    /// Its tasks that are running, or that a worker is on its way to.
    pub running: usize,
    /// With timing on, how long its oldest task has waited. Time before timing was switched on is left out, and so are
    /// tasks that wait for their key.
    pub waited: Option<Duration>,
}
