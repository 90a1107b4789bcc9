//! Rejections.

use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use super::RejectReason;

/// A rejection before the closure is attached to it.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub reason: RejectReason,
    pub pool: Option<Arc<str>>,
    pub cause: Option<io::Error>,
}

impl From<Refusal> for RejectReason {
    fn from(Refusal { reason, pool, cause }: Refusal) -> Self {
        pool.map_or(reason, |pool| reason.with_origin(pool, cause))
    }
}

impl Refusal {
    pub fn of<F>(self, task: F) -> Rejected<F> {
        Rejected(Box::new(Parts { refusal: self, task: Mutex::new(task) }))
    }
}

/// A rejected task, and the reason. The closure has not run, and [`into_inner`](Self::into_inner) returns it. A scope,
/// `map` and `run` drop a rejected closure instead of returning it.
pub struct Rejected<F>(Box<Parts<F>>);

struct Parts<F> {
    refusal: Refusal,
    /// Never locked: the mutex only makes the error `Sync` for a closure that is not.
    task: Mutex<F>,
}

impl<F> Rejected<F> {
    /// A rejection by an [`Executor`](crate::Executor) of your own.
    pub fn new(task: F, reason: RejectReason) -> Self {
        Refusal { reason, pool: None, cause: None }.of(task)
    }

    /// Why the task was rejected.
    pub fn reason(&self) -> RejectReason {
        self.0.refusal.reason
    }

    /// The closure, unrun.
    pub fn into_inner(self) -> F {
        self.into_parts().1
    }

    /// Drops the closure, which leaves an error whose type can be named.
    ///
    /// ```
    /// use threadworks::{PoolHandle, Rejected};
    ///
    /// enum ShopError {
    ///     Busy(Rejected<()>),
    /// }
    ///
    /// fn send_receipt(pool: &PoolHandle) -> Result<(), ShopError> {
    ///     pool.execute(|| println!("sent")).map_err(|refused| ShopError::Busy(refused.without_task()))
    /// }
    /// ```
    pub fn without_task(self) -> Rejected<()> {
        self.into_parts().0.of(())
    }

    /// Drops the closure, and gives the reason with its pool and its cause.
    pub(crate) fn into_reason(self) -> RejectReason {
        self.into_parts().0.into()
    }

    pub(crate) fn into_parts(self) -> (Refusal, F) {
        let Parts { refusal, task } = *self.0;
        (refusal, task.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Refusal { reason, pool, cause } = &self.0.refusal;
        f.debug_struct("Rejected").field("reason", reason).field("pool", pool).field("cause", cause).finish()
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason().describe(self.0.refusal.pool.as_deref(), f)
    }
}

impl<F> Error for Rejected<F> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.refusal.cause.as_ref().map(|cause| cause as _)
    }
}
