//! Jobs in the order in which they are to start.

use std::collections::BTreeMap;

use crate::task::{Area, Job, Place, Rank};

pub(super) type Line = BTreeMap<Rank, Job>;

/// The entry that `DiscardOldest` evicts: the oldest of the lowest priority, leaving out the first `spared`.
pub(super) fn victim<T>(line: &BTreeMap<Rank, T>, spared: usize) -> Option<(Rank, &T)> {
    let (first, last) = (*line.keys().nth(spared)?, *line.keys().next_back()?);
    line.range(first.max(Rank { serial: 0, ..last })..).next().map(|(&rank, value)| (rank, value))
}

/// The job in `line` that `DiscardOldest` evicts, if `area` gives the area of each entry.
pub(super) fn victim_place<T>(line: &BTreeMap<Rank, T>, area: impl FnOnce(&T) -> Area) -> Option<Place> {
    victim(line, 0).map(|(rank, value)| Place { area: area(value), rank })
}

/// Of the victims of several lines, the one that goes first.
pub(crate) fn first_victim(victims: impl IntoIterator<Item = Option<Place>>) -> Option<Place> {
    victims.into_iter().flatten().min_by_key(|place| eviction_order(place.rank))
}

pub(super) fn eviction_order(rank: Rank) -> (i32, u64) {
    (rank.priority.0, rank.serial)
}

/// The job that arrived first. It looks at one job of each priority.
pub(super) fn oldest(line: &Line) -> Option<&Job> {
    let next_priority = |&(rank, _): &(&Rank, &Job)| line.range(Rank { serial: u64::MAX, ..*rank }..).next();
    std::iter::successors(line.first_key_value(), next_priority).map(|(_, job)| job).min_by_key(|job| job.serial)
}

/// How many entries would come before a new one in this place. It passes over them only if some would come after it.
pub(super) fn count_ahead<K: Ord, T>(line: &BTreeMap<K, T>, place: K) -> usize {
    if line.keys().next_back().is_none_or(|last| *last < place) { line.len() } else { line.range(..place).count() }
}
