//! The rows of the comparison: what each one runs, at what size, and against which peers.

use std::time::Duration;

use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;

use crate::awaited::Awaited;
use crate::java::Jdk;
use crate::measure::{cpus, steps_for};
use crate::plain::{BATCH, Plain};
use crate::plan::Plan;
use crate::pools::Contestant;
use crate::workload::Kind;

const CALLERS: u64 = 64;
const BUSY_THREADS_PER_CORE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    RunMany,
    RunTraced,
    RunTimeout,
    RunOne,
    RunBusy,
    RunP99,
    OneProducer,
    ManyProducers,
    ManyWorkers,
    NamedTimed,
    Keys,
    Priorities,
    Timers,
    Map,
    JoinEach,
    JoinAll,
    Bounded,
    BoundedBusy,
    Sleep,
    Trickle,
    LatencyMedian,
    LatencyP99,
    Work1us,
    Work100us,
}

impl Workload {
    /// The name by which the command line chooses this workload.
    pub fn name(self) -> String {
        self.to_possible_value().expect("no workload is hidden").get_name().to_owned()
    }

    /// Whether its tasks run in their caller's span, for which the pool needs its `tracing` feature.
    pub fn needs_tracing(self) -> bool {
        matches!(self, Self::RunTraced | Self::RunTimeout)
    }

    /// The peer to beat.
    pub fn rival(self) -> Contestant {
        match self {
            Self::Keys => Contestant::HashedChannels,
            Self::Priorities => Contestant::BinaryHeap,
            Self::Timers => Contestant::ScheduledThreadPool,
            Self::Map | Self::JoinEach => Contestant::Rayon,
            Self::JoinAll => Contestant::JdkForkJoin,
            _ => Contestant::Crossbeam,
        }
    }
}

pub struct Row {
    pub workload: Workload,
    pub title: String,
    pub kind: Kind,
    pub plan: Plan,
}

impl Row {
    /// Every pool that can run this row.
    pub fn contestants(&self) -> Vec<Contestant> {
        use Contestant::{Crossbeam, JdkExecutor, JdkForkJoin, Rayon, Threadpool, Threadworks, Tokio, TokioSharded};
        match self.kind {
            Kind::Awaited(_) => vec![Threadworks, Tokio, TokioSharded, Rayon, Crossbeam],
            Kind::Plain(_) if self.plan.capacity.is_none() => {
                let mut contestants = vec![Threadworks, Tokio, Rayon, Threadpool, Crossbeam];
                if Jdk::supports(self.kind) {
                    contestants.extend([JdkExecutor, JdkForkJoin]);
                }
                contestants
            }
            _ => vec![Threadworks, self.workload.rival()],
        }
    }
}

