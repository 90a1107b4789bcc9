//! The workloads that any pool can run: tasks without options, from ordinary threads.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use serde::{Deserialize, Serialize};

use crate::measure::{Samples, burn, nanos_each};
use crate::plan::{Plan, flood, warmed_up};
use crate::pools::{ChannelPool, Contestant, Pool};
use crate::tally::{checked, mark, sum_below};

pub const BATCH: u64 = 1000;
pub const NAP: Duration = Duration::from_millis(2);
pub const TRICKLE: Duration = Duration::from_micros(500);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Plain {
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

pub fn run(contestant: Contestant, kind: Plain, plan: Plan) -> f64 {
    match contestant {
        Contestant::Threadworks => run_on::<threadworks::ThreadPool>(kind, plan),
        Contestant::Tokio => run_on::<tokio::runtime::Runtime>(kind, plan),
        Contestant::Rayon => run_on::<rayon::ThreadPool>(kind, plan),
        Contestant::Threadpool => run_on::<threadpool::ThreadPool>(kind, plan),
        Contestant::Crossbeam => run_on::<ChannelPool>(kind, plan),
        other => unreachable!("{other} does not run plain tasks in this process"),
    }
}

fn run_on<P: Pool>(kind: Plain, plan: Plan) -> f64 {
    let pool = P::new(plan.workers, plan.capacity);
    // Pools that start threads on demand start them all here.
    measure(&pool, Plain::Sleep, Plan { producers: 1, tasks: 4 * plan.workers as u64, ..plan });
    warmed_up(plan, |plan| measure(&pool, kind, plan))
}

pub fn measure(pool: &impl Pool, kind: Plain, plan: Plan) -> f64 {
    match kind {
        Plain::Empty => flood(plan, |number| pool.execute(move || mark(number))),
        Plain::Sleep => flood(plan, |number| {
            pool.execute(move || {
                thread::sleep(NAP);
                mark(number);
            });
        }),
        Plain::Burn(steps) => flood(plan, |number| {
            pool.execute(move || {
                black_box(burn(steps));
                mark(number);
            });
        }),
        Plain::Join(batch) => join(pool, plan.tasks / batch * batch, batch),
        Plain::Trickle => trickle(pool, plan.tasks),
        Plain::Latency(share) => latency(pool, plan.tasks).quantile(share),
    }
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
