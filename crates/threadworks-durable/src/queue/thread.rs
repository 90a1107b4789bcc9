//! A queue's own threads.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::Error;

pub(super) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    thread::Builder::new().name(name.to_owned()).spawn(work).map_err(Error::no_thread)
}

/// Waits for a thread that has been told to end. One that is still in a call to the store by then is left to finish it.
pub(super) fn join_by(deadline: Instant, handle: JoinHandle<()>) {
    while handle.thread().id() != thread::current().id() && Instant::now() < deadline {
        if handle.is_finished() {
            let _ = handle.join();
            return;
        }
        thread::sleep(Duration::from_micros(200));
    }
}

/// Starts blocking work now, for async code to await. An error that nobody awaits any more is logged.
pub(super) fn in_background<E: Display + Send + 'static, F: FnOnce() -> Result<(), E> + Send + 'static>(
    work: F,
) -> impl Future<Output = Result<(), E>> + use<E, F> {
    let ((give_work, take_work), (report, outcome)) =
        (oneshot::channel::<Box<dyn FnOnce() + Send>>(), oneshot::channel());
    let _ = spawn("durable-stop", move || take_work.recv().map_or((), |work| work()));
    let given = give_work.send(Box::new(move || {
        if let Err(unheard) = report.send(catch_unwind(AssertUnwindSafe(work)))
            && let Ok(Err(error)) = unheard.into_inner()
        {
            tracing::error!("{error}");
        }
    }));
    // With no thread to be had, it is better to block than to leave the work undone.
    if let Err(refused) = given {
        refused.into_inner()();
    }
    async move { outcome.await.expect("the work always reports").unwrap_or_else(|panic| resume_unwind(panic)) }
}
