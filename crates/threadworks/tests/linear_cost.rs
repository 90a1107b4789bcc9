//! Ten times the work costs about ten times the instructions, for each of the pool's structures that can grow.
//!
//! Valgrind counts the instructions of this same binary, so the check depends on no clock and on no counter of the
//! pool's own, and it sees copying and allocation too.
#![cfg(all(target_os = "linux", not(threadworks_loom)))]

#[path = "support/mod.rs"]
mod support;

use std::env;
use std::pin::Pin;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use support::{DEADLINE, Gate};
use threadworks::{Order, Rejection, TaskBuilder, TaskHandle, ThreadPool};

const SMALL: usize = 600;
/// A logarithm's worth above ten. Quadratic work makes it about a hundred.
const MOST_GROWTH: f64 = 15.0;
const HOUR: Duration = Duration::from_secs(3600);
/// Set for the run under valgrind.
const SIZE_VARIABLE: &str = "THREADWORKS_LINEAR_COST_SIZE";

fn instructions(test: &str, size: usize) -> f64 {
    let output = Command::new("valgrind")
        .args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"])
        .arg(env::current_exe().unwrap())
        .args(["--ignored", "--exact", test])
        .env(SIZE_VARIABLE, size.to_string())
        .output()
        .expect("valgrind is installed");
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    let report = String::from_utf8_lossy(&output.stderr);
    let (_, count) = report.lines().find_map(|line| line.split_once("refs:")).expect("a count of instructions");
    count.trim().replace(',', "").parse().unwrap()
}

/// Runs the calling test again under valgrind at three sizes, where it does `work`.
#[track_caller]
fn assert_linear(work: impl FnOnce(usize)) {
    if let Ok(size) = env::var(SIZE_VARIABLE) {
        return work(size.parse().unwrap());
    }
    let thread = std::thread::current();
    let test = thread.name().unwrap();
    let [overhead, small, large] = [0, SMALL, 10 * SMALL].map(|size| instructions(test, size));
    let growth = (large - overhead) / (small - overhead);
    println!("{test}: ten times the work took {growth:.1} times the instructions");
    assert!(growth <= MOST_GROWTH, "ten times the work took {growth:.1} times the instructions");
}

/// A pool with one worker, which has key 0 and waits at the gate.
fn stuck(order: Order, threads: usize, capacity: usize, policy: Rejection) -> (ThreadPool, Gate) {
    let builder = ThreadPool::builder().threads(threads).queue_capacity(capacity);
    let (pool, gate) = (builder.order(order).rejection(policy).build().unwrap(), Gate::new());
    pool.task().key(0_usize).execute(gate.task()).unwrap();
    gate.wait_for_arrivals(1);
    (pool, gate)
}

fn stuck_with_room(order: Order) -> (ThreadPool, Gate) {
    stuck(order, 1, usize::MAX, Rejection::Abort)
}

/// Cancels seven in eight, in a scattered order.
fn cancel_most(mut tasks: Vec<TaskHandle<()>>) {
    fastrand::Rng::with_seed(1).shuffle(&mut tasks);
    for task in &tasks[tasks.len() / 8..] {
        assert!(task.cancel());
    }
}

struct SendsIndex(usize, mpsc::Sender<usize>);

impl Wake for SendsIndex {
    fn wake(self: Arc<Self>) {
        _ = self.1.send(self.0);
    }
}

