//! Warnings about settings that are valid but cannot do what they appear to.

use std::time::Duration;

use threadworks::{Growth, Rejection, Settings};

/// From this capacity up, callers have usually timed out long before the queue is full.
const LONG_QUEUE: usize = 10_000;

/// The most threads that a pool runs, whatever its maximum.
pub const THREAD_LIMIT: usize = 10_000;

pub fn warnings(settings: &Settings) -> Vec<String> {
    let &Settings { core_threads, max_threads, queue_capacity, rejection, .. } = settings;
    let unbounded = queue_capacity == usize::MAX;
    let mut warnings = Vec::new();

    if settings.growth == Growth::QueueFirst && max_threads > core_threads.max(1) && queue_capacity >= LONG_QUEUE {
        let effect = if unbounded {
            "never takes effect, as an unbounded queue is never full; bound queue_capacity".to_owned()
        } else {
            format!("takes effect only once {queue_capacity} tasks are queued; lower queue_capacity")
        };
        warnings.push(format!("max_threads ({max_threads}) {effect} or set growth = \"threads-first\""));
    }
    if max_threads > THREAD_LIMIT && max_threads != usize::MAX {
        warnings.push(format!("max_threads ({max_threads}) is never reached: a pool runs at most {THREAD_LIMIT}"));
    }
    if unbounded && rejection != Rejection::Abort {
        warnings.push(format!("rejection = \"{rejection}\" never applies, as an unbounded queue is never full"));
    }
    if queue_capacity == 0 && rejection == Rejection::DiscardOldest {
        warnings.push("rejection = \"discard-oldest\" discards the newest task, as queue_capacity is 0".to_owned());
    }
    if settings.core_timeout && settings.keep_alive == Duration::MAX {
        warnings.push("core_timeout has no effect, as keep_alive is \"never\"".to_owned());
    }
    warnings
}
