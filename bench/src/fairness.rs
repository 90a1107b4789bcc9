//! How a pool is shared: a quiet group beside a flood, what a group costs, and how closely a rate is kept.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use threadworks::{Builder, Rate, TaskBuilder, ThreadPool};

use crate::measure::{Samples, cpus, figure_from, rerun};
use crate::scale::{Case, Options};

const THREADS: usize = 4;
const TASK_TIME: Duration = Duration::from_millis(5);
const QUIET_REQUESTS: usize = 500;
/// No multiple of a task's time, so that the requests come at every point of a task.
const QUIET_GAP: Duration = Duration::from_micros(6_300);
const RATE: u32 = 50;

/// Gives a task its tenant's group, or leaves it without.
type Tag = for<'a> fn(TaskBuilder<'a>, &'static str) -> TaskBuilder<'a>;

/// Sleeps for a task's time, and gives how long it waited and how long it ran.
fn request() -> impl FnOnce() -> (Duration, Duration) {
    let submitted = Instant::now();
    move || {
        let started = Instant::now();
        thread::sleep(TASK_TIME);
        (started - submitted, started.elapsed())
    }
}

fn beside_a_flood(title: &str, builder: Builder, tag: Tag) -> anyhow::Result<()> {
    let (pool, is_over) = (builder.threads(THREADS).build()?, AtomicBool::new(false));
    let accepted: Vec<_> = thread::scope(|threads| {
        threads.spawn(|| {
            while !is_over.load(Relaxed) {
                if tag(pool.task(), "loud").submit(request()).is_err() {
                    thread::sleep(Duration::from_micros(50));
                }
            }
        });
        let send = |_| {
            thread::sleep(QUIET_GAP);
            tag(pool.task(), "quiet").submit(request()).ok()
        };
        let accepted = (0..QUIET_REQUESTS).filter_map(send).collect();
        is_over.store(true, Relaxed);
        accepted
    });
    let refused = QUIET_REQUESTS - accepted.len();
    let times = accepted.into_iter().map(|task| task.join()).collect::<Result<Vec<_>, _>>()?;
    anyhow::ensure!(!times.is_empty(), "{title}: every request of the quiet tenant was rejected");
    let waits: Samples = times.iter().map(|(wait, _)| wait.as_secs_f64()).collect();
    let runs: Samples = times.iter().map(|(_, run)| run.as_secs_f64()).collect();
    let (wait, run) = (waits.quantile(0.99), runs.median());
    println!("| {title} | {refused} of {QUIET_REQUESTS} | {:.2} ms | **{:.2}** |", wait * 1e3, wait / run);
    Ok(())
}

fn group_against_key(rounds: u32) -> anyhow::Result<()> {
    println!("| Distinct values | With a key | With a group | Group ÷ key |\n| ---: | ---: | ---: | ---: |");
    for values in [10, 1000, 100_000] {
        let [mut keys, mut groups] = [Samples::default(), Samples::default()];
        for _ in 0..rounds {
            keys.push(figure_from(rerun("case", Case::KeyedFlood(values))?)?);
            groups.push(figure_from(rerun("case", Case::GroupedFlood(values))?)?);
        }
        println!("| {values} | {keys} | {groups} | **{:.2}** |", groups.median() / keys.median());
    }
    Ok(())
}

fn keep_a_rate() -> anyhow::Result<()> {
    let (pool, (started, starts)) =
        (ThreadPool::builder().rate_limit(Rate::per_second(RATE)).build()?, mpsc::channel());
    for _ in 0..=5 * RATE {
        let started = started.clone();
        pool.execute(move || _ = started.send(Instant::now())).map_err(|refused| refused.without_task())?;
    }
    drop(started);
    let mut starts: Vec<_> = starts.iter().collect();
    starts.sort();
    let in_a_second_from =
        |first: usize| starts[first..].partition_point(|&at| at - starts[first] < Duration::from_secs(1));
    let (most, time) =
        ((0..starts.len()).map(in_a_second_from).max().unwrap_or(0), starts[starts.len() - 1] - starts[0]);
    println!("At {RATE} a second, {} intervals took {time:.3?}, and no second had more than {most} starts.", 5 * RATE);
    Ok(())
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let (grouped, ungrouped): (Tag, Tag) = (|task, tenant| task.group(tenant), |task, _| task);
    let limited = || ThreadPool::builder().group_queue_capacity(100);
    println!("A quiet tenant beside a flood of {TASK_TIME:?} tasks, on {THREADS} workers and {} CPUs.\n", cpus());
    println!("| Pool | Rejected | p99 wait | p99 wait ÷ run time |\n| --- | ---: | ---: | ---: |");
    beside_a_flood("No groups", ThreadPool::builder(), ungrouped)?;
    beside_a_flood("`group_queue_capacity(100)`", limited(), grouped)?;
    beside_a_flood("The same, and `group_threads(3)`", limited().group_threads(THREADS - 1), grouped)?;
    println!("\nNanoseconds for each empty task: the median of {} rounds ± half their range.\n", options.rounds);
    group_against_key(options.rounds)?;
    println!();
    keep_a_rate()
}
