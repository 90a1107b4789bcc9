//! The scheduler's accounts, from `/proc`.

use std::fs;
use std::time::Duration;

use rustix::process::getpid;
use rustix::thread::{CpuSet, sched_getaffinity};

use super::cgroup::Cgroup;
use super::counters::{Counters, whole_cores};

/// How long this thread has been ready to run with no CPU free.
pub(crate) fn thread_waited_for_cpu() -> Option<Duration> {
    run_queue_time("/proc/thread-self/schedstat")
}

/// The same for a process's first thread. It can be read until the process is reaped.
pub(crate) fn process_waited_for_cpu(pid: u32) -> Option<Duration> {
    run_queue_time(&format!("/proc/{pid}/schedstat"))
}

/// The file holds nanoseconds on a CPU, nanoseconds on a run queue, and time slices. A kernel that keeps no such
/// accounts gives three zeros.
fn run_queue_time(path: &str) -> Option<Duration> {
    let text = fs::read_to_string(path).ok()?;
    let mut fields = text.split_whitespace().skip(1);
    let (queued, slices) = (fields.next()?.parse().ok()?, fields.next()?);
    (slices != "0").then(|| Duration::from_nanos(queued))
}

pub(super) struct Machine {
    cgroup: Cgroup,
}

impl Machine {
    pub fn find() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        Self { cgroup: Cgroup::find(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo")) }
    }

    /// The quota and the CPU set are read afresh, because a running container can be resized.
    pub fn counters(&self) -> Counters {
        let allowed = sched_getaffinity(Some(getpid())).ok();
        let cpus = allowed.map_or_else(whole_cores, |set| f64::from(set.count()));
        let idle = allowed.zip(fs::read_to_string("/proc/stat").ok()).and_then(|(set, stat)| {
            let ticks = idle_ticks(&stat, |cpu| cpu < CpuSet::MAX_CPU && set.is_set(cpu));
            // Sandboxes such as gVisor fill the file with zeros.
            (ticks > 0).then(|| Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
        });
        match self.cgroup.quota() {
            Some(quota) => {
                Counters { cores: quota.cores.min(cpus), idle, periods: quota.periods, throttled: quota.throttled }
            }
            None => Counters { cores: cpus, idle, periods: 0, throttled: 0 },
        }
    }
}

/// Sums the fourth and fifth columns, idle and idle with I/O pending, over the allowed CPUs.
fn idle_ticks(stat: &str, allowed: impl Fn(usize) -> bool) -> u64 {
    stat.lines()
        .filter_map(|line| line.strip_prefix("cpu")?.split_once(' '))
        .filter(|(cpu, _)| cpu.parse().is_ok_and(&allowed))
        .flat_map(|(_, columns)| columns.split_whitespace().skip(3).take(2))
        .filter_map(|ticks| ticks.parse::<u64>().ok())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_allowed_cpus_count_as_idle() {
        let stat =
            "cpu  9 9 9 700 70 9 9\ncpu0 3 3 3 100 10 3 3\ncpu1 3 3 3 200 20 3 3\ncpu2 3 3 3 400 40 3 3\nctxt 5\n";
        assert_eq!(idle_ticks(stat, |_| true), 770);
        assert_eq!(idle_ticks(stat, |cpu| cpu != 1), 550);
    }
}
