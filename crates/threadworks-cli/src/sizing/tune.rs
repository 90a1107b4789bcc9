//! `threadworks tune`: the load test.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use humantime::parse_duration;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use threadworks_sizing::{Ending, LoadTest, Progress, SyntheticTask, TaskTimes};

use super::findings::Findings;
use super::json;
use super::page::Page;
use super::snippet::PoolName;
use super::units::{count, threads, time};

pub const EXAMPLES: &str = "\
This is a load test: a command is really run, thousands of times and up to 64 at once. Point it at nothing that this
could harm, or lower --max-threads.

Examples:
  threadworks tune -- redis-cli -e GET greeting
  threadworks tune --cpu 1ms --wait 9ms --backend-slots 4 --report tune.html
  threadworks tune --rate 200 --p99 50ms -- curl -fsS http://localhost:8080/

Exits with 0 if it recommends a size, 130 if interrupted, and otherwise with 1 or 2.";

const MADE_UP: &str = "A made-up task, in place of a command";
const GOAL: &str = "A goal, in place of the best throughput";
/// Below the 100 connections that PostgreSQL allows by default. A made-up task harms nothing, so it may have more.
const MOST_COMMANDS: usize = 64;
/// What a shell reports for a command ended by Ctrl-C.
const INTERRUPTED: u8 = 130;

#[derive(Debug, clap::Args)]
pub struct Tune {
    /// Command to run as each task, up to --max-threads at once, with no shell; it must exit with 0
    #[arg(last = true)]
    command: Vec<OsString>,
    /// Most time that the test may take
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true, default_value = "30s")]
    budget: Duration,
    /// Most tasks to run at once, and so the largest size to try [default: 64 for a command, else 512]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    max_threads: Option<usize>,
    /// Longest acceptable wait in the queue [default: 1s, or what --p99 leaves]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    max_wait: Option<Duration>,
    /// Name of the pool in the config snippet
    #[arg(long, value_name = "NAME", default_value = "main")]
    pool: PoolName,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Also write a page with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    /// Time that it spends on a CPU, such as 1ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true, help_heading = MADE_UP)]
    cpu: Option<Duration>,
    /// Time that it spends waiting [default: 0s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true, help_heading = MADE_UP)]
    wait: Option<Duration>,
    /// Wait for a back end that serves N calls at a time
    #[arg(long, value_name = "N", allow_hyphen_values = true, help_heading = MADE_UP)]
    backend_slots: Option<usize>,

    /// Tasks a second to offer
    #[arg(long, value_name = "N", allow_hyphen_values = true, help_heading = GOAL)]
    rate: Option<f64>,
    /// Time from when a task is due within which 99% must succeed
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true, help_heading = GOAL)]
    p99: Option<Duration>,
}

enum Task {
    Command { program: OsString, args: Vec<OsString> },
    MadeUp(SyntheticTask),
}

impl Tune {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (task, subject) = self.task()?;
        let test = self.load_test()?;
        let cannot_write = |path: &Path| format!("cannot write the report to {path:?}");
        if let Some(path) = &self.report {
            check_writable(path).with_context(|| cannot_write(path))?;
        }
        let stop = Arc::new(AtomicBool::new(false));
        let test = test.stop_flag(Arc::clone(&stop)).on_progress(show_progress(self.budget)?);
        ctrlc::set_handler(move || stop.store(true, Ordering::SeqCst)).context("cannot catch Ctrl-C")?;

        let report = match task {
            Task::MadeUp(task) => test.run(move || task.run()),
            Task::Command { program, args } => {
                let most = self.max_threads.unwrap_or(MOST_COMMANDS);
                let note = format!("note: this runs the command over and over, up to {most} at once (--max-threads)");
                let _ = writeln!(io::stderr(), "{note}");
                test.max_threads(most).run_command(move || {
                    let mut command = Command::new(&program);
                    command.args(&args);
                    command
                })
            }
        }?;

