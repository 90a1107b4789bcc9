//! Threads that fail to start.

use std::io;

use loom::thread;
use threadworks::{PoolHandle, RejectReason, ThreadPool, Worker};

use crate::kit::{Count, beside, check, check_race, close, close_in_race, threads};

type Failure = fn(Worker) -> io::Result<thread::JoinHandle<()>>;

const ERROR: Failure = |_| Err(io::Error::other("no thread"));
const DROPPED: Failure = |worker| Ok(thread::spawn(move || drop(worker)));

/// A pool whose first `failures` threads fail.
fn failing_pool(size: usize, failures: usize, fail: Failure) -> ThreadPool {
    let tries = Count::default();
    let start =
        move |worker: Worker| if tries.bump() < failures { fail(worker) } else { Ok(thread::spawn(|| worker.run())) };
    threads(size).thread_factory(start).build().unwrap()
}

/// Two submitters each wait for their task, if it is accepted. Returns how many were.
fn submit_twice(pool: ThreadPool) -> u64 {
    let submit = |pool: PoolHandle| match pool.submit(|| ()) {
        Ok(task) => task.join().unwrap(),
        Err(rejected) => assert_eq!(rejected.reason(), RejectReason::SpawnFailed),
    };
    let second = beside(&pool, submit);
    submit(pool.handle());
    second.join();
    let stats = close(pool);
    assert_eq!(stats.completed + stats.rejected, 2);
    stats.completed
}

#[test]
fn the_submitter_behind_a_failed_start_starts_a_thread_of_its_own() {
    // The first is accepted as well if the second's worker is there by the time that it looks again.
    check_race(1, [1, 2], || submit_twice(failing_pool(1, 1, ERROR)));
    check_race(1, [1, 2], || submit_twice(failing_pool(1, 1, DROPPED)));
}

#[test]
fn no_task_is_accepted_while_every_start_fails() {
    for size in [1, 2] {
        check_race(4, [0], move || submit_twice(failing_pool(size, 2, ERROR)));
    }
}

#[test]
fn a_start_that_fails_after_a_shutdown_ends_the_pool() {
    check(2, || {
        let pool = failing_pool(1, 1, DROPPED);
        let submitter = beside(&pool, |pool| pool.execute(|| ()).is_err());
        assert_eq!(close_in_race(pool).accepted, 0);
        assert!(submitter.join());
    });
}

#[test]
fn a_task_is_cancelled_or_starts_as_its_worker_leaves_the_start_hook() {
    check_race(2, [false, true], || {
        let pool = threads(1).on_thread_start(|| ()).build().unwrap();
        let task = pool.submit(|| ()).unwrap();
        let cancelled = task.cancel();
        assert_eq!(task.join().is_err(), cancelled);
        close(pool);
        cancelled
    });
}
