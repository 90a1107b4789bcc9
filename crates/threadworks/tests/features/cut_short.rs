//! Work that was cut short never looks whole, and never harms the next task.

use std::cell::Cell;
use std::convert::Infallible;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;

use pollster::block_on;
use threadworks::{
    CancelGuard, Executor, Rejection, RunError, TaskError, TaskSet, ThreadPool, is_cancelled, on_cancel, sleep,
};

use crate::rig::*;
use crate::support::{Counter, DropCounter, Gate};

/// Each way in which a task sees a request. It opens the gate once it is ready for one, and returns when it has seen it.
const WAYS_TO_SEE: [fn(&Gate); 4] = [
    |ready| {
        ready.open();
        eventually("the task is asked to cancel", is_cancelled);
    },
    |ready| {
        ready.open();
        sleep(DEADLINE).unwrap_err();
    },
    |ready| drop(wait_for_callback(ready)),
    |ready| KEPT_GUARD.set(Some(wait_for_callback(ready))),
];

thread_local!(static KEPT_GUARD: Cell<Option<CancelGuard>> = const { Cell::new(None) });

fn wait_for_callback(ready: &Gate) -> CancelGuard {
    let (interrupt, blocking_call) = mpsc::channel();
    let guard = on_cancel(move || interrupt.send(()));
    ready.open();
    blocking_call.recv_timeout(DEADLINE).unwrap();
    guard
}

