//! Ways to wait for something, and to make a handler wait.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

pub const DEADLINE: Duration = Duration::from_secs(60);
/// Longer than any test lasts.
pub const HOUR: Duration = Duration::from_secs(3600);

#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    pub fn pass(&self) {
        self.0.1.wait_while_for(&mut self.0.0.lock(), |open| !*open, DEADLINE);
    }
}

/// What handlers have seen, in order.
#[derive(Clone)]
pub struct Seen<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Ord> Seen<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, item: T) {
        self.0.lock().push(item);
    }

    pub fn all(&self) -> Vec<T> {
        self.0.lock().clone()
    }

    pub fn sorted(&self) -> Vec<T> {
        let mut all = self.all();
        all.sort();
        all
    }

    #[track_caller]
    pub fn reach(&self, count: usize) {
        until(&format!("{count} runs have begun"), || self.0.lock().len() >= count);
    }
}
