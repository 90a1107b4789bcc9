//! Tenants whose tasks differ in length, or in the memory that they hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use threadworks::{Builder, ThreadPool};

const LENGTH: Duration = Duration::from_secs(5);
const TASK_TIMES: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(200)];
const UPLOAD_BYTES: usize = 8 << 20;
const UPLOADS: usize = 2000;
/// One upload in this many is the quiet tenant's.
const QUIET_EVERY: usize = 50;

/// The part of the workers' time that goes to the tenant with the short tasks, while both have tasks waiting.
fn share_of_short_tasks(workers: usize) -> anyhow::Result<f64> {
    let (pool, used) =
        (ThreadPool::builder().threads(workers).unbounded_queue().build()?, Arc::new([0, 0].map(AtomicU64::new)));
    for (tenant, time) in TASK_TIMES.into_iter().enumerate() {
        for _ in 0..workers * LENGTH.div_duration_f64(time) as usize {
            let used = Arc::clone(&used);
            let task = pool.task().group(tenant).execute(move || {
                let start = Instant::now();
                thread::sleep(time);
                used[tenant].fetch_add(start.elapsed().as_micros() as u64, Relaxed);
            });
            task.map_err(|refusal| refusal.without_task())?;
        }
    }
    thread::sleep(LENGTH);
    drop(pool.shutdown_now());
    drop(pool);
    let [short, long] = used.each_ref().map(|time| time.load(Relaxed) as f64);
    Ok(short / (short + long))
}

/// Sends an upload each millisecond to 4 workers, which take 20 ms over each.
fn flood_of_uploads(title: &str, builder: Builder) -> anyhow::Result<()> {
    // Each upload holds a clone of `counted`, which so tells how many are in memory.
    let (pool, counted, mut most, mut served) = (builder.threads(4).build()?, Arc::new(()), 0, Vec::new());
    for number in 1..=UPLOADS {
        let (upload, is_quiet) = ((vec![0_u8; UPLOAD_BYTES], Arc::clone(&counted)), number % QUIET_EVERY == 0);
        let task = pool.task().group(is_quiet).weight(UPLOAD_BYTES as u64).submit(move || {
            thread::sleep(Duration::from_millis(20));
            drop(upload);
        });
        served.extend(task.ok().filter(|_| is_quiet));
        most = most.max(Arc::strong_count(&counted) - 1);
        thread::sleep(Duration::from_millis(1));
    }
    let served = served.into_iter().filter_map(|task| task.join().ok()).count();
    drop(pool.shutdown_now());
    println!("| {title} | {} MiB | {served} of {} |", (most * UPLOAD_BYTES) >> 20, UPLOADS / QUIET_EVERY);
    Ok(())
}

pub fn run() -> anyhow::Result<()> {
    let [short, long] = TASK_TIMES;
    println!(
        "\n| Workers | Time for the tenant with {short:?} tasks, beside one with {long:?} tasks |\n| ---: | ---: |"
    );
    for workers in [1, 2, 8] {
        println!("| {workers} | {:.1}% |", 100.0 * share_of_short_tasks(workers)?);
    }
    println!(
        "\n| A flood of 8 MiB uploads | Most held at once | The quiet tenant's uploads served |\n| --- | ---: | ---: |"
    );
    let limited = || ThreadPool::builder().weight_capacity(256 << 20);
    flood_of_uploads("No weight capacity", ThreadPool::builder())?;
    flood_of_uploads("`weight_capacity(256 << 20)`", limited())?;
    flood_of_uploads("The same, and `group_weight_capacity(64 << 20)`", limited().group_weight_capacity(64 << 20))
}
