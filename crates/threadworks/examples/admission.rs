//! Shows where each task goes as a pool fills up, under both growth orders.

use std::time::Duration;
use threadworks::{Growth, ThreadPool};

fn main() -> Result<(), threadworks::ConfigError> {
    for growth in [Growth::QueueFirst, Growth::ThreadsFirst] {
        println!("{growth}: core 2, max 4, queue 2");
        let pool = ThreadPool::builder().core_threads(2).max_threads(4).queue_capacity(2).growth(growth).build()?;
        for n in 1..=7 {
            match pool.execute(|| _ = threadworks::sleep(Duration::MAX)) {
                Ok(()) => println!("  task {n}: workers {}, queued {}", pool.stats().workers, pool.stats().queued),
                Err(refused) => println!("  task {n}: {refused}"),
            }
        }
        pool.shutdown_now();
    }
    Ok(())
}
