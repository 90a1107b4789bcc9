//! What a load test runs.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use crate::meter::Usage;

pub(super) trait Workload: Send + Sync {
    /// Runs one task. Given `elsewhere`, it records there the CPU time that it used outside this thread.
    fn run(&self, elsewhere: Option<&mut Usage>) -> Result<(), String>;

    /// Ends by force whatever it can of the tasks that are running. They have been asked to cancel already.
    fn kill(&self) {}
}

pub(super) struct Closure<F>(pub F);

impl<F, T, E> Workload for Closure<F>
where
    F: Fn() -> Result<T, E> + Send + Sync,
    E: Display,
{
    fn run(&self, _elsewhere: Option<&mut Usage>) -> Result<(), String> {
        let task = || std::hint::black_box((self.0)()).map(drop).map_err(|error| error.to_string());
        panic::catch_unwind(AssertUnwindSafe(task)).unwrap_or_else(|payload| {
            let owned = payload.downcast_ref::<String>().map(String::as_str);
            let message = owned.or_else(|| payload.downcast_ref::<&str>().copied());
            Err(format!("panicked: {}", message.unwrap_or("no message")))
        })
    }
}
