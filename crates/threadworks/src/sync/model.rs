//! The seam under loom. Time stands still until a model calls [`advance_time`], which makes a timeout an event that
//! loom can order against every other.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use loom::sync::Condvar;
pub(crate) use loom::sync::MutexGuard;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence};
pub(crate) use loom::thread::{self, JoinHandle, ThreadId};

macro_rules! per_thread {
    ($name:ident: $type:ty = $value:expr) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use per_thread;

#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

#[derive(Default)]
pub(crate) struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(loom::cell::UnsafeCell::new(value))
    }

    /// # Safety
    /// Every other use of the cell happens before or after this one. Loom fails the model if one does not.
    pub unsafe fn replace(&self, value: T) -> T {
        // SAFETY: the caller has the cell to itself.
        self.0.with_mut(|slot| unsafe { slot.replace(value) })
    }
}

/// Built from a lock and a condition variable, because loom's own unpark also wakes a thread that waits for a lock.
#[derive(Clone, Debug)]
pub(crate) struct Parker(Arc<(Mutex<bool>, Condvar, ThreadId)>);

per_thread!(PARKER: Parker = Parker(Arc::new((Mutex::new(false), Condvar::new(), thread::current().id()))));

impl Parker {
    pub fn current() -> Self {
        PARKER.with(Self::clone)
    }

    pub fn thread(&self) -> ThreadId {
        self.0.2
    }

    pub fn unpark(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_one();
    }
}

pub(crate) fn park() {
    let parker = Parker::current();
    let mut unparked = parker.0.0.lock();
    while !*unparked {
        unparked = parker.0.1.wait(unparked).unwrap();
    }
    *unparked = false;
}

/// Made of the standard library's types, so that reading the time orders no memory in the model.
#[derive(Default)]
struct Clock {
    nanos: std::sync::atomic::AtomicU64,
    timed_waits: std::sync::Mutex<Vec<Parker>>,
    /// Loom reorders only steps that touch one of its objects. Each reading and each advance touches this one.
    marker: AtomicBool,
}

loom::lazy_static! {
    static ref CLOCK: Clock = Clock::default();
}

/// Moves the model's clock forward and ends every timed wait.
pub fn advance_time(by: Duration) {
    // It fails: loom orders it as a write, yet has no second value to try at each reading.
    _ = CLOCK.marker.compare_exchange(true, true, Relaxed, Relaxed);
    CLOCK.nanos.fetch_add(by.as_nanos() as u64, SeqCst);
    let waiting = std::mem::take(&mut *CLOCK.timed_waits.lock().unwrap());
    waiting.iter().for_each(Parker::unpark);
}

/// Loom cannot switch threads between the reading and the listing, so no advance is missed.
pub(crate) fn park_until_nanos(deadline: u64) {
    let parker = Parker::current();
    if nanos() < deadline {
        CLOCK.timed_waits.lock().unwrap().push(parker);
        park();
    }
}

pub(crate) fn nanos() -> u64 {
    CLOCK.marker.load(Relaxed);
    CLOCK.nanos.load(SeqCst)
}

pub(crate) fn cpus() -> usize {
    4
}

pub(crate) fn os_thread_id() -> Option<u32> {
    None
}

/// Loom's types cannot be used in a thread-local's destructor, so the caller drops the value.
pub(crate) fn drop_at_thread_exit<T>(value: T) -> Option<T> {
    Some(value)
}

pub(crate) fn has_returned(_: &JoinHandle<()>) -> bool {
    false
}
