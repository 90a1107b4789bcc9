//! The workloads whose tasks are awaited from a tokio runtime.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tracing::{Instrument, Span, info_span};

use crate::async_pools::{AsyncPool, SpawnBlocking};
use crate::measure::{Samples, burn, nanos_each};
use crate::plan::{Plan, warmed_up};
use crate::pools::{self, ChannelPool, Contestant, Pool};
use crate::tally::sum_below;

const RUNTIME_THREADS: usize = 2;
/// The default capacity of threadworks' queue. The peers' queues are unbounded.
const QUEUE_CAPACITY: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Awaited {
    /// Each caller awaits one empty task after another.
    Empty,
    /// As `Empty`, with each caller in a span of its own. Only threadworks names and times the tasks.
    Traced,
    /// As `Traced`, with a timeout on each task.
    TracedWithTimeout,
    /// The 99th percentile of the time to a result, when a task of `steps` arrives after each `gap`.
    LatencyP99 { steps: u64, gap: Duration },
}

pub fn run(contestant: Contestant, kind: Awaited, plan: Plan) -> f64 {
    let traced = matches!(kind, Awaited::Traced | Awaited::TracedWithTimeout);
    if traced {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).expect("no subscriber is set yet");
    }
    match contestant {
        Contestant::Threadworks => {
            let pool =
                pools::builder(plan.workers, Some(QUEUE_CAPACITY)).timing(traced).build().expect("valid settings");
            let nanos = run_on(pool.handle(), kind, plan);
            if traced {
                pools::assert_timed(&pool, plan.warm_up().tasks + plan.tasks);
            }
            nanos
        }
        // The process's environment chooses between tokio's two queues.
        Contestant::Tokio | Contestant::TokioSharded => run_on(SpawnBlocking, kind, plan),
        Contestant::Rayon => run_on(<rayon::ThreadPool as Pool>::new(plan.workers, plan.capacity), kind, plan),
        Contestant::Crossbeam => run_on(ChannelPool::new(plan.workers, plan.capacity), kind, plan),
        other => unreachable!("{other} is not a peer for awaited tasks"),
    }
}

fn run_on(pool: impl AsyncPool, kind: Awaited, plan: Plan) -> f64 {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let with_timeout = kind == Awaited::TracedWithTimeout;
    if with_timeout {
        builder.enable_time();
    }
    let runtime =
        builder.worker_threads(RUNTIME_THREADS).max_blocking_threads(plan.workers).build().expect("a runtime");
    let pool = Arc::new(pool);
    warmed_up(plan, |plan| match kind {
        Awaited::Empty => callers(&runtime, plan, |first| empty_caller(Arc::clone(&pool), first, plan)),
        Awaited::Traced | Awaited::TracedWithTimeout => callers(&runtime, plan, |first| {
            traced_caller(Arc::clone(&pool), first, plan, with_timeout).instrument(info_span!("request"))
        }),
        Awaited::LatencyP99 { steps, gap } => latencies(&runtime, &pool, plan.tasks, steps, gap).quantile(0.99),
    })
}

/// Spawns the callers, each of which returns the sum of its tasks' numbers, and waits for them.
fn callers<F>(runtime: &Runtime, plan: Plan, caller: impl Fn(u64) -> F) -> f64
where
    F: Future<Output = u64> + Send + 'static,
{
    nanos_each(plan.tasks, || {
        let callers = (0..plan.producers).map(|first| runtime.spawn(caller(first))).collect();
        let sum: u64 = join_all(runtime, callers).iter().sum();
        assert_eq!(sum, sum_below(plan.tasks), "the wrong results came back");
    })
}

async fn empty_caller(pool: Arc<impl AsyncPool>, first: u64, plan: Plan) -> u64 {
    let mut sum = 0;
    for number in (first..plan.tasks).step_by(plan.producers as usize) {
        sum += pool.run(move || number).await;
    }
    sum
}

async fn traced_caller(pool: Arc<impl AsyncPool>, first: u64, plan: Plan, with_timeout: bool) -> u64 {
    // Only the first task looks at its span, so that the others stay empty.
    let span = Span::current().id().expect("the caller is in a span");
    let check_span = move || {
        assert_eq!(Span::current().id(), Some(span), "the task is not in its caller's span");
        first
    };
    let mut sum =
        if with_timeout { pool.run_with_timeout(check_span).await } else { pool.run_traced(check_span).await };
    for number in (first..plan.tasks).step_by(plan.producers as usize).skip(1) {
        let task = move || number;
        sum += if with_timeout { pool.run_with_timeout(task).await } else { pool.run_traced(task).await };
    }
    sum
}

/// Requests arrive on a timetable, whether or not earlier ones have finished, so a stall counts against every request
/// that it delays. This thread keeps the timetable, because tokio's timers are no finer than a millisecond. Each
/// request is timed from its spawn, which leaves out the time that this thread overslept.
fn latencies(runtime: &Runtime, pool: &Arc<impl AsyncPool>, tasks: u64, steps: u64, gap: Duration) -> Samples {
    let mut requests = Vec::with_capacity(tasks as usize);
    let start = Instant::now();
    for number in 0..tasks {
        let due = start + gap * number as u32;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let pool = Arc::clone(pool);
        let task = move || {
            black_box(burn(steps));
            number
        };
        let spawned = Instant::now();
        requests.push(runtime.spawn(async move {
            assert_eq!(pool.run(task).await, number, "the wrong result came back");
            spawned.elapsed().as_nanos() as f64
        }));
    }
    join_all(runtime, requests).into_iter().collect()
}

fn join_all<T>(runtime: &Runtime, handles: Vec<JoinHandle<T>>) -> Vec<T> {
    handles.into_iter().map(|handle| runtime.block_on(handle).expect("the caller finished")).collect()
}
