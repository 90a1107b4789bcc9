//! Groups share the workers, and each has its own limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use threadworks::{Growth, Order, PoolHandle, RejectReason, Rejection, RunError, TaskError, ThreadPool};

use crate::rig::*;
use crate::support::Gate;

/// Queues a task for each entry, in the group of its first letter. An entry that begins with a dash has no group.
fn queue(pool: &PoolHandle, log: &Log<&'static str>, entries: &[&'static str]) {
    for &entry in entries {
        let task = if entry.starts_with('-') { pool.task() } else { pool.task().group(&entry[..1]) };
        task.execute(log.task(entry)).unwrap();
    }
}

#[test]
fn neither_a_group_nor_the_tasks_without_one_wait_behind_a_flood() {
    let (pool, log) = (ThreadPool::single(), Log::default());
    let busy = stall(&pool);
    for _ in 0..20 {
        let entry = log.task("a");
        let task = pool.task().group("a").execute(move || {
            thread::sleep(MOMENT);
            entry();
        });
        task.unwrap();
    }
    queue(&pool, &log, &["-", "b"]);
    drop(busy);
    pool.wait_idle();
    let mut first = log.entries()[..3].to_vec();
    first.sort_unstable();
    assert_eq!(first, ["-", "a", "b"]);
}

#[test]
fn priority_comes_before_shares() {
    let (pool, log) = (builder(1, 16, Rejection::Abort).order(Order::Priority).build().unwrap(), Log::default());
    let busy = stall(&pool);
    for (entry, priority) in [("a0", 0), ("b0", 0), ("a9", 9), ("a9", 9), ("b9", 9), ("c-", -1)] {
        pool.task().group(&entry[..1]).priority(priority).execute(log.task(entry)).unwrap();
    }
    pool.task().priority(5).execute(log.task("-5")).unwrap();
    drop(busy);
    pool.wait_idle();
    let priorities: Vec<_> = log.entries().iter().map(|entry| &entry[1..]).collect();
    assert_eq!(priorities, ["9", "9", "9", "5", "0", "0", "-"]);
}

#[test]
fn no_policy_and_no_resize_lets_a_group_pass_its_thread_limit() {
    for policy in POLICIES {
        let (pool, panics) = reporting(builder(5, 8, policy).group_threads(2).group_queue_capacity(3));
        let running: Arc<[AtomicUsize; 3]> = Arc::default();
        let (mut random, caller) = (fastrand::Rng::with_seed(3), thread::current().id());
        for n in 1..=600 {
            if n % 50 == 0 {
                let threads = random.usize(1..8);
                pool.reconfigure(|s| (s.core_threads, s.max_threads) = (threads, threads)).unwrap();
            }
            let (group, running) = (random.usize(..3), Arc::clone(&running));
            _ = pool.task().group(group).execute(move || {
                assert!(running[group].fetch_add(1, SeqCst) < 2, "a third task of the group runs");
                assert_ne!(thread::current().id(), caller, "it ran on the caller");
                thread::yield_now();
                running[group].fetch_sub(1, SeqCst);
            });
        }
        assert_ledger_balances(&pool);
        assert_eq!(panics.entries(), [""; 0], "{policy}");
        if matches!(policy, Rejection::Block | Rejection::CallerRuns) {
            assert_eq!(pool.stats().completed, 600);
        }
    }
}

#[test]
fn a_held_task_counts_as_queued_and_starts_no_thread() {
    let pool = builder(8, 100, Rejection::Abort).growth(Growth::ThreadsFirst).group_threads(1).build().unwrap();
    let _busy = stall_group(&pool, "a");
    (0..10).for_each(|_| pool.task().group("a").execute(|| ()).unwrap());
    let stats = pool.stats();
    assert_eq!((stats.workers, stats.active, stats.queued), (1, 1, 10));
}

#[test]
fn a_full_group_is_saturated_and_the_others_are_not() {
    let pool = builder(2, 100, Rejection::Abort).group_threads(1).group_queue_capacity(2).build().unwrap();
    let _busy = stall_group(&pool, "loud");
    let accepted = (0..10).filter(|_| pool.task().group("loud").execute(|| ()).is_ok()).count();
    assert_eq!((accepted, pool.stats().saturated), (2, 8));
    assert_eq!(pool.task().group("loud").execute(|| ()).unwrap_err().reason(), RejectReason::GroupFull);
    for _ in 0..100 {
        join(pool.task().group("quiet").submit(|| ()).unwrap()).unwrap();
    }
}

