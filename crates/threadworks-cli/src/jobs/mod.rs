//! Commands for job stores.

mod report;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use report::Listed;
use serde_json::json;
use threadworks_durable::{Error, JobId, JobStatus, Store};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List a server's job queues; show, pause or back up one; or cancel, retry or purge its jobs
    Jobs(Jobs),
}

/// Values are checked in `run`, not by clap, whose errors quote them: any may be a misplaced URL with a password.
#[derive(Debug, clap::Args)]
pub struct Jobs {
    /// A SQLite file, or a redis:// or postgres:// URL with ?queue=NAME; without that, the server's queues are listed
    #[arg(env = "THREADWORKS_STORE", hide_env_values = true, required_unless_present = "schema")]
    store: Option<OsString>,
    #[arg(hide = true)]
    surplus: Vec<OsString>,
    #[command(flatten)]
    task: Task,
    /// Which jobs to list: waiting, delayed, running or dead, which is the default
    #[arg(long, value_name = "STATUS", conflicts_with = "Task")]
    list: Option<String>,
    /// List at most this many, first in line first
    #[arg(long, value_name = "COUNT", default_value = "20", conflicts_with = "Task")]
    limit: String,
    /// Print JSON, with payloads and errors in full
    #[arg(long)]
    json: bool,
    /// Purge all dead letters without asking
    #[arg(long, requires = "purge_all")]
    yes: bool,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[group(multiple = false)]
struct Task {
    /// Keep every consumer from starting this queue's jobs, until --resume
    #[arg(long)]
    pause: bool,
    /// Let the consumers start this queue's jobs again
    #[arg(long)]
    resume: bool,
    /// Remove jobs that are waiting or delayed; separate ids with commas
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    cancel: Vec<String>,
    /// Move dead letters back to the backlog; separate ids with commas
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    retry: Vec<String>,
    /// Move every dead letter back to the backlog
    #[arg(long)]
    retry_all: bool,
    /// Delete dead letters for good; separate ids with commas
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    purge: Vec<String>,
    /// Delete every dead letter for good, after asking
    #[arg(long)]
    purge_all: bool,
    /// Write a SQLite store to a new file, safely beside running programs; copying the file is no backup
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// Print the SQL that makes or upgrades a PostgreSQL store, for a database in which the application may not
    #[arg(long, conflicts_with = "json")]
    schema: bool,
}

/// One way to take letters off the list.
struct Action {
    done: &'static str,
    one: fn(&Store, JobId) -> Result<bool, Error>,
    all: fn(&Store) -> Result<u64, Error>,
}

const RETRY: Action = Action { done: "retried", one: Store::retry_dead_letter, all: Store::retry_all_dead_letters };
const PURGE: Action = Action { done: "purged", one: Store::purge_dead_letter, all: Store::purge_all_dead_letters };

/// The question goes to the standard error, so that `--json` still prints nothing but JSON.
fn confirm_purge(store: &Store) -> anyhow::Result<()> {
    let count = store.stats()?.dead_letters;
    if count == 0 {
        return Ok(());
    }
    eprint!("Delete {count} dead letter{} of {store} for good? [y/N] ", if count == 1 { "" } else { "s" });
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_lowercase();
    anyhow::ensure!(matches!(&*answer, "y" | "yes"), "nothing was purged: answer y, or add --yes");
    Ok(())
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Jobs(jobs) = self;
        match jobs.run() {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) => {
                Ok(ExitCode::SUCCESS)
            }
            outcome => outcome,
        }
    }
}

