//! The seam as it ships: the standard library.

use std::any::Any;
use std::cell::RefCell;
pub(crate) use std::sync::MutexGuard;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence};
use std::sync::{LazyLock, PoisonError};
pub(crate) use std::thread::{self, JoinHandle, ThreadId, park};
use std::time::{Duration, Instant};

/// Declares a thread-local that has no destructor, and so stays readable while others are destroyed.
macro_rules! per_thread {
    ($name:ident: $type:ty = $value:expr) => {
        std::thread_local!(static $name: $type = const { $value });
    };
}
pub(crate) use per_thread;

/// A mutex without poisoning: the pool catches panics itself and leaves no state half changed.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[cfg_attr(test, track_caller)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        #[cfg(test)]
        if let Some(thread) = thread::current().name() {
            let file = std::panic::Location::caller().file();
            *LOCKS_TAKEN.lock().unwrap().entry((thread.to_owned(), file)).or_default() += 1;
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How often a mutex has been locked, by the thread's name and the file that asked.
#[cfg(test)]
pub(crate) static LOCKS_TAKEN: LazyLock<std::sync::Mutex<std::collections::HashMap<(String, &str), usize>>> =
    LazyLock::new(Default::default);

/// A value that threads take turns at, by rules that its owner states.
#[derive(Default)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    /// # Safety
    /// Every other use of the cell happens before or after this one.
    pub unsafe fn replace(&self, value: T) -> T {
        // SAFETY: the caller has the cell to itself.
        unsafe { self.0.get().replace(value) }
    }
}

/// The means to unpark one thread. An unpark that comes before the park is remembered.
#[derive(Clone, Debug)]
pub(crate) struct Parker(thread::Thread);

impl Parker {
    pub fn current() -> Self {
        Self(thread::current())
    }

    pub fn thread(&self) -> ThreadId {
        self.0.id()
    }

    pub fn unpark(&self) {
        self.0.unpark();
    }
}

pub(crate) fn park_until_nanos(deadline: u64) {
    thread::park_timeout(Duration::from_nanos(deadline.saturating_sub(nanos())));
}

/// Nanoseconds on a monotonic clock that starts with its first reading.
pub(crate) fn nanos() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// The CPUs available to the process, after its affinity mask and any container quota.
pub(crate) fn cpus() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The calling thread's id in `/proc`, where there is one.
pub(crate) fn os_thread_id() -> Option<u32> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    std::fs::read_link("/proc/thread-self").ok()?.file_name()?.to_str()?.parse().ok()
}

/// Has `value` dropped as this thread exits. Where thread-locals are destroyed last first, as on Linux, that is after
/// all those that the thread comes to use from now on. Keep the result until the thread's work is done.
pub(crate) fn drop_at_thread_exit<T: 'static>(value: T) -> Option<T> {
    std::thread_local!(static KEPT: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) });
    let mut value = Some(value);
    // This fails if the thread's locals are being destroyed already, and then the caller drops the value.
    _ = KEPT.try_with(|kept| kept.borrow_mut().push(Box::new(value.take())));
    value
}

/// Whether joining it would wait for thread-local destructors at most, and not for the caller's own.
pub(crate) fn has_returned(thread: &JoinHandle<()>) -> bool {
    thread.is_finished() && thread.thread().id() != thread::current().id()
}