#[test]
fn a_refusal_says_whether_the_group_or_the_pool_is_full() {
    let pool = builder(1, 2, Rejection::Abort).group_queue_capacity(1).build().unwrap();
    let (_busy, refusal) = (stall(&pool), |group| pollster::block_on(pool.task().group(group).run(|| ())).unwrap_err());
    queue(&pool, &Log::default(), &["a1", "b1"]);
    assert!(matches!(refusal("a"), RunError::Rejected(RejectReason::GroupFull)));
    assert!(matches!(refusal("c"), RunError::Rejected(RejectReason::Saturated)));
    assert!(refusal("a").is_overload() && refusal("c").is_overload());
    pool.shutdown();
    assert!(!refusal("a").is_overload());
}

#[test]
fn tasks_without_a_group_have_no_group_limits() {
    let pool = builder(3, 100, Rejection::Abort).group_threads(1).group_queue_capacity(0).build().unwrap();
    let _busy = [(); 3].map(|()| stall(&pool));
    (0..100).for_each(|_| pool.execute(|| ()).unwrap());
    assert_eq!(pool.stats().queued, 100);
}

#[test]
fn whoever_has_seen_a_task_end_finds_its_room_in_the_group() {
    let pool = builder(1, 100, Rejection::Abort).group_threads(1).group_queue_capacity(1).build().unwrap();
    let submit = || pool.task().group(7).submit(|| ()).expect("one runs and one waits");
    let mut older = submit();
    for _ in 0..3000 {
        let newer = submit();
        pollster::block_on(std::mem::replace(&mut older, newer)).unwrap();
    }
    assert_eq!(pool.stats().rejected, 0);
}

#[test]
fn a_full_group_evicts_its_own_oldest() {
    let pool = builder(1, 100, Rejection::DiscardOldest).group_queue_capacity(2).build().unwrap();
    let (busy, log) = (stall(&pool), Log::default());
    queue(&pool, &log, &["q1", "-1", "a1", "a2", "a3", "a4"]);
    drop(busy);
    assert_ledger_balances(&pool);
    let mut ran = log.entries();
    ran.sort_unstable();
    assert_eq!(ran, ["-1", "a3", "a4", "q1"]);
}

#[test]
fn a_full_group_without_a_thread_limit_runs_on_the_caller() {
    let pool = builder(1, 100, Rejection::CallerRuns).group_queue_capacity(0).build().unwrap();
    let _busy = stall(&pool);
    let ran_on = pool.task().group("a").submit(|| thread::current().id()).unwrap();
    assert_eq!(join(ran_on).unwrap(), thread::current().id());
}

#[test]
fn blocked_submitters_wait_in_order_and_only_for_their_own_group() {
    let pool = builder(2, 100, Rejection::Block).group_threads(1).group_queue_capacity(0).build().unwrap();
    let (busy, log) = (stall_group(&pool, "a"), Log::default());
    let mut waiting: Vec<_> = (0..5).map(|n| pool.task().group("a").run(log.task(n))).collect();
    assert!(waiting.iter_mut().all(|future| poll_once(future).is_pending()));
    pollster::block_on(pool.task().group("b").run(log.task(9))).unwrap();
    drop(busy);
    let mut waiting: Vec<_> = waiting.into_iter().map(Some).collect();
    eventually("all have run", || {
        // The last to arrive is polled first, and must still not get ahead.
        for slot in waiting.iter_mut().rev() {
            slot.take_if(|future| poll_once(future).is_ready());
        }
        waiting.iter().all(Option::is_none)
    });
    assert_eq!(log.entries(), [9, 0, 1, 2, 3, 4]);
}

#[test]
fn raising_the_thread_limit_starts_the_workers_that_held_tasks_did_not() {
    for limit in [3, usize::MAX] {
        let (pool, gate) = (builder(3, 100, Rejection::Abort).group_threads(1).build().unwrap(), Gate::new());
        (0..3).for_each(|_| pool.task().group("a").execute(gate.task()).unwrap());
        assert_eq!(pool.stats().workers, 1);
        pool.reconfigure(|s| s.group_threads = limit).unwrap();
        gate.wait_for_arrivals(3);
        gate.open();
    }
}

#[test]
fn raising_the_group_capacity_lets_blocked_submitters_in() {
    let pool = builder(1, 100, Rejection::Block).group_queue_capacity(0).build().unwrap();
    let busy = stall(&pool);
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| pool.task().group("a").execute(|| ()).unwrap());
        }
        eventually("all three wait", || pool.stats().saturated == 3);
        pool.reconfigure(|s| s.group_queue_capacity = 3).unwrap();
    });
    assert_eq!(pool.stats().queued, 3);
    drop(busy);
}

#[test]
fn a_full_group_grows_a_pool_that_fills_its_queue_first() {
    let builder = builder(1, 100, Rejection::Abort).max_threads(8).group_threads(3).group_queue_capacity(4);
    let (pool, gate) = (builder.build().unwrap(), Gate::new());
    (0..20).for_each(|_| _ = pool.task().group("a").execute(gate.task()));
    gate.wait_for_arrivals(3);
    assert_eq!(pool.stats().workers, 3);
    gate.open();
}

