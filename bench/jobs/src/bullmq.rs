//! BullMQ, which `bullmq.mjs` runs in Node.

use std::process::Command;

use crate::workload::WORKERS;

pub fn fill_and_drain(url: &str, jobs: usize) -> anyhow::Result<f64> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/bullmq.mjs");
    let output = Command::new("node").args([script, url, &jobs.to_string(), &WORKERS.to_string()]).output()?;
    anyhow::ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}
