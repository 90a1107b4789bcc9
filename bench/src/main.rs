//! threadworks beside its peers. `docs/performance.md` gives the method and the results.

#![forbid(unsafe_code)]

mod compare;
mod java;
mod measure;
mod pools;
mod report;
mod scale;
mod tally;
mod workload;

use clap::Parser;

/// Measures threadworks beside tokio, rayon, threadpool, a crossbeam-channel pool and the JDK's pools.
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
        Some(Command::Once { json }) => {
            let (contestant, plan) = serde_json::from_str(&json)?;
            println!("{}", workload::run(contestant, plan));
        }
        Some(Command::Case { json }) => println!("{}", scale::measure(serde_json::from_str(&json)?)),
    }
    Ok(())
}
