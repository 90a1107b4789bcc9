//! A task does not wait for a worker that nobody is going to start.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::time::Duration;
use std::{io, thread};

use threadworks::{Builder, Growth, Worker};

use crate::rig::*;
use crate::support::{Counter, Gate};

/// Four tasks fall due while only `spared` threads can be started. Once the outage is over, all four must be running.
fn assert_due_tasks_get_workers_after_an_outage(builder: Builder, spared: usize) {
    let (is_over, tries, gate) = (Arc::new(AtomicBool::new(false)), Counter::new(), Gate::new());
    let (factory_works, factory_tries) = (Arc::clone(&is_over), tries.clone());
    let factory = move |worker: Worker| {
        if factory_tries.bump() < spared || factory_works.load(SeqCst) {
            thread::Builder::new().spawn(move || worker.run())
        } else {
            Err(io::Error::other("out of threads"))
        }
    };
    let pool = builder.thread_factory(factory).build().unwrap();
    for _ in 0..4 {
        pool.schedule(MOMENT, gate.task()).unwrap();
    }
    soon("the starts are retried", || tries.get() > 5);
    is_over.store(true, SeqCst);
    soon("every task has a worker", || pool.stats().active == 4);
    gate.open();
}

#[test]
fn due_tasks_get_their_workers_after_an_outage() {
    for spared in [0, 1] {
        assert_due_tasks_get_workers_after_an_outage(sized(4, 4, 8), spared);
        assert_due_tasks_get_workers_after_an_outage(sized(1, 4, 0), spared);
        assert_due_tasks_get_workers_after_an_outage(sized(1, 4, 8).growth(Growth::ThreadsFirst), spared);
    }
}

#[test]
fn a_newcomer_gets_the_worker_that_was_started_for_a_future_that_gives_up() {
    let pool = sized(1, 1, 0).build().unwrap();
    let busy = hold(&pool, 1);
    let mut blocked = pool.run(|| ());
    assert!(Pin::new(&mut blocked).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    pool.reconfigure(|s| (s.core_threads, s.max_threads, s.queue_capacity) = (2, 2, 4)).unwrap();
    let newcomer = pool.submit(|| 7).unwrap();
    drop(blocked);
    assert_eq!(outcome(newcomer).unwrap(), 7);
    busy.open();
}

/// Whoever finds a task due starts its worker, and that may be the thread that is about to park in `wait_idle`.
#[test]
fn wait_idle_returns_although_the_thread_factory_has_used_up_its_unpark() {
    for _ in 0..20 {
        let factory = |worker: Worker| {
            thread::park_timeout(Duration::from_millis(10));
            thread::Builder::new().spawn(move || worker.run())
        };
        let pool = sized(2, 2, 8).thread_factory(factory).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        let handle = pool.handle();
        returns("wait_idle", move || {
            let task = handle.schedule(Duration::ZERO, || ()).unwrap();
            handle.wait_idle();
            task.join().unwrap();
        });
    }
}

#[test]
fn due_tasks_of_one_key_count_as_scheduled_while_no_worker_can_be_started() {
    let pool = sized(1, 1, 8).thread_factory(|_| Err(io::Error::other("no threads"))).build().unwrap();
    let _tasks = [(); 2].map(|()| pool.task().key("account").schedule(Duration::ZERO, || ()).unwrap());
    assert!(!pool.wait_idle_timeout(Duration::ZERO));
    soon("both count as scheduled", || pool.stats().scheduled == 2);
    pool.shutdown_now();
}
