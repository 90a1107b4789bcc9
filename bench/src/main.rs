//! threadworks beside its peers. `docs/performance.md` gives the method and the results.

#![forbid(unsafe_code)]

mod async_pools;
mod awaited;
mod chart;
mod clients;
mod compare;
mod fairness;
mod hashed_pool;
mod heap_pool;
mod java;
mod map;
mod measure;
mod plain;
mod plan;
mod pools;
mod report;
mod rows;
mod scale;
mod tally;
mod task_options;
mod workload;

use clap::Parser;

/// Measures threadworks beside tokio, rayon, threadpool, scheduled-thread-pool, hand-written pools and the JDK's pools.
#[derive(Debug, Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compare: compare::Options,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Measure how costs grow with size, and what `map` and timing cost
    Scale(scale::Options),
    /// Measure a quiet group beside a flood, what a group costs, and how closely a rate is kept
    Fairness(scale::Options),
    /// Measure what clients feel: under overload, beside a full CPU pool, and beside a heavy tenant
    Clients(clients::Options),
    /// One run of the comparison, in a process of its own
    #[command(hide = true)]
    Once { json: String },
    /// One case of `scale`, in a process of its own
    #[command(hide = true)]
    Case { json: String },
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    match arguments.command {
        None => compare::run(&arguments.compare)?,
        Some(Command::Scale(options)) => scale::run(&options)?,
        Some(Command::Fairness(options)) => fairness::run(&options)?,
        Some(Command::Clients(options)) => clients::run(&options)?,
        Some(Command::Once { json }) => {
            let (contestant, kind, plan) = serde_json::from_str(&json)?;
            println!("{}", workload::run(contestant, kind, plan));
        }
        Some(Command::Case { json }) => println!("{}", scale::measure(serde_json::from_str(&json)?)),
    }
    Ok(())
}
