//! Systems that report neither idle time, nor a quota, nor time spent waiting for a CPU.

use std::time::Duration;

use super::counters::{Counters, whole_cores};

pub(crate) fn thread_waited_for_cpu() -> Option<Duration> {
    None
}

#[cfg(unix)]
pub(crate) fn process_waited_for_cpu(_pid: u32) -> Option<Duration> {
    None
}

pub(super) struct Machine;

impl Machine {
    pub fn find() -> Self {
        Self
    }

    pub fn counters(&self) -> Counters {
        Counters { cores: whole_cores(), idle: None, periods: 0, throttled: 0 }
    }
}
