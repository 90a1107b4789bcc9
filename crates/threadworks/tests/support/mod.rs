//! What the test binaries share. Every wait has a deadline, so a fault fails its test instead of hanging the suite.
#![allow(dead_code)]

use std::cell::Cell;
use std::io::Write;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// How long to wait for something that must happen. Only a failing test waits it out.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// How long to watch for something that must not happen.
pub const GLANCE: Duration = Duration::from_millis(30);

/// A count that threads can wait on. Clones share it.
#[derive(Clone, Default)]
pub struct Counter(Arc<(Mutex<usize>, Condvar)>);

impl Counter {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one and returns the count before.
    pub fn bump(&self) -> usize {
        let mut count = self.0.0.lock().unwrap();
        *count += 1;
        self.0.1.notify_all();
        *count - 1
    }

    pub fn get(&self) -> usize {
        *self.0.0.lock().unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, target: usize) {
        let count = *self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), DEADLINE, |n| *n < target).unwrap().0;
        assert!(count >= target, "the count reached {count}, not {target}");
    }
}

/// Opens once it has been counted down `n` times. Clones share it.
#[derive(Clone)]
pub struct Latch {
    count: Counter,
    target: usize,
}

impl Latch {
    pub fn new(n: usize) -> Self {
        Self { count: Counter::new(), target: n }
    }

    pub fn count_down(&self) {
        self.count.bump();
    }

    #[track_caller]
    pub fn wait(&self) {
        self.count.wait_for(self.target);
    }
}

/// Holds threads until it is opened. Clones share it.
#[derive(Clone, Default)]
pub struct Gate {
    arrivals: Counter,
    openings: Counter,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.openings.bump();
    }

    /// Arrives at the gate and waits for it to open.
    #[track_caller]
    pub fn wait(&self) {
        self.arrivals.bump();
        self.openings.wait_for(1);
    }

    /// A task that waits at this gate.
    pub fn task(&self) -> impl FnOnce() + Send + 'static + use<> {
        let gate = self.clone();
        move || gate.wait()
    }

    pub fn arrived(&self) -> usize {
        self.arrivals.get()
    }

    #[track_caller]
    pub fn wait_for_arrivals(&self, n: usize) {
        self.arrivals.wait_for(n);
    }
}

/// Counts how many of its tokens have been dropped. Clones share the count.
#[derive(Clone, Default)]
pub struct DropCounter(Arc<AtomicUsize>);

/// Something for a closure to capture; see [`DropCounter`].
#[derive(Debug)]
pub struct DropToken(Arc<AtomicUsize>);

impl DropCounter {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn token(&self) -> DropToken {
        DropToken(self.0.clone())
    }

    pub fn dropped(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Drop for DropToken {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "never happened: {what}");
        thread::sleep(Duration::from_micros(500));
    }
}

/// Runs `test` on its own thread and fails if it hangs.
#[track_caller]
pub fn watchdog<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let name = thread::current().name().unwrap_or("test").to_owned();
    let body = move || {
        let _alive = alive;
        test()
    };
    let runner = thread::Builder::new().name(name).spawn(body).unwrap();
    // Longer than one deadline, so that a wait inside the test fails first with its own message.
    assert_ne!(ended.recv_timeout(DEADLINE * 2), Err(RecvTimeoutError::Timeout), "the test hung");
    runner.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Ends the process, naming the test, if this thread neither exits nor calls again in time. It covers the waits that
/// take no deadline, such as `join`, `wait_idle` and dropping a pool.
pub fn exit_if_hung() {
    thread_local!(static ALIVE: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) });
    let ((alive, ended), test) = (mpsc::channel(), thread::current());
    ALIVE.set(Some(alive));
    thread::spawn(move || {
        if ended.recv_timeout(DEADLINE * 5) == Err(RecvTimeoutError::Timeout) {
            // Not `eprintln!`, whose output the harness would hold back.
            _ = writeln!(std::io::stderr(), "{} hung", test.name().unwrap_or("a test"));
            std::process::exit(1);
        }
    });
}

/// A list that threads append to. Clones share it.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T: Send + 'static> Log<T> {
    /// A task that appends `entry`.
    pub fn task(&self, entry: T) -> impl FnOnce() + Send + 'static + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
