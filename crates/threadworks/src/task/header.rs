//! The part of a cell that does not depend on the closure's type: whether it has ended, where it waits, who waits.
//!
//! A waiter registers under `links`, then sets its flag and reads `ENDED` in one step. The ender sets `ENDED` and
//! reads the waiters' flags in one step. Whichever step comes second sees the first, so no wake-up is lost.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::Waker;

use super::{Naps, Panic, TaskError, catch};
use crate::sync::{AtomicU32, AtomicU64, Mutex, Parker, Parkers, Stamp, park_until};

/// What a task needs from the pool that holds it.
pub(crate) trait Host: Send + Sync {
    /// Ends the task as cancelled if it still waits in this pool, and says whether it did.
    fn withdraw(&self, task: &Header) -> bool;
    /// Runs the task here and now, if it is runnable and this thread is one of the pool's workers, and says so.
    fn help(&self, task: &Header) -> bool;
    /// Takes a panic that no handle will see.
    fn report(&self, panic: Panic);
    /// Whether every running task is asked to cancel.
    fn is_stopping(&self) -> bool;
    fn naps(&self) -> &Naps;
}

/// Where a pool last put a task. A ticket goes stale when the task starts; the pool checks it before use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    /// No pool has accepted it.
    Loose,
    /// Given straight to a new worker.
    Handed,
    Fifo(u64),
    Ordered(u64),
    Held(u64),
    Scheduled(u64),
}

impl Place {
    const TAG_BITS: u32 = 3;

    #[inline]
    fn to_bits(self) -> u64 {
        let (tag, ticket) = match self {
            Self::Loose => (0, 0),
            Self::Handed => (1, 0),
            Self::Fifo(ticket) => (2, ticket),
            Self::Ordered(ticket) => (3, ticket),
            Self::Held(ticket) => (4, ticket),
            Self::Scheduled(ticket) => (5, ticket),
        };
        ticket << Self::TAG_BITS | tag
    }

    fn from_bits(bits: u64) -> Self {
        let ticket = bits >> Self::TAG_BITS;
        match bits & ((1 << Self::TAG_BITS) - 1) {
            0 => Self::Loose,
            1 => Self::Handed,
            2 => Self::Fifo(ticket),
            3 => Self::Ordered(ticket),
            4 => Self::Held(ticket),
            _ => Self::Scheduled(ticket),
        }
    }
}

/// Who answers for a task's closure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Custody {
    /// Whoever holds the job: it may be given to a handler or returned by `shutdown_now`.
    Holder,
    /// A scope, because the closure borrows. It never leaves the pool, and is dropped before the task ends.
    Scope,
}

/// The one outcome that an accepted task is counted under, unless a handler takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Completed,
    Panicked,
    Cancelled,
    Discarded,
    Expired,
    Shutdown,
}

/// Who was waiting when a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Watchers {
    Nobody,
    Threads,
    /// A future, and perhaps threads too. Waking it runs user code.
    Future,
}

const ENDED: u32 = 1;
const THREAD_WAITS: u32 = 1 << 1;
const FUTURE_WAITS: u32 = 1 << 2;
const CANCEL_REQUESTED: u32 = 1 << 3;
/// The owner has seen the ending or has given the task up, so a scope need not report that it never ran.
const EXCUSED: u32 = 1 << 4;
const CANCELLED: u32 = 1 << 5;
const SHUTDOWN: u32 = 1 << 6;
const EXPIRED: u32 = 1 << 7;
const DISCARDED: u32 = 1 << 8;

pub(crate) struct Header {
    flags: AtomicU32,
    pub custody: Custody,
    /// Relaxed: written and trusted under the pool's lock only. Elsewhere it only tells `Loose` from the rest.
    place: AtomicU64,
    links: Mutex<Links>,
}

struct Links {
    host: Option<Arc<dyn Host>>,
    threads: Parkers,
    future: Option<Waker>,
}

impl Header {
    #[inline(always)]
    pub fn new(host: Option<Arc<dyn Host>>, custody: Custody) -> Self {
        Self {
            flags: AtomicU32::new(0),
            custody,
            place: AtomicU64::new(Place::Loose.to_bits()),
            links: Mutex::new(Links { host, threads: Parkers::default(), future: None }),
        }
    }

    pub fn place(&self) -> Place {
        Place::from_bits(self.place.load(Relaxed))
    }

    #[inline]
    pub fn set_place(&self, place: Place) {
        self.place.store(place.to_bits(), Relaxed);
    }

    pub fn host(&self) -> Option<Arc<dyn Host>> {
        self.links.lock().host.clone()
    }

