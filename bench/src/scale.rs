//! threadworks against itself: whether costs stay flat with size, and what its features cost.

use std::hint::black_box;
use std::sync::mpsc;
use std::time::Duration;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use threadworks::{Settings, TaskBuilder, ThreadPool};

use crate::measure::{Samples, burn, cpus, figure_from, nanos_each, rerun, steps_for};
use crate::plain::{self, Plain};
use crate::plan::{Plan, flood, warmed_up};
use crate::pools::Pool;
use crate::tally::{checked, mark, sum_below};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// How often each case runs
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub rounds: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Case {
    /// Queues this many tasks behind a stuck worker, then drains them.
    Queued(u64),
    Keys(u64),
    /// Schedules this many tasks with scattered delays, and lets them fire.
    Timers(u64),
    /// Queues this many tasks, and cancels them in a scattered order.
    Cancels(u64),
    /// As `Cancels`, for scheduled tasks.
    TimerCancels(u64),
    /// Items of this many steps of busy work.
    Map(u64),
    RayonMap(u64),
    Untimed,
    Timed,
    /// Empty tasks from four producers, spread over this many keys or groups.
    KeyedFlood(u64),
    GroupedFlood(u64),
}

/// Each of `0..items` once, since the step is a prime that divides no size used here.
fn scattered(items: u64) -> impl Iterator<Item = u64> {
    (0..items).map(move |index| index * 7919 % items)
}

/// Calls `fill` while the pool's only worker is held up.
fn while_stuck(pool: &ThreadPool, fill: impl FnOnce()) {
    let (release, gate) = mpsc::channel::<()>();
    Pool::execute(pool, move || _ = gate.recv());
    fill();
    drop(release);
}

fn cancels(pool: &ThreadPool, items: u64, submit: impl Fn() -> threadworks::TaskHandle<()>) {
    while_stuck(pool, || {
        let handles: Vec<_> = (0..items).map(|_| submit()).collect();
        assert!(scattered(items).all(|index| handles[index as usize].cancel()), "a task could not be cancelled");
    });
}

fn map(steps: u64, sum: impl FnOnce(u64, &(dyn Fn(u64) -> u64 + Sync)) -> u64) -> f64 {
    const ITEMS: u64 = 10_000;
    let item = |number| {
        black_box(burn(steps));
        number
    };
    nanos_each(ITEMS, || assert_eq!(sum(ITEMS, &item), sum_below(ITEMS), "the wrong results came back"))
}

fn empty_tasks(timing: bool) -> f64 {
    let pool = <ThreadPool as Pool>::new(2, None);
    pool.reconfigure(|settings| settings.timing = timing).expect("valid settings");
    let plan = Plan { producers: 1, workers: 2, capacity: None, tasks: 1_000_000, busy_threads: 0 };
    plain::measure(&pool, Plain::Empty, plan);
    let nanos = plain::measure(&pool, Plain::Empty, plan);
    pool.wait_idle();
    assert_eq!(pool.timings().all.run.count(), if timing { 2 * plan.tasks } else { 0 });
    nanos
}

fn flood_with(
    limits: impl FnOnce(&mut Settings),
    option: impl Fn(TaskBuilder<'_>, u64) -> TaskBuilder<'_> + Sync,
) -> f64 {
    let plan = Plan { producers: 4, workers: 4, capacity: None, tasks: 400_000, busy_threads: 0 };
    let pool = <ThreadPool as Pool>::new(plan.workers, plan.capacity);
    pool.reconfigure(limits).expect("valid settings");
    warmed_up(plan, |plan| {
        flood(plan, |number| option(pool.task(), number).execute(move || mark(number)).expect("room"))
    })
}

pub fn measure(case: Case) -> f64 {
    let pool = <ThreadPool as Pool>::new(1, None);
    let drained = |items, submit: &dyn Fn(u64)| {
        nanos_each(items, || checked(items, || while_stuck(&pool, || (0..items).for_each(submit))))
    };
    match case {
        Case::Queued(items) => drained(items, &|number| Pool::execute(&pool, move || mark(number))),
        Case::Keys(items) => {
            drained(items, &|number| pool.task().key(number).execute(move || mark(number)).expect("room"))
        }
        Case::Timers(items) => {
            // The delays span 100 ns for each timer, so waiting adds the same to each at either size.
            let delay = |number| Duration::from_nanos(number * 100);
            let book = |number| drop(pool.schedule(delay(number), move || mark(number)).expect("room"));
            nanos_each(items, || checked(items, || scattered(items).for_each(book)))
        }
        Case::Cancels(items) => nanos_each(items, || cancels(&pool, items, || (*pool).submit(|| ()).expect("room"))),
        Case::TimerCancels(items) => {
            let book = || pool.schedule(Duration::from_secs(3600), || ()).expect("room");
            nanos_each(items, || cancels(&pool, items, book))
        }
        Case::Map(steps) => map(steps, |items, item| {
            ThreadPool::fixed(cpus())
                .scope(|scope| scope.map(0..items, item).map(|result| result.expect("it ran")).sum())
        }),
        Case::RayonMap(steps) => {
            map(steps, |items, item| (0..items).into_par_iter().map(item).collect::<Vec<_>>().iter().sum())
        }
        Case::Untimed => empty_tasks(false),
        Case::Timed => empty_tasks(true),
        Case::KeyedFlood(keys) => flood_with(|_| (), |task, number| task.key(number % keys)),
        Case::GroupedFlood(groups) => {
            // Both limits are set, so that each is checked for every task.
            let limits = |s: &mut Settings| (s.group_threads, s.group_queue_capacity) = (2, 1_000_000);
            flood_with(limits, |task, number| task.group(number % groups))
        }
    }
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let steps = steps_for(Duration::from_micros(100));
    let sizes = |case: fn(u64) -> Case| [case(100_000), case(1_000_000)];
    let mut rows = [
        ("Queued tasks: 100,000 and 10 million", [Case::Queued(100_000), Case::Queued(10_000_000)]),
        ("Distinct keys: 100,000 and a million", sizes(Case::Keys)),
        ("Timers that fire: 100,000 and a million", sizes(Case::Timers)),
        ("Queued, then cancelled: 100,000 and a million", sizes(Case::Cancels)),
        ("Scheduled, then cancelled: 100,000 and a million", sizes(Case::TimerCancels)),
        ("100 µs items: rayon's `par_iter` and `map`", [Case::RayonMap(steps), Case::Map(steps)]),
        ("Empty tasks: timing off and on", [Case::Untimed, Case::Timed]),
    ]
    .map(|(title, cases)| (title, cases.map(|case| (case, Samples::default()))));
    for round in 1..=options.rounds {
        eprintln!("round {round} of {}", options.rounds);
        for (case, samples) in rows.iter_mut().flat_map(|(_, cases)| cases) {
            samples.push(figure_from(rerun("case", *case)?)?);
        }
    }
    println!("Nanoseconds per item on {} CPUs: the median of {} rounds ± half their range.\n", cpus(), options.rounds);
    println!("| Comparison | First | Second | Second ÷ first |\n| --- | ---: | ---: | ---: |");
    for (title, [(_, first), (_, second)]) in rows {
        println!("| {title} | {first} | {second} | **{:.2}** |", second.median() / first.median());
    }
    Ok(())
}
