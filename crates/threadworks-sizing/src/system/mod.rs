//! What the operating system says about CPUs. Linux says the most; `portable` stands in elsewhere.

#[cfg(target_os = "linux")]
mod cgroup;
mod counters;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use counters::Counters;
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(not(target_os = "linux"))]
use portable as os;

#[cfg(unix)]
pub(crate) use os::process_waited_for_cpu;
pub(crate) use os::thread_waited_for_cpu;

/// A container held back in this share of its scheduling periods has used up its quota, whichever process did so.
const THROTTLED_SHARE: f64 = 0.3;

/// The CPUs that this process may use. Under a container's CPU quota it is the quota, fraction and all.
pub fn available_cores() -> f64 {
    os::Machine::find().counters().cores
}

/// CPU use over some time, in cores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CpuLoad {
    pub cores: f64,
    /// By this process.
    pub used: f64,
    /// What this process could have had besides.
    pub spare: f64,
}

impl CpuLoad {
    fn between(before: Counters, after: Counters, process_time: Duration, elapsed: Duration) -> Self {
        let used = process_time.div_duration_f64(elapsed);
        let mut spare = (after.cores - used).max(0.0);
        if let (Some(before), Some(after)) = (before.idle, after.idle) {
            spare = spare.min(after.saturating_sub(before).div_duration_f64(elapsed));
        }
        let periods = after.periods.saturating_sub(before.periods) as f64;
        if after.throttled.saturating_sub(before.throttled) as f64 > THROTTLED_SHARE * periods {
            spare = 0.0;
        }
        Self { cores: after.cores, used, spare }
    }
}

/// Reads the CPU load since it was last read.
pub(crate) struct CpuGauge {
    machine: os::Machine,
    counters: Counters,
    process_time: ProcessTime,
    read_at: Instant,
}

impl CpuGauge {
    pub fn new() -> Self {
        let machine = os::Machine::find();
        Self { counters: machine.counters(), machine, process_time: ProcessTime::now(), read_at: Instant::now() }
    }

    pub fn read(&mut self) -> CpuLoad {
        let (counters, process_time, now) = (self.machine.counters(), ProcessTime::now(), Instant::now());
        let spent = process_time.duration_since(self.process_time);
        let load = CpuLoad::between(self.counters, counters, spent, now - self.read_at);
        (self.counters, self.process_time, self.read_at) = (counters, process_time, now);
        load
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spare(cores: f64, used: f64, idle: Option<f64>, throttled: u64) -> f64 {
        let before = Counters { cores, idle: idle.map(|_| Duration::ZERO), periods: 0, throttled: 0 };
        let after = Counters { cores, idle: idle.map(Duration::from_secs_f64), periods: 10, throttled };
        CpuLoad::between(before, after, Duration::from_secs_f64(used), Duration::from_secs(1)).spare
    }

    #[test]
    fn an_idle_host_adds_nothing_to_a_quota() {
        assert_eq!(spare(1.5, 1.0, Some(60.0), 0), 0.5);
        assert_eq!(spare(0.5, 0.5, Some(60.0), 0), 0.0);
    }

    #[test]
    fn cpu_that_other_processes_use_is_not_spare() {
        assert_eq!(spare(8.0, 1.0, Some(0.25), 0), 0.25);
        assert_eq!(spare(2.0, 0.25, Some(60.0), 9), 0.0, "they used up the container's quota");
    }

    #[test]
    fn without_idle_time_what_the_process_leaves_is_spare() {
        assert_eq!(spare(8.0, 1.0, None, 0), 7.0);
    }
}
