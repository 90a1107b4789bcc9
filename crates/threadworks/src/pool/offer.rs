//! What a rejection handler is given.

use std::fmt;
use std::sync::Arc;

use super::dispatch::Dispatch;
use super::shared::RejectionHandler;
use super::{PoolHandle, Shared};
use crate::task::Task;

/// A task that a saturated pool offers to its [rejection handler](crate::Builder::on_rejected).
///
/// If the handler does not take it, the submitter gets it back as under [`Rejection::Abort`](crate::Rejection::Abort).
pub struct Offer<'a> {
    task: &'a mut Option<Task>,
    pool: &'a Shared,
}

impl Offer<'_> {
    /// The name given with [`TaskBuilder::name`](crate::TaskBuilder::name).
    pub fn name(&self) -> Option<&str> {
        self.task.as_ref()?.name()
    }

    /// Takes the task; the submitter gets `Ok`. Its handle resolves when it is run, or as `Discarded` if it is dropped.
    pub fn take(self) -> Task {
        self.pool.visit(Dispatch::count_diverted);
        self.task.take().expect("an offer has its task until it is consumed")
    }
}

impl fmt::Debug for Offer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offer").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// Puts the user's handler into the form that a pool keeps.
pub(super) fn offering_to(handler: impl Fn(&PoolHandle, Offer<'_>) + Send + Sync + 'static) -> Box<RejectionHandler> {
    Box::new(move |pool, task| handler(&PoolHandle::new(Arc::clone(pool)), Offer { task, pool }))
}
