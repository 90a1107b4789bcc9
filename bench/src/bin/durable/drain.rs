//! The rate at which a long backlog drains, against a short one, and the memory and idle CPU that it takes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use threadworks::ThreadPool;
use threadworks_durable::{Producer, Queue, Store};

use crate::Order;

pub const SHORT: u64 = 10_000;
const THREADS: usize = 8;
/// The long backlog drains in this many stretches with a short one before each, so that noise falls on both alike.
const STRETCHES: u64 = 10;
const IDLE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Tally {
    jobs: u64,
    time: Duration,
}

impl Tally {
    fn rate(&self) -> f64 {
        self.jobs as f64 / self.time.as_secs_f64()
    }
}

pub fn measure(directory: &Path, backlog: u64) -> anyhow::Result<()> {
    let pool = ThreadPool::builder().threads(THREADS).build()?;
    let store = filled(&directory.join("long.db"), backlog)?;
    let started = Instant::now();
    (0..1000).try_for_each(|_| store.stats().map(drop))?;
    let stats_cost = started.elapsed() / 1000;

    let (mut short, mut long) = (Tally::default(), Tally::default());
    for stretch in 0..STRETCHES {
        drain(&filled(&directory.join(format!("short-{stretch}.db")), SHORT)?, &pool, SHORT, &mut short)?;
        let share = (backlog - long.jobs) / (STRETCHES - stretch);
        drain(&store, &pool, share, &mut long)?;
    }
    anyhow::ensure!(long.jobs == backlog && store.stats()?.backlog == 0, "{} of {backlog} jobs ran", long.jobs);

    let _idle = Queue::builder(&store).start(&pool, |_: Order, _| Ok(()))?;
    let before = ProcessTime::now();
    std::thread::sleep(IDLE);
    let idle_share = before.elapsed().as_secs_f64() / IDLE.as_secs_f64();

    println!("Drained by {THREADS} threads with an empty handler");
    println!("  backlog of {SHORT:<10}{:>8.0} jobs/s", short.rate());
    println!(
        "  backlog of {backlog:<10}{:>8.0} jobs/s, {:.0}% of that",
        long.rate(),
        100.0 * long.rate() / short.rate()
    );
    println!("  peak resident memory: {}", peak_memory().unwrap_or_else(|| "not known on this system".to_owned()));
    println!("  stats() on the long backlog: {stats_cost:.1?}");
    println!("  CPU while waiting for jobs: {:.2}% of one core", 100.0 * idle_share);
    Ok(())
}

fn filled(path: &Path, jobs: u64) -> anyhow::Result<Store> {
    let producer = Producer::new(&Store::open(path)?);
    for number in 1..=jobs {
        // Jobs are stored in order, so waiting for one bounds all that went before.
        if number % 1000 == 0 || number == jobs {
            producer.enqueue(Order::new(number))?;
        } else {
            drop(producer.enqueue_async(Order::new(number)));
        }
    }
    anyhow::ensure!(producer.store().stats()?.backlog == jobs, "the store was not filled");
    Ok(producer.store().clone())
}

/// Runs at least `jobs` jobs, timed from the queue's start until it has recorded them all and stopped.
fn drain(store: &Store, pool: &ThreadPool, jobs: u64, tally: &mut Tally) -> anyhow::Result<()> {
    let (count, (reached, wait)) = (Arc::new(AtomicU64::new(0)), std::sync::mpsc::channel());
    let counter = Arc::clone(&count);
    let started = Instant::now();
    let queue = Queue::builder(store).start(pool, move |_: Order, _| {
        if counter.fetch_add(1, SeqCst) + 1 == jobs {
            reached.send(())?;
        }
        Ok(())
    })?;
    wait.recv()?;
    queue.shutdown()?;
    tally.time += started.elapsed();
    tally.jobs += count.load(SeqCst);
    Ok(())
}

fn peak_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(format!("{:.1} MiB", kibibytes.parse::<f64>().ok()? / 1024.0))
}
