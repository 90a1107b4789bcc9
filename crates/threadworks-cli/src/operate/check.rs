//! `check`.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use threadworks_ops::api::{ConfigFault, Verdict};

use super::client::Client;
use super::render::{assignments, plain, say, say_json, say_warnings};

/// The most that a program takes.
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
pub struct Check {
    /// The TOML file
    file: PathBuf,
    /// Ask the running program at this admin address, which knows what its code and its environment set
    #[arg(long)]
    url: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let verdict: Verdict = match &self.url {
            Some(url) => Client::new(url)?.post("config/check", &self.read()?)?,
            None => threadworks_ops::check_file(&self.file).into(),
        };
        if self.json {
            say_json(&verdict)?;
            return Ok(if verdict.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        if let Some(ConfigFault { line, message }) = verdict.error {
            let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
            bail!("{}{line}: {}", self.file.display(), plain(&message));
        }
        for pool in verdict.pools.iter().flatten() {
            say(format_args!("{}: {}", plain(&pool.name), assignments(&pool.settings)));
            say_warnings(&pool.name, &pool.warnings);
        }
        say(format_args!("{} is valid", self.file.display()));
        Ok(ExitCode::SUCCESS)
    }

    fn read(&self) -> Result<Vec<u8>> {
        let (name, mut bytes) = (self.file.display(), Vec::new());
        let read = File::open(&self.file).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        let length = read.with_context(|| format!("cannot read {name}"))?;
        ensure!(length as u64 <= LARGEST_FILE, "{name} is larger than 1 MiB");
        Ok(bytes)
    }
}
