//! Tasks with equal keys run one at a time, in order.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::thread;

use threadworks::{Order, RejectReason, Rejection, TaskError, ThreadPool};

use crate::rig::*;

#[test]
fn equal_keys_run_alone_and_in_order_across_resizes() {
    for policy in POLICIES {
        let (pool, panics) = reporting(builder(3, 8, policy));
        let mut random = fastrand::Rng::with_seed(5);
        let latest: Arc<[Mutex<u32>; 5]> = Arc::default();
        for n in 1..=600 {
            if n % 50 == 0 {
                let threads = random.usize(1..6);
                pool.reconfigure(|s| (s.core_threads, s.max_threads) = (threads, threads)).unwrap();
            }
            let (key, latest) = (random.usize(..5), Arc::clone(&latest));
            _ = pool.task().key(key).execute(move || {
                let mut latest = latest[key].try_lock().expect("no other task of this key runs");
                assert!(std::mem::replace(&mut *latest, n) < n, "out of order");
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
fn other_keys_never_wait_for_a_busy_one() {
    let pool = ThreadPool::fixed(2);
    let _busy = stall_key(&pool, 1);
    let held: Vec<_> = (0..10).map(|_| pool.task().key(1_u32).submit(|| ()).unwrap()).collect();
    join(pool.task().key(2_u32).submit(|| ()).unwrap()).unwrap();
    join(pool.submit(|| ()).unwrap()).unwrap();
    assert!(held.iter().all(|task| !task.is_finished()));
    assert_eq!((pool.stats().active, pool.stats().queued), (1, 10));
}

#[test]
fn keys_that_only_hash_alike_are_different() {
    #[derive(PartialEq, Eq)]
    struct Colliding(u8);
    impl Hash for Colliding {
        fn hash<H: Hasher>(&self, _: &mut H) {}
    }
    let pool = ThreadPool::fixed(2);
    let _busy = stall_with(|task| pool.task().key(Colliding(1)).execute(task).unwrap());
    join(pool.task().key(Colliding(2)).submit(|| ()).unwrap()).unwrap();
}

#[test]
fn borrowed_and_owned_text_are_one_key() {
    let pool = pool(2, 0, Rejection::Abort);
    let _busy = stall_with(|task| pool.task().key("ada").execute(task).unwrap());
    assert_eq!(pool.task().key(String::from("ada")).execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
}

#[test]
fn no_policy_lets_a_task_past_its_busy_key() {
    for policy in POLICIES {
        let (pool, log) = (pool(4, 1, policy), Log::default());
        thread::scope(|threads| {
            let busy = stall_key(&pool, 1);
            pool.task().key(1_u32).execute(log.task("queued")).unwrap();
            let late = threads.spawn(|| pool.task().key(1_u32).execute(log.task("late")).is_ok());
            eventually("the late one finds no room", || pool.stats().saturated == 1);
            assert_eq!((log.entries().len(), pool.stats().workers), (0, 1), "{policy}");
            drop(busy);
            assert_eq!(late.join().unwrap(), !matches!(policy, Rejection::Abort | Rejection::Custom), "{policy}");
        });
        assert_ledger_balances(&pool);
        let expected: &[_] = match policy {
            Rejection::Block | Rejection::CallerRuns => &["queued", "late"],
            Rejection::DiscardOldest => &["late"],
            _ => &["queued"],
        };
        assert_eq!(log.entries(), expected, "{policy}");
    }
}

#[test]
fn a_worker_is_refused_where_it_would_have_to_wait_for_a_key() {
    for policy in [Rejection::Block, Rejection::CallerRuns] {
        let pool = pool(1, 0, policy);
        let inside = pool.handle();
        let child = move || inside.task().key(1).execute(|| ()).map_err(|no| no.reason());
        assert_eq!(join(pool.task().key(1).submit(child).unwrap()).unwrap(), Err(RejectReason::Saturated));
    }
}

#[test]
fn a_priority_does_not_reorder_a_key() {
    let (pool, log) = (builder(1, 9, Rejection::Abort).order(Order::Priority).build().unwrap(), Log::default());
    let busy = stall(&pool);
    (0..4).for_each(|n| pool.task().key(1).priority(n).execute(log.task(n)).unwrap());
    drop(busy);
    pool.wait_idle();
    assert_eq!(log.entries(), [0, 1, 2, 3]);
}

#[test]
fn a_key_passes_on_however_its_task_ends() {
    let pool = pool(1, 4, Rejection::DiscardOldest);
    let busy = stall(&pool);
    let keyed = || pool.task().key(1);
    let evicted = keyed().submit(|| ()).unwrap();
    let cancelled = keyed().submit(|| ()).unwrap();
    let panicked = keyed().submit(|| panic!("keyed")).unwrap();
    let last = keyed().submit(|| 7).unwrap();
    let expired = keyed().expire_after(MOMENT).submit(|| ()).unwrap();
    assert!(matches!(join(expired), Err(TaskError::Expired)));
    assert!(matches!(join(evicted), Err(TaskError::Discarded)));
    assert!(cancelled.cancel());
    drop(busy);
    assert!(matches!(join(panicked), Err(TaskError::Panicked(_))));
    assert_eq!(join(last).unwrap(), 7);
    assert_ledger_balances(&pool);
}

#[test]
fn shutdown_runs_the_tasks_that_wait_for_a_key() {
    let (pool, log) = (ThreadPool::fixed(3), Log::default());
    let busy = stall_key(&pool, 1);
    (0..3).for_each(|n| pool.task().key(1_u32).execute(log.task(n)).unwrap());
    pool.shutdown();
    drop(busy);
    assert!(pool.await_termination(DEADLINE));
    assert_eq!(log.entries(), [0, 1, 2]);
}

#[test]
fn shutdown_now_returns_the_tasks_of_a_key_in_order() {
    let (pool, log) = (ThreadPool::fixed(3), Log::default());
    let _busy = stall_key(&pool, 1);
    (0..3).for_each(|n| pool.task().key(1_u32).execute(log.task(n)).unwrap());
    pool.shutdown_now().into_iter().for_each(threadworks::Task::run);
    assert_eq!(log.entries(), [0, 1, 2]);
}

#[test]
fn a_key_with_many_tasks_takes_turns_with_a_task_that_has_a_deadline() {
    let (pool, log) = (pool(1, 200, Rejection::Abort), Log::default());
    let busy = stall(&pool);
    (0..100).for_each(|_| pool.task().key(1).execute(log.task("many")).unwrap());
    pool.task().key(2).expire_after(HOUR).execute(log.task("one")).unwrap();
    drop(busy);
    pool.wait_idle();
    assert_eq!(log.entries()[..3], ["many", "one", "many"]);
}

#[test]
fn a_task_has_ended_before_the_next_of_its_key_starts() {
    let pool = pool(3, 8, Rejection::Abort);
    for _ in 0..20_000 {
        let first = pool.task().key(1).submit(|| (0..200).for_each(|_| std::hint::spin_loop())).unwrap();
        assert!(join(pool.task().key(1).submit(move || first.is_finished()).unwrap()).unwrap());
    }
}

#[test]
fn workers_that_all_join_children_of_one_key_finish() {
    let pool = ThreadPool::fixed(4);
    let parents = (0..12).map(|_| {
        let own = pool.handle();
        pool.submit(move || own.task().key("account").submit(|| threadworks::sleep(MOMENT / 5)).unwrap().join())
    });
    for parent in parents.collect::<Vec<_>>() {
        join(parent.unwrap()).unwrap().unwrap().unwrap();
    }
}
