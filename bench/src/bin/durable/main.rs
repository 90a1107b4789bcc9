//! The durable queue on SQLite: what sharing commits gains, and what a long backlog costs.

mod drain;
mod enqueue;

use std::path::PathBuf;

use clap::Parser;
use serde::{Deserialize, Serialize};

/// Measures the durable queue on SQLite.
#[derive(Debug, Parser)]
struct Arguments {
    /// Run one part only
    part: Option<Part>,
    /// Where the stores are made; it must be on a real disk for a flush to cost anything
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Rounds of the enqueue part, whose median is reported
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// The long backlog
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(drain::SHORT..=100_000_000))]
    backlog: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Enqueue,
    Drain,
}

/// About 100 bytes of JSON.
#[derive(Serialize, Deserialize)]
struct Order {
    number: u64,
    note: String,
}

impl Order {
    fn new(number: u64) -> Self {
        Self { number, note: "x".repeat(72) }
    }
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let directory = tempfile::Builder::new().prefix("durable-bench").tempdir_in(&arguments.dir)?;
    // First, so that the peak of memory is its own.
    if arguments.part != Some(Part::Enqueue) {
        drain::measure(directory.path(), arguments.backlog)?;
    }
    if arguments.part != Some(Part::Drain) {
        enqueue::measure(directory.path(), arguments.rounds)?;
    }
    Ok(())
}
