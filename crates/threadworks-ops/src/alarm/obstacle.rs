//! Why an alarm cannot fire.

use std::time::Duration;

use threadworks::{Growth, Settings};

use super::kind::{AlarmKind, Rule, Threshold};
use crate::settings::advice::THREAD_LIMIT;

#[derive(Debug)]
pub struct Obstacle {
    pub cause: String,
    way_out: &'static str,
}

impl Obstacle {
    fn new(cause: impl Into<String>, way_out: &'static str) -> Self {
        Self { cause: cause.into(), way_out }
    }

    /// What keeps the alarm from telling whether the pool is in trouble.
    pub fn to_measuring(kind: AlarmKind, threshold: Threshold, settings: &Settings) -> Option<Self> {
        match (kind, threshold) {
            (AlarmKind::QueueWait | AlarmKind::LongTask, _) if !settings.timing => {
                Some(Self::new("timing is off", "set timing = true"))
            }
            (AlarmKind::Backlog, Threshold::Percent(_)) if settings.queue_capacity == usize::MAX => {
                Some(Self::new("its threshold is a share of an unbounded queue", "set it to a number of tasks"))
            }
            _ => None,
        }
    }

    /// What keeps the pool's measure below the threshold.
    pub fn to_reaching(kind: AlarmKind, threshold: Threshold, settings: &Settings) -> Option<Self> {
        let (max_threads, capacity) = (settings.max_threads.min(THREAD_LIMIT), settings.queue_capacity);
        // A queue-first pool grows only when its queue is full.
        let never_grows = settings.growth == Growth::QueueFirst && capacity == usize::MAX;
        let threads = if never_grows { settings.core_threads.max(1).min(max_threads) } else { max_threads };
        let (needed, most, limit) = match kind {
            AlarmKind::Backlog if capacity == 0 => {
                return Some(Self::new("the pool has no queue", "raise queue_capacity"));
            }
            AlarmKind::Backlog => (threshold.value(capacity), capacity, "queue_capacity"),
            AlarmKind::Activity => (threshold.value(max_threads), threads, "the most threads that the pool runs"),
            _ => return None,
        };
        (needed > most as f64)
            .then(|| Self::new(format!("its threshold ({needed}) exceeds {limit} ({most})"), "lower the threshold"))
    }

    /// What keeps the rule from firing, whatever it watches.
    pub fn in_rule(rule: &Rule) -> Option<Self> {
        if matches!(rule.threshold, Threshold::Count(usize::MAX) | Threshold::Time(Duration::MAX)) {
            return Some(Self::new("its threshold is never reached", "lower the threshold"));
        }
        (rule.hold == Duration::MAX).then(|| Self::new("its hold is \"never\"", "shorten the hold"))
    }

    pub fn warning(&self, kind: AlarmKind) -> String {
        let Self { cause, way_out } = self;
        format!("the {kind} alarm cannot fire, as {cause}; {way_out}, or disable the alarm with enabled = false")
    }
}
