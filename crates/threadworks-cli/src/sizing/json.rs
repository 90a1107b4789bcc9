//! `tune --json`.

use std::time::Duration;

use serde_json::{Value, json};
use threadworks_sizing::{Ending, Measurement, Report, Verdict};

use super::snippet::Sizes;

/// Keys may be added within a version. None is removed or changes its meaning.
pub const VERSION: u32 = 1;

pub fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

pub fn report(report: &Report) -> Value {
    json!({
        "version": VERSION,
        "recommended": report.recommended.map(Sizes::from),
        "formula_threads": report.formula_threads,
        "cores": report.cores,
        "task": report.times.map(|times| json!({
            "cpu_ms": millis(times.cpu),
            "wait_ms": millis(times.wait),
            "waited_for_cpu_ms": times.waited_for_cpu.map(millis),
        })),
        "goal": report.goal.map(|goal| json!({ "rate": goal.rate, "p99_ms": millis(goal.p99) })),
        "max_wait_ms": millis(report.max_wait),
        "measurements": report.measurements.iter().map(measurement).collect::<Value>(),
        "failures": report.failures,
        "last_stderr": report.last_stderr,
        "ending": match report.ending {
            Ending::Finished => "finished",
            Ending::ThreadLimit => "thread-limit",
            Ending::OutOfTime => "out-of-time",
            Ending::Interrupted => "interrupted",
            _ => "other",
        },
        "elapsed_ms": millis(report.elapsed),
    })
}

fn measurement(size: &Measurement) -> Value {
    let latency = |quantile| (size.latency.count() > 0).then(|| millis(size.latency.quantile(quantile)));
    json!({
        "threads": size.threads,
        "throughput": size.throughput,
        "runs": size.runs,
        "p50_ms": latency(0.5),
        "p99_ms": latency(0.99),
        "succeeded": size.succeeded,
        "failed": size.failed,
        "refused": size.refused,
        "on_time": size.on_time,
        "verdict": match size.verdict {
            Verdict::Good => "good",
            Verdict::Slower => "slower",
            Verdict::Failing => "failing",
            Verdict::FallsBehind => "falls-behind",
            Verdict::Late => "late",
            _ => "other",
        },
    })
}
