//! Memory stays flat, or is given back. The count is of the whole process, so the tests take turns.
#![cfg(not(threadworks_loom))]

#[path = "support/counting.rs"]
mod counting;
#[path = "support/mod.rs"]
mod support;

use std::sync::mpsc;
use std::time::Duration;

use counting::{live_bytes, take_peak_bytes, take_turn};
use support::eventually;
use threadworks::{Rejection, ThreadPool};

const ITEMS: usize = 40_000;
/// Less than five bytes an item, so that not even a pointer can be kept for each.
const SLACK: usize = 192 << 10;
const HOUR: Duration = Duration::from_secs(3600);

/// Runs `work`, waits for its memory to come back while the pool lives on, and passes the most that it held to `check`.
fn check_peak(work: impl FnOnce(&ThreadPool), check: impl FnOnce(usize)) {
    let _turn = take_turn();
    let pool = ThreadPool::builder().threads(2).unbounded_queue().build().unwrap();
    let before = live_bytes();
    take_peak_bytes();
    work(&pool);
    pool.wait_idle();
    eventually("the memory is given back", || live_bytes().saturating_sub(before) <= SLACK);
    let peak = take_peak_bytes().saturating_sub(before);
    println!("{peak} bytes were held");
    check(peak);
}

fn assert_flat(work: impl FnOnce(&ThreadPool)) {
    check_peak(work, |peak| assert!(peak < SLACK, "the memory grew with the number of tasks"));
}

fn assert_given_back(burst: impl FnOnce(&ThreadPool)) {
    check_peak(burst, |peak| assert!(peak > SLACK, "the burst is too small to show anything"));
}

/// Keeps both workers busy until the result is dropped.
fn stall(pool: &ThreadPool) -> [mpsc::Sender<()>; 2] {
    [(); 2].map(|()| {
        let (release, released) = mpsc::channel();
        pool.execute(move || _ = released.recv()).unwrap();
        release
    })
}

#[test]
fn keys_are_freed_when_their_last_task_ends() {
    for keys in [ITEMS, ITEMS / 2, 1] {
        assert_given_back(|pool| {
            let _busy = stall(pool);
            (0..ITEMS).for_each(|n| pool.task().key(n % keys).execute(|| ()).unwrap());
        });
    }
}

#[test]
fn groups_are_freed_when_their_last_task_ends() {
    assert_given_back(|pool| {
        let _busy = stall(pool);
        (0..ITEMS).for_each(|n| pool.task().group(format!("tenant {}", n / 2)).execute(|| ()).unwrap());
    });
}

#[test]
fn groups_cost_memory_only_while_they_have_tasks() {
    assert_flat(|pool| {
        pool.reconfigure(|s| (s.queue_capacity, s.rejection, s.group_threads) = (64, Rejection::Block, 1)).unwrap();
        let _busy = stall(pool);
        // One byte kept for each group would be too much.
        (0..SLACK).for_each(|n| assert!(pool.task().group(n).submit(|| ()).unwrap().cancel()));
    });
}

#[test]
fn timeouts_and_callbacks_that_never_fire_leave_nothing_behind() {
    assert_flat(|pool| {
        let guarded = || drop(threadworks::on_cancel(|| ()));
        (0..ITEMS / 4).for_each(|_| pool.task().timeout(HOUR).submit(guarded).unwrap().join().unwrap());
        pool.submit(move || (0..ITEMS).for_each(|_| guarded())).unwrap().join().unwrap();
    });
}

#[test]
fn cancelled_tasks_leave_no_key_or_deadline_behind() {
    assert_flat(|pool| {
        let _busy = stall(pool);
        (0..ITEMS).for_each(|n| assert!(pool.task().key(n).expire_after(HOUR).submit(|| ()).unwrap().cancel()));
    });
}

#[test]
fn cancelled_timers_leave_nothing_behind() {
    assert_flat(|pool| {
        pool.schedule(HOUR / 2, || ()).unwrap();
        for _ in 0..ITEMS / 2 {
            assert!(pool.schedule(HOUR, || ()).unwrap().cancel());
            assert!(pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap().cancel());
        }
    });
}

#[test]
fn a_burst_of_timers_is_given_back() {
    assert_given_back(|pool| {
        let timers: Vec<_> = (0..ITEMS).map(|_| pool.schedule(HOUR, || ()).unwrap()).collect();
        assert!(timers.iter().all(|timer| timer.cancel()));
    });
}

#[test]
fn a_long_lived_scope_holds_only_its_live_tasks() {
    assert_flat(|pool| {
        pool.scope(|s| {
            let oldest = s.submit(|| 7).unwrap();
            for _ in 0..ITEMS / 100 {
                (0..100).for_each(|_| s.execute(|| ()).unwrap());
                pool.wait_idle();
            }
            assert_eq!(oldest.join().unwrap(), 7);
        });
    });
}

/// The window is fixed, because the default one grows with the machine's speed, and a scope holds a few cells for each
/// task in it. At its largest, that alone comes near [`SLACK`].
#[test]
fn an_endless_map_holds_only_its_window() {
    const WINDOW: usize = 32;
    let block = |n: usize| [n; 16];
    assert_flat(|pool| assert_eq!(pool.map(0.., block).window(WINDOW).take(ITEMS).flatten().count(), ITEMS));
    assert_flat(|pool| {
        let count = pool.scope(|s| s.map(0.., block).window(WINDOW).unordered().take(ITEMS).flatten().count());
        assert_eq!(count, ITEMS);
    });
}

#[test]
fn a_named_series_that_keeps_its_worker_awake_stays_flat() {
    assert_flat(|pool| {
        pool.reconfigure(|s| (s.core_threads, s.max_threads) = (1, 1)).unwrap();
        let (tick, ticks) = mpsc::sync_channel(0);
        let run = move || _ = tick.send(());
        let series = pool.task().name("tick").schedule_with_fixed_delay(Duration::ZERO, Duration::from_nanos(1), run);
        assert_eq!(ticks.into_iter().take(ITEMS / 4).count(), ITEMS / 4);
        series.unwrap().cancel();
    });
}
