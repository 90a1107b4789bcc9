//! A request to cancel reaches the tasks that its task is waiting for.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use threadworks::{InvokeError, PoolHandle, Rejection, RunError, TaskError, TaskSet, ThreadPool, sleep};

use crate::rig::*;
use crate::support::{Counter, Gate};

const CHILDREN: usize = 6;

/// A child that ends only when it is asked to.
fn sleeper(started: &Counter) -> impl FnOnce() + Send + Clone + use<> {
    let started = started.clone();
    move || {
        started.bump();
        assert!(sleep(DEADLINE).is_err(), "no request came");
    }
}

/// Starts sleepers on a pool and waits for them.
type Wait = fn(&PoolHandle, &Counter);

const WAYS_TO_WAIT: [(&str, Wait); 9] = [
    ("join", |pool, started| _ = pool.submit(sleeper(started)).unwrap().join()),
    ("scope", |pool, started| pool.scope(|s| (0..CHILDREN).for_each(|_| s.execute(sleeper(started)).unwrap()))),
    ("scoped join", |pool, started| pool.scope(|s| _ = s.submit(sleeper(started)).unwrap().join())),
    ("invoke_all", |pool, started| _ = pool.invoke_all(vec![sleeper(started); CHILDREN]).unwrap()),
    ("invoke_any", |pool, started| {
        let attempt = |sleeper| {
            move || {
                call(sleeper);
                Ok::<(), ()>(())
            }
        };
        _ = pool.invoke_any(vec![sleeper(started); CHILDREN].into_iter().map(attempt));
    }),
    ("map", |pool, started| pool.map(std::iter::repeat(sleeper(started)), call).for_each(drop)),
    ("unordered map", |pool, started| pool.map(std::iter::repeat(sleeper(started)), call).unordered().for_each(drop)),
    ("set", |pool, started| {
        let mut set: TaskSet<()> = (0..CHILDREN).filter_map(|_| pool.try_submit(sleeper(started)).ok()).collect();
        while set.join_next().is_some() {}
    }),
    ("grandchild", |pool, started| {
        let (own, sleeper) = (pool.clone(), sleeper(started));
        _ = pool.submit(move || own.scope(|s| s.execute(sleeper).unwrap())).unwrap().join();
    }),
];

fn call(task: impl FnOnce()) {
    task();
}

#[test]
fn a_timeout_frees_the_workers_of_a_task_and_of_its_children() {
    for (way, wait) in WAYS_TO_WAIT {
        let ((pool, panics), started) = (reporting(builder(4, 99, Rejection::Abort)), Counter::new());
        let own = pool.handle();
        let parent = pool.task().timeout(MOMENT).submit(move || wait(&own, &started)).unwrap();
        assert!(matches!(join(parent), Err(TaskError::TimedOut)), "{way}");
        assert!(pool.wait_idle_timeout(DEADLINE / 2), "{way}");
        assert_eq!((pool.stats().panicked, panics.entries().len()), (0, 0), "{way}");
    }
}

/// The children run beside the parent, inside it, behind it in the queue, or on a pool that has no room for them all.
#[test]
fn a_stop_from_outside_reaches_the_children_wherever_they_are_and_the_parent_gives_an_error() {
    let places = [(4, 99, true), (1, 99, true), (2, 0, true), (2, 0, false)];
    for ((way, wait), (threads, queue, is_own_pool)) in
        WAYS_TO_WAIT.into_iter().flat_map(|way| places.map(|p| (way, p)))
    {
        let (pool, other, started) = (pool(threads, queue, Rejection::Abort), ThreadPool::single(), Counter::new());
        let (children_pool, count) = (pool.handle(), started.clone());
        let parents_pool = if is_own_pool { &pool } else { &other };
        let parent = parents_pool.submit(move || wait(&children_pool, &count)).unwrap();
        started.wait_for(1);
        assert!(parents_pool.cancel_running(running_task(parents_pool)));
        let case = format!("{way}, {threads} threads, a queue of {queue}, own pool: {is_own_pool}");
        assert!(matches!(join(parent), Err(TaskError::Interrupted)), "{case}");
        assert!(pool.wait_idle_timeout(DEADLINE / 2), "{case}");
        assert_eq!(pool.stats().panicked, 0, "{case}");
    }
}

#[test]
fn a_parent_is_told_of_each_child_that_was_cut_short_or_never_ran() {
    let (parents, children, started) = (ThreadPool::single(), ThreadPool::single(), Counter::new());
    let (pool, tasks) = (children.handle(), vec![sleeper(&started); 3]);
    let parent = parents.submit(move || pool.invoke_all(tasks).unwrap()).unwrap();
    started.wait_for(1);
    parent.cancel();
    let results = join(parent).unwrap();
    assert!(matches!(results[..], [Err(TaskError::Interrupted), Err(TaskError::Cancelled), Err(TaskError::Cancelled)]));
    assert_eq!(started.get(), 1);
}

