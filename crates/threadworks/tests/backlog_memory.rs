//! Memory is in proportion to what waits, however much was cancelled in between. The count is of the whole process, so
//! the tests take turns.
#![cfg(not(threadworks_loom))]

#[path = "support/counting.rs"]
mod counting;
#[path = "support/mod.rs"]
mod support;

use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

use counting::{live_bytes, take_turn};
use support::eventually;
use threadworks::{Builder, Order, PoolHandle, Rejection, TaskHandle, ThreadPool};

const WAITING: usize = 500;
/// One task in this many stays, and the others are cancelled.
const STRIDE: usize = 128;
/// A slot kept for each cancelled task would come to 8 KiB for each that waits.
const ALLOWED_BYTES: usize = WAITING * 2048 + (256 << 10);
const HOUR: Duration = Duration::from_secs(3600);

/// Calls `fill` while the only worker is stuck, and measures the memory while its result lives.
#[track_caller]
fn assert_in_proportion<T>(builder: Builder, fill: impl FnOnce(&PoolHandle) -> T) {
    let _turn = take_turn();
    let pool = builder.threads(1).build().unwrap();
    let (_release, released) = mpsc::channel::<()>();
    pool.task().key("busy").execute(move || _ = released.recv()).unwrap();
    let before = live_bytes();
    let _waiting = fill(&pool);
    let held = || live_bytes().saturating_sub(before);
    println!("{} bytes are held for {WAITING} tasks", held());
    eventually("the memory is in proportion to what waits", || held() <= ALLOWED_BYTES);
}

fn unbounded() -> Builder {
    ThreadPool::builder().unbounded_queue()
}

/// Cancels each unwanted task as soon as it has been submitted.
#[track_caller]
fn assert_cancelled_tasks_leave_nothing(builder: Builder, submit: fn(&PoolHandle, usize) -> TaskHandle<()>) {
    assert_in_proportion(builder, |pool| {
        for n in 0..WAITING * STRIDE {
            let task = submit(pool, n);
            assert!(n % STRIDE == 0 || task.cancel());
        }
    });
}

#[test]
fn tasks_cancelled_between_queued_ones_leave_nothing() {
    assert_cancelled_tasks_leave_nothing(unbounded(), |pool, _| pool.submit(|| ()).unwrap());
}

#[test]
fn tasks_cancelled_between_prioritized_ones_leave_nothing() {
    assert_cancelled_tasks_leave_nothing(unbounded().order(Order::Priority), |pool, n| {
        pool.task().priority(n as i32 % 7).submit(|| ()).unwrap()
    });
}

#[test]
fn tasks_cancelled_between_those_of_a_busy_key_leave_nothing() {
    assert_cancelled_tasks_leave_nothing(unbounded(), |pool, _| pool.task().key("busy").submit(|| ()).unwrap());
}

#[test]
fn tasks_cancelled_between_those_with_keys_and_deadlines_of_their_own_leave_nothing() {
    assert_cancelled_tasks_leave_nothing(unbounded(), |pool, n| {
        pool.task().key(n).expire_after(HOUR).submit(|| ()).unwrap()
    });
}

#[test]
fn timers_cancelled_between_live_ones_leave_nothing() {
    assert_cancelled_tasks_leave_nothing(unbounded(), |pool, _| pool.schedule(HOUR, || ()).unwrap());
}

#[test]
fn a_long_queue_that_is_thinned_out_gives_its_memory_back() {
    assert_in_proportion(unbounded(), |pool| {
        let tasks: Vec<_> = (0..WAITING * STRIDE).map(|_| pool.submit(|| ()).unwrap()).collect();
        for (n, task) in tasks.into_iter().enumerate() {
            assert!(n % STRIDE == 0 || task.cancel());
        }
    });
}

#[test]
fn a_queue_that_stays_long_reuses_its_memory_however_often_it_is_looked_at() {
    for batch in [129, 256, 300, usize::MAX] {
        assert_in_proportion(unbounded(), |_| {
            // This pool's worker is let through one task for each that is added.
            let (pool, (allow_one, allowed)) = (unbounded().threads(1).build().unwrap(), mpsc::sync_channel(0));
            let allowed = Arc::new(Mutex::new(allowed));
            for n in 0..WAITING * STRIDE {
                let allowed = Arc::clone(&allowed);
                pool.execute(move || _ = allowed.lock().unwrap().recv()).unwrap();
                if n % batch == 0 {
                    assert!(pool.stats().queued <= WAITING + 1);
                }
                if n >= WAITING {
                    allow_one.send(()).unwrap();
                }
            }
            (allow_one, pool)
        });
    }
}

#[test]
fn futures_dropped_between_those_that_wait_for_room_leave_nothing() {
    assert_in_proportion(ThreadPool::builder().queue_capacity(0).rejection(Rejection::Block), |pool| {
        let mut waiting = Vec::new();
        for n in 0..WAITING * STRIDE {
            let mut future = pool.task().key(n % 3).wait_for_room(HOUR).run(|| ());
            assert!(Pin::new(&mut future).poll(&mut Context::from_waker(Waker::noop())).is_pending());
            if n % STRIDE == 0 {
                waiting.push(future);
            }
        }
        waiting
    });
}
