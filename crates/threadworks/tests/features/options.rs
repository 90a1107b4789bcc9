//! Names, priorities and the bound on waiting for room.

use std::thread;
use std::time::{Duration, Instant};

use threadworks::{Order, RejectReason, Rejection, TaskError, ThreadPool};

use crate::rig::*;

#[test]
fn hooks_see_the_name_and_priority_of_their_own_task_only() {
    let seen = Log::default();
    let log = seen.clone();
    let hooked =
        ThreadPool::builder().before_task(move |task| log.push((task.name().map(String::from), task.priority())));
    let pool = hooked.threads(1).build().unwrap();
    pool.task().name("render").priority(5).execute(|| ()).unwrap();
    pool.execute(|| ()).unwrap();
    pool.wait_idle();
    assert_eq!(seen.entries(), [(Some("render".to_owned()), 5), (None, 0)]);
}

#[test]
fn a_worker_shows_a_name_while_its_task_runs() {
    let pool = ThreadPool::single();
    let busy = stall_with(|task| pool.task().name("render").execute(task).unwrap());
    assert_eq!(pool.workers()[0].task.as_deref(), Some("render"));
    drop(busy);
    pool.wait_idle();
    assert_eq!(pool.workers()[0].task, None);
}

#[test]
fn a_long_name_is_cut_between_characters() {
    let pool = ThreadPool::single();
    let _busy = stall(&pool);
    pool.task().name("語".repeat(1000)).execute(|| ()).unwrap();
    assert_eq!(pool.shutdown_now()[0].name(), Some(&*"語".repeat(85)));
}

#[test]
fn a_task_with_options_meets_each_policy_as_a_plain_one_does() {
    for policy in POLICIES.into_iter().filter(|&policy| policy != Rejection::Block) {
        let pool = pool(1, 1, policy);
        let busy = stall(&pool);
        let here = || thread::current().id();
        let queued = pool.submit(here).unwrap();
        let late = pool.task().name("late").priority(9).expire_after(HOUR).submit(here);
        drop(busy);
        match (policy, join(queued), late.map(join)) {
            (Rejection::Abort, Ok(_), Err(refused)) => assert_eq!(refused.into_inner()(), here()),
            (Rejection::CallerRuns | Rejection::Custom, Ok(_), Ok(Ok(thread))) => assert_eq!(thread, here()),
            (Rejection::Discard, Ok(_), Ok(Err(TaskError::Discarded))) => {}
            (Rejection::DiscardOldest, Err(TaskError::Discarded), Ok(Ok(thread))) => assert_ne!(thread, here()),
            other => panic!("{other:?}"),
        }
        assert_ledger_balances(&pool);
    }
}

fn start_order(order: Order, policy: Rejection, queue: usize, priorities: &[i32]) -> Vec<usize> {
    let (pool, log) = (builder(1, queue, policy).order(order).build().unwrap(), Log::default());
    let busy = stall(&pool);
    for (n, &priority) in priorities.iter().enumerate() {
        pool.task().priority(priority).execute(log.task(n)).unwrap();
    }
    drop(busy);
    assert_ledger_balances(&pool);
    log.entries()
}

#[test]
fn higher_priorities_start_first_and_ties_in_order_of_arrival() {
    for policy in POLICIES {
        assert_eq!(start_order(Order::Priority, policy, 6, &[0, i32::MIN, 5, i32::MAX, 5, 0]), [3, 2, 4, 0, 5, 1]);
    }
}

#[test]
fn a_fifo_queue_ignores_priorities() {
    assert_eq!(start_order(Order::Fifo, Rejection::Abort, 3, &[1, 3, 2]), [0, 1, 2]);
}

#[test]
fn eviction_takes_the_oldest_of_the_lowest_priority() {
    assert_eq!(start_order(Order::Priority, Rejection::DiscardOldest, 3, &[5, 1, 1, 3]), [0, 3, 2]);
}

