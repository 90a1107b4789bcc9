//! Either shutdown against everything that may be under way.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use loom::sync::atomic::AtomicBool;
use threadworks::{PoolHandle, Rejection, RunState};

use crate::kit::{Count, Fate, Latch, Probe, beside, check, check_race, close, close_in_race, fate, threads, warm};

fn submit_against(prestart: usize, shut_down: fn(PoolHandle)) -> Fate {
    let terminations = Count::default();
    let count = terminations.clone();
    let pool = warm(threads(1).core_threads(prestart).on_terminated(move || _ = count.bump()));
    let probe = Probe::default();
    let closer = beside(&pool, shut_down);
    let fate = pool.submit(probe.task()).map_or(Fate::Refused, |handle| fate(handle.join()));
    closer.join();
    assert!(pool.await_termination(Duration::MAX));
    probe.assert_ended(fate);
    assert_eq!((terminations.get(), close(pool).rejected), (1, u64::from(fate == Fate::Refused)));
    fate
}

#[test]
fn a_task_is_refused_or_run_at_shutdown() {
    for prestart in [0, 1] {
        check_race(1, [Fate::Refused, Fate::Ran], move || submit_against(prestart, |pool| pool.shutdown()));
    }
}

#[test]
fn a_task_is_refused_run_or_returned_at_shutdown_now() {
    let stop = |pool: PoolHandle| drop(pool.shutdown_now());
    check_race(1, [Fate::Refused, Fate::Ran], move || submit_against(0, stop));
    check_race(1, [Fate::Refused, Fate::Ran, Fate::Shutdown], move || submit_against(1, stop));
}

#[test]
fn shutdown_now_cuts_a_sleep_short() {
    check(2, || {
        let pool = threads(1).build().unwrap();
        let nap = pool.submit(|| threadworks::sleep(Duration::MAX)).unwrap();
        assert!(pool.shutdown_now().is_empty());
        assert_eq!(fate(nap.join()), Fate::Interrupted);
        close(pool);
    });
}

#[test]
fn termination_waits_for_a_task_on_its_caller() {
    check_race(2, [Fate::Refused, Fate::Ran], || {
        let (latch, probe) = (Latch::default(), Probe::default());
        let pool = threads(1).queue_capacity(0).rejection(Rejection::CallerRuns).build().unwrap();
        pool.execute(latch.waiter()).unwrap();
        let task = probe.task();
        let caller = beside(&pool, |pool| pool.execute(task).map_or(Fate::Refused, |()| Fate::Ran));
        pool.shutdown();
        latch.open();
        let at_termination = close_in_race(pool).completed;
        let fate = caller.join();
        probe.assert_ended(fate);
        assert_eq!(at_termination, 1 + u64::from(fate == Fate::Ran));
        fate
    });
}

#[test]
fn every_waiter_sees_every_thread_gone() {
    check(2, || {
        let gone = Count::default();
        let count = gone.clone();
        let factory = move |worker: threadworks::Worker| {
            let (exit, step) = (count.on_drop(), AtomicBool::new(false));
            Ok(loom::thread::spawn(move || {
                let _exit = exit;
                worker.run();
                // One more step, at which loom may hold the thread back.
                step.store(true, Relaxed);
            }))
        };
        let pool = threads(1).thread_factory(factory).build().unwrap();
        pool.prestart_core_threads();
        pool.shutdown();
        let wait = move |pool: PoolHandle| assert!(pool.await_termination(Duration::MAX) && gone.get() == 1);
        let other = beside(&pool, wait.clone());
        wait(pool.handle());
        other.join();
    });
}

#[test]
fn whoever_sees_terminated_sees_what_the_hook_did() {
    check_race(3, [false, true], || {
        let written = Arc::new(AtomicBool::new(false));
        let write = Arc::clone(&written);
        let pool = threads(1).on_terminated(move || write.store(true, Relaxed)).build().unwrap();
        let reader = beside(&pool, move |pool| {
            let terminated = pool.state() == RunState::Terminated;
            assert!(!terminated || written.load(Relaxed));
            terminated
        });
        pool.shutdown();
        reader.join()
    });
}

#[test]
fn a_stream_of_tasks_is_run_or_returned_at_shutdown_now() {
    check_race(2, [0, 1, 2], || {
        let (pool, probes) = (threads(1).build().unwrap(), [(); 3].map(|()| Probe::default()));
        probes.iter().for_each(|probe| pool.execute(probe.task()).unwrap());
        let returned = pool.shutdown_now().len();
        assert_eq!(close(pool).returned, returned as u64);
        let (ran, rest) = probes.split_at(probes.len() - returned);
        ran.iter().for_each(|probe| probe.assert_ended(Fate::Ran));
        rest.iter().for_each(|probe| probe.assert_ended(Fate::Shutdown));
        returned
    });
}

#[test]
fn a_drop_runs_what_a_task_submits_meanwhile() {
    for workers in [1, 2] {
        check(3 - workers, move || {
            let (pool, probe) = (warm(threads(workers)), Probe::default());
            let (own, grandchild) = (pool.handle(), probe.task());
            pool.execute(move || own.clone().execute(move || own.execute(grandchild).unwrap()).unwrap()).unwrap();
            assert_eq!(close_in_race(pool).completed, 3);
            probe.assert_ended(Fate::Ran);
        });
    }
}

#[test]
fn a_drop_runs_or_refuses_what_another_thread_submits_beside_a_task_that_submits() {
    check_race(1, [Fate::Refused, Fate::Ran], || {
        let (pool, [child, outsiders]) = (warm(threads(1)), [(); 2].map(|()| Probe::default()));
        let (own, task, outsiders_task) = (pool.handle(), child.task(), outsiders.task());
        pool.execute(move || own.execute(task).unwrap()).unwrap();
        let outsider = beside(&pool, |pool| pool.execute(outsiders_task).map_or(Fate::Refused, |()| Fate::Ran));
        close_in_race(pool);
        let fate = outsider.join();
        child.assert_ended(Fate::Ran);
        outsiders.assert_ended(fate);
        fate
    });
}

#[test]
fn a_shutdown_during_a_drop_runs_or_refuses_what_a_task_submits() {
    check_race(1, [0, 1], || {
        let (pool, probe) = (warm(threads(1)), Probe::default());
        let (own, task) = (pool.handle(), probe.task());
        pool.execute(move || _ = own.execute(task)).unwrap();
        let closer = beside(&pool, |pool| pool.shutdown());
        let refused = close_in_race(pool).rejected;
        closer.join();
        probe.assert_ended(if refused == 1 { Fate::Refused } else { Fate::Ran });
        refused
    });
}