fn threads() -> RangedU64ValueParser<usize> {
    (1..=4096).into()
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Sizes {
    /// Workers, where there is one producer
    #[arg(long, default_value_t = 2, value_parser = threads())]
    workers: usize,
    /// Producers, where there are several, and as many workers there and for awaited tasks
    #[arg(long, default_value_t = 4, value_parser = threads())]
    producers: usize,
    /// Workers in the many-workers workload
    #[arg(long, default_value_t = 64, value_parser = threads())]
    many_workers: usize,
}

impl Sizes {
    pub fn row(self, workload: Workload) -> Row {
        let Self { workers, producers, many_workers } = self;
        let row = |title: &str, kind, plan| Row { workload, title: title.to_owned(), kind, plan };
        let plain = |title: &str, kind, plan| row(title, Kind::Plain(kind), plan);
        let awaited = |title: &str, kind, plan| row(title, Kind::Awaited(kind), plan);

        let one = |workers, tasks| Plan { producers: 1, workers, capacity: None, tasks, busy_threads: 0 };
        let many = |tasks| Plan { producers: producers as u64, ..one(producers, tasks) };
        let callers = |callers, tasks| Plan { producers: callers, ..many(tasks) };
        let bounded = |tasks| Plan { capacity: Some(64), ..many(tasks) };
        let busy_threads = BUSY_THREADS_PER_CORE * cpus();

        let work = |micros: u64| {
            let ideal = micros * 1000 / workers.min(cpus()) as u64;
            plain(
                &format!("{micros} µs tasks, {workers} workers (ideal: {ideal})"),
                Plain::Burn(steps_for(Duration::from_micros(micros))),
                one(workers, 400_000 / micros),
            )
        };
        match workload {
            Workload::RunMany => {
                awaited(&format!("Awaited, {CALLERS} callers"), Awaited::Empty, callers(CALLERS, 300_000))
            }
            Workload::RunTraced => awaited(
                &format!("Awaited, {CALLERS} callers, named, timed, in a span"),
                Awaited::Traced,
                callers(CALLERS, 300_000),
            ),
            Workload::RunTimeout => awaited(
                &format!("Awaited, {CALLERS} callers, named, timed, span, timeout"),
                Awaited::TracedWithTimeout,
                callers(CALLERS, 300_000),
            ),
            Workload::RunOne => awaited("Awaited, 1 caller", Awaited::Empty, callers(1, 10_000)),
            Workload::RunBusy => awaited(
                &format!("Awaited, {CALLERS} callers, {busy_threads} busy threads"),
                Awaited::Empty,
                Plan { busy_threads, ..callers(CALLERS, 100_000) },
            ),
            Workload::RunP99 => {
                let length = Duration::from_micros(10);
                // A request's spawn and wake-ups cost about as much as its task, so the cores are full when the tasks
                // alone would fill half of them. This is half of that rate.
                let gap = 4 * length / producers.min(cpus()) as u32;
                let kind = Awaited::LatencyP99 { steps: steps_for(length), gap };
                awaited("Awaited 10 µs tasks at half load, p99", kind, callers(1, 20_000))
            }
            Workload::OneProducer => {
                plain(&format!("Empty tasks, 1 producer, {workers} workers"), Plain::Empty, one(workers, 1_000_000))
            }
            Workload::ManyProducers => plain(
                &format!("Empty tasks, {producers} producers, {producers} workers"),
                Plain::Empty,
                many(1_000_000),
            ),
            Workload::ManyWorkers => plain(
                &format!("Empty tasks, {producers} producers, {many_workers} workers"),
                Plain::Empty,
                Plan { workers: many_workers, ..many(1_000_000) },
            ),
            Workload::NamedTimed => {
                row(&format!("Named and timed, {producers} producers"), Kind::NamedAndTimed, many(1_000_000))
            }
            Workload::Keys => row(&format!("1,000 keys, {producers} producers"), Kind::Keys, many(400_000)),
            Workload::Priorities => {
                row(&format!("Five priorities, {producers} producers"), Kind::Priorities, many(400_000))
            }
            Workload::Timers => {
                row(&format!("Timers due within 2 ms, {producers} producers"), Kind::Timers, many(300_000))
            }
            Workload::Map => row(
                &format!("Map of 1 µs items, {workers} workers"),
                Kind::Map(steps_for(Duration::from_micros(1))),
                one(workers, 400_000),
            ),
            Workload::JoinEach => plain("Submit and join, one at a time", Plain::Join(1), one(workers, 10_000)),
            Workload::JoinAll => plain("1,000 submits, then join all", Plain::Join(BATCH), one(workers, 500_000)),
            Workload::Bounded => {
                plain(&format!("Blocking queue of 64, {producers} producers"), Plain::Empty, bounded(1_000_000))
            }
            Workload::BoundedBusy => plain(
                &format!("Blocking queue of 64, {busy_threads} busy threads"),
                Plain::Empty,
                Plan { busy_threads, ..bounded(100_000) },
            ),
            Workload::Sleep => plain("Tasks that sleep 2 ms, 256 workers", Plain::Sleep, one(256, 256 * 150)),
            Workload::Trickle => plain("CPU per task, one every 500 µs, 8 workers", Plain::Trickle, one(8, 800)),
            Workload::LatencyMedian => plain("Submit to start when idle, median", Plain::Latency(0.5), one(8, 200)),
            Workload::LatencyP99 => plain("Submit to start when idle, p99", Plain::Latency(0.99), one(8, 600)),
            Workload::Work1us => work(1),
            Workload::Work100us => work(100),
        }
    }
}
