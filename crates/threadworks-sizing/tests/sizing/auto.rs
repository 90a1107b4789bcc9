//! Growth needs spare CPU, which a test cannot count on, so these watch the sizer shrink, yield and stop.

use std::thread;
use std::time::{Duration, Instant};

use threadworks::{Growth, ThreadPool};
use threadworks_sizing::{AutoSizer, AutoSizerBuilder, AutoSizerState};

const INTERVAL: Duration = Duration::from_millis(10);

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "it did not happen in time");
        thread::sleep(INTERVAL / 5);
    }
}

/// Several times what the sizer needs to cut an idle pool, for showing that it does not. A sizer that yields
/// shows no sign of its samples, so there is no event to wait for.
fn give_it_the_chance() {
    thread::sleep(INTERVAL * 50);
}

fn sizer() -> AutoSizerBuilder {
    AutoSizer::builder(2..=16).interval(INTERVAL)
}

fn pool(threads: usize) -> ThreadPool {
    ThreadPool::builder().threads(threads).build().unwrap()
}

fn resize_by_hand(pool: &ThreadPool, threads: usize) {
    pool.reconfigure(|settings| (settings.core_threads, settings.max_threads) = (threads, threads)).unwrap();
}

#[test]
fn an_idle_pool_is_cut_to_the_lower_bound_and_the_log_says_why() {
    let pool = pool(100);
    let _sizer = sizer().start(&pool).unwrap();
    assert_eq!(pool.settings().max_threads, 16);
    pool.prestart_core_threads();
    eventually(|| pool.stats().workers == 2);
    let changes = pool.changes_since(0);
    let log: Vec<_> = changes.iter().map(|change| (change.after.max_threads, change.reason.as_str())).collect();
    let fell = "load fell: at most 0 busy";
    assert_eq!(log, [(16, "keeping within 2 to 16 threads"), (8, fell), (4, fell), (2, fell)]);
    assert!(changes.iter().all(|change| change.author == AutoSizer::AUTHOR));
}

#[test]
fn a_pool_that_grows_before_queueing_keeps_its_lower_core() {
    let pool = ThreadPool::builder().core_threads(0).max_threads(16).growth(Growth::ThreadsFirst).build().unwrap();
    let _sizer = sizer().start(&pool).unwrap();
    eventually(|| pool.settings().max_threads == 2);
    assert_eq!(pool.settings().core_threads, 0);
}

#[test]
fn tasks_that_wait_for_their_key_are_no_reason_to_keep_threads() {
    let pool = pool(16);
    for _ in 0..50 {
        pool.task().key("one").execute(|| threadworks::sleep(Duration::MAX).unwrap_or(())).unwrap();
    }
    let _sizer = sizer().start(&pool).unwrap();
    eventually(|| pool.settings().max_threads == 2);
    assert_eq!(pool.shutdown_now().len(), 49);
}

#[test]
fn a_size_set_by_hand_is_left_alone() {
    let pool = pool(2);
    let sizer = sizer().yield_for(Duration::MAX).start(&pool).unwrap();
    resize_by_hand(&pool, 12);
    eventually(|| sizer.state() == AutoSizerState::Yielding);
    give_it_the_chance();
    assert_eq!(pool.changes_since(0).len(), 1);
}

#[test]
fn it_resumes_after_the_pause_but_only_within_its_bounds() {
    let pool = pool(2);
    let sizer = sizer().yield_for(INTERVAL).start(&pool).unwrap();
    resize_by_hand(&pool, 40);
    eventually(|| sizer.state() == AutoSizerState::Yielding);
    give_it_the_chance();
    assert_eq!(pool.settings().max_threads, 40);
    resize_by_hand(&pool, 12);
    eventually(|| pool.settings().max_threads == 2);
    assert_eq!(sizer.state(), AutoSizerState::Sizing);
}

#[test]
fn other_changes_are_kept_and_do_not_pause_it() {
    let pool = pool(16);
    resize_by_hand(&pool, 15);
    let _sizer = sizer().start(&pool).unwrap();
    pool.reconfigure(|settings| settings.queue_capacity = 7).unwrap();
    eventually(|| pool.settings().max_threads == 2);
    assert_eq!(pool.settings().queue_capacity, 7);
}

#[test]
fn it_stops_when_dropped_or_when_the_pool_does() {
    let pool = pool(16);
    drop(sizer().interval(Duration::from_secs(3600)).start(&pool).unwrap());
    let sizer = sizer().start(&pool).unwrap();
    drop(pool);
    eventually(|| sizer.state() == AutoSizerState::Stopped);
}

#[test]
fn bad_bounds_are_refused_and_change_nothing() {
    let pool = pool(4);
    let refusal = |least, most| AutoSizer::builder(least..=most).start(&pool).unwrap_err().to_string();
    assert_eq!(refusal(0, 8), "the lower bound must be from 1 to 10000, not 0");
    assert_eq!(refusal(9, 8), "the upper bound must be from 9 to 10000, not 8");
    assert!(sizer().interval(Duration::ZERO).start(&pool).is_err());
    assert!(pool.changes_since(0).is_empty());
}

#[test]
fn the_pools_ceiling_caps_the_bounds() {
    let pool = ThreadPool::builder().threads(1).thread_ceiling(6).build().unwrap();
    let refusal = AutoSizer::builder(8..=16).start(&pool).unwrap_err().to_string();
    assert_eq!(refusal, "the lower bound, under the pool's thread ceiling, must be from 1 to 6, not 8");
    let _sizer = sizer().start(&pool).unwrap();
    assert_eq!(pool.changes_since(0)[0].reason, "keeping within 2 to 6 threads");
}
