//! The job stores beside their peers, and with a million jobs in the way. It starts its own servers.

mod bullmq;
mod graphile;
mod ours;
mod outcomes;
mod peers;
mod river;
mod rounds;
mod scale;
mod tally;
mod workload;

use clap::Parser;

#[derive(Debug, Parser)]
struct Arguments {
    #[command(subcommand)]
    part: Part,
    /// Rounds, whose median is reported
    #[arg(long, global = true, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,
}

#[derive(Debug, clap::Subcommand)]
enum Part {
    /// Draining beside graphile_worker and riverqueue
    Postgres,
    /// The time from enqueue to start, beside the same two
    Latency,
    /// Draining beside BullMQ; run `npm ci` in this directory first
    Redis,
    /// Draining with a million jobs in the way
    Scale {
        store: scale::Kind,
        /// Wait for a line of input between filling the stores and measuring
        #[arg(long)]
        pause: bool,
    },
    /// Draining on PostgreSQL while a transaction stays open
    OpenTransaction,
    /// The size of each store over ten minutes of steady load, with outcomes kept
    Outcomes,
}

fn main() -> anyhow::Result<()> {
    let Arguments { part, rounds } = Arguments::parse();
    match part {
        Part::Postgres => peers::drain_postgres(rounds),
        Part::Latency => peers::latency(rounds),
        Part::Redis => peers::drain_redis(rounds),
        Part::Scale { store, pause } => scale::with_a_million(store, rounds, pause),
        Part::OpenTransaction => scale::with_an_open_transaction(rounds),
        Part::Outcomes => outcomes::sizes(),
    }
}
