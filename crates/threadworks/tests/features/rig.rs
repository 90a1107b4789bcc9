//! Pools in a known state, and ways to watch them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use threadworks::{Builder, PoolHandle, Rejection, TaskError, TaskHandle, TaskId, ThreadPool};

pub use crate::support::{DEADLINE, eventually};

pub const MOMENT: Duration = Duration::from_millis(10);
pub const HOUR: Duration = Duration::from_secs(3600);

pub const POLICIES: [Rejection; 6] = [
    Rejection::Abort,
    Rejection::CallerRuns,
    Rejection::Discard,
    Rejection::DiscardOldest,
    Rejection::Block,
    Rejection::Custom,
];

/// Under `Custom`, the handler runs the task on the caller.
pub fn builder(threads: usize, queue: usize, policy: Rejection) -> Builder {
    ThreadPool::builder()
        .threads(threads)
        .queue_capacity(queue)
        .on_rejected(|_, offer| offer.take().run())
        .rejection(policy)
}

pub fn pool(threads: usize, queue: usize, policy: Rejection) -> ThreadPool {
    builder(threads, queue, policy).build().unwrap()
}

/// A pool, and the messages that its `on_panic` gets.
pub fn reporting(builder: Builder) -> (ThreadPool, Log<String>) {
    let panics = Log::default();
    let log = panics.clone();
    (builder.on_panic(move |panic| log.push(panic.message().to_owned())).build().unwrap(), panics)
}

/// Keeps a worker busy until dropped.
pub struct Stall {
    _release: mpsc::Sender<()>,
}

pub fn stall(pool: &PoolHandle) -> Stall {
    stall_with(|task| pool.execute(task).unwrap())
}

pub fn stall_key(pool: &PoolHandle, key: u32) -> Stall {
    stall_with(|task| pool.task().key(key).execute(task).unwrap())
}

pub fn stall_group(pool: &PoolHandle, group: &'static str) -> Stall {
    stall_with(|task| pool.task().group(group).execute(task).unwrap())
}

pub fn stall_with(submit: impl FnOnce(Box<dyn FnOnce() + Send>)) -> Stall {
    let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
    submit(Box::new(move || {
        start.send(()).unwrap();
        _ = released.recv();
    }));
    started.recv_timeout(DEADLINE).expect("the stalling task starts");
    Stall { _release: release }
}

#[track_caller]
pub fn join<T>(handle: TaskHandle<T>) -> Result<T, TaskError> {
    assert!(handle.wait_timeout(DEADLINE), "the task never ended");
    handle.join()
}

pub fn panic_of(code: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(code)).expect_err("the code panics");
    payload.downcast_ref::<String>().cloned().unwrap_or_else(|| payload.downcast_ref::<&str>().unwrap().to_string())
}

/// The task of the first worker that has one.
pub fn running_task(pool: &PoolHandle) -> TaskId {
    pool.workers().iter().find_map(|worker| worker.task_id).expect("a task runs")
}

pub fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

#[track_caller]
pub fn assert_ledger_balances(pool: &PoolHandle) {
    pool.wait_idle();
    let s = pool.stats();
    let endings = s.completed + s.panicked + s.cancelled + s.discarded + s.expired + s.returned + s.diverted;
    assert_eq!(s.accepted, endings + s.scheduled as u64, "{s:?}");
}

/// What tasks did, in order.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + 'static> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A task that adds `entry`.
    pub fn task(&self, entry: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }

    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// Counts its drop, late enough that a scope that does not wait for it would be seen.
pub struct SlowDrop<'a>(pub &'a AtomicUsize);

impl Drop for SlowDrop<'_> {
    fn drop(&mut self) {
        thread::sleep(MOMENT);
        self.0.fetch_add(1, SeqCst);
    }
}
