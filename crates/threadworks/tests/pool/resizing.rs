//! Changing a pool while it runs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::{Duration, SystemTime};
use threadworks::{Rejection, Settings};

use crate::{assert_balanced, burst, cloned, sized, stuck, support::*};

#[test]
fn raising_a_limit_starts_a_worker_for_each_waiting_task_up_to_it() {
    let (pool, gate) = stuck(8, Rejection::Abort);
    (0..5).for_each(|_| pool.execute(gate.task()).unwrap());
    for (core, max, workers) in [(1, 3, 3), (5, 5, 5), (20, 20, 6)] {
        pool.reconfigure(|s| (s.core_threads, s.max_threads) = (core, max)).unwrap();
        gate.wait_for_arrivals(workers);
        assert_eq!((pool.stats().workers, pool.stats().queued), (workers, 6 - workers));
    }
    gate.open();
}

#[test]
fn raising_only_the_core_starts_workers_up_to_the_core() {
    let (pool, gate) = crate::held(sized(1, 8, 8));
    (0..5).for_each(|_| pool.execute(gate.task()).unwrap());
    pool.reconfigure(|s| s.core_threads = 3).unwrap();
    gate.wait_for_arrivals(3);
    assert_eq!((pool.stats().workers, pool.stats().queued), (3, 3));
    gate.open();
}

#[test]
fn lowering_the_maximum_retires_idle_workers_at_once_and_busy_ones_after_their_task() {
    let pool = sized(6, 6, 4).keep_alive(Duration::MAX).build().unwrap();
    let (first, second) = (Gate::new(), Gate::new());
    burst(&pool, 6);
    (0..3).for_each(|_| pool.execute(first.task()).unwrap());
    first.wait_for_arrivals(3);
    pool.reconfigure(|s| (s.core_threads, s.max_threads) = (1, 1)).unwrap();
    eventually("the idle workers leave", || pool.stats().workers == 3);
    (0..4).for_each(|_| pool.execute(second.task()).unwrap());
    first.open();
    eventually("the busy workers leave", || pool.stats().workers == 1);
    second.wait_for_arrivals(1);
    assert_eq!((second.arrived(), pool.stats().queued, pool.stats().completed), (1, 3, 9));
    second.open();
}

#[test]
fn idle_workers_follow_changes_to_the_core_the_keep_alive_and_the_core_timeout() {
    let stopped = Counter::new();
    let builder =
        sized(4, 4, 0).keep_alive(Duration::MAX).on_thread_stop(cloned!(stopped => move || _ = stopped.bump()));
    let pool = builder.build().unwrap();
    burst(&pool, 4);
    type Edit = fn(&mut Settings);
    let steps: [(Edit, usize); 4] = [
        (|s| s.core_threads = 3, 4),
        (|s| s.keep_alive = Duration::from_millis(1), 3),
        (|s| s.core_threads = 2, 2),
        (|s| s.core_timeout = true, 0),
    ];
    for (edit, workers) in steps {
        pool.reconfigure(edit).unwrap();
        stopped.wait_for(4 - workers);
        thread::sleep(GLANCE);
        assert_eq!(pool.stats().workers, workers);
    }
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
}

#[test]
fn core_timeout_empties_an_idle_pool() {
    let pool = sized(3, 3, 0).keep_alive(Duration::from_millis(1)).core_timeout(true).build().unwrap();
    for _ in 0..2 {
        burst(&pool, 3);
        eventually("every worker leaves", || pool.stats().workers == 0);
    }
    assert_eq!(pool.stats().completed, 6);
}

#[test]
fn prestart_fills_the_core_and_no_more() {
    let started = Counter::new();
    let pool = sized(3, 8, 0).on_thread_start(cloned!(started => move || _ = started.bump())).build().unwrap();
    assert_eq!(pool.stats().workers, 0);
    burst(&pool, 1);
    assert_eq!([pool.prestart_core_threads(), pool.prestart_core_threads()], [2, 0]);
    started.wait_for(3);
    burst(&pool, 3);
    assert_eq!(pool.stats().largest, 3);
    pool.reconfigure(|s| s.core_threads = 8).unwrap();
    pool.shutdown();
    assert_eq!(pool.prestart_core_threads(), 0);
}