#[test]
fn a_wait_for_room_ends_in_a_refusal_under_every_policy() {
    for policy in POLICIES {
        let pool = pool(1, 1, policy);
        let _busy = stall(&pool);
        let queued = pool.submit(|| 0).unwrap();
        for wait in [Duration::ZERO, MOMENT] {
            let start = Instant::now();
            let refused = pool.task().wait_for_room(wait).submit(|| 7).unwrap_err();
            assert!(start.elapsed() >= wait, "{policy}");
            assert_eq!((refused.reason(), refused.into_inner()()), (RejectReason::Saturated, 7), "{policy}");
        }
        assert!(!queued.is_finished(), "{policy}");
        assert_eq!((pool.stats().rejected, pool.stats().saturated), (2, 2), "{policy}");
    }
}

#[test]
fn a_wait_for_room_ends_when_room_comes_or_the_pool_shuts_down() {
    for policy in POLICIES {
        let pool = pool(1, 0, policy);
        let wait = || pool.task().wait_for_room(Duration::MAX).submit(|| 7).map_err(|no| no.reason());
        thread::scope(|threads| {
            let (busy, waiter) = (stall(&pool), threads.spawn(wait));
            eventually("the first waits", || pool.stats().saturated == 1);
            drop(busy);
            assert_eq!(join(waiter.join().unwrap().unwrap()).unwrap(), 7);

            let (_busy, waiter) = (stall(&pool), threads.spawn(wait));
            eventually("the second waits", || pool.stats().saturated == 2);
            pool.shutdown();
            assert_eq!(waiter.join().unwrap().unwrap_err(), RejectReason::Shutdown);
        });
    }
}

#[test]
fn the_try_forms_never_wait() {
    for policy in POLICIES {
        let pool = pool(1, 0, policy);
        let _busy = stall(&pool);
        let patient = || pool.task().wait_for_room(HOUR);
        assert_eq!(patient().try_execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
        assert_eq!(patient().try_submit(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    }
}

#[test]
fn after_a_shutdown_every_option_is_refused_under_every_policy() {
    for policy in POLICIES {
        let pool = pool(1, 1, policy);
        pool.shutdown();
        let task = || pool.task();
        for task in [task().name("a"), task().key(1), task().expire_after(HOUR), task().wait_for_room(HOUR)] {
            assert_eq!(task.execute(|| ()).unwrap_err().reason(), RejectReason::Shutdown);
        }
        assert!(pool.await_termination(DEADLINE));
    }
}

/// Debug builds check the pool's invariants at the end of each of the observer's calls.
#[test]
fn tasks_with_priorities_all_run_while_an_observer_looks_into_the_queue() {
    let builder = builder(1, 64, Rejection::Block).order(Order::Priority).group_threads(1).timing(true);
    let pool = builder.build().unwrap();
    std::thread::scope(|scope| {
        let submitter = scope.spawn(|| {
            for _ in 0..2000 {
                let tasks: Vec<_> = (0..8).map(|n| pool.task().priority(n).submit(|| ()).unwrap()).collect();
                tasks.into_iter().for_each(|task| join(task).unwrap());
            }
        });
        while !submitter.is_finished() {
            pool.timings();
        }
    });
    assert_eq!(pool.timings().all.run.count(), 16_000);
}

#[test]
fn hooks_see_a_tasks_group_and_how_long_it_waited_with_timing_off() {
    let log = Log::default();
    let (before, after) = (log.clone(), log.clone());
    let hooked = ThreadPool::builder()
        .before_task(move |task| before.push((task.group(), task.waited())))
        .after_task(move |task, _| after.push((task.group(), task.waited())));
    let (pool, began) = (hooked.threads(1).build().unwrap(), std::time::Instant::now());
    let busy = stall(&pool);
    pool.task().group(("eu", 7)).execute(|| ()).unwrap();
    std::thread::sleep(2 * MOMENT);
    drop(busy);
    pool.wait_idle();
    let [(None, _), _, (Some(group), waited), (_, told_after)] = &log.entries()[..] else {
        panic!("{:?}", log.entries())
    };
    assert_eq!((group.as_str(), waited), ("eu/7", told_after));
    assert!((MOMENT..began.elapsed()).contains(waited), "{waited:?}");
    assert_eq!(pool.timings().all.run.count(), 0);
}
