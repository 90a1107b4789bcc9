//! The common path takes no pool-wide lock. These tests count the locks and hold one, so they are built into the crate.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::sync::LOCKS_TAKEN;
use crate::{PoolHandle, ThreadPool};

const TASKS: usize = 100_000;
const CALLERS: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(600);

/// Awaits named, timed tasks with a timeout, from threads that have this name and are each in a span.
fn run_tasks(pool: &PoolHandle, name: &str, tasks: usize) {
    let call = || {
        let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
        let span = tracing::info_span!("request").entered();
        for _ in 0..tasks / CALLERS {
            let run = pool.task().name("work").timeout(TIMEOUT).run(|| tracing::Span::current().id());
            assert_eq!(pollster::block_on(run).unwrap(), span.id());
        }
    };
    thread::scope(|scope| {
        for _ in 0..CALLERS {
            thread::Builder::new().name(name.to_owned()).spawn_scoped(scope, call).unwrap();
        }
    });
}

/// A pool whose workers have started, and whose timer thread has been told of the timeout.
fn warm_pool(name: &str) -> ThreadPool {
    let pool = ThreadPool::builder().name(name).threads(2).timing(true).build().unwrap();
    run_tasks(&pool, "warm-up", 1000);
    pool
}

#[test]
fn ordinary_tasks_take_no_pool_wide_lock() {
    let pool = warm_pool("counted");
    LOCKS_TAKEN.lock().unwrap().clear();
    run_tasks(&pool, "counted", TASKS);
    let mut taken = LOCKS_TAKEN.lock().unwrap().clone();
    // The timer thread may still be answering the warm-up's call.
    taken.retain(|(thread, _), _| thread.starts_with("counted") && thread != "counted-timer");

    let count = |file| taken.iter().filter(|((_, at), _)| at.ends_with(file)).map(|(_, count)| count).sum::<usize>();
    // Each worker has a record of its own, in which it shows a task and then times it.
    assert_eq!((count("status.rs"), count("perform.rs")), (TASKS, TASKS));
    let to_sleep_or_wake = count("idle.rs");
    assert_eq!(count(""), 2 * TASKS + to_sleep_or_wake, "{taken:#?}");
}

#[test]
fn ordinary_tasks_go_on_while_the_lock_is_held() {
    let (pool, (done, finished)) = (warm_pool("held"), mpsc::channel());
    let handle = pool.handle();
    let outcome = pool.shared().visit(|_| {
        thread::spawn(move || {
            run_tasks(&handle, "held", TASKS / 10);
            done.send(())
        });
        finished.recv_timeout(Duration::from_secs(60))
    });
    assert_eq!(outcome, Ok(()));
}
