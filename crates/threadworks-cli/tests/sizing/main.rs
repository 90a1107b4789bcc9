//! `threadworks size` and `threadworks tune`, run as a user runs them.

#[cfg(target_os = "linux")]
mod commands;
mod size;
mod tune;

use std::process::{Command, Output};

/// The command, with `args` split at spaces.
fn threadworks(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_threadworks"));
    command.args(args.split_whitespace());
    command
}

fn stdout(output: &Output) -> &str {
    std::str::from_utf8(&output.stdout).unwrap()
}

fn json(output: &Output) -> serde_json::Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}

/// Checks that the command failed with one line, which holds `cause`, and nothing else but a note before it.
#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{command:?}: {output:?}");
    let lines: Vec<_> = stderr.lines().skip_while(|line| line.starts_with("note: ")).collect();
    assert!(lines.len() == 1 && lines[0].contains(cause), "{command:?}: {stderr}");
}
