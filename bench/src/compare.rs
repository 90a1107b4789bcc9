//! The comparison: every pool on every workload, a process for each measurement, in interleaved rounds.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::ValueEnum;

use crate::chart;
use crate::java::Jdk;
use crate::measure::{cpus, figure_from, rerun, run_build};
use crate::pools::Contestant;
use crate::report::{self, Outcome, Round};
use crate::rows::{Row, Sizes, Workload};

const TRACING: bool = cfg!(feature = "tracing");
/// tokio reads this when it builds a runtime. The builder's own switch would need `--cfg tokio_unstable`.
const SHARDED_QUEUE_VARIABLE: &str = "TOKIO_UNSTABLE_SHARDED_BLOCKING_QUEUE";

#[derive(Debug, clap::Args)]
pub struct Options {
    /// How often each pool runs each workload
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// Only these workloads
    #[arg(long, value_delimiter = ',')]
    only: Vec<Workload>,
    /// Only these pools [default: all, the JDK's if `javac` is found]
    #[arg(long, value_delimiter = ',')]
    pools: Vec<Contestant>,
    /// Only threadworks and each workload's rival
    #[arg(long, conflicts_with = "pools")]
    rival: bool,
    /// Run half of the tasks, and only against the rival unless `--pools` is given
    #[arg(long)]
    quick: bool,
    /// Also measure the threadworks of this other build of the benchmark, in the same rounds
    #[arg(long, value_name = "PATH", value_parser = |path: &str| std::fs::canonicalize(path))]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    sizes: Sizes,
    /// Also draw the results into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

impl Options {
    fn rows(&self) -> anyhow::Result<Vec<Row>> {
        let mut workloads = if self.only.is_empty() { Workload::value_variants() } else { &self.only }.to_vec();
        if !TRACING {
            for workload in workloads.extract_if(.., |workload| workload.needs_tracing()) {
                let problem = format!("{} needs a build with `--features tracing`", workload.name());
                ensure!(self.only.is_empty(), problem);
                eprintln!("{problem}, so it is left out");
            }
        }
        let mut rows: Vec<_> = workloads.into_iter().map(|workload| self.sizes.row(workload)).collect();
        if self.quick {
            for row in &mut rows {
                row.plan.tasks /= 2;
            }
        }
        rows.retain(|row| !self.contestants(row).is_empty());
        ensure!(!rows.is_empty(), "none of the chosen pools runs any of the chosen workloads: leave out `--pools`");
        Ok(rows)
    }

    fn contestants(&self, row: &Row) -> Vec<Contestant> {
        if !self.pools.is_empty() {
            row.contestants().into_iter().filter(|contestant| self.pools.contains(contestant)).collect()
        } else if self.rival || self.quick {
            vec![Contestant::Threadworks, row.workload.rival()]
        } else {
            row.contestants()
        }
    }

    /// Prints a table of the medians of the rounds, and says which build they are from.
    fn print(&self, outcomes: &[Outcome]) {
        let build = if TRACING { "the `tracing` feature" } else { "no features" };
        let quick = if self.quick { " These are quick runs, of half the tasks." } else { "" };
        println!("Nanoseconds per task on {} CPUs: the median of {} rounds ± half their range.", cpus(), self.rounds);
        println!("Each ratio is the median of the ratios within each round.");
        println!("threadworks was built with {build}.{quick}\n");
        println!("{}", report::table(outcomes));
    }
}

fn measure(options: &Options, contestant: Contestant, row: &Row, jdk: Option<&Jdk>) -> anyhow::Result<f64> {
    if let Some(jdk) = jdk.filter(|_| contestant.is_java()) {
        return figure_from(jdk.command(contestant, row.kind, row.plan));
    }
    if let Some(baseline) = options.baseline.as_deref().filter(|_| contestant == Contestant::Baseline) {
        return figure_from(run_build(baseline, "once", (Contestant::Threadworks, row.kind, row.plan))?);
    }
    let mut command = rerun("once", (contestant, row.kind, row.plan))?;
    command.env(SHARDED_QUEUE_VARIABLE, if contestant == Contestant::TokioSharded { "1" } else { "0" });
    figure_from(command)
}

fn run_rounds<'a>(options: &Options, rows: &'a [Row], jdk: Option<&Jdk>) -> anyhow::Result<Vec<Outcome<'a>>> {
    let mut rounds_by_row = vec![Vec::new(); rows.len()];
    for round in 1..=options.rounds {
        eprintln!("round {round} of {}", options.rounds);
        for (row, rounds) in rows.iter().zip(&mut rounds_by_row) {
            let mut contestants = options.contestants(row);
            contestants.retain(|contestant| !contestant.is_java() || jdk.is_some());
            if options.baseline.is_some() {
                contestants.insert(0, Contestant::Baseline);
            }
            // So that no pool always runs after the same one.
            if round % 2 == 0 {
                contestants.reverse();
            }
            let mut times = Round::new();
            for contestant in contestants {
                let nanos = measure(options, contestant, row, jdk)
                    .with_context(|| format!("{contestant} on {:?}", row.title))?;
                times.insert(contestant, nanos);
            }
            rounds.push(times);
        }
    }
    Ok(rows.iter().zip(rounds_by_row).map(|(row, rounds)| Outcome::of_rounds(row, &rounds)).collect())
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let rows = options.rows()?;
    let needs_jdk = rows.iter().flat_map(|row| options.contestants(row)).any(Contestant::is_java);
    let jdk = if needs_jdk { Jdk::compile()? } else { None };

    let outcomes = run_rounds(options, &rows, jdk.as_ref())?;
    options.print(&outcomes);
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::draw(&outcomes)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
