//! The `threadworks` command.

#![forbid(unsafe_code)]

mod jobs;
mod operate;
mod sizing;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::filter::LevelFilter;

/// Operate threadworks pools, inspect job stores and find a pool's size.
#[derive(Debug, Parser)]
#[command(name = "threadworks", version)]
enum Command {
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Jobs(jobs::Command),
    #[command(flatten)]
    Sizing(sizing::Command),
}

fn main() -> ExitCode {
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(error) if error.kind() == clap::error::ErrorKind::ValueValidation => {
            // The first line names the argument and the cause; the rest only points at `--help`.
            eprintln!("{}", error.to_string().lines().next().unwrap_or_default());
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    // The demo prints its alarms and warnings itself, as part of its story.
    let is_demo = matches!(command, Command::Operate(operate::Command::Demo(_)));
    let level = if is_demo { LevelFilter::ERROR } else { LevelFilter::WARN };
    let warnings = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr);
    warnings.without_time().with_target(false).init();
    let outcome = match command {
        Command::Operate(command) => command.run(),
        Command::Jobs(command) => command.run(),
        Command::Sizing(command) => command.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", describe(&error));
        ExitCode::FAILURE
    })
}

/// The error's message, followed by those of its sources. A job store's error already names its own.
fn describe(error: &anyhow::Error) -> String {
    let mut messages = Vec::new();
    for cause in error.chain() {
        messages.push(cause.to_string());
        if cause.is::<threadworks_durable::Error>() {
            break;
        }
    }
    messages.join(": ")
}
