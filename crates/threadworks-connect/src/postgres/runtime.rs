//! Running the async driver from blocking code, up to a deadline.

use std::pin::pin;
use std::sync::Arc;
use std::{io, panic, thread};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

use super::call_error::CallError;
use crate::deadline::Deadline;

/// A runtime with no thread of its own.
pub(super) struct Runtime {
    /// `None` only while it is dropped.
    tokio: Option<tokio::runtime::Runtime>,
    /// The socket moves it on as data flows.
    pub deadline: Arc<Mutex<Deadline>>,
}

impl Runtime {
    pub fn new(deadline: Deadline) -> io::Result<Self> {
        let tokio = Builder::new_current_thread().enable_io().enable_time().build()?;
        Ok(Self { tokio: Some(tokio), deadline: Arc::new(Mutex::new(deadline)) })
    }

    pub fn set_deadline(&self, deadline: Deadline) {
        *self.deadline.lock() = deadline;
    }

    /// Runs `work` to its end, or to the deadline.
    pub fn run<T: Send>(&self, work: impl Future<Output = Result<T, CallError>> + Send) -> Result<T, CallError> {
        let tokio = self.tokio.as_ref().ok_or_else(CallError::closed)?;
        let limited = async {
            let mut work = pin!(work);
            loop {
                let left = self.deadline.lock().remaining()?;
                if let Ok(result) = tokio::time::timeout(left, &mut work).await {
                    return result;
                }
            }
        };
        if Handle::try_current().is_err() {
            return tokio.block_on(limited);
        }
        // Tokio panics if a thread of the program's own runtime enters another.
        thread::scope(|scope| {
            let thread = thread::Builder::new().spawn_scoped(scope, || tokio.block_on(limited))?;
            thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }
}

impl Drop for Runtime {
    /// A plain drop would panic in async code.
    fn drop(&mut self) {
        if let Some(tokio) = self.tokio.take() {
            tokio.shutdown_background();
        }
    }
}
