//! Unblocking a blocking call when its task is asked to cancel.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::callback::Callback;
use super::current::{RunningTask, report_to_own_pool};

/// Runs `callback` if the calling task is asked to cancel while the returned guard is alive.
///
/// Use it to unblock a blocking call: the callback closes the socket, cancels the query or kills the child process.
///
/// - The callback runs once, for any kind of request, including a request made before this call.
/// - The callback may block, because it has its own thread. If no thread can be started, the requesting thread runs it.
///   For a timeout that is the timer thread, whose other work is then delayed.
/// - Dropping the guard waits for a callback that has been triggered. So if the task has seen the request, the callback
///   has run by then, and it can never hit the next task. Do not drop the guard while you hold a lock that the callback
///   needs.
/// - A server may still act on what the callback sent, such as a query cancellation, after the guard is dropped. A
///   connection in a [`worker_local`](crate::PoolHandle::worker_local) is discarded for that reason.
/// - A panic in the callback goes to the pool's `on_panic`. Outside a task, the callback never runs.
///
/// ```
/// use std::io::Read;
/// use std::net::{Shutdown, TcpListener, TcpStream};
/// use std::time::Duration;
///
/// let silent_server = TcpListener::bind("127.0.0.1:0")?;
/// let mut socket = TcpStream::connect(silent_server.local_addr()?)?;
/// // On Windows, `shutdown` does not wake a read that has begun, so only this timeout ends it there.
/// socket.set_read_timeout(Some(Duration::from_secs(2)))?;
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
        // Outside a task this may be a thread-local's destructor, during which Windows lets no thread start or exit.
        if cfg!(windows) && !RunningTask::with_current(|task| task.can_be_cancelled()) {
            self.callback.detach();
        }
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
