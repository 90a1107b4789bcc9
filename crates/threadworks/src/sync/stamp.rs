//! Points in time that fit in one word and never overflow.

use std::num::NonZeroU64;
use std::sync::atomic::Ordering;
use std::time::Duration;

#[cfg(all(target_os = "linux", target_arch = "x86_64", not(threadworks_loom)))]
use super::counter::quick_nanos;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64", not(threadworks_loom))))]
use super::nanos as quick_nanos;
use super::{AtomicU64, park, park_until_nanos};

#[cfg(test)]
thread_local! {
    /// A test that sets this is its own thread's clock.
    pub(crate) static SIMULATED_TIME: std::cell::Cell<Option<Duration>> = const { std::cell::Cell::new(None) };
}

pub(crate) fn nanos_of(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

/// A reading of the monotonic clock. Sums saturate at [`Stamp::NEVER`], so `Duration::MAX` means never, everywhere.
///
/// It holds nanoseconds plus two: zero is left for `Option`, and one for [`Stamp::UNTIMED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(NonZeroU64);

impl Stamp {
    /// Earlier than every reading: the clock was not read.
    pub const UNTIMED: Self = Self(NonZeroU64::MIN);
    pub const NEVER: Self = Self(NonZeroU64::MAX);
    const ORIGIN: NonZeroU64 = NonZeroU64::MIN.saturating_add(1);

    fn read(clock: fn() -> u64) -> Self {
        #[cfg(test)]
        if let Some(time) = SIMULATED_TIME.get() {
            return Self(Self::ORIGIN).plus(time);
        }
        Self(Self::ORIGIN.saturating_add(clock()))
    }

    pub fn now() -> Self {
        Self::read(super::nanos)
    }

    /// The time, usually to within a few dozen nanoseconds and at worst 50 µs. It is not for deadlines.
    pub fn about_now() -> Self {
        Self::read(quick_nanos)
    }

    pub fn after(delay: Duration) -> Self {
        if delay == Duration::MAX { Self::NEVER } else { Self::now().plus(delay) }
    }

    pub fn plus(self, delay: Duration) -> Self {
        Self(self.0.saturating_add(nanos_of(delay)))
    }

    /// It goes back no further than the clock's first reading.
    pub fn minus(self, time: Duration) -> Self {
        Self(Self::ORIGIN).plus(self.since(Self(Self::ORIGIN)).saturating_sub(time))
    }

    pub fn nanos_since(self, earlier: Self) -> u64 {
        self.0.get().saturating_sub(earlier.0.get())
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }

    /// Reads the clock, unless the answer is plain without it.
    pub fn has_passed(self) -> bool {
        self != Self::NEVER && self <= Self::now()
    }
}

impl Default for Stamp {
    fn default() -> Self {
        Self::NEVER
    }
}

/// A time that threads share; `NEVER` at first. It is kept inverted, which makes that zero.
#[derive(Default)]
pub(crate) struct AtomicStamp(AtomicU64);

impl AtomicStamp {
    pub fn load(&self, order: Ordering) -> Stamp {
        NonZeroU64::new(!self.0.load(order)).map_or(Stamp::UNTIMED, Stamp)
    }

    pub fn store(&self, time: Stamp, order: Ordering) {
        self.0.store(!time.0.get(), order);
    }

    /// Sets it to `NEVER`, and says whether it was anything else.
    pub fn clear(&self, order: Ordering) -> bool {
        self.0.swap(0, order) != 0
    }

    /// Sets it to `new` if it is `time`, and says whether it was.
    pub fn replace_if(&self, time: Stamp, new: Stamp, order: Ordering) -> bool {
        self.0.compare_exchange(!time.0.get(), !new.0.get(), order, Ordering::Relaxed).is_ok()
    }

    /// Keeps the earlier of the two times, and says whether that is the new one.
    pub fn bring_forward(&self, time: Stamp, order: Ordering) -> bool {
        self.0.fetch_max(!time.0.get(), order) < !time.0.get()
    }
}

/// Parks the calling thread until it is unparked or `deadline` passes. It may also return for no reason.
pub(crate) fn park_until(deadline: Stamp) {
    if deadline == Stamp::NEVER { park() } else { park_until_nanos(deadline.nanos_since(Stamp(Stamp::ORIGIN))) }
}
