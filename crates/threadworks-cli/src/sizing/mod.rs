//! Commands that find a pool's size.

mod chart;
mod findings;
mod json;
mod page;
mod size;
mod snippet;
mod tune;
mod units;

use std::process::ExitCode;

use anyhow::anyhow;
use threadworks_sizing::Error;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Work out a pool's size from a task's CPU time and waiting time
    Size(size::Size),
    /// Find a pool's size by load-testing a command or a made-up task
    #[command(after_help = tune::EXAMPLES)]
    Tune(Box<tune::Tune>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let outcome = match self {
            Self::Size(size) => size.run(),
            Self::Tune(tune) => tune.run(),
        };
        // Each flag is named after the library's argument.
        outcome.map_err(|error| match error.downcast_ref() {
            Some(Error::Invalid { argument, problem, .. }) => anyhow!("--{} {problem}", argument.replace('_', "-")),
            _ => error,
        })
    }
}