#[test]
#[cfg_attr(windows, ignore = "`shutdown` wakes no read on Windows")]
fn half_a_reply_is_a_timeout() {
    let (pool, server) = (ThreadPool::single(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut socket = TcpStream::connect(server.local_addr().unwrap()).unwrap();
    let (mut stalled, same_socket) = (server.accept().unwrap().0, socket.try_clone().unwrap());
    stalled.write_all(b"balance=10").unwrap();
    let reply = pool.task().timeout(MOMENT).run(move || {
        let (_guard, mut reply) = (on_cancel(move || same_socket.shutdown(Shutdown::Both)), String::new());
        socket.read_to_string(&mut reply).map(|_| reply)
    });
    assert!(matches!(block_on(reply), Err(RunError::Task(TaskError::TimedOut))));
    assert!(pool.wait_idle_timeout(DEADLINE));
}

#[test]
fn every_kind_of_wait_ends_at_the_timeout_while_the_task_goes_on() {
    let (pool, gate, values) = (ThreadPool::fixed(4), Gate::new(), DropCounter::new());
    let stuck = || {
        let (wait, values) = (gate.task(), values.clone());
        move || {
            wait();
            values.token()
        }
    };
    let timed = || pool.task().timeout(MOMENT);
    assert!(matches!(timed().submit(stuck()).unwrap().join(), Err(TaskError::TimedOut)));
    assert!(matches!(block_on(timed().submit(stuck()).unwrap()), Err(TaskError::TimedOut)));
    assert!(matches!(block_on(timed().run(stuck())), Err(RunError::Task(TaskError::TimedOut))));
    let mut set = TaskSet::from_iter([timed().submit(stuck()).unwrap()]);
    assert!(matches!(set.join_next(), Some(Err(TaskError::TimedOut))));
    assert_eq!((pool.stats().active, pool.stats().timed_out, pool.stats().completed), (4, 4, 0));

    gate.open();
    assert_ledger_balances(&pool);
    assert_eq!((pool.stats().completed, values.dropped()), (4, 4));
}

#[test]
fn a_task_that_has_timed_out_keeps_its_key_and_its_late_panic_is_reported() {
    let ((pool, panics), gate) = (reporting(builder(2, 9, Rejection::Abort)), Gate::new());
    let wait = gate.task();
    let first = pool.task().key(1).timeout(MOMENT).submit(move || {
        wait();
        panic!("late");
    });
    assert!(matches!(join(first.unwrap()), Err(TaskError::TimedOut)));
    let second = pool.task().key(1).submit(|| ()).unwrap();
    assert_eq!(pool.stats().queued, 1);
    gate.open();
    join(second).unwrap();
    assert_eq!(panics.entries(), ["late"]);
}

#[test]
fn a_worker_leaves_a_child_with_a_timeout_to_a_free_worker() {
    for _ in 0..20 {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        pool.prestart_core_threads();
        let (own, child) = (pool.handle(), gate.task());
        let parent = pool.submit(move || own.task().timeout(MOMENT / 10).submit(child).unwrap().join());
        assert!(matches!(join(parent.unwrap()), Ok(Err(TaskError::TimedOut))));
        gate.open();
    }
}

#[test]
fn the_only_worker_runs_a_child_with_a_timeout_itself() {
    let pool = ThreadPool::single();
    let own = pool.handle();
    let parent = pool.submit(move || own.task().timeout(MOMENT).submit(|| sleep(HOUR)).unwrap().join());
    assert!(matches!(join(parent.unwrap()), Ok(Err(TaskError::TimedOut))));
}

#[test]
fn a_scope_waits_for_a_task_that_has_timed_out() {
    let (pool, gate, has_ended) = (ThreadPool::single(), Gate::new(), AtomicBool::new(false));
    pool.scope(|s| {
        let task = s.task().timeout(MOMENT).submit(|| {
            gate.wait();
            thread::sleep(MOMENT);
            has_ended.store(true, SeqCst);
        });
        assert!(matches!(task.unwrap().join(), Err(TaskError::TimedOut)));
        gate.open();
    });
    assert!(has_ended.load(SeqCst));
}

#[test]
fn a_scope_panics_for_a_task_that_stopped_early_and_not_for_one_that_was_only_late() {
    let pool = ThreadPool::single();
    let message = panic_of(|| pool.scope(|s| s.task().timeout(MOMENT).execute(|| _ = sleep(HOUR)).unwrap()));
    assert_eq!(message, "1 of a scope's tasks stopped early; the first: the task timed out");

    let late = || eventually("it times out", || pool.stats().timed_out == 2);
    pool.scope(|s| s.task().timeout(MOMENT).execute(late).unwrap());
}

#[test]
fn a_task_that_saw_a_stop_from_outside_gives_an_error_and_its_value_is_dropped() {
    for (see, is_shutdown) in WAYS_TO_SEE.into_iter().flat_map(|see| [(see, false), (see, true)]) {
        let (pool, ready, values) = (ThreadPool::single(), Gate::new(), DropCounter::new());
        let (for_task, value) = (ready.clone(), values.token());
        let task = pool.submit(move || {
            see(&for_task);
            value
        });
        ready.wait();
        if is_shutdown {
            pool.shutdown_now();
        } else {
            pool.cancel_running(running_task(&pool));
        }
        assert!(matches!(join(task.unwrap()), Err(TaskError::Interrupted)));
        assert_eq!((values.dropped(), pool.stats().completed), (1, 1));
    }
}

#[test]
fn a_task_that_its_own_handle_cancelled_gives_what_it_returns() {
    for see in WAYS_TO_SEE {
        let (pool, ready) = (ThreadPool::single(), Gate::new());
        let for_task = ready.clone();
        let task = pool.submit(move || see(&for_task)).unwrap();
        ready.wait();
        task.cancel();
        join(task).unwrap();
    }
}

#[test]
fn a_task_that_never_saw_the_stop_gives_its_value_whatever_a_hook_saw() {
    let gate = Gate::new();
    let for_hook = gate.clone();
    let before_task = move |_: &threadworks::TaskInfo<'_>| {
        for_hook.wait();
        assert!(is_cancelled());
    };
    let (pool, panics) = reporting(builder(1, 1, Rejection::Abort).before_task(before_task));
    let task = pool.submit(|| "whole").unwrap();
    gate.wait_for_arrivals(1);
    pool.shutdown_now();
    gate.open();
    assert_eq!((join(task).unwrap(), panics.entries().len()), ("whole", 0));
}

#[test]
fn a_state_that_was_in_use_when_its_task_saw_a_request_is_not_given_to_the_next() {
    for see in WAYS_TO_SEE {
        let (pool, built) = (ThreadPool::single(), Counter::new());
        let local = pool.worker_local(move || Ok::<_, Infallible>(built.bump()));
        let (first, second) = (local.clone(), local.clone());
        pool.task().timeout(MOMENT).execute(move || first.with(|_| see(&Gate::new())).unwrap()).unwrap();
        assert_eq!(join(pool.submit(move || second.with(|number| *number)).unwrap()).unwrap(), Ok(1));
    }
}

#[test]
fn a_callback_whose_guard_outlives_the_use_of_a_state_discards_that_too() {
    let (pool, built) = (ThreadPool::single(), Counter::new());
    let local = pool.worker_local(move || Ok::<_, Infallible>(built.bump()));
    let (first, second) = (local.clone(), local.clone());
    let task = pool.task().timeout(MOMENT).execute(move || {
        let (interrupt, blocking_call) = mpsc::channel();
        let _guard = on_cancel(move || interrupt.send(()));
        first.with(|_| blocking_call.recv_timeout(DEADLINE).unwrap()).unwrap();
    });
    task.unwrap();
    assert_eq!(join(pool.submit(move || second.with(|number| *number)).unwrap()).unwrap(), Ok(1));
}

#[test]
fn a_state_is_discarded_if_its_task_stops_between_two_uses_and_kept_if_the_task_finishes() {
    for (stops, expected) in [(true, [2, 1]), (false, [0, 1])] {
        let (pool, built) = (ThreadPool::single(), Counter::new());
        let [used, unused] =
            [built.clone(), built].map(|built| pool.worker_local(move || Ok::<_, Infallible>(built.bump())));
        let read_both = || {
            let both = [used.clone(), unused.clone()];
            join(pool.submit(move || both.map(|local| local.with(|number| *number).unwrap())).unwrap()).unwrap()
        };
        assert_eq!(read_both(), [0, 1]);
        let (own, local) = (pool.handle(), used.clone());
        let task = pool.task().timeout(MOMENT).execute(move || {
            local.with(|_| ()).unwrap();
            eventually("it times out", || if stops { is_cancelled() } else { own.stats().timed_out == 1 });
        });
        task.unwrap();
        assert_eq!(read_both(), expected);
    }
}

#[test]
fn a_state_that_was_lent_to_a_scoped_task_is_discarded_if_that_is_cut_short() {
    for is_timeout in [false, true] {
        let (pool, built) = (ThreadPool::fixed(2), Counter::new());
        let (own, local) = (pool.handle(), pool.worker_local(move || Ok::<_, Infallible>(built.bump())));
        let parent = pool.submit(move || {
            let lend = |state: &mut usize| {
                let started = Gate::new();
                own.scope(|s| {
                    let query = s.task().timeout(if is_timeout { MOMENT } else { HOUR }).submit(|| {
                        started.open();
                        sleep(DEADLINE).map(|()| *state)
                    });
                    let query = query.unwrap();
                    started.wait();
                    if !is_timeout {
                        query.cancel();
                    }
                    _ = query.join();
                });
            };
            local.with(lend).and(local.with(|number| *number))
        });
        assert_eq!(join(parent.unwrap()).unwrap(), Ok(1));
    }
}

#[test]
fn a_task_that_a_stopped_pool_returned_has_its_timeout_in_the_next() {
    let (stopped, next, log) = (ThreadPool::single(), ThreadPool::single(), Log::default());
    let (_busy, slept) = (stall(&stopped), log.clone());
    stopped.task().timeout(MOMENT).submit(move || slept.push(sleep(DEADLINE).is_ok())).unwrap();
    stopped.shutdown_now().into_iter().for_each(|task| next.execute_task(task).unwrap());
    next.wait_idle();
    assert_eq!(log.entries(), [false]);
}
