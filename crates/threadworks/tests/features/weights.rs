//! The weight of the accepted tasks stays within the capacities.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use pollster::block_on;
use threadworks::{PoolHandle, RejectReason, Rejection, TaskError, ThreadPool};

use crate::rig::*;
use crate::support::{Gate, watchdog};

fn weighing(threads: usize, capacity: u64, policy: Rejection) -> ThreadPool {
    builder(threads, 100, policy).weight_capacity(capacity).build().unwrap()
}

fn stall_weighing(pool: &PoolHandle, weight: u64) -> Stall {
    stall_with(|task| pool.task().weight(weight).execute(task).unwrap())
}

fn offer(pool: &PoolHandle, weight: u64) -> Result<(), RejectReason> {
    pool.task().weight(weight).execute(|| ()).map_err(|refusal| refusal.reason())
}

#[test]
fn running_and_queued_tasks_both_count_and_a_task_without_weight_always_fits() {
    let pool = weighing(1, 10, Rejection::Abort);
    let busy = stall_weighing(&pool, 6);
    let full = Err(RejectReason::Saturated);
    assert_eq!([5, 4, 1, 0].map(|weight| offer(&pool, weight)), [full, Ok(()), full, Ok(())]);
    assert_eq!((pool.stats().weight, pool.stats().saturated), (10, 2));
    drop(busy);
    assert_ledger_balances(&pool);
    assert_eq!(pool.stats().weight, 0);
}

#[test]
fn a_group_that_has_used_its_weight_is_told_so_and_another_is_served() {
    let pool = builder(1, 100, Rejection::Abort).weight_capacity(100).group_weight_capacity(30).build().unwrap();
    let (busy, upload) = (stall(&pool), |group| pool.task().group(group).weight(10).submit(|| ()));
    assert_eq!((0..20).filter(|_| upload("loud").is_ok()).count(), 3);
    assert_eq!(upload("loud").unwrap_err().reason(), RejectReason::GroupFull);
    let quiet = upload("quiet").unwrap();
    drop(busy);
    join(quiet).unwrap();
}

#[test]
fn a_task_that_is_heavier_than_the_capacity_is_accepted_alone() {
    let pool = weighing(2, 10, Rejection::Abort);
    let light = stall_weighing(&pool, 1);
    assert_eq!(offer(&pool, 50), Err(RejectReason::Saturated));
    drop(light);
    pool.wait_idle();
    let _heavy = stall_weighing(&pool, 50);
    assert_eq!([offer(&pool, 1), offer(&pool, 0)], [Err(RejectReason::Saturated), Ok(())]);
}

#[test]
fn light_tasks_do_not_starve_a_heavy_one_that_waits() {
    let (pool, log) = (weighing(2, 10, Rejection::Block), Log::default());
    let busy = stall_weighing(&pool, 5);
    let calls = [10, 1].map(|weight| pool.task().weight(weight).run(log.task(weight)).start());
    block_on(pool.run(log.task(0))).unwrap();
    assert_eq!(pool.stats().blocked, 2);
    drop(busy);
    calls.into_iter().for_each(|call| block_on(call).unwrap());
    assert_eq!(log.entries(), [0, 10, 1]);
}

#[test]
fn a_heavy_task_that_stops_waiting_lets_the_light_ones_in() {
    let pool = weighing(2, 10, Rejection::Block);
    let _busy = stall_weighing(&pool, 5);
    let [heavy, light] = [10, 1].map(|weight| pool.task().weight(weight).run(|| ()).start());
    drop(heavy);
    block_on(light).unwrap();
}

#[test]
fn a_task_that_waits_for_its_groups_weight_holds_up_no_other_group() {
    let pool = builder(2, 100, Rejection::Block).weight_capacity(100).group_weight_capacity(10).build().unwrap();
    let _busy = stall_with(|task| pool.task().group("a").weight(10).execute(task).unwrap());
    let _waiting = pool.task().group("a").weight(10).run(|| ()).start();
    block_on(pool.task().group("b").weight(10).run(|| ())).unwrap();
}

#[test]
fn raising_the_capacity_lets_waiting_tasks_in() {
    let pool = weighing(2, 10, Rejection::Block);
    let _busy = stall_weighing(&pool, 10);
    let waiting = pool.task().weight(10).run(|| ()).start();
    pool.reconfigure(|s| s.weight_capacity = u64::MAX).unwrap();
    block_on(waiting).unwrap();
}

#[test]
fn every_way_of_ending_gives_the_weight_back() {
    let pool = weighing(1, 100, Rejection::Abort);
    let task = || pool.task().weight(7);
    assert!(join(task().submit(|| panic!("boom")).unwrap()).is_err());
    let _busy = stall(&pool);
    assert!(task().submit(|| ()).unwrap().cancel());
    drop(task().run(|| ()).start());
    assert!(matches!(join(task().expire_after(MOMENT).submit(|| ()).unwrap()), Err(TaskError::Expired)));
    let delayed = task().schedule(HOUR, || ()).unwrap();
    assert_eq!(pool.stats().weight, 7);
    assert!(delayed.cancel());
    task().execute(|| ()).unwrap();
    assert_eq!(pool.shutdown_now().len(), 1);
    assert_eq!(pool.stats().weight, 0);
}

#[test]
fn discard_oldest_evicts_as_many_weighted_tasks_as_it_takes_and_none_in_vain() {
    let (pool, log) = (weighing(1, 10, Rejection::DiscardOldest), Log::default());
    let busy = stall_weighing(&pool, 1);
    for (name, weight) in [("none", 0), ("first", 3), ("second", 3), ("third", 3), ("heavy", 6), ("too heavy", 10)] {
        pool.task().weight(weight).execute(log.task(name)).unwrap();
    }
    drop(busy);
    assert_ledger_balances(&pool);
    assert_eq!(log.entries(), ["none", "third", "heavy"]);
}

