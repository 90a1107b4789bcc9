//! Threads leave independently of each other.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use threadworks::Builder;

use crate::rig::*;
use crate::support::{Counter, DEADLINE, Gate};

/// Has the calling thread run `code` as a thread-local's destructor.
fn at_thread_exit(code: impl FnOnce() + Send + 'static) {
    thread_local!(static AT_EXIT: Cell<Option<OnDrop>> = const { Cell::new(None) });
    AT_EXIT.set(Some(OnDrop::new(code)));
}

/// Makes each worker wait at the gate on its way out.
type SlowExit = fn(Builder, Gate) -> Builder;

const IN_THE_HOOK: SlowExit = |builder, gate| builder.on_thread_stop(move || gate.wait());
const IN_A_DESTRUCTOR: SlowExit = |builder, gate| builder.on_thread_start(move || at_thread_exit(gate.task()));

#[test]
#[cfg_attr(windows, ignore = "Windows lets no thread start or exit during a thread-local's destructor")]
fn a_retiring_worker_does_not_wait_for_the_destructors_of_an_earlier_one() {
    let (pool, first, gone) = (sized(0, 1, 0).keep_alive(Duration::ZERO).build().unwrap(), Gate::new(), Counter::new());
    let wait = first.task();
    pool.execute(|| at_thread_exit(wait)).unwrap();
    first.wait_for_arrivals(1);
    for exits in 1..=10 {
        let count = gone.clone();
        pool.execute(|| at_thread_exit(move || _ = count.bump())).unwrap();
        soon("a later worker exits", || gone.get() == exits);
    }
    first.open();
}

#[track_caller]
fn assert_all_leave_at_once(slow_exit: SlowExit) {
    let exit = Gate::new();
    let pool = slow_exit(sized(6, 6, 0), exit.clone()).build().unwrap();
    hold(&pool, 6).open();
    pool.shutdown();
    soon("all six are on their way out", || exit.arrived() == 6);
    exit.open();
    assert!(pool.await_termination(DEADLINE));
}

#[test]
fn at_a_shutdown_every_worker_enters_its_stop_hook_at_once() {
    assert_all_leave_at_once(IN_THE_HOOK);
}

#[test]
#[cfg_attr(windows, ignore = "Windows lets no thread start or exit during a thread-local's destructor")]
fn at_a_shutdown_every_worker_enters_its_destructors_at_once() {
    assert_all_leave_at_once(IN_A_DESTRUCTOR);
}

#[track_caller]
fn assert_slow_exits_do_not_pile_up(slow_exit: SlowExit) {
    let (exit, started) = (Gate::new(), Counter::new());
    let count = started.clone();
    let builder = sized(0, 2, 0).keep_alive(Duration::ZERO).thread_factory(move |worker| {
        count.bump();
        thread::Builder::new().spawn(|| worker.run())
    });
    let pool = slow_exit(builder, exit.clone()).build().unwrap();
    for _ in 0..100 {
        outcome(pool.submit(|| ()).unwrap()).unwrap();
        // This gives the worker time to retire, if it is going to.
        thread::sleep(Duration::from_millis(1));
    }
    assert!(started.get() <= 12, "{} threads are alive for a pool of two", started.get());
    exit.open();
    soon("the workers that stayed retire after all", || pool.stats().workers == 0);
}

#[test]
fn workers_do_not_pile_up_in_a_slow_stop_hook() {
    assert_slow_exits_do_not_pile_up(IN_THE_HOOK);
}

#[test]
#[cfg_attr(windows, ignore = "Windows lets no thread start or exit during a thread-local's destructor")]
fn workers_do_not_pile_up_in_slow_thread_local_destructors() {
    assert_slow_exits_do_not_pile_up(IN_A_DESTRUCTOR);
}
