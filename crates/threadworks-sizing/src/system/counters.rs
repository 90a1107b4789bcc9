//! What each system reports, in one form.

use std::time::Duration;

/// Running totals of the machine's CPU use.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counters {
    pub cores: f64,
    /// Idle time, summed over the CPUs that this process may run on.
    pub idle: Option<Duration>,
    /// The quota's scheduling periods, and those in which it ran out.
    pub periods: u64,
    pub throttled: u64,
}

pub(super) fn whole_cores() -> f64 {
    std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f64)
}