#[test]
fn weights_whose_sum_would_overflow_are_refused_under_every_policy() {
    for policy in POLICIES {
        let pool = pool(2, 100, policy);
        let _busy = stall_weighing(&pool, u64::MAX - 1);
        assert_eq!(offer(&pool, 2), Err(RejectReason::Saturated), "{policy}");
        assert_eq!(pool.stats().weight, u64::MAX - 1);
    }
}

#[test]
fn a_flood_from_many_threads_stays_within_the_capacity() {
    for policy in [Rejection::Abort, Rejection::Block, Rejection::Discard, Rejection::DiscardOldest] {
        let (pool, panics) = reporting(builder(4, 8, policy).weight_capacity(20).group_weight_capacity(12));
        let running = Arc::new(AtomicU64::new(0));
        let submit = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..500 {
                let (weight, running) = (random.u64(..10), Arc::clone(&running));
                _ = pool.task().group(random.u8(..3)).weight(weight).execute(move || {
                    assert!(running.fetch_add(weight, SeqCst) + weight <= 20, "too much weight runs");
                    thread::yield_now();
                    running.fetch_sub(weight, SeqCst);
                });
                assert!(pool.stats().weight <= 20);
            }
        };
        thread::scope(|threads| (0..3).for_each(|seed| drop(threads.spawn(move || submit(seed)))));
        assert_ledger_balances(&pool);
        assert_eq!((panics.entries(), pool.stats().weight), (vec![], 0), "{policy}");
    }
}

#[test]
fn a_capacity_of_zero_is_refused_by_name() {
    let error = ThreadPool::builder().weight_capacity(0).build().unwrap_err();
    assert_eq!(
        (error.field(), error.to_string().as_str()),
        ("weight_capacity", "weight_capacity (0) must be at least 1")
    );
    let error = ThreadPool::single().reconfigure(|s| s.group_weight_capacity = 0).unwrap_err();
    assert_eq!(error.field(), "group_weight_capacity");
}

#[test]
fn a_task_never_waits_for_weight_that_it_holds_or_that_is_owed_to_one_who_waits_for_it() {
    for (own, outsiders) in [(60, 0), (1, 100)] {
        let (pool, gate) = (weighing(4, 100, Rejection::Block), Gate::new());
        let (inner, opened) = (pool.handle(), gate.task());
        let parent = pool.task().weight(own).submit(move || {
            opened();
            block_on(inner.task().weight(own).run(|| 7)).unwrap()
        });
        let outsider = pool.task().weight(outsiders).run(|| ()).start();
        gate.open();
        assert_eq!(join(parent.unwrap()).unwrap(), 7);
        block_on(outsider).unwrap();
    }
}

#[test]
fn neither_does_a_task_that_runs_on_its_caller() {
    watchdog(|| {
        let pool = weighing(4, 10, Rejection::CallerRuns);
        let (busy, inner) = (stall_weighing(&pool, 6), pool.handle());
        let parent = pool.task().weight(6).submit(move || {
            drop(busy);
            inner.scope(|s| s.task().weight(6).submit(|| 7).unwrap().join().unwrap())
        });
        assert_eq!(join(parent.unwrap()).unwrap(), 7);
    });
}

#[test]
fn a_periodic_task_does_not_starve_a_heavy_one() {
    let pool = weighing(4, 10, Rejection::Block);
    let _series = pool.task().weight(1).schedule_with_fixed_delay(MOMENT, MOMENT, || ()).unwrap();
    pool.task().weight(10).wait_for_room(DEADLINE).execute(|| ()).unwrap();
}

#[test]
fn a_task_that_has_waited_for_weight_holds_up_no_other_group_once_its_own_is_in_the_way() {
    let pool = builder(4, 100, Rejection::Block).weight_capacity(10).group_threads(1).group_queue_capacity(1);
    let pool = pool.build().unwrap();
    let heavy = stall_weighing(&pool, 10);
    let _waiting = pool.task().group("a").weight(1).run(|| ()).start();
    let _busy = stall_group(&pool, "a");
    pool.task().group("a").execute(|| ()).unwrap();
    drop(heavy);
    pool.task().group("b").weight(1).wait_for_room(DEADLINE).execute(|| ()).unwrap();
}

#[test]
fn tasks_of_one_key_keep_their_order_when_the_capacity_is_lifted_from_a_pool_without_workers() {
    let (pool, log) = (weighing(2, 10, Rejection::Block), Log::default());
    let _delayed = pool.task().weight(10).schedule(HOUR, || ()).unwrap();
    let calls = [1, 2].map(|n| pool.task().key("k").weight(1).run(log.task(n)).start());
    pool.reconfigure(|s| s.weight_capacity = u64::MAX).unwrap();
    calls.into_iter().rev().for_each(|call| block_on(call).unwrap());
    assert_eq!(log.entries(), [1, 2]);
}

#[test]
fn discard_oldest_evicts_nothing_for_a_task_that_only_one_of_its_capacities_could_take() {
    let pool = builder(1, 100, Rejection::DiscardOldest).weight_capacity(10).group_weight_capacity(6).build().unwrap();
    let busy = stall_weighing(&pool, 6);
    let [older, newer] = [3, 5].map(|weight| pool.task().group("a").weight(weight).submit(|| ()).unwrap());
    drop(busy);
    assert!(matches!((join(older), join(newer)), (Ok(()), Err(TaskError::Discarded))));
}