        // Neither output is lost because the other failed.
        let findings = Findings::new(&report, &subject, &self.pool);
        let text = if self.json { format!("{:#}", json::report(&report)) } else { findings.to_text() };
        let printed = writeln!(io::stdout(), "{text}");
        if let Some(path) = &self.report {
            fs::write(path, Page(&findings).to_string()).with_context(|| cannot_write(path))?;
        }
        printed?;
        Ok(match report.recommended {
            _ if report.ending == Ending::Interrupted => ExitCode::from(INTERRUPTED),
            Some(_) => ExitCode::SUCCESS,
            None => ExitCode::FAILURE,
        })
    }

    /// The task, and how to describe it.
    fn task(&self) -> anyhow::Result<(Task, String)> {
        if let Some((program, args)) = self.command.split_first() {
            if self.cpu.is_some() || self.wait.is_some() || self.backend_slots.is_some() {
                bail!("--cpu, --wait and --backend-slots describe a made-up task: give them or a command, not both");
            }
            let words = self.command.iter().map(|word| match word.to_str() {
                Some(word) if !word.is_empty() && !word.contains([' ', '"', '\'']) => word.to_owned(),
                _ => format!("{word:?}"),
            });
            let task = Task::Command { program: program.clone(), args: args.to_vec() };
            return Ok((task, words.collect::<Vec<_>>().join(" ")));
        }
        let cpu = self.cpu.context("nothing to test: give a command after --, or a made-up task's time with --cpu")?;
        let times = TaskTimes::new(cpu, self.wait.unwrap_or_default())?;
        let mut task = SyntheticTask::new(times);
        let mut subject = format!("A made-up task with {} of CPU and {} of waiting", time(cpu), time(times.wait));
        if let Some(slots) = self.backend_slots {
            task = task.backend_slots(slots)?;
            subject += &format!(" for a back end with {}", count(slots as f64, "slot"));
        }
        Ok((Task::MadeUp(task), subject))
    }

    fn load_test(&self) -> anyhow::Result<LoadTest> {
        let mut test = LoadTest::new().budget(self.budget);
        if let Some(most) = self.max_threads {
            test = test.max_threads(most);
        }
        if let Some(wait) = self.max_wait {
            test = test.max_wait(wait);
        }
        match (self.rate, self.p99) {
            (Some(rate), Some(p99)) => Ok(test.goal(rate, p99)),
            (None, None) => Ok(test),
            _ => bail!("a goal needs both --rate and --p99, as in --rate 200 --p99 50ms"),
        }
    }
}

/// Finds a bad path before the test and not after it, and leaves an earlier report as it is.
fn check_writable(path: &Path) -> io::Result<()> {
    match OpenOptions::new().write(true).create_new(true).open(path) {
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            OpenOptions::new().append(true).open(path).map(drop)
        }
        Err(error) => Err(error),
    }
}

/// A bar on a terminal, cleared when the test drops it, and elsewhere a line for each run.
fn show_progress(budget: Duration) -> anyhow::Result<impl FnMut(Progress) + Send + use<>> {
    let style = ProgressStyle::with_template("{spinner} {bar:30} {elapsed} of at most {prefix}  {msg}")?;
    let bar = ProgressBar::new(budget.as_millis() as u64).with_finish(ProgressFinish::AndClear);
    bar.set_style(style);
    Ok(move |progress: Progress| {
        let doing = match progress.threads {
            Some(size) => format!("{}, run {}", threads(size), progress.run),
            None => "timing the task alone".into(),
        };
        if !bar.is_hidden() {
            bar.set_prefix(humantime::format_duration(budget).to_string());
            bar.set_position(progress.elapsed.as_millis() as u64);
            bar.set_message(doing);
            bar.enable_steady_tick(Duration::from_millis(200));
        } else if progress.threads.is_some() {
            // Not before the task has run, so that one which cannot leaves no progress before the error.
            let _ = writeln!(io::stderr(), "{:5.1} s  {doing}", progress.elapsed.as_secs_f64());
        }
    })
}
