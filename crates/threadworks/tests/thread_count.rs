//! How many OS threads a pool has. The count is of the whole process, so the tests take turns.
#![cfg(all(target_os = "linux", not(threadworks_loom)))]

#[path = "support/mod.rs"]
mod support;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use support::{DEADLINE, GLANCE, Gate, Log, eventually};
use threadworks::{Rejection, TaskError, ThreadPool};

const MOST_HELPERS: usize = 64;

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn os_threads() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("Threads:")).unwrap().trim().parse().unwrap()
}

fn threads_named(prefix: &str) -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.filter(|name| name.starts_with(prefix)).count()
}

#[test]
fn workers_that_retire_at_once_do_not_pile_up() {
    const MAX_THREADS: usize = 32;
    let _turn = take_turn();
    let builder = ThreadPool::builder().core_threads(0).max_threads(MAX_THREADS).queue_capacity(0);
    let pool = builder.keep_alive(Duration::ZERO).rejection(Rejection::Block).build().unwrap();
    let (before, began) = (os_threads(), Instant::now());
    // Threads pile up only if they start faster than they exit, which takes sustained load to show.
    while began.elapsed() < Duration::from_secs(1) {
        (0..50).for_each(|_| pool.execute(|| ()).unwrap());
        let threads = os_threads().saturating_sub(before);
        assert!(threads <= 4 * MAX_THREADS, "a pool of {MAX_THREADS} has {threads} threads");
    }
}

/// Notes the thread that drops it, which then waits at the gate.
struct SlowCapture(Log<String>, Gate);

impl Drop for SlowCapture {
    fn drop(&mut self) {
        self.0.push(thread::current().name().unwrap_or_default().to_owned());
        self.1.wait();
    }
}

/// Has `count` tasks with slow destructors expire, and returns the pool, which is at rest.
fn expire_slowly(count: usize) -> ThreadPool {
    let pool = ThreadPool::builder().name("slow").threads(1).build().unwrap();
    let (worker, destructors, names) = (Gate::new(), Gate::new(), Log::new());
    pool.execute(worker.task()).unwrap();
    worker.wait_for_arrivals(1);
    let submit = |_| {
        let capture = SlowCapture(names.clone(), destructors.clone());
        pool.task().expire_after(Duration::from_millis(100)).submit(move || drop(capture)).unwrap()
    };
    let tasks: Vec<_> = (0..count).map(submit).collect();
    destructors.wait_for_arrivals(1);
    let stranger = names.take().into_iter().find(|name| !name.starts_with("slow-helper"));
    if stranger.is_none() {
        destructors.wait_for_arrivals(count.min(MOST_HELPERS));
        thread::sleep(GLANCE);
    }
    let at_once = destructors.arrived();
    // The gate opens before any assertion, since unwinding would drop more captures.
    destructors.open();
    assert_eq!(stranger, None, "a destructor ran on a thread that is not a helper");
    assert!(at_once <= MOST_HELPERS, "{at_once} destructors ran at once");
    for task in tasks {
        assert!(task.wait_timeout(DEADLINE));
        assert!(matches!(task.join(), Err(TaskError::Expired)));
    }
    worker.open();
    pool.wait_idle();
    pool
}

#[test]
fn helpers_are_limited_in_number_and_leave_when_idle() {
    let _turn = take_turn();
    let _pool = expire_slowly(100);
    eventually("the helpers leave", || threads_named("slow-helper") == 0);
}

#[test]
fn no_helper_outlives_its_pool() {
    let _turn = take_turn();
    drop(expire_slowly(4));
    // The system lists a thread for a moment after it has been joined.
    eventually("every thread is gone", || threads_named("slow-") == 0);
}
