//! Twice the calls that eight workers can serve, from callers that give up: this pool beside tokio's `spawn_blocking`.

use std::error::Error;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use threadworks::ThreadPool;
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep_until, timeout};

const WORKERS: usize = 8;
const TASK_TIME: Duration = Duration::from_millis(20);
const CALLS_PER_SECOND: u32 = 800;
const PATIENCE: Duration = Duration::from_millis(500);
const SECONDS: u32 = 6;

/// What became of the calls that ended in one second.
#[derive(Clone, Copy, Default)]
struct Second {
    served: u32,
    rejected: u32,
    gave_up: u32,
}

/// Makes the calls at a steady rate. A call says whether it was served.
async fn overload<Call>(call: impl Fn() -> Call) -> [Second; SECONDS as usize]
where
    Call: Future<Output = bool> + Send + 'static,
{
    let (start, mut callers) = (Instant::now(), JoinSet::new());
    for number in 0..SECONDS * CALLS_PER_SECOND {
        sleep_until(start + Duration::from_secs(number.into()) / CALLS_PER_SECOND).await;
        let answer = timeout(PATIENCE, call());
        callers.spawn(async move { (answer.await, start.elapsed().as_secs()) });
    }
    let mut seconds = [Second::default(); SECONDS as usize];
    for (answer, ended_in) in callers.join_all().await {
        let Some(second) = seconds.get_mut(ended_in as usize) else { continue };
        match answer {
            Ok(true) => second.served += 1,
            Ok(false) => second.rejected += 1,
            Err(_) => second.gave_up += 1,
        }
    }
    seconds
}

fn work() {
    thread::sleep(TASK_TIME);
}

/// The usual way to bound `spawn_blocking`. A caller that leaves while it waits for a permit costs nothing.
async fn behind_semaphore(permits: Arc<Semaphore>) -> bool {
    let permit = permits.acquire_owned().await;
    let task = spawn_blocking(move || {
        work();
        drop(permit);
    });
    task.await.is_ok()
}

fn main() -> Result<(), Box<dyn Error>> {
    let capacity = WORKERS as f64 / TASK_TIME.as_secs_f64();
    println!(
        "{WORKERS} workers can serve {capacity} calls a second. {CALLS_PER_SECOND} come, and each gives up after {PATIENCE:?}.\n"
    );

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build()?;
    let (pool, permits) = (ThreadPool::builder().threads(WORKERS).build()?, Arc::new(Semaphore::new(WORKERS)));
    let theirs = runtime.spawn(overload(move || behind_semaphore(Arc::clone(&permits))));
    let ours = runtime.block_on(overload(|| {
        let call = pool.run(work);
        async { call.await.is_ok() }
    }));

    println!("           spawn_blocking                  threadworks");
    println!("Second    served  gave up     served  gave up rejected");
    for (second, (theirs, ours)) in (1..).zip(runtime.block_on(theirs)?.into_iter().zip(ours)) {
        let Second { served, gave_up, rejected } = ours;
        println!("{second:>6} {:>9} {:>8} {served:>10} {gave_up:>8} {rejected:>8}", theirs.served, theirs.gave_up);
    }
    Ok(())
}