#[test]
fn a_map_that_its_callers_request_ends_says_so() {
    let pool = ThreadPool::single();
    let own = pool.handle();
    let parent = pool.submit(move || {
        sleep(DEADLINE).unwrap_err();
        own.map(0..10, |n| n).collect::<Vec<_>>()
    });
    let parent = parent.unwrap();
    parent.cancel();
    assert!(matches!(join(parent).unwrap()[..], [Err(RunError::Task(TaskError::Cancelled))]));
}

#[test]
fn every_task_of_a_scope_still_runs_and_finds_the_request() {
    let (parents, children, queued) = (ThreadPool::single(), ThreadPool::single(), Gate::new());
    let (busy, pool, in_scope) = (stall(&children), children.handle(), queued.clone());
    let parent = parents.submit(move || {
        let asked = AtomicUsize::new(0);
        let child = || _ = asked.fetch_add(usize::from(sleep(DEADLINE).is_err()), SeqCst);
        pool.scope(|s| {
            s.execute(child).unwrap();
            in_scope.open();
            sleep(DEADLINE).unwrap_err();
            s.execute(child).unwrap();
        });
        asked.into_inner()
    });
    let parent = parent.unwrap();
    queued.wait();
    parent.cancel();
    drop(busy);
    assert_eq!(join(parent).unwrap(), 2);
}

#[test]
fn a_parent_whose_children_all_finished_gives_its_value() {
    let (parents, children, gate) = (ThreadPool::single(), ThreadPool::single(), Gate::new());
    let (pool, child) = (children.handle(), gate.task());
    let parent = parents.submit(move || pool.submit(child).unwrap().join().is_ok()).unwrap();
    gate.wait_for_arrivals(1);
    parents.shutdown_now();
    eventually("the child is asked too", || children.workers()[0].cancel_requested);
    gate.open();
    assert!(join(parent).unwrap());
}

#[test]
fn a_request_leaves_alone_the_tasks_that_are_not_waited_for() {
    let only_worker = ThreadPool::single();
    let pool = only_worker.handle();
    let parent = only_worker.submit(move || {
        sleep(DEADLINE).unwrap_err();
        let cleanup = pool.submit(|| sleep(MOMENT)).unwrap();
        assert!(cleanup.wait_timeout(Duration::MAX));
        cleanup.join().unwrap()
    });
    let parent = parent.unwrap();
    parent.cancel();
    assert_eq!(join(parent).unwrap(), Ok(()));
}

#[test]
fn a_request_reaches_a_child_that_a_full_pool_has_its_parent_run_but_not_a_later_clean_up() {
    for policy in [Rejection::Block, Rejection::CallerRuns] {
        let (pool, started) = (pool(2, 0, policy), Counter::new());
        let (_busy, own, child) = (stall(&pool), pool.handle(), sleeper(&started));
        let parent = pool.submit(move || {
            let child = own.submit(child).unwrap().join();
            (child, own.submit(|| sleep(MOMENT)).unwrap().join())
        });
        let parent = parent.unwrap();
        started.wait_for(1);
        parent.cancel();
        assert!(matches!(join(parent).unwrap(), (Err(TaskError::Interrupted), Ok(Ok(())))), "{policy}");
    }
}

#[test]
fn a_request_ends_a_batchs_wait_for_room_in_a_pool_that_is_stuck() {
    let batches: [fn(&PoolHandle) -> bool; 3] = [
        |pool| {
            matches!(pool.invoke_all([|| (); 2]).unwrap()[..], [Err(TaskError::Cancelled), Err(TaskError::Cancelled)])
        },
        |pool| matches!(pool.invoke_any([|| Ok::<(), ()>(())]), Err(InvokeError::Task(TaskError::Cancelled))),
        |pool| matches!(pool.map([1], |n| n).collect::<Vec<_>>()[..], [Err(RunError::Task(TaskError::Cancelled))]),
    ];
    for is_cancelled in batches {
        let (parents, stuck) = (ThreadPool::single(), pool(1, 0, Rejection::Abort));
        let (_busy, pool) = (stall(&stuck), stuck.handle());
        let parent = parents.submit(move || is_cancelled(&pool)).unwrap();
        eventually("it waits for room", || stuck.stats().blocked == 1);
        parent.cancel();
        assert!(join(parent).unwrap());
        assert_eq!(stuck.stats().blocked, 0);
    }
}
