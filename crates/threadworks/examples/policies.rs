//! Shows what each rejection policy does with a task that a full pool has no room for.

use std::{thread, time::Duration};
use threadworks::{Rejection::*, ThreadPool};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let thread_name = || thread::current().name().unwrap_or("a spare thread").to_owned();
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, Block, Custom] {
        let builder = ThreadPool::builder().threads(1).queue_capacity(1).on_rejected(|_pool, offer| {
            let task = offer.take();
            thread::spawn(|| task.run());
        });
        let pool = builder.rejection(policy).build()?;
        pool.execute(|| thread::sleep(Duration::from_millis(200)))?;
        let queued = pool.submit(thread_name)?;
        let extra = pool.submit(thread_name).map(|handle| handle.join()).map_err(|refused| refused.reason());
        println!("{policy}: queued task {:?}, extra task {extra:?}", queued.join());
    }
    Ok(())
}
