//! Commands for running pools.

mod changes;
mod check;
mod client;
mod demo;
mod fleet;
mod https;
mod render;
mod revert;
mod set;
mod status;

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show a running program's pools, with the token in THREADWORKS_TOKEN if it has one
    Status(status::Status),
    /// Change a running pool's settings, with the token in THREADWORKS_TOKEN
    Set(set::Set),
    /// Show what undoing a change would do, and undo it, with the token in THREADWORKS_TOKEN
    Revert(revert::Revert),
    /// Check a config file without applying it
    Check(check::Check),
    /// Replay an outage on real pools, and fix it while they run
    Demo(demo::Demo),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Status(status) => status.run(),
            Self::Set(set) => set.run(),
            Self::Revert(revert) => revert.run(),
            Self::Check(check) => return check.run(),
            Self::Demo(demo) => demo.run(),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
