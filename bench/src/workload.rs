//! What is measured. Each result is in nanoseconds, and less is better.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use cpu_time::ProcessTime;
use serde::{Deserialize, Serialize};

use crate::measure::{Samples, burn, nanos_each};
use crate::pools::{ChannelPool, Contestant, Pool};
use crate::tally::{checked, mark, sum_below};

pub const BATCH: u64 = 1000;
pub const NAP: Duration = Duration::from_millis(2);
pub const TRICKLE: Duration = Duration::from_micros(500);

/// One run of one workload.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub kind: Kind,
    pub producers: u64,
    pub workers: usize,
    pub capacity: Option<usize>,
    pub tasks: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Empty,
    Sleep,
    /// This many steps of busy work.
    Burn(u64),
    /// Submits this many, then joins them.
    Join(u64),
    /// Process CPU time for each task of a slow trickle.
    Trickle,
    /// This quantile of the wait from submit to start, on an idle pool.
    Latency(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    OneProducer,
    ManyProducers,
    ManyWorkers,
    JoinEach,
    JoinAll,
    Bounded,
    Sleep,
    Trickle,
    LatencyMedian,
    LatencyP99,
    Work1us,
    Work100us,
}

pub fn run(contestant: Contestant, plan: Plan) -> f64 {
    match contestant {
        Contestant::Threadworks => warmed_up::<threadworks::ThreadPool>(plan),
        Contestant::Tokio => warmed_up::<tokio::runtime::Runtime>(plan),
        Contestant::Rayon => warmed_up::<rayon::ThreadPool>(plan),
        Contestant::Threadpool => warmed_up::<threadpool::ThreadPool>(plan),
        Contestant::Crossbeam => warmed_up::<ChannelPool>(plan),
        Contestant::JdkExecutor | Contestant::JdkForkJoin => unreachable!("these run in a JVM"),
    }
}

fn warmed_up<P: Pool>(plan: Plan) -> f64 {
    let pool = P::new(plan.workers, plan.capacity);
    // Pools that start threads on demand start them all here.
    measure(&pool, Plan { kind: Kind::Sleep, producers: 1, tasks: 4 * plan.workers as u64, ..plan });
    measure(&pool, Plan { tasks: plan.tasks / 4, ..plan });
    measure(&pool, plan)
}

pub fn measure(pool: &impl Pool, plan: Plan) -> f64 {
    match plan.kind {
        Kind::Empty => flood(plan, |number| pool.execute(move || mark(number))),
        Kind::Sleep => flood(plan, |number| {
            pool.execute(move || {
                thread::sleep(NAP);
                mark(number);
            });
        }),
        Kind::Burn(steps) => flood(plan, |number| {
            pool.execute(move || {
                black_box(burn(steps));
                mark(number);
            });
        }),
        Kind::Join(batch) => join(pool, plan.tasks / batch * batch, batch),
        Kind::Trickle => trickle(pool, plan.tasks),
        Kind::Latency(share) => latency(pool, plan.tasks).quantile(share),
    }
}

fn flood(Plan { producers, tasks, .. }: Plan, submit: impl Fn(u64) + Sync) -> f64 {
    let produce = |first| (first..tasks).step_by(producers as usize).for_each(&submit);
    nanos_each(tasks, || {
        checked(tasks, || {
            thread::scope(|scope| (0..producers).for_each(|first| _ = scope.spawn(move || produce(first))))
        });
    })
}

fn join(pool: &impl Pool, tasks: u64, batch: u64) -> f64 {
    let mut handles = Vec::with_capacity(batch as usize);
    let mut sum = 0;
    let nanos = nanos_each(tasks, || {
        for first in (0..tasks).step_by(batch as usize) {
            handles.extend((first..first + batch).map(|number| pool.submit(move || number)));
            sum += handles.drain(..).map(|join| join()).sum::<u64>();
        }
    });
    assert_eq!(sum, sum_below(tasks), "the wrong results came back");
    nanos
}

fn trickle(pool: &impl Pool, tasks: u64) -> f64 {
    let (cpu, start) = (ProcessTime::now(), Instant::now());
    checked(tasks, || {
        for number in 0..tasks {
            thread::sleep((TRICKLE * number as u32).saturating_sub(start.elapsed()));
            pool.execute(move || mark(number));
        }
    });
    cpu.elapsed().as_nanos() as f64 / tasks as f64
}

fn latency(pool: &impl Pool, tasks: u64) -> Samples {
    let mut waits = Samples::default();
    for _ in 0..tasks {
        let submitted = Instant::now();
        let join = pool.submit(move || submitted.elapsed().as_nanos() as u64);
        thread::sleep(TRICKLE);
        waits.push(join() as f64);
    }
    waits
}
