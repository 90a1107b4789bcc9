//! `threadworks size`: the formula, with its working.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use humantime::parse_duration;
use serde_json::json;
use threadworks_sizing::{MAX_THREADS, TaskTimes, available_cores, queue_capacity};

use super::findings::formula_working;
use super::json::{VERSION, millis};
use super::snippet::{PoolName, Sizes, snippet};
use super::units::{number, threads, time};

#[derive(Debug, clap::Args)]
pub struct Size {
    /// Time that a task spends on a CPU, such as 2ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    cpu: Duration,
    /// Time that a task spends waiting for I/O
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true, default_value = "0s")]
    wait: Duration,
    /// CPUs for the pool, or a quota such as 1.5 [default: those available here]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    cores: Option<f64>,
    /// Longest acceptable wait in the queue
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true, default_value = "1s")]
    max_wait: Duration,
    /// Name of the pool in the config snippet
    #[arg(long, value_name = "NAME", default_value = "main")]
    pool: PoolName,
    /// Print JSON instead
    #[arg(long)]
    json: bool,
}

impl Size {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let times = TaskTimes::new(self.cpu, self.wait)?;
        let cores = self.cores.unwrap_or_else(available_cores);
        let size = times.threads(cores)?;
        // Rounding can leave either the threads or the cores as the limit.
        let (by_threads, by_cores) = (size as f64 / times.total().as_secs_f64(), cores / times.cpu.as_secs_f64());
        let throughput = by_threads.min(by_cores);
        let queue_capacity = queue_capacity(throughput, self.max_wait)?;
        let sizes = Sizes { core_threads: size, max_threads: size, queue_capacity };

        let mut out = io::stdout().lock();
        if self.json {
            let answer = json!({
                "version": VERSION,
                "recommended": sizes,
                "cores": cores,
                "task": { "cpu_ms": millis(times.cpu), "wait_ms": millis(times.wait) },
                "throughput": throughput,
                "max_wait_ms": millis(self.max_wait),
            });
            writeln!(out, "{answer:#}")?;
            return Ok(ExitCode::SUCCESS);
        }
        let (rate_in_words, rate_in_figures) = if by_cores < by_threads * 0.999 {
            ("cores / CPU", format!("{} / {}", number(cores), time(times.cpu)))
        } else {
            ("threads / (CPU + wait)", format!("{size} / {}", time(times.total())))
        };
        let (rate, max_wait) = (number(throughput), time(self.max_wait));
        writeln!(out, "{}\n", threads(size))?;
        writeln!(out, "threads    = cores × (1 + wait / CPU) = {}", formula_working(cores, times, size))?;
        writeln!(out, "throughput = {rate_in_words} = {rate_in_figures} = {rate} tasks/s")?;
        writeln!(out, "queue      = throughput × longest wait = {rate} × {max_wait} = {queue_capacity}\n")?;
        writeln!(out, "{}\n", snippet(&self.pool, sizes))?;
        if size == MAX_THREADS {
            writeln!(out, "A pool has at most {}.", threads(MAX_THREADS))?;
        }
        writeln!(out, "This assumes that what tasks wait for serves any number at once. `threadworks tune` measures.")?;
        Ok(ExitCode::SUCCESS)
    }
}
