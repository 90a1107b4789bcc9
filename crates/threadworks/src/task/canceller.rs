//! Cancelling a task, with or without its handle.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::{AnyCell, Ending};

/// Cancels one task, from any thread, while its handle is being joined or awaited elsewhere.
///
/// ```
/// # use std::time::Duration;
/// let pool = threadworks::ThreadPool::single();
/// let nap = pool.submit(|| threadworks::sleep(Duration::MAX))?;
/// let canceller = nap.canceller();
/// std::thread::spawn(move || canceller.cancel());
/// assert_eq!(nap.join()?, Err(threadworks::Cancelled));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Canceller(pub(super) Arc<dyn AnyCell>);

impl Canceller {
    /// See [`TaskHandle::cancel`](crate::TaskHandle::cancel).
    pub fn cancel(&self) -> bool {
        cancel(&*self.0)
    }
}

/// The owner's own cancel. Says whether the task will now never run.
pub(super) fn cancel(cell: &(impl AnyCell + ?Sized)) -> bool {
    cell.header().acknowledge();
    interrupt(cell)
}

/// Cancels a task whose owner has not asked for that, and must get an error if the task is cut short.
pub(crate) fn interrupt(cell: &(impl AnyCell + ?Sized)) -> bool {
    let header = cell.header();
    if header.has_ended() {
        return false;
    }
    if let Some(ending) = header.host().and_then(|host| host.cancel(header)) {
        return ending == Ending::Cancelled;
    }
    // Outside a pool, as with another executor, the closure is the only thing to take away.
    if !header.state().is_accepted() && !header.has_ended() && cell.drop_closure() {
        header.end_and_wake(Ending::Cancelled);
        return true;
    }
    header.request_cancel();
    false
}

impl UnwindSafe for Canceller {}
impl RefUnwindSafe for Canceller {}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").field("finished", &self.0.header().has_ended()).finish()
    }
}
