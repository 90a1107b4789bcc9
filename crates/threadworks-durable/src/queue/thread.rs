//! A queue's own threads.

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
