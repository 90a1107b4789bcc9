//! The memory of a burst goes back to the system, and not only to the allocator. Each test has a process of its own,
//! since what glibc keeps depends on what it has been asked for before.
#![cfg(all(target_os = "linux", target_env = "gnu", not(threadworks_loom)))]

#[path = "support/own_process.rs"]
mod own_process;
#[path = "support/mod.rs"]
mod support;

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use own_process::{in_own_process, memory};
use threadworks::{PoolHandle, ThreadPool};

const MILLION: usize = 1_000_000;
const ALLOWED_KIB: usize = 8 << 10;
/// Well short of the keep-alive, so that the worker's exit cannot be what frees the memory.
const PATIENCE: Duration = Duration::from_secs(10);

/// Queues this many `tasks` behind the only worker, lets them drain, and watches the idle pool's process.
#[track_caller]
fn assert_a_burst_is_given_back(tasks: usize, submit: fn(&PoolHandle, usize)) {
    // `scripts/sanitize` sets these. A sanitizer's allocator holds freed memory back on purpose.
    if ["ASAN_OPTIONS", "TSAN_OPTIONS"].iter().any(|name| env::var_os(name).is_some()) {
        return;
    }
    in_own_process(&[], || {
        let pool = ThreadPool::builder().threads(1).unbounded_queue().build().unwrap();
        let (release, released) = mpsc::channel::<()>();
        pool.execute(move || _ = released.recv()).unwrap();
        let before = memory().resident;
        let kept_kib = || memory().resident.saturating_sub(before) >> 10;
        (0..tasks).for_each(|n| submit(&pool, n));
        let peak_kib = kept_kib();
        drop(release);
        pool.wait_idle();

        // Nothing calls the pool from here on: it must give the memory back by itself.
        let drained = Instant::now();
        while kept_kib() >= ALLOWED_KIB && drained.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(10));
        }
        let kept_kib = kept_kib();
        eprintln!("{kept_kib} of {peak_kib} KiB are resident {:.1?} after the queue drained", drained.elapsed());
        assert!(kept_kib < ALLOWED_KIB, "an idle pool keeps {kept_kib} KiB");
        assert_eq!(pool.stats().completed, tasks as u64 + 1);
    });
}

#[test]
fn a_burst_of_executed_tasks_is_given_back() {
    assert_a_burst_is_given_back(MILLION, |pool, _| pool.execute(|| ()).unwrap());
}

#[test]
fn a_burst_of_tasks_whose_handles_were_dropped_is_given_back() {
    assert_a_burst_is_given_back(MILLION, |pool, n| drop(pool.submit(move || n).unwrap()));
}

#[test]
fn a_burst_of_named_tasks_is_given_back() {
    assert_a_burst_is_given_back(MILLION, |pool, _| pool.task().name("render").execute(|| ()).unwrap());
}

#[test]
fn a_burst_of_tasks_with_a_few_keys_is_given_back() {
    assert_a_burst_is_given_back(MILLION, |pool, n| pool.task().key(n % 16).execute(|| ()).unwrap());
}

#[test]
fn a_burst_of_tasks_with_keys_of_their_own_is_given_back() {
    assert_a_burst_is_given_back(MILLION, |pool, n| pool.task().key(n).execute(|| ()).unwrap());
}

#[test]
fn a_burst_of_tasks_with_groups_of_their_own_is_given_back() {
    assert_a_burst_is_given_back(100_000, |pool, n| pool.task().group(n.to_string()).execute(|| ()).unwrap());
}

/// Text keys lie in order of their hashes, so the last few tasks keep pages all over the heap.
#[test]
fn a_burst_that_ends_slowly_is_given_back() {
    assert_a_burst_is_given_back(250_000, |pool, n| {
        let is_slow = n > 220_000 && n % 10 == 0;
        let task = move || thread::sleep(Duration::from_micros(if is_slow { 500 } else { 0 }));
        pool.task().key(n.to_string()).execute(task).unwrap();
    });
}
