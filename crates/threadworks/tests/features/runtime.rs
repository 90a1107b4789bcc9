//! With the `tokio` feature, a task runs in its submitter's runtime context.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use threadworks::ThreadPool;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::rig::*;

fn runtime(name: &str) -> Runtime {
    Builder::new_multi_thread().worker_threads(1).thread_name(name).build().unwrap()
}

/// The name of the runtime that `tokio::spawn` reaches from here, if it reaches one.
fn reached() -> Option<String> {
    let runtime = Handle::try_current().ok()?;
    runtime.block_on(tokio::spawn(async { thread::current().name().map(str::to_owned) })).unwrap()
}

#[test]
fn each_task_has_the_runtime_of_its_own_submitter_or_none() {
    let pool = ThreadPool::single();
    for name in ["first", "second"] {
        assert_eq!(runtime(name).block_on(pool.run(reached)).unwrap().as_deref(), Some(name));
        assert_eq!(join(pool.submit(reached).unwrap()).unwrap(), None);
    }
}

#[test]
fn children_scoped_tasks_timers_and_destructors_have_it_too() {
    struct Capture(mpsc::Sender<bool>);
    impl Drop for Capture {
        fn drop(&mut self) {
            self.0.send(Handle::try_current().is_ok()).unwrap();
        }
    }
    let (pool, runtime, (report, reported)) = (ThreadPool::fixed(2), runtime("service"), mpsc::channel());
    let (own, service) = (pool.handle(), Some("service".to_owned()));
    let inside = runtime.enter();
    assert_eq!(join(pool.submit(move || own.submit(reached).unwrap().join()).unwrap()).unwrap().unwrap(), service);
    assert_eq!(pool.scope(|s| s.submit(reached).unwrap().join()).unwrap(), service);

    let (tick, ticks) = mpsc::channel();
    pool.schedule_at_fixed_rate(Duration::ZERO, MOMENT, move || _ = tick.send(Handle::try_current().is_ok())).unwrap();
    assert_eq!(ticks.iter().take(3).collect::<Vec<_>>(), [true; 3]);

    let capture = Capture(report);
    let never_due = pool.schedule(HOUR, move || drop(capture)).unwrap();
    drop(inside);
    assert!(never_due.cancel() && reported.recv().unwrap());
}

#[test]
fn a_task_may_run_a_runtime_of_its_own_as_blocking_clients_do() {
    let (pool, service) = (ThreadPool::single(), runtime("service"));
    let client = || Builder::new_current_thread().build().unwrap().block_on(async { 7 });
    assert_eq!(service.block_on(pool.run(client)).unwrap(), 7);
}
