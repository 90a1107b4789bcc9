#![cfg(not(threadworks_loom))]
//! Allocations and bytes held. One test, since the allocator counts for the whole process.

#[path = "support/counting.rs"]
mod counting;
#[path = "support/mod.rs"]
mod support;

use std::hint::black_box;

use counting::{allocations, live_bytes};
use support::{DropCounter, Gate, eventually};
use threadworks::ThreadPool;

/// Rounded up, after an allowance for what the test harness may allocate meanwhile.
fn allocations_per_call(call: impl Fn()) -> usize {
    (0..1000).for_each(|_| call());
    let before = allocations();
    (0..10_000).for_each(|_| call());
    let calls = allocations() - before;
    println!("{calls} allocations in 10,000 calls");
    calls.saturating_sub(100).div_ceil(10_000)
}

#[test]
fn tasks_are_cheap_and_their_memory_goes_back() {
    let pool = ThreadPool::builder().threads(1).unbounded_queue().build().unwrap();
    let execute = || {
        let data = [1_u64; 5];
        pool.execute(move || _ = black_box(data)).unwrap();
        // Polled, so that only `execute` is counted and not the wait.
        while pool.stats().active > 0 {
            std::thread::yield_now();
        }
    };
    assert_eq!(allocations_per_call(execute), 0);
    assert_eq!(allocations_per_call(|| pool.submit(|| ()).unwrap().join().unwrap()), 1);

    let (gate, before) = (Gate::new(), live_bytes());
    let held = || live_bytes().saturating_sub(before);
    pool.execute(gate.task()).unwrap();
    for n in 0..1_000_000_u64 {
        let data = [n; 2];
        pool.execute(move || _ = black_box(data)).unwrap();
    }
    println!("{} bytes for a million closures", held());
    assert!(held() <= 82_000_000);
    gate.open();
    eventually("the memory goes back", || held() < 256 << 10);

    pool.wait_idle();
    pool.reconfigure(|s| s.queue_capacity = 1).unwrap();
    let (gate, drops) = (Gate::new(), DropCounter::new());
    pool.execute(gate.task()).unwrap();
    for n in 1..=100_000 {
        let token = drops.token();
        assert!(pool.submit(move || drop(token)).unwrap().cancel());
        assert_eq!(drops.dropped(), n);
    }
    assert!(held() < 256 << 10);
    gate.open();
}
