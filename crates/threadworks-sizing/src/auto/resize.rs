//! Translates between the controller's one number and a pool's core and maximum.

use std::ops::RangeInclusive;

use threadworks::{Growth, Settings};

use super::controller::{Move, Reason};

/// Whether a task that finds every thread busy starts another, up to the maximum, before any task is queued.
fn grows_before_queueing(settings: &Settings) -> bool {
    settings.growth == Growth::ThreadsFirst || settings.queue_capacity == 0
}

/// The threads that a waiting task can count on.
pub(super) fn size(settings: &Settings, workers: usize) -> usize {
    if grows_before_queueing(settings) {
        return settings.max_threads;
    }
    workers.max(settings.core_threads).max(1).min(settings.max_threads)
}

/// Makes the size `chosen.to`. Growing lowers neither setting, and shrinking raises neither.
pub(super) fn apply(settings: &mut Settings, from: usize, chosen: Move) {
    if chosen.to > from {
        if !grows_before_queueing(settings) || settings.core_threads == settings.max_threads {
            settings.core_threads = chosen.to;
        }
        settings.max_threads = settings.max_threads.max(chosen.to);
        return;
    }
    // Only a lower maximum retires a busy thread. A quiet pool resting at its core keeps its room for a burst.
    let resting = from == settings.core_threads && from < settings.max_threads;
    if !(resting && matches!(chosen.reason, Reason::LoadFell { .. })) {
        settings.max_threads = chosen.to;
    }
    settings.core_threads = settings.core_threads.min(chosen.to);
}

/// Brings the size within `bounds`, and changes no more than that takes.
pub(super) fn confine(settings: &mut Settings, bounds: &RangeInclusive<usize>) {
    let (least, most) = (*bounds.start(), *bounds.end());
    let least_core = if size(settings, 0) < least { least } else { 0 };
    settings.max_threads = settings.max_threads.clamp(least, most);
    settings.core_threads = settings.core_threads.clamp(least_core, most);
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUSY: Reason = Reason::TryFewer { throughput: 1.0 };
    const QUIET: Reason = Reason::LoadFell { peak_busy: 0 };

    fn settings(core: usize, max: usize, growth: Growth, queue_capacity: usize) -> Settings {
        let mut settings = Settings::default();
        (settings.core_threads, settings.max_threads) = (core, max);
        (settings.growth, settings.queue_capacity) = (growth, queue_capacity);
        settings
    }

    fn every_pool() -> impl Iterator<Item = Settings> {
        let kinds = [Growth::QueueFirst, Growth::ThreadsFirst].map(|growth| [0, 1, usize::MAX].map(|n| (growth, n)));
        let sizes = (1..=6).flat_map(|max| (0..=max).map(move |core| (core, max)));
        sizes.flat_map(move |(core, max)| kinds.concat().into_iter().map(move |(g, n)| settings(core, max, g, n)))
    }

    #[test]
    fn every_move_on_every_pool_gives_the_size_asked_for() {
        for before in every_pool() {
            for (workers, to) in (0..=before.max_threads).flat_map(|workers| (1..=8).map(move |to| (workers, to))) {
                let from = size(&before, workers);
                if from == to {
                    continue;
                }
                let mut after = before.clone();
                apply(&mut after, from, Move { to, reason: BUSY });
                after.validate().unwrap();
                assert_eq!(size(&after, workers), to, "{before:?} with {workers} workers");
                for (was, is) in [(before.core_threads, after.core_threads), (before.max_threads, after.max_threads)] {
                    assert!(if to > from { is >= was } else { is <= was }, "{before:?} became {after:?}");
                }
            }
        }
    }

    #[test]
    fn a_quiet_pool_at_its_core_keeps_its_maximum() {
        let mut pool = settings(8, 64, Growth::QueueFirst, 100);
        apply(&mut pool, 8, Move { to: 4, reason: QUIET });
        assert_eq!((pool.core_threads, pool.max_threads), (4, 64));
    }

    #[test]
    fn confining_brings_every_pool_within_bounds_and_leaves_alone_one_that_is() {
        for before in every_pool() {
            let within =
                |pool: &Settings| [0, usize::MAX].iter().all(|&workers| (2..=4).contains(&size(pool, workers)));
            let mut after = before.clone();
            confine(&mut after, &(2..=4));
            after.validate().unwrap();
            assert!(within(&after), "{before:?} became {after:?}");
            assert_eq!(after == before, within(&before));
        }
    }
}