/// Puts futures into the blocked line, beside workers that most of them cannot use, and finishes them.
fn pass_through_the_blocked_line(size: usize, capacity: usize, options: fn(TaskBuilder<'_>, usize) -> TaskBuilder<'_>) {
    let ((pool, gate), (send, woken)) = (stuck(Order::Fifo, 4, capacity, Rejection::Block), mpsc::channel());
    pool.reconfigure(|s| (s.group_threads, s.group_queue_capacity) = (1, 1)).unwrap();
    let mut futures: Vec<_> = (0..size).map(|n| Some(options(pool.task(), n).run(|| ()))).collect();
    let mut unfinished = futures.len();
    (0..unfinished).for_each(|index| send.send(index).unwrap());
    for polls in 0.. {
        if polls == futures.len() {
            gate.open();
        }
        if unfinished == 0 {
            break;
        }
        let index = woken.recv_timeout(DEADLINE).unwrap();
        let waker = Waker::from(Arc::new(SendsIndex(index, send.clone())));
        let Some(future) = &mut futures[index] else { continue };
        if Pin::new(future).poll(&mut Context::from_waker(&waker)).is_ready() {
            futures[index] = None;
            unfinished -= 1;
        }
    }
    gate.open();
}

#[test]
#[ignore = "needs valgrind"]
fn the_blocked_line_of_one_key() {
    assert_linear(|size| pass_through_the_blocked_line(size, 0, |task, _| task.key(0_usize)));
}

#[test]
#[ignore = "needs valgrind"]
fn the_blocked_line_of_a_busy_key_among_other_tasks() {
    assert_linear(|size| {
        pass_through_the_blocked_line(size, 0, |task, n| match n % 3 {
            0 => task.key(0_usize),
            1 => task,
            _ => task.key(n),
        })
    });
}

#[test]
#[ignore = "needs valgrind"]
fn the_blocked_line_of_full_groups() {
    assert_linear(|size| pass_through_the_blocked_line(size, 100, |task, n| task.group(n % 3).key(n)));
}

#[test]
#[ignore = "needs valgrind"]
fn the_blocked_line_of_groups_and_keys_that_cross() {
    assert_linear(|size| pass_through_the_blocked_line(size, 0, |task, n| task.group(n % 3).key(n % 4)));
}

#[test]
#[ignore = "needs valgrind"]
fn many_groups_with_priorities_that_are_mostly_cancelled() {
    assert_linear(|size| {
        let (pool, gate) = stuck_with_room(Order::Priority);
        let task = |n: usize| pool.task().group(n / 3).priority((n % 7) as i32);
        cancel_most((0..size).map(|n| task(n).submit(|| ()).unwrap()).collect());
        gate.open();
    });
}

#[test]
#[ignore = "needs valgrind"]
fn tasks_held_behind_one_key_and_cancelled() {
    assert_linear(|size| {
        let (pool, gate) = stuck_with_room(Order::Fifo);
        cancel_most((0..size).map(|_| pool.task().key(0_usize).submit(|| ()).unwrap()).collect());
        gate.open();
    });
}

#[test]
#[ignore = "needs valgrind"]
fn many_keys_with_priorities() {
    assert_linear(|size| {
        let (pool, gate) = stuck_with_room(Order::Priority);
        for n in 0..size {
            pool.task().key(format!("{}", n / 3)).priority((n % 7) as i32).execute(|| ()).unwrap();
        }
        gate.open();
    });
}

#[test]
#[ignore = "needs valgrind"]
fn a_priority_for_each_task_under_eviction() {
    assert_linear(|size| {
        let (pool, gate) = stuck(Order::Priority, 1, size / 2, Rejection::DiscardOldest);
        (0..size).for_each(|n| pool.task().priority((n * 7919 % size) as i32).execute(|| ()).unwrap());
        gate.open();
    });
}

#[test]
#[ignore = "needs valgrind"]
fn timers_that_are_cancelled_or_given_up() {
    assert_linear(|size| {
        let pool = ThreadPool::single();
        let delay = |n: usize| HOUR + Duration::from_secs((n * 7919 % size) as u64);
        cancel_most((0..size).map(|n| pool.schedule(delay(n), || ()).unwrap()).collect());
    });
}

#[test]
#[ignore = "needs valgrind"]
fn queued_tasks_with_deadlines_that_are_cancelled() {
    assert_linear(|size| {
        let (pool, gate) = stuck_with_room(Order::Fifo);
        cancel_most((0..size).map(|_| pool.task().expire_after(HOUR).submit(|| ()).unwrap()).collect());
        gate.open();
    });
}

#[test]
#[ignore = "needs valgrind"]
fn eviction_from_a_queue_that_is_mostly_cancelled_slots() {
    assert_linear(|size| {
        let (pool, gate) = stuck(Order::Fifo, 1, size, Rejection::DiscardOldest);
        cancel_most((0..size).map(|_| pool.submit(|| ()).unwrap()).collect());
        (0..2 * size).for_each(|_| pool.execute(|| ()).unwrap());
        gate.open();
    });
}

#[test]
#[ignore = "needs valgrind"]
fn watching_a_long_queue_of_keys_groups_and_priorities() {
    assert_linear(|size| {
        let (pool, gate) = stuck_with_room(Order::Priority);
        pool.reconfigure(|s| s.timing = true).unwrap();
        for n in 0..size {
            let task = match n % 4 {
                0 => pool.task(),
                1 => pool.task().key(n / 12),
                2 => pool.task().group(n),
                _ => pool.task().priority(n as i32),
            };
            task.execute(|| ()).unwrap();
            assert!(pool.timings().oldest_queued.is_some() && pool.stats().queued == n + 1);
        }
        gate.open();
    });
}
