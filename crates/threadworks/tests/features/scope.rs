//! A scope ends only when nothing that borrows is left.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{mem, thread};

use threadworks::{PoolHandle, RejectReason, Rejection, Scope, TaskError, ThreadPool};

use crate::rig::*;

fn holding(drops: &AtomicUsize) -> impl FnOnce() + Send {
    let capture = SlowDrop(drops);
    move || drop(capture)
}

#[test]
fn tasks_write_to_borrowed_data_and_wait_for_room_under_any_policy() {
    for policy in POLICIES {
        let mut numbers = [1; 200];
        pool(2, 2, policy).scope(|s| numbers.iter_mut().for_each(|n| s.execute(|| *n += 1).unwrap()));
        assert_eq!(numbers, [2; 200]);
    }
}

#[test]
fn a_panic_in_the_body_waits_for_every_task() {
    let (pool, drops) = (ThreadPool::single(), AtomicUsize::new(0));
    let message = panic_of(|| {
        pool.scope(|s| {
            (0..3).for_each(|_| s.execute(holding(&drops)).unwrap());
            panic!("body");
        })
    });
    assert_eq!((&*message, drops.load(SeqCst)), ("body", 3));
}

#[test]
fn results_are_dropped_whether_their_handles_are_forgotten_or_dropped() {
    let (pool, drops) = (ThreadPool::fixed(2), AtomicUsize::new(0));
    pool.scope(|s| {
        mem::forget(s.submit(|| SlowDrop(&drops)).unwrap());
        drop(s.submit(|| SlowDrop(&drops)).unwrap());
    });
    assert_eq!(drops.load(SeqCst), 2);
}

#[test]
fn a_task_that_a_result_submits_as_it_is_dropped_is_waited_for() {
    struct Parting<'scope, 'env>(&'scope Scope<'scope, 'env>, &'env AtomicUsize);
    impl Drop for Parting<'_, '_> {
        fn drop(&mut self) {
            self.0.execute(holding(self.1)).unwrap();
        }
    }
    let (pool, drops) = (ThreadPool::single(), AtomicUsize::new(0));
    pool.scope(|s| mem::forget(s.submit(|| Parting(s, &drops)).unwrap()));
    assert_eq!(drops.load(SeqCst), 1);
}

#[test]
fn a_task_may_submit_more_and_join_a_sibling_after_the_body_has_returned() {
    let (pool, drops) = (ThreadPool::fixed(2), AtomicUsize::new(0));
    pool.scope(|s| {
        let sibling = s.submit(|| SlowDrop(&drops)).unwrap();
        s.execute(|| {
            thread::sleep(MOMENT);
            drop(sibling.join().unwrap());
            s.execute(holding(&drops)).unwrap();
        })
        .unwrap();
    });
    assert_eq!(drops.load(SeqCst), 2);
}

#[test]
fn shutdown_now_drops_scoped_tasks_and_the_scope_says_so() {
    let (pool, drops) = (ThreadPool::single(), AtomicUsize::new(0));
    let _busy = stall(&pool);
    thread::scope(|threads| {
        let stopper = threads.spawn(|| {
            eventually("all are queued", || pool.stats().queued == 3);
            pool.shutdown_now().len()
        });
        let message = panic_of(|| pool.scope(|s| (0..3).for_each(|_| s.execute(holding(&drops)).unwrap())));
        assert_eq!(drops.load(SeqCst), 3);
        assert!(message.contains("3 of") && message.contains("shut down"), "{message}");
        assert_eq!(stopper.join().unwrap(), 0);
    });
}

#[test]
fn a_task_evicted_by_another_thread_is_dropped_before_the_scope_ends() {
    let (pool, drops) = (pool(1, 1, Rejection::DiscardOldest), AtomicUsize::new(0));
    let _busy = stall(&pool);
    thread::scope(|threads| {
        threads.spawn(|| {
            eventually("it is queued", || pool.stats().queued == 1);
            pool.execute(|| ()).unwrap();
        });
        let message = panic_of(|| pool.scope(|s| s.execute(holding(&drops)).unwrap()));
        assert_eq!(drops.load(SeqCst), 1);
        assert!(message.contains("discarded"), "{message}");
    });
}

