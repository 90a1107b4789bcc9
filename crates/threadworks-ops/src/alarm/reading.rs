//! What the readings of pools and of job queues have in common.

use std::time::{Duration, Instant};

/// A measure beside its threshold, both as a count or both in seconds.
#[derive(Clone, Debug)]
pub struct Reading {
    pub value: f64,
    pub threshold: f64,
    pub detail: String,
}

impl Reading {
    pub fn is_high(&self) -> bool {
        // A share of a queue with no room is zero, and an empty queue is no backlog.
        self.value > 0.0 && self.value >= self.threshold
    }
}

#[derive(Debug)]
pub enum NoReading {
    /// The measure is unknown for now, so the alarm stays as it is.
    Unknown,
    /// The measure has lost its meaning, for this cause, so the alarm is closed.
    RuledOut(String),
}

/// Counts events, each until it expires.
#[derive(Debug, Default)]
pub struct RecentCount(Vec<(Instant, u64)>);

impl RecentCount {
    /// Adds events that count for `life`, and returns how many count now.
    pub fn add(&mut self, events: u64, life: Duration) -> u64 {
        let now = Instant::now();
        self.0.push((now + life, events));
        self.0.retain(|&(expiry, events)| events > 0 && expiry > now);
        self.0.iter().fold(0, |sum, &(_, events)| sum.saturating_add(events))
    }
}

/// `1 task`, `2 tasks`.
pub fn counted(count: u64, noun: &str) -> String {
    if count == 1 { format!("1 {noun}") } else { format!("{count} {noun}s") }
}
