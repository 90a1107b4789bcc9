//! Sequences at which thread pools tend to go wrong.

use std::{io, sync::mpsc, thread, time::Duration};
use threadworks::{PoolHandle, RejectReason, Rejection, ThreadPool};

use crate::{sized, stuck, support::*};

#[test]
fn a_task_that_meets_an_expiring_worker_runs() {
    let pool = sized(0, 1, 1).keep_alive(Duration::from_micros(200)).build().unwrap();
    for n in 0..2000 {
        assert!(pool.submit(|| ()).unwrap().wait_timeout(DEADLINE));
        thread::sleep(Duration::from_micros(100 + n % 150));
    }
}

#[test]
fn tasks_join_their_children_twenty_deep() {
    fn descend(pool: PoolHandle, left: u32) -> u32 {
        if left == 0 { 0 } else { 1 + pool.handle().submit(move || descend(pool, left - 1)).unwrap().join().unwrap() }
    }
    assert_eq!(watchdog(|| descend(ThreadPool::fixed(2).handle(), 20)), 20);
}

#[test]
fn a_task_may_drop_its_own_pool() {
    let pool = ThreadPool::fixed(2);
    let handle = pool.handle();
    let task = handle.submit(move || drop(pool)).unwrap();
    assert!(task.wait_timeout(DEADLINE) && handle.await_termination(DEADLINE));
    task.join().unwrap();
}

#[test]
fn a_failing_factory_refuses_only_when_no_worker_lives() {
    let calls = Counter::new();
    let builder = sized(2, 2, 1).thread_factory(move |worker| match calls.bump() {
        1 => thread::Builder::new().spawn(|| worker.run()),
        _ => Err(io::Error::other("no threads")),
    });
    let pool = builder.build().unwrap();
    let refused = pool.submit(|| 7).unwrap_err();
    assert_eq!((refused.reason(), refused.into_inner()()), (RejectReason::SpawnFailed, 7));
    let [a, b] = [(); 2].map(|()| pool.submit(|| thread::current().id()).unwrap().join().unwrap());
    assert_eq!(a, b);
}

#[test]
fn each_hook_panic_is_reported_once() {
    let (report, reports) = mpsc::channel();
    let pool = sized(1, 1, 0)
        .on_thread_start(|| panic!("a"))
        .before_task(|_| panic!("b"))
        .after_task(|_, _| panic!("c"))
        .on_thread_stop(|| panic!("d"))
        .on_terminated(|| panic!("e"))
        .on_panic(move |panic| report.send(panic.message().to_owned()).unwrap())
        .build()
        .unwrap();
    assert!(pool.submit(|| panic!("task")).unwrap().join().is_err());
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
    drop(pool);
    assert_eq!(reports.try_iter().collect::<String>(), "abcbcde");
}

#[test]
fn a_change_applies_whole_or_not_at_all() {
    let pool = sized(2, 4, 0).build().unwrap();
    let results =
        [(8, 16), (1, 1), (8, 4)].map(|to| pool.reconfigure(|s| (s.core_threads, s.max_threads) = to).is_ok());
    assert_eq!(results, [true, true, false]);
    assert_eq!((pool.settings().core_threads, pool.settings().max_threads, pool.changes_since(0).len()), (1, 1, 2));
}

#[test]
fn lowering_the_capacity_drops_nothing() {
    let (pool, gate) = stuck(10, Rejection::Abort);
    (0..10).for_each(|_| pool.execute(|| ()).unwrap());
    pool.reconfigure(|s| s.queue_capacity = 3).unwrap();
    assert!(pool.execute(|| ()).is_err());
    gate.open();
    pool.wait_idle();
    assert_eq!(pool.stats().completed, 11);
}
