//! Breaking off a blocking call when its task is asked to cancel.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::callback::Callback;
use super::current::{RunningTask, report_to_own_pool};

/// Has `callback` run if the calling task is asked to cancel while the returned guard lives.
///
/// This is how a blocking call is broken off: the callback closes the socket, cancels the query or kills the child.
///
/// - It runs once, for any kind of request, and also for one that came before this call.
/// - It may block, since it has a thread of its own. If no thread can be started, whoever makes the request runs it.
/// - Dropping the guard waits for a callback that has been set off. After that it is not running and never will, so it
///   cannot hit the next task. Do not drop the guard while you hold a lock that the callback needs.
/// - Its panic goes to the pool's `on_panic`. Outside a task it never runs.
///
/// ```
/// use std::io::Read;
/// use std::net::{Shutdown, TcpListener, TcpStream};
/// use std::time::Duration;
///
/// let silent_server = TcpListener::bind("127.0.0.1:0")?;
/// let mut socket = TcpStream::connect(silent_server.local_addr()?)?;
/// let same_socket = socket.try_clone()?;
///
/// let pool = threadworks::ThreadPool::single();
/// let reply = pool.task().timeout(Duration::from_millis(20)).submit(move || {
///     let _guard = threadworks::on_cancel(move || same_socket.shutdown(Shutdown::Both));
///     socket.read(&mut [0; 64])
/// })?;
/// assert!(matches!(reply.join(), Err(threadworks::TaskError::TimedOut)));
/// pool.wait_idle(); // The read has been broken off, so the worker is free again.
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn on_cancel<R>(callback: impl FnOnce() -> R + Send + 'static) -> CancelGuard {
    let callback = Callback::new(Box::new(move || drop(callback())));
    RunningTask::with_current(|task| {
        task.guards.set(task.guards.get() + 1);
        task.add_callback(&callback);
    });
    CancelGuard { callback, stays_on_its_thread: PhantomData }
}

/// Keeps an [`on_cancel`] callback ready to run. Bind it to a name such as `_guard`: a bare `_` drops it at once.
#[must_use = "the callback is given up when its guard is dropped"]
pub struct CancelGuard {
    callback: Arc<Callback>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for CancelGuard {
    fn drop(&mut self) {
        let has_run = self.callback.finish(report_to_own_pool);
        RunningTask::with_current(|task| {
            // A guard that was kept in a worker's state may be dropped by a later task.
            task.guards.set(task.guards.get().saturating_sub(1));
            task.has_seen_request.set(task.has_seen_request.get() || has_run);
        });
    }
}

impl fmt::Debug for CancelGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelGuard").finish_non_exhaustive()
    }
}