#[test]
fn queueing_resumes_only_below_a_lowered_capacity() {
    let ((pool, gate), started, allowed) = (stuck(10, Rejection::Abort), Counter::new(), Counter::new());
    for _ in 0..10 {
        pool.execute(cloned!(started, allowed => move || allowed.wait_for(started.bump() + 1))).unwrap();
    }
    pool.reconfigure(|s| s.queue_capacity = 3).unwrap();
    gate.open();
    for waiting in (2..10).rev() {
        started.wait_for(10 - waiting);
        assert_eq!(pool.stats().queued, waiting);
        assert_eq!(pool.execute(|| ()).is_ok(), waiting < 3, "with {waiting} waiting");
        if waiting == 2 {
            assert!(pool.execute(|| ()).is_err());
        }
        allowed.bump();
    }
    (0..2).for_each(|_| _ = allowed.bump());
    pool.wait_idle();
    assert_eq!((started.get(), pool.stats().completed), (10, 12));
}

#[test]
fn resizing_under_load_runs_every_task_once() {
    let (pool, runs) = (sized(1, 2, 4).rejection(Rejection::Block).build().unwrap(), Counter::new());
    let mut random = fastrand::Rng::with_seed(1);
    thread::scope(|s| {
        for _ in 0..3 {
            s.spawn(|| (0..1000).for_each(|_| pool.execute(cloned!(runs => move || _ = runs.bump())).unwrap()));
        }
        for step in 0..100 {
            let edit = |s: &mut Settings| {
                s.max_threads = random.usize(1..6);
                (s.core_threads, s.queue_capacity) = (random.usize(..=s.max_threads), random.usize(..8));
                (s.keep_alive, s.core_timeout) = (Duration::from_micros(random.u64(..300)), random.bool());
            };
            pool.reconfigure(edit).unwrap();
            runs.wait_for(step * 30);
        }
    });
    pool.wait_idle();
    assert_eq!((runs.get(), pool.stats().completed), (3000, 3000));
    assert!(pool.stats().largest <= 5);
    assert_balanced(&pool);
}

#[test]
fn each_change_is_listed_with_its_author_and_reason() {
    let (pool, start) = (sized(1, 1, 0).build().unwrap(), SystemTime::now());
    let first = pool.settings();
    let second = pool.reconfigure(|s| s.max_threads = 2).unwrap();
    pool.reconfigure(|s| s.max_threads = 2).unwrap();
    pool.reconfigure(|s| s.max_threads = 0).unwrap_err();
    let third = pool.reconfigure_as("admin", "peak", |s| s.queue_capacity = 9).unwrap();
    let changes = pool.changes_since(0);
    let seen: Vec<_> = changes.iter().map(|c| (c.version, &*c.author, &*c.reason, &c.before, &c.after)).collect();
    assert_eq!(seen, [(1, "code", "", &first, &second), (2, "admin", "peak", &second, &third)]);
    // The wall clock may be stepped.
    assert!(changes[0].at > start - DEADLINE && changes[0].at < SystemTime::now() + DEADLINE);
    assert_eq!(pool.changes_since(1), changes[1..]);
    assert!(pool.changes_since(2).is_empty() && pool.changes_since(u64::MAX).is_empty());
}

#[test]
fn concurrent_changes_are_serialised_and_the_last_1024_are_kept() {
    let pool = sized(1, 1, 0).build().unwrap();
    thread::scope(|s| {
        for _ in 0..4 {
            s.spawn(|| (0..300).for_each(|_| _ = pool.reconfigure(|s| s.queue_capacity += 1).unwrap()));
        }
    });
    let kept = pool.changes_since(0).into_iter().map(|change| (change.version, change.after.queue_capacity as u64));
    assert!(kept.eq((177..=1200).map(|n| (n, n))));
}

#[test]
fn an_edit_that_panics_or_nests_changes_nothing() {
    let pool = sized(1, 1, 0).build().unwrap();
    let edit = |s: &mut Settings| {
        s.max_threads = 9;
        panic!("edit")
    };
    assert!(catch_unwind(AssertUnwindSafe(|| pool.reconfigure(edit))).is_err());
    let nested = |_: &mut Settings| assert!(pool.reconfigure(|s| s.max_threads = 9).is_err());
    assert_eq!(pool.reconfigure(nested).unwrap().max_threads, 1);
}
