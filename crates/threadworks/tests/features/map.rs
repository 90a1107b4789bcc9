//! The streaming map.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use threadworks::{RejectReason, Rejection, RunError, TaskError, ThreadPool};

use crate::rig::*;

#[test]
fn every_result_comes_in_input_order_under_every_policy() {
    for policy in POLICIES {
        let pool = pool(3, 1, policy);
        let doubled: Vec<_> = pool.map(0..200, |n| n * 2).window(16).map(Result::unwrap).collect();
        assert!(doubled.into_iter().eq((0..400).step_by(2)), "{policy}");
        assert_ledger_balances(&pool);
    }
}

#[test]
fn order_holds_when_the_first_item_ends_last() {
    let (pool, done) = (ThreadPool::fixed(2), AtomicUsize::new(0));
    let work = |n| {
        eventually("the rest are done", || n > 0 || done.load(SeqCst) == 4);
        done.fetch_add(1, SeqCst);
        n
    };
    assert_eq!(pool.scope(|s| s.map(0..5, work).map(Result::unwrap).collect::<Vec<_>>()), [0, 1, 2, 3, 4]);
}

#[test]
fn unordered_results_pass_a_slow_item() {
    let pool = ThreadPool::fixed(2);
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let work = move |n| {
        if n == 0 {
            _ = released.lock().unwrap().recv();
        }
        n
    };
    let mut results = pool.map(0..50, work).window(4).unordered().map(Result::unwrap);
    assert!(results.by_ref().take(49).eq(1..50));
    drop(release);
    assert!(results.eq([0]));
}

#[test]
fn an_endless_input_is_read_only_a_window_ahead() {
    let pool = ThreadPool::fixed(2);
    for window in [0, 1, 8] {
        let read = Cell::new(0);
        let results = pool.map((0..).inspect(|_| read.set(read.get() + 1)), |n: usize| n).window(window);
        assert_eq!(read.get(), 0);
        for (yielded, result) in results.take(100).enumerate() {
            assert_eq!(result.unwrap(), yielded);
            assert!(read.get() <= yielded + window.max(1));
        }
    }
}

#[test]
fn the_default_window_is_at_most_128_items_a_thread_and_no_more_than_the_pool_holds() {
    for (queue_capacity, largest_window) in [(10_000, 256), (8, 10)] {
        let (pool, read) = (builder(2, queue_capacity, Rejection::Abort).build().unwrap(), Cell::new(0));
        let results = pool.map((0..).inspect(|_| read.set(read.get() + 1)), |n: usize| n);
        for (yielded, result) in results.take(5_000).enumerate() {
            assert_eq!(result.unwrap(), yielded);
            assert!(read.get() <= yielded + largest_window);
        }
    }
}

#[test]
fn an_empty_input_starts_no_thread() {
    let pool = ThreadPool::fixed(2);
    assert_eq!((pool.map(0..0, |n| n).count(), pool.stats().largest), (0, 0));
}

#[test]
fn dropping_a_map_cancels_the_rest() {
    for unordered in [false, true] {
        let (pool, started) = (ThreadPool::single(), Arc::new(AtomicUsize::new(0)));
        let (count, inside) = (Arc::clone(&started), pool.handle());
        let work = move |n| {
            count.fetch_add(1, SeqCst);
            eventually("the window is full", || inside.stats().accepted == 8);
            n == 0 || threadworks::sleep(HOUR).is_ok()
        };
        let results = pool.map(0.., work).window(8);
        assert!(if unordered { results.unordered() } else { results }.next().unwrap().unwrap());
        assert_ledger_balances(&pool);
        assert!(started.load(SeqCst) <= 2 && pool.stats().cancelled >= 6);
    }
}

#[test]
fn the_first_error_in_input_order_wins_over_an_earlier_one_in_time() {
    let (pool, panics) = reporting(builder(2, 9, Rejection::Abort));
    let work = |n| {
        eventually("the second has failed", || n == 1 || pool.stats().panicked == 1);
        panic!("item {n}")
    };
    let results: Result<Vec<()>, _> = pool.scope(|s| s.map(0..2, work).collect());
    assert!(matches!(results, Err(RunError::Task(TaskError::Panicked(panic))) if panic.message() == "item 0"));
    assert_eq!(panics.entries(), ["item 1"]);
}

#[test]
fn a_panic_takes_the_place_of_its_own_item_only() {
    let pool = ThreadPool::fixed(2);
    assert!(pool.map(0..4, |n| assert_ne!(n, 1)).map(|result| result.is_ok()).eq([true, false, true, true]));
}

#[test]
fn a_shutdown_ends_an_endless_map_with_one_error() {
    let pool = ThreadPool::fixed(2);
    let mut results: Vec<_> = pool.map((0..).inspect(|&n| _ = (n == 5).then(|| pool.shutdown())), |n| n).collect();
    assert!(matches!(results.pop(), Some(Err(RunError::Rejected(RejectReason::Shutdown)))));
    assert!(results.into_iter().map(Result::unwrap).eq(0..5));
}

#[test]
fn a_forgotten_map_leaves_nothing_borrowed_behind() {
    let (pool, made, drops) = (ThreadPool::fixed(2), AtomicUsize::new(0), AtomicUsize::new(0));
    pool.scope(|s| {
        let mut results = s.map(0..6, |_| (made.fetch_add(1, SeqCst), SlowDrop(&drops)));
        results.next();
        std::mem::forget(results);
    });
    assert_eq!(drops.load(SeqCst), made.load(SeqCst));
    assert_eq!(drops.load(SeqCst) as u64, pool.stats().accepted);
}

#[test]
fn a_map_works_inside_the_only_worker() {
    for queue in [0, 4] {
        let pool = pool(1, queue, Rejection::Abort);
        let inside = pool.handle();
        let sums = pool.submit(move || {
            let map = || inside.map(1..=100, |n| n);
            [map(), map().unordered()].map(|results| results.map(Result::unwrap).sum::<u32>())
        });
        assert_eq!(join(sums.unwrap()).unwrap(), [5050; 2]);
    }
}
