//! A wall clock that a test can step. Redis and PostgreSQL both read theirs with `gettimeofday`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::account::output_of;

const LIBRARY: &str = "clock.so";
const OFFSET: &str = "clock-offset";

/// Gives the server that will run in `directory` such a clock.
pub(crate) fn install(directory: &Path) {
    fs::write(directory.join("clock.c"), include_str!("clock.c")).unwrap();
    output_of(Command::new("cc").args(["-shared", "-fPIC", "-o", LIBRARY, "clock.c"]).current_dir(directory));
    fs::write(directory.join(OFFSET), 0_i64.to_ne_bytes()).unwrap();
}

pub(crate) fn preload_if_installed(directory: &Path, command: &mut Command) {
    if directory.join(LIBRARY).exists() {
        command.env("LD_PRELOAD", directory.join(LIBRARY));
    }
}

pub(crate) fn set_offset(directory: &Path, seconds: i64) {
    let mut file =
        File::options().write(true).open(directory.join(OFFSET)).expect("the server has no clock of its own");
    file.write_all(&seconds.to_ne_bytes()).unwrap();
}
