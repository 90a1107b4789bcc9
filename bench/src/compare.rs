//! The comparison: every pool on every workload, a process for each run, in interleaved rounds.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;

use crate::java::Jdk;
use crate::measure::{cpus, figure_from, rerun, steps_for};
use crate::pools::Contestant;
use crate::report::{self, Row};
use crate::workload::{BATCH, Kind, Plan, Workload};

fn threads() -> RangedU64ValueParser<usize> {
    (1..=4096).into()
}

#[derive(Debug, clap::Args)]
pub struct Options {
    /// How often each pool runs each workload
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// Only these workloads
    #[arg(long, value_delimiter = ',')]
    only: Vec<Workload>,
    /// Only these pools [default: all, the JDK's if `javac` is found]
    #[arg(long, value_delimiter = ',')]
    pools: Vec<Contestant>,
    /// Workers, where there is one producer
    #[arg(long, default_value_t = 2, value_parser = threads())]
    workers: usize,
    /// Producers, where there are several, and as many workers
    #[arg(long, default_value_t = 4, value_parser = threads())]
    producers: usize,
    /// Workers in the many-workers workload
    #[arg(long, default_value_t = 64, value_parser = threads())]
    many_workers: usize,
    /// Also draw the results into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

impl Options {
    fn row(&self, workload: Workload) -> Row {
        let Self { workers, producers, many_workers, .. } = *self;
        let one = |kind, workers, tasks| Plan { kind, producers: 1, workers, capacity: None, tasks };
        let many = |workers| Plan { producers: producers as u64, ..one(Kind::Empty, workers, 1_000_000) };
        let work = |micros: u64| {
            let steps = steps_for(Duration::from_micros(micros));
            let ideal = micros * 1000 / workers.min(cpus()) as u64;
            (
                format!("{micros} µs tasks, {workers} workers (ideal: {ideal})"),
                one(Kind::Burn(steps), workers, 400_000 / micros),
            )
        };
        let (title, plan) = match workload {
            Workload::OneProducer => {
                (format!("Empty tasks, 1 producer, {workers} workers"), one(Kind::Empty, workers, 1_000_000))
            }
            Workload::ManyProducers => {
                (format!("Empty tasks, {producers} producers, {producers} workers"), many(producers))
            }
            Workload::ManyWorkers => {
                (format!("Empty tasks, {producers} producers, {many_workers} workers"), many(many_workers))
            }
            Workload::JoinEach => ("Submit and join, one at a time".into(), one(Kind::Join(1), workers, 20_000)),
            Workload::JoinAll => ("1,000 submits, then join all".into(), one(Kind::Join(BATCH), workers, 500_000)),
            Workload::Bounded => {
                (format!("Blocking queue of 64, {producers} producers"), Plan { capacity: Some(64), ..many(producers) })
            }
            Workload::Sleep => ("Tasks that sleep 2 ms, 256 workers".into(), one(Kind::Sleep, 256, 256 * 150)),
            Workload::Trickle => ("CPU per task, one every 500 µs, 8 workers".into(), one(Kind::Trickle, 8, 800)),
            Workload::LatencyMedian => ("Submit to start when idle, median".into(), one(Kind::Latency(0.5), 8, 200)),
            Workload::LatencyP99 => ("Submit to start when idle, p99".into(), one(Kind::Latency(0.99), 8, 600)),
            Workload::Work1us => work(1),
            Workload::Work100us => work(100),
        };
        Row { title, plan, samples: BTreeMap::new() }
    }
}

fn takes_part(contestant: Contestant, plan: Plan) -> bool {
    match contestant {
        Contestant::Threadworks | Contestant::Crossbeam => true,
        _ if plan.capacity.is_some() => false,
        Contestant::Tokio | Contestant::Rayon | Contestant::Threadpool => true,
        Contestant::JdkExecutor | Contestant::JdkForkJoin => Jdk::supports(plan.kind),
    }
}

fn run_once(contestant: Contestant, plan: Plan, jdk: Option<&Jdk>) -> anyhow::Result<f64> {
    figure_from(match jdk.filter(|_| contestant.is_java()) {
        Some(jdk) => jdk.command(contestant, plan),
        None => rerun("once", (contestant, plan))?,
    })
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let mut contestants = if options.pools.is_empty() { Contestant::value_variants() } else { &options.pools }.to_vec();
    let jdk = if contestants.iter().any(|contestant| contestant.is_java()) { Jdk::compile()? } else { None };
    contestants.retain(|contestant| !contestant.is_java() || jdk.is_some());
    let workloads = if options.only.is_empty() { Workload::value_variants() } else { &options.only };
    let mut rows: Vec<_> = workloads.iter().map(|&workload| options.row(workload)).collect();

    for round in 1..=options.rounds {
        eprintln!("round {round} of {}", options.rounds);
        for row in &mut rows {
            for &contestant in contestants.iter().filter(|&&contestant| takes_part(contestant, row.plan)) {
                let nanos = run_once(contestant, row.plan, jdk.as_ref())
                    .with_context(|| format!("{contestant} on {:?}", row.title))?;
                row.samples.entry(contestant).or_default().push(nanos);
            }
        }
        // So that no pool always runs after the same one.
        contestants.reverse();
    }

    println!("Nanoseconds per task on {} CPUs: the median of {} rounds ± half their range.\n", cpus(), options.rounds);
    print!("{}", report::table(&rows));
    if let Some(path) = &options.chart {
        std::fs::write(path, report::chart(&rows)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
