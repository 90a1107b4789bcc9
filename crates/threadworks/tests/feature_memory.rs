//! Memory stays flat, or is given back. The count is of the whole process, so the tests take turns.
#![cfg(not(threadworks_loom))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use threadworks::{Rejection, ThreadPool};

const ITEMS: usize = 40_000;
/// Less than five bytes an item, so that not even a pointer can be kept for each.
const SLACK: usize = 192 << 10;
const HOUR: Duration = Duration::from_secs(3600);

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), SeqCst) + layout.size(), SeqCst);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), SeqCst);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Runs `work`, waits for its memory to come back while the pool lives on, and returns the most that it held.
#[track_caller]
fn peak_of(work: impl FnOnce(&ThreadPool)) -> usize {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let pool = ThreadPool::builder().threads(2).unbounded_queue().build().unwrap();
    let before = LIVE.load(SeqCst);
    PEAK.store(before, SeqCst);
    work(&pool);
    pool.wait_idle();
    let (start, kept) = (Instant::now(), || LIVE.load(SeqCst).saturating_sub(before));
    while kept() > SLACK {
        assert!(start.elapsed() < Duration::from_secs(20), "{} bytes are kept", kept());
        std::thread::sleep(Duration::from_millis(1));
    }
    PEAK.load(SeqCst) - before
}

#[track_caller]
fn assert_flat(work: impl FnOnce(&ThreadPool)) {
    let peak = peak_of(work);
    assert!(peak < SLACK, "{peak} bytes were held");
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
        let peak = peak_of(|pool| {
            let _busy = stall(pool);
            (0..ITEMS).for_each(|n| pool.task().key(n % keys).execute(|| ()).unwrap());
        });
        assert!(peak > SLACK, "the burst is too small to show anything");
    }
}

#[test]
fn groups_are_freed_when_their_last_task_ends() {
    let peak = peak_of(|pool| {
        let _busy = stall(pool);
        (0..ITEMS).for_each(|n| pool.task().group(format!("tenant {}", n / 2)).execute(|| ()).unwrap());
    });
    assert!(peak > SLACK, "the burst is too small to show anything");
}

#[test]
fn a_million_groups_cost_memory_only_while_they_have_tasks() {
    assert_flat(|pool| {
        pool.reconfigure(|s| (s.queue_capacity, s.rejection, s.group_threads) = (64, Rejection::Block, 1)).unwrap();
        let _busy = stall(pool);
        (0..1_000_000).for_each(|n| assert!(pool.task().group(n).submit(|| ()).unwrap().cancel()));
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
    let peak = peak_of(|pool| {
        let timers: Vec<_> = (0..ITEMS).map(|_| pool.schedule(HOUR, || ()).unwrap()).collect();
        assert!(timers.iter().all(|timer| timer.cancel()));
    });
    assert!(peak > SLACK, "the burst is too small to show anything");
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

#[test]
fn an_endless_map_holds_only_its_window() {
    let block = |n: usize| [n; 16];
    assert_flat(|pool| assert_eq!(pool.map(0.., block).take(ITEMS).flatten().count(), ITEMS));
    assert_flat(|pool| assert_eq!(pool.scope(|s| s.map(0.., block).unordered().take(ITEMS).flatten().count()), ITEMS));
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
