//! Clocks, busy work, processes and medians.

use std::fmt;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub fn nanos_each(items: u64, work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64 / items as f64
}

/// A chain of dependent steps, which takes the same CPU time wherever it runs.
#[inline(never)]
pub fn burn(steps: u64) -> u64 {
    (0..steps).fold(black_box(1_u64), |x, _| (x ^ (x >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15))
}

/// The steps of `burn` that take `time`, by the fastest of several tries.
pub fn steps_for(time: Duration) -> u64 {
    const STEPS: u64 = 1_000_000;
    let each = (0..9).map(|_| nanos_each(STEPS, || _ = black_box(burn(STEPS)))).fold(f64::MAX, f64::min);
    (time.as_nanos() as f64 / each) as u64
}

/// This program again, with a subcommand that takes its orders as JSON.
pub fn rerun(subcommand: &str, orders: impl serde::Serialize) -> anyhow::Result<Command> {
    run_build(&std::env::current_exe()?, subcommand, orders)
}

/// As `rerun`, for any build of this program.
pub fn run_build(program: &Path, subcommand: &str, orders: impl serde::Serialize) -> anyhow::Result<Command> {
    let mut command = Command::new(program);
    command.arg(subcommand).arg(serde_json::to_string(&orders)?);
    Ok(command)
}

/// Runs a process that prints one figure.
pub fn figure_from(mut command: Command) -> anyhow::Result<f64> {
    let output = command.stderr(Stdio::inherit()).output()?;
    anyhow::ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Repeated measurements of one thing.
#[derive(Clone, Debug, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, sample: f64) {
        self.0.insert(self.0.partition_point(|&other| other < sample), sample);
    }

    pub fn quantile(&self, share: f64) -> f64 {
        self.0[((self.0.len() - 1) as f64 * share).round() as usize]
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        let mut samples = Vec::from_iter(samples);
        samples.sort_by(f64::total_cmp);
        Self(samples)
    }
}

/// The median, and half the range as a share of it.
impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spread = (self.quantile(1.0) - self.quantile(0.0)) / 2.0 / self.median();
        write!(f, "{:.0} ±{:.0}%", self.median(), spread * 100.0)
    }
}
