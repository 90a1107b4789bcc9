//! A cheap request's latency beside a CPU pool that is full.

use std::hint::black_box;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use threadworks::{PoolHandle, ThreadPool, ThreadPriority};
use tokio::net::TcpListener;

use super::pools::Pool;
use crate::measure::{Samples, burn, cpus, steps_for};

const TASK_TIME: Duration = Duration::from_millis(5);
const CALLERS_PER_WORKER: usize = 4;
const LENGTH: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(1);

struct Figures {
    p99: f64,
    tasks: f64,
}

/// The times that `request` takes, in seconds.
fn time_requests(mut request: impl FnMut() -> anyhow::Result<()>) -> anyhow::Result<Samples> {
    let (start, mut times) = (Instant::now(), Samples::default());
    while start.elapsed() < LENGTH {
        thread::sleep(PAUSE);
        let sent = Instant::now();
        request()?;
        times.push(sent.elapsed().as_secs_f64());
    }
    Ok(times)
}

/// One runtime keeps the pool full, and also echoes each byte that a client sends it.
fn measure(pool: Pool, steps: u64) -> anyhow::Result<Figures> {
    let (pool, runtime, tasks) = (Arc::new(pool), tokio::runtime::Runtime::new()?, Arc::new(AtomicU64::new(0)));
    for _ in 0..CALLERS_PER_WORKER * cpus() {
        let (pool, tasks) = (Arc::clone(&pool), Arc::clone(&tasks));
        runtime.spawn(async move {
            while pool.run(None, move || _ = black_box(burn(steps))).await {
                tasks.fetch_add(1, Relaxed);
            }
        });
    }
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let mut client = TcpStream::connect(listener.local_addr()?)?;
    runtime.spawn(async move {
        let (mut reader, mut writer) = listener.accept().await?.0.into_split();
        tokio::io::copy(&mut reader, &mut writer).await
    });
    let times = time_requests(|| {
        client.write_all(&[0])?;
        Ok(client.read_exact(&mut [0])?)
    })?;
    Ok(Figures { p99: times.quantile(0.99), tasks: tasks.load(Relaxed) as f64 })
}

/// An endless chain of empty tasks that have a group, and so take the pool's lock.
fn keep_busy(pool: PoolHandle) {
    _ = pool.handle().task().group(0).execute(move || keep_busy(pool));
}

/// The times of a call that takes the pool's lock. Other threads keep every CPU busy, and the workers take that lock for
/// each of their empty tasks, so now and then one loses its CPU with the lock in hand.
fn hold_ups(priority: ThreadPriority) -> anyhow::Result<Samples> {
    let pool = ThreadPool::builder().threads(cpus()).thread_priority(priority).unbounded_queue().build()?;
    (0..cpus()).for_each(|_| keep_busy(pool.handle()));
    let is_over = AtomicBool::new(false);
    thread::scope(|threads| {
        for _ in 0..cpus() {
            threads.spawn(|| {
                while !is_over.load(Relaxed) {
                    black_box(burn(1000));
                }
            });
        }
        let times =
            time_requests(|| pool.task().group(1).execute(|| ()).map_err(|refusal| refusal.without_task().into()));
        pool.shutdown();
        is_over.store(true, Relaxed);
        times
    })
}

pub fn run(rounds: u32) -> anyhow::Result<()> {
    let (steps, mut results) = (steps_for(TASK_TIME), Vec::new());
    for _ in 0..rounds {
        let pools = [Pool::ours(cpus(), ThreadPriority::Background)?].into_iter().chain(Pool::each(cpus())?);
        results.push(pools.map(|pool| measure(pool, steps)).collect::<anyhow::Result<Vec<_>>>()?);
    }
    println!(
        "\nAn echo over loopback, beside {} workers full of {TASK_TIME:?} of work. Medians of {rounds} rounds.\n",
        cpus()
    );
    println!(
        "| Pool | The echo's p99 | ÷ the best peer's | Work done ÷ the best peer's |\n| --- | ---: | ---: | ---: |"
    );
    for (place, title) in
        ["threadworks, `Background`", "threadworks", "`spawn_blocking`", "rayon"].into_iter().enumerate()
    {
        let median = |figure: fn(&Figures, &[Figures]) -> f64| {
            results.iter().map(|round| figure(&round[place], &round[2..])).collect::<Samples>().median()
        };
        let p99 = median(|own, _| own.p99 * 1e3);
        let latency = median(|own, peers| own.p99 / peers.iter().map(|peer| peer.p99).fold(f64::MAX, f64::min));
        let work = median(|own, peers| own.tasks / peers.iter().map(|peer| peer.tasks).fold(0.0, f64::max));
        println!("| {title} | {p99:.2} ms | **{latency:.2}** | {work:.2} |");
    }
    println!(
        "\n| A submission under the lock, while other threads fill every CPU | p99 | Longest |\n| --- | ---: | ---: |"
    );
    for priority in [ThreadPriority::Normal, ThreadPriority::Background] {
        let times = hold_ups(priority)?;
        println!(
            "| Workers of {priority} priority | {:.2} ms | {:.1} ms |",
            times.quantile(0.99) * 1e3,
            times.quantile(1.0) * 1e3
        );
    }
    Ok(())
}