impl Jobs {
    fn run(&self) -> anyhow::Result<ExitCode> {
        anyhow::ensure!(
            self.surplus.is_empty(),
            "give one store, then options: threadworks jobs STORE [--retry ID,ID | --retry-all | ...]"
        );
        let limit = self.limit.parse().context("--limit takes a whole number")?;
        let statuses = [JobStatus::Waiting, JobStatus::Delayed, JobStatus::Running, JobStatus::Dead];
        let list = self.list.as_deref().unwrap_or("dead");
        let status = statuses.into_iter().find(|status| status.to_string().eq_ignore_ascii_case(list));
        let status = status.context("--list takes waiting, delayed, running or dead")?;
        let Task { pause, resume, cancel, retry, retry_all, purge, purge_all, backup, schema } = &self.task;
        let mut ids: Vec<JobId> =
            retry.iter().chain(purge).chain(cancel).map(|id| id.parse()).collect::<Result<_, _>>()?;
        let mut named = std::collections::HashSet::new();
        ids.retain(|id| named.insert(*id));

        if *schema {
            return print_schema();
        }
        let location = self.store.as_deref().unwrap_or_default();
        if self.task == Task::default()
            && self.list.is_none()
            && let Some(queues) = threadworks_durable::list_queues(location)?
        {
            let text = if self.json { report::queues_json(&queues) } else { report::queues_text(&queues) };
            writeln!(io::stdout(), "{text}")?;
            return Ok(ExitCode::SUCCESS);
        }
        let store = Store::options().open_existing(location)?;
        // Any name is a queue of PostgreSQL's, also one with a typo.
        if store.is_unused_queue()? {
            eprintln!("warning: {store} has no job and no consumer; the URL without ?queue= lists the queues in use");
        }
        if *pause || *resume {
            return self.set_paused(&store, *pause);
        }
        if !cancel.is_empty() {
            return self.cancel(&store, &ids);
        }
        if let Some(file) = backup {
            return self.back_up(&store, file);
        }
        if *retry_all || !retry.is_empty() {
            return self.apply(&RETRY, &store, &ids);
        }
        if *purge_all && !self.yes {
            confirm_purge(&store)?;
        }
        if *purge_all || !purge.is_empty() {
            return self.apply(&PURGE, &store, &ids);
        }
        let stats = store.stats()?;
        let listed = match status {
            JobStatus::Dead => Listed::Letters(store.dead_letters().take(limit).collect::<Result<_, _>>()?),
            status => Listed::Jobs(status, store.jobs(status, limit)?),
        };
        let text =
            if self.json { report::json(&store, &stats, &listed) } else { report::text(&store, &stats, &listed) };
        writeln!(io::stdout(), "{text}")?;
        Ok(ExitCode::SUCCESS)
    }

    fn cancel(&self, store: &Store, ids: &[JobId]) -> anyhow::Result<ExitCode> {
        let mut not_cancelled = Vec::new();
        for &id in ids {
            if store.cancel(id)? {
                continue;
            }
            match store.status(id)? {
                None => eprintln!("error: {store} has no job {id}"),
                Some(JobStatus::Dead) => eprintln!("error: job {id} is a dead letter: remove it with --purge"),
                Some(_) => eprintln!("error: job {id} was running, so it was not cancelled"),
            }
            not_cancelled.push(id.to_string());
        }
        let count = ids.len() - not_cancelled.len();
        if self.json {
            writeln!(io::stdout(), "{:#}", json!({ "cancelled": count, "not_cancelled": not_cancelled }))?;
        } else {
            writeln!(io::stdout(), "cancelled {count} job{}", if count == 1 { "" } else { "s" })?;
        }
        Ok(if not_cancelled.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn set_paused(&self, store: &Store, is_paused: bool) -> anyhow::Result<ExitCode> {
        if is_paused { store.pause() } else { store.resume() }?;
        if self.json {
            writeln!(io::stdout(), "{:#}", json!({ "paused": is_paused }))?;
        } else {
            writeln!(io::stdout(), "{} {store}", if is_paused { "paused" } else { "resumed" })?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn back_up(&self, store: &Store, file: &Path) -> anyhow::Result<ExitCode> {
        anyhow::ensure!(!file.to_string_lossy().contains("://"), "--backup takes a file's path, not a URL");
        store.backup_to(file)?;
        if self.json {
            writeln!(io::stdout(), "{:#}", json!({ "backup": file.to_string_lossy() }))?;
        } else {
            writeln!(io::stdout(), "backed {store} up to {}", file.display())?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Acts on `ids`, or on every dead letter if there are none.
    fn apply(&self, action: &Action, store: &Store, ids: &[JobId]) -> anyhow::Result<ExitCode> {
        let mut count = if ids.is_empty() { (action.all)(store)? } else { 0 };
        let mut not_found = Vec::new();
        for &id in ids {
            if (action.one)(store, id)? {
                count += 1;
            } else {
                eprintln!("error: {store} has no dead letter {id}");
                not_found.push(id.to_string());
            }
        }
        if self.json {
            writeln!(io::stdout(), "{:#}", json!({ action.done: count, "not_found": not_found }))?;
        } else {
            writeln!(io::stdout(), "{} {count} dead letter{}", action.done, if count == 1 { "" } else { "s" })?;
        }
        Ok(if not_found.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

#[cfg(feature = "postgres")]
fn print_schema() -> anyhow::Result<ExitCode> {
    write!(io::stdout(), "{}", threadworks_durable::postgres_schema())?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(not(feature = "postgres"))]
fn print_schema() -> anyhow::Result<ExitCode> {
    anyhow::bail!("--schema needs the feature `postgres`, and this command was built without it")
}