#[test]
fn a_refused_task_is_dropped_and_never_offered_to_a_handler() {
    for policy in [Rejection::Abort, Rejection::Custom] {
        let pool = builder(1, 0, policy).on_rejected(|_, offer| mem::forget(offer.take())).rejection(policy);
        let (pool, drops) = (pool.build().unwrap(), AtomicUsize::new(0));
        let _busy = stall(&pool);
        let refused = pool.scope(|s| s.task().wait_for_room(MOMENT).execute(holding(&drops))).unwrap_err();
        assert_eq!((refused.reason(), drops.load(SeqCst), pool.stats().diverted), (RejectReason::Saturated, 1, 0));
    }
}

#[test]
fn a_failure_that_a_handle_reports_does_not_fail_the_scope() {
    let (pool, panics) = reporting(builder(1, 2, Rejection::DiscardOldest));
    pool.scope(|s| {
        assert!(matches!(s.submit(|| panic!("seen")).unwrap().join(), Err(TaskError::Panicked(_))));
        let _busy = stall(&pool);
        let (evicted, queued) = (s.submit(|| ()).unwrap(), s.submit(|| ()).unwrap());
        pool.execute(|| ()).unwrap();
        assert!(matches!(evicted.join(), Err(TaskError::Discarded)));
        assert!(queued.cancel());
    });
    assert_eq!(panics.entries(), [""; 0]);
}

#[test]
fn each_unseen_panic_is_resumed_or_reported_once() {
    let (pool, panics) = reporting(builder(2, 9, Rejection::Abort));
    let resumed = panic_of(|| {
        pool.scope(|s| {
            s.execute(|| panic!("a")).unwrap();
            mem::forget(s.submit(|| panic!("b")).unwrap());
            let finished = s.submit(|| panic!("c")).unwrap();
            assert!(finished.wait_timeout(DEADLINE));
        })
    });
    let mut all = panics.entries();
    all.push(resumed);
    all.sort();
    assert_eq!(all, ["a", "b", "c"]);
}

#[test]
fn a_result_whose_destructor_panics_does_not_cut_the_scope_short() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("bomb");
        }
    }
    let ((pool, panics), drops) = (reporting(builder(1, 9, Rejection::Abort)), AtomicUsize::new(0));
    pool.scope(|s| {
        mem::forget(s.submit(|| Bomb).unwrap());
        mem::forget(s.submit(|| SlowDrop(&drops)).unwrap());
    });
    assert_eq!((panics.entries(), drops.load(SeqCst)), (vec!["bomb".to_owned()], 1));
}

#[test]
fn scopes_nest_inside_tasks_on_any_number_of_workers() {
    fn sum(pool: &PoolHandle, numbers: &[u32]) -> u32 {
        if let [only] = numbers {
            return *only;
        }
        let (mut sums, halves) = ([0; 2], numbers.chunks(numbers.len() / 2));
        pool.scope(|s| {
            sums.iter_mut().zip(halves).for_each(|(out, half)| s.execute(|| *out = sum(pool, half)).unwrap())
        });
        sums[0] + sums[1]
    }
    for (threads, queue) in [(1, 0), (1, 99), (2, 1), (3, 99)] {
        let pool = pool(threads, queue, Rejection::Block);
        let inside = pool.handle();
        assert_eq!(join(pool.submit(move || sum(&inside, &[1; 64])).unwrap()).unwrap(), 64);
        assert_ledger_balances(&pool);
    }
}

#[test]
fn a_scope_walks_a_tree_that_is_far_wider_than_the_queue() {
    fn walk<'scope>(scope: &'scope Scope<'scope, '_>, seen: &'scope AtomicUsize, depth: u32) {
        seen.fetch_add(1, SeqCst);
        for _ in 0..if depth > 0 { 30 } else { 0 } {
            _ = scope.execute(move || walk(scope, seen, depth - 1));
        }
    }
    let (pool, seen) = (ThreadPool::builder().threads(4).build().unwrap(), AtomicUsize::new(0));
    pool.scope(|s| walk(s, &seen, 3));
    assert_eq!(seen.load(SeqCst), 1 + 30 + 900 + 27_000);
}

#[test]
fn a_worker_whose_scope_has_more_keyed_tasks_than_there_is_room_for_loses_none() {
    let pool = pool(2, 4, Rejection::Abort);
    let (own, log) = (pool.handle(), Log::default());
    let tasks: Vec<_> = (0..200).map(|n| log.task(n)).collect();
    let parent =
        pool.submit(move || own.scope(|s| tasks.into_iter().try_for_each(|task| s.task().key(1).execute(task))));
    join(parent.unwrap()).unwrap().unwrap();
    assert!(log.entries().into_iter().eq(0..200));
}
