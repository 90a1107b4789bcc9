//! Commands for running pools.

mod client;
mod commands;
mod demo;
mod load;
mod render;

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show a running program's pools
    Status(commands::Status),
    /// Change a running pool's settings, with the token in THREADWORKS_TOKEN
    Set(commands::Set),
    /// Check a config file without applying it
    Check(commands::Check),
    /// Replay an outage on real pools, and fix it while they run
    Demo(demo::Demo),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Status(status) => status.run(),
            Self::Set(set) => set.run(),
            Self::Check(check) => return check.run(),
            Self::Demo(demo) => demo.run(),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