#[test]
fn a_task_that_waits_for_its_key_leaves_its_groups_thread_to_the_next() {
    let pool = builder(3, 100, Rejection::Abort).group_threads(1).build().unwrap();
    let busy = stall_key(&pool, 1);
    let behind_key = pool.task().group("a").key(1_u32).submit(|| ()).unwrap();
    join(pool.task().group("a").submit(|| ()).unwrap()).unwrap();
    let group_busy = stall_group(&pool, "a");
    drop(busy);
    assert!(!behind_key.wait_timeout(MOMENT));
    drop(group_busy);
    join(behind_key).unwrap();
}

#[test]
fn held_tasks_are_cancelled_expired_and_returned_like_any_other() {
    let pool = builder(2, 100, Rejection::Abort).group_threads(1).build().unwrap();
    let (_busy, held) = (stall_group(&pool, "a"), || pool.task().group("a"));
    assert!(held().submit(|| ()).unwrap().cancel());
    assert!(matches!(join(held().expire_after(MOMENT).submit(|| ()).unwrap()), Err(TaskError::Expired)));
    let returned = held().name("last").submit(|| ()).unwrap();
    assert_eq!(pool.shutdown_now().iter().map(|task| task.name()).collect::<Vec<_>>(), [Some("last")]);
    assert!(matches!(join(returned), Err(TaskError::Shutdown)));
}

#[test]
fn a_shutdown_runs_the_held_tasks() {
    let (pool, log) = (builder(2, 100, Rejection::Abort).group_threads(1).build().unwrap(), Log::default());
    let busy = stall_group(&pool, "a");
    queue(&pool, &log, &["a1", "a2"]);
    pool.shutdown();
    drop(busy);
    assert!(pool.await_termination(DEADLINE));
    assert_eq!(log.entries(), ["a1", "a2"]);
}

#[test]
fn a_worker_runs_a_child_of_another_group_that_it_joins() {
    let pool = builder(1, 100, Rejection::Abort).group_threads(1).build().unwrap();
    let inner = pool.handle();
    let parent = pool.task().group("a").submit(move || inner.task().group("b").submit(|| 7).unwrap().join().unwrap());
    assert_eq!(join(parent.unwrap()).unwrap(), 7);
}

#[test]
fn the_longest_waiting_groups_are_listed_by_their_text() {
    #[derive(Hash, PartialEq, Eq)]
    struct Tenant(u16, &'static str);
    let pool = builder(1, 100, Rejection::Abort).timing(true).build().unwrap();
    let _busy = stall_group(&pool, "acme");
    pool.task().group(Tenant(7, "eu")).execute(|| ()).unwrap();
    pool.task().group(String::from("acme")).execute(|| ()).unwrap();
    pool.task().group(-3).execute(|| ()).unwrap();
    pool.task().group("acme").execute(|| ()).unwrap();
    thread::sleep(MOMENT);
    let groups = pool.longest_waiting_groups(usize::MAX);
    let shown: Vec<_> = groups.iter().map(|group| (group.group.as_str(), group.queued, group.running)).collect();
    assert_eq!(shown, [("7/eu", 1, 0), ("acme", 2, 1), ("-3", 1, 0)]);
    assert!(groups.iter().all(|group| group.waited.unwrap() >= MOMENT / 2));
    assert_eq!(pool.longest_waiting_groups(1)[0].group, "7/eu");
    assert_eq!(pool.longest_waiting_groups(0), []);
}

#[test]
fn scoped_tasks_have_options() {
    let pool = builder(4, 100, Rejection::Block).group_threads(1).build().unwrap();
    let (running, mut seen) = (AtomicUsize::new(0), [0; 50]);
    pool.scope(|s| {
        for slot in &mut seen {
            let task = s.task().group("a").execute(|| {
                *slot = running.fetch_add(1, SeqCst) + 1;
                thread::yield_now();
                running.fetch_sub(1, SeqCst);
            });
            task.unwrap();
        }
        let timed = s.task().timeout(MOMENT).submit(|| threadworks::sleep(HOUR)).unwrap();
        assert!(matches!(timed.join(), Err(threadworks::TaskError::TimedOut)));
    });
    assert_eq!(seen, [1; 50]);
}

#[test]
fn a_thread_limit_of_zero_is_refused_by_name() {
    let error = ThreadPool::builder().group_threads(0).build().unwrap_err();
    assert_eq!((error.field(), error.to_string().as_str()), ("group_threads", "group_threads (0) must be at least 1"));
    assert_eq!(ThreadPool::single().reconfigure(|s| s.group_threads = 0).unwrap_err().field(), "group_threads");
}
