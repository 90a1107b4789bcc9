//! An `on_cancel` callback breaks off its task's blocking call even while no thread can be started.
//!
//! `RLIMIT_NPROC` does not bind root. So each test has a process whose threads get very large stacks, and limits its
//! address space to leave room for the heap but not for another stack.
#![cfg(all(target_os = "linux", target_pointer_width = "64", not(threadworks_loom)))]

#[path = "support/own_process.rs"]
mod own_process;
#[path = "support/mod.rs"]
mod support;

use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread::{self, ThreadId};
use std::time::Duration;

use own_process::{in_own_process, memory};
use support::{Counter, DEADLINE, Gate};
use threadworks::ThreadPool;

const STACK: usize = 512 << 20;
const HOUR: Duration = Duration::from_secs(3600);
/// How long the blocking call lasts if nothing breaks it off.
const CALL: Duration = Duration::from_secs(DEADLINE.as_secs() / 3);

/// No thread can be started while this lives.
struct ThreadShortage(libc::rlimit);

impl ThreadShortage {
    fn begin() -> Self {
        let mut before = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`.
        assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut before) }, 0);
        limit_address_space(libc::rlimit { rlim_cur: (memory().mapped + STACK / 2) as libc::rlim_t, ..before });
        assert!(thread::Builder::new().spawn(|| ()).is_err(), "a thread can still be started");
        Self(before)
    }
}

impl Drop for ThreadShortage {
    fn drop(&mut self) {
        limit_address_space(self.0);
    }
}

fn limit_address_space(limit: libc::rlimit) {
    // SAFETY: the pointer is to a live `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

/// Gives `test` a pool that has its worker and its timer thread, and can get no other.
#[track_caller]
fn without_more_threads(test: impl FnOnce(&ThreadPool)) {
    in_own_process(&[("RUST_MIN_STACK", &STACK.to_string())], || {
        let pool = ThreadPool::builder().threads(1).build().unwrap();
        pool.task().timeout(HOUR).submit(|| ()).unwrap().join().unwrap();
        let _shortage = ThreadShortage::begin();
        test(&pool);
    });
}

/// The test's view of a task whose blocking call only its callback breaks off.
struct BlockingCall {
    guards: Counter,
    broken_off_by: mpsc::Receiver<Option<ThreadId>>,
}

fn blocking_call() -> (BlockingCall, impl FnOnce() + Send + 'static) {
    let (guards, (report, broken_off_by)) = (Counter::new(), mpsc::channel());
    let call = BlockingCall { guards: guards.clone(), broken_off_by };
    let task = move || {
        let (interrupt, interrupted) = mpsc::channel();
        let _guard = threadworks::on_cancel(move || interrupt.send(thread::current().id()));
        guards.bump();
        // This reports while the guard lives, since dropping it also runs a callback that is due.
        _ = report.send(interrupted.recv_timeout(CALL).ok());
    };
    (call, task)
}

impl BlockingCall {
    fn wait_until_guarded(&self) {
        self.guards.wait_for(1);
    }

    /// Returns the thread that ran the callback.
    #[track_caller]
    fn assert_is_broken_off(&self) -> ThreadId {
        self.broken_off_by.recv_timeout(DEADLINE).unwrap().expect("the callback never ran during the call")
    }
}

#[test]
fn a_timeout_runs_the_callback() {
    without_more_threads(|pool| {
        // The second round shows that the timer thread has come back from the first callback.
        for _ in 0..2 {
            let (call, task) = blocking_call();
            pool.task().timeout(Duration::from_millis(50)).execute(task).unwrap();
            call.assert_is_broken_off();
        }
    });
}

#[test]
fn the_thread_that_cancels_a_handle_runs_the_callback() {
    without_more_threads(|pool| {
        let (call, task) = blocking_call();
        let handle = pool.submit(task).unwrap();
        call.wait_until_guarded();
        handle.cancel();
        assert_eq!(call.assert_is_broken_off(), thread::current().id());
    });
}

#[test]
fn the_thread_that_drops_a_future_runs_the_callback() {
    without_more_threads(|pool| {
        let (call, task) = blocking_call();
        let mut future = pool.run(task);
        assert!(Pin::new(&mut future).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        call.wait_until_guarded();
        drop(future);
        assert_eq!(call.assert_is_broken_off(), thread::current().id());
    });
}

#[test]
fn the_thread_that_cancels_a_running_task_by_its_id_runs_the_callback() {
    without_more_threads(|pool| {
        let (call, task) = blocking_call();
        pool.execute(task).unwrap();
        call.wait_until_guarded();
        assert!(pool.cancel_running(pool.workers()[0].task_id.unwrap()));
        assert_eq!(call.assert_is_broken_off(), thread::current().id());
    });
}

#[test]
fn stopping_the_pool_runs_the_callback() {
    without_more_threads(|pool| {
        let (call, task) = blocking_call();
        pool.execute(task).unwrap();
        call.wait_until_guarded();
        assert!(pool.shutdown_now().is_empty());
        call.assert_is_broken_off();
    });
}

#[test]
fn a_callback_runs_for_a_request_that_came_before_it() {
    without_more_threads(|pool| {
        let ((call, task), gate) = (blocking_call(), Gate::new());
        let wait = gate.task();
        let handle = pool.submit(move || (wait(), task())).unwrap();
        gate.wait_for_arrivals(1);
        handle.cancel();
        gate.open();
        call.assert_is_broken_off();
    });
}