    pub fn set_host(&self, host: Arc<dyn Host>) {
        let former = self.links.lock().host.replace(host);
        drop(former);
    }

    /// Runs user code on the task's behalf. A panic goes to the pool, if there is one.
    #[inline]
    pub fn guarded(&self, code: impl FnOnce()) {
        if let Err(panic) = catch(code) {
            self.report(panic);
        }
    }

    pub fn report(&self, panic: Panic) {
        if let Some(host) = self.host() {
            host.report(panic);
        }
    }

    /// Acquire, to pair with `end`: whoever sees the end also sees all that the task did.
    #[inline]
    fn has(&self, flag: u32) -> bool {
        self.flags.load(Acquire) & flag != 0
    }

    /// Sets flags and returns those before. `AcqRel`, since the ender and a waiter each publish through it.
    #[inline]
    fn set(&self, flags: u32) -> u32 {
        self.flags.fetch_or(flags, AcqRel)
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.has(ENDED)
    }

    /// Resolves the handle. This runs no user code; the caller must then [`wake`](Self::wake) any watchers.
    #[inline]
    pub fn end(&self, ending: Ending) -> Watchers {
        let how = match ending {
            Ending::Completed | Ending::Panicked => 0,
            Ending::Cancelled => CANCELLED,
            Ending::Discarded => DISCARDED,
            Ending::Expired => EXPIRED,
            Ending::Shutdown => SHUTDOWN,
        };
        match self.set(ENDED | how) {
            before if before & FUTURE_WAITS != 0 => Watchers::Future,
            before if before & THREAD_WAITS != 0 => Watchers::Threads,
            _ => Watchers::Nobody,
        }
    }

    #[inline]
    pub fn wake(&self, watchers: Watchers) {
        if watchers != Watchers::Nobody {
            self.wake_all(watchers);
        }
    }

    /// A future that registered after the end has seen it by itself, so it is woken only if the end saw it.
    fn wake_all(&self, watchers: Watchers) {
        let (threads, future) = {
            let mut links = self.links.lock();
            (std::mem::take(&mut links.threads), links.future.take_if(|_| watchers == Watchers::Future))
        };
        threads.unpark_all();
        if let Some(waker) = future {
            self.guarded(|| waker.wake());
        }
    }

    /// The error of a task that ended without running. A task returned by `shutdown_now` may be ended again by its
    /// new holder, so the endings that can come first are tested first.
    #[inline]
    pub fn unrun_error(&self) -> Option<TaskError> {
        match self.flags.load(Acquire) {
            flags if flags & CANCELLED != 0 => Some(TaskError::Cancelled),
            flags if flags & SHUTDOWN != 0 => Some(TaskError::Shutdown),
            flags if flags & EXPIRED != 0 => Some(TaskError::Expired),
            flags if flags & DISCARDED != 0 => Some(TaskError::Discarded),
            _ => None,
        }
    }

    pub fn excuse(&self) {
        self.set(EXCUSED);
    }

    pub fn is_excused(&self) -> bool {
        self.has(EXCUSED)
    }

    pub fn is_cancel_requested(&self) -> bool {
        self.has(CANCEL_REQUESTED)
    }

    /// Asks a running task to stop, and cuts its [`sleep`](crate::sleep) short.
    pub fn request_cancel(&self) {
        self.set(CANCEL_REQUESTED);
        let threads = self.links.lock().threads.clone();
        threads.unpark_all();
    }

    /// Runs `wait` with this thread listed to be unparked when the task ends or is asked to cancel.
    pub fn listening<R>(&self, wait: impl FnOnce() -> R) -> R {
        let parker = Parker::current();
        let thread = parker.thread();
        self.links.lock().threads.push(parker);
        let result = wait();
        self.links.lock().threads.remove(thread);
        result
    }

    /// Parks until the task ends or `deadline` passes, and says whether it has ended.
    pub fn park_until_ended(&self, deadline: Stamp) -> bool {
        self.listening(|| {
            self.set(THREAD_WAITS);
            while !self.has_ended() && !deadline.has_passed() {
                park_until(deadline);
            }
            self.has_ended()
        })
    }

    /// Has `waker` woken when the task ends, in place of any earlier one, and says whether it has ended already.
    pub fn register(&self, waker: Waker) -> bool {
        let former = self.links.lock().future.replace(waker);
        let ended = self.set(FUTURE_WAITS) & ENDED != 0;
        drop(former);
        ended
    }

    #[inline]
    pub fn unregister(&self) {
        if self.has(FUTURE_WAITS) {
            let former = self.links.lock().future.take();
            self.guarded(|| drop(former));
        }
    }
}
