//! A quicker reading of the clock for timing tasks, from the CPU's cycle counter where that is known to be steady.
//!
//! Each thread only extends its own last reading of the real clock, by at most [`REACH_NANOS`], at the rate that it saw
//! between its last two. So even a wrong rate puts a reading out by about that much, and nothing can drift.

use std::cell::Cell;
use std::sync::LazyLock;

use super::nanos;

const REACH_NANOS: u64 = 50_000;
/// Rates are fixed-point numbers with this many bits after the point.
const RATE_SHIFT: u32 = 20;

#[derive(Clone, Copy)]
struct Anchor {
    cycles: u64,
    nanos: u64,
    nanos_per_cycle: u64,
    /// How many cycles this anchor is good for; zero until there is a rate.
    reach: u64,
}

thread_local!(static ANCHOR: Cell<Anchor> = const { Cell::new(Anchor { cycles: 0, nanos: 0, nanos_per_cycle: 0, reach: 0 }) });

/// Linux tells time by the counter only once it has found it steady, and in step on all CPUs.
static IS_STEADY: LazyLock<bool> = LazyLock::new(|| {
    let source = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    source.is_ok_and(|source| source.trim() == "tsc")
});

fn cycles() -> u64 {
    // SAFETY: every x86-64 CPU has this instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// As [`nanos`], give or take a few dozen.
#[inline]
pub(crate) fn quick_nanos() -> u64 {
    let anchor = ANCHOR.get();
    if anchor.reach > 0 {
        let passed = cycles().wrapping_sub(anchor.cycles);
        if passed < anchor.reach {
            return anchor.nanos + ((passed * anchor.nanos_per_cycle) >> RATE_SHIFT);
        }
    }
    read_clock_and_anchor(anchor)
}

#[inline(never)]
fn read_clock_and_anchor(last: Anchor) -> u64 {
    if !*IS_STEADY {
        return nanos();
    }
    // The counter is read first. If the thread is held up in between, the anchor is only out of reach sooner.
    let (cycles, now) = (cycles(), nanos());
    let elapsed = now.saturating_sub(last.nanos);
    // Over a shorter time the rate would be mostly noise.
    if elapsed >= REACH_NANOS / 2 {
        let rate = (u128::from(elapsed) << RATE_SHIFT).checked_div(cycles.wrapping_sub(last.cycles).into());
        let nanos_per_cycle = rate.filter(|_| last.cycles != 0).and_then(|rate| u64::try_from(rate).ok()).unwrap_or(0);
        let reach = (REACH_NANOS << RATE_SHIFT).checked_div(nanos_per_cycle).unwrap_or(0);
        ANCHOR.set(Anchor { cycles, nanos: now, nanos_per_cycle, reach });
    }
    now
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_stays_close_to_the_real_clock() {
        let is_close = |_: &u32| {
            let (before, reading, after) = (nanos(), quick_nanos(), nanos());
            assert!(reading <= after + REACH_NANOS, "{reading} is ahead of {after}");
            (before.saturating_sub(1000)..=after + 1000).contains(&reading)
        };
        // A thread that is held up as it anchors has a wrong rate until it anchors again.
        let close = (0..200_000).filter(is_close).count();
        assert!(close >= 190_000, "only {close} readings of 200,000 were within a microsecond");
    }
}
