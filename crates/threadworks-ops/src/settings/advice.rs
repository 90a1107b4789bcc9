//! Warnings about settings that are valid but cannot do what they appear to.

use std::time::Duration;

use threadworks::{Growth, PoolHandle, Rejection, Settings, ThreadPriority, WorkerInfo, WorkerState};

use crate::api::Counts;

/// From this capacity up, callers have usually timed out long before the queue is full.
const LONG_QUEUE: usize = 10_000;

/// The most threads that a pool runs, whatever its maximum.
pub const THREAD_LIMIT: usize = 10_000;

pub fn warnings(settings: &Settings) -> Vec<String> {
    let &Settings { core_threads, max_threads, queue_capacity, rejection, .. } = settings;
    let &Settings { group_threads, group_queue_capacity, weight_capacity, group_weight_capacity, .. } = settings;
    let unbounded = queue_capacity == usize::MAX;
    let mut warnings = Vec::new();

    if settings.growth == Growth::QueueFirst && max_threads > core_threads.max(1) && queue_capacity >= LONG_QUEUE {
        let (effect, shorten) = if unbounded {
            ("never takes effect, as an unbounded queue is never full".to_owned(), "bounding")
        } else {
            (format!("takes effect only once {queue_capacity} tasks are queued"), "lowering")
        };
        warnings.push(format!(
            "max_threads ({max_threads}) {effect}; set growth = \"threads-first\" or raise core_threads, which rejects \
             nothing; {shorten} queue_capacity works too, but new tasks are rejected until a longer backlog has drained"
        ));
    }
    if max_threads > THREAD_LIMIT && max_threads != usize::MAX {
        warnings.push(format!("max_threads ({max_threads}) is never reached: a pool runs at most {THREAD_LIMIT}"));
    }
    if core_threads >= THREAD_LIMIT {
        let core = if core_threads == usize::MAX { "unbounded".to_owned() } else { core_threads.to_string() };
        warnings.push(format!(
            "core_threads ({core}) starts a thread for each task, even while others are idle, up to {THREAD_LIMIT}"
        ));
    }
    if group_threads != usize::MAX && group_threads > max_threads {
        warnings.push(format!("group_threads ({group_threads}) is never reached, as max_threads is {max_threads}"));
    }
    if group_queue_capacity != usize::MAX && group_queue_capacity >= queue_capacity.max(1) {
        warnings.push(format!(
            "group_queue_capacity ({group_queue_capacity}) lets one group fill the whole queue; keep queue_capacity \
             ({queue_capacity}) several times larger"
        ));
    }
    if group_weight_capacity != u64::MAX && group_weight_capacity >= weight_capacity {
        warnings.push(format!(
            "group_weight_capacity ({group_weight_capacity}) lets one group take all the weight; keep weight_capacity \
             ({weight_capacity}) several times larger"
        ));
    }
    let limits_weight = weight_capacity.min(group_weight_capacity) != u64::MAX;
    if unbounded && group_queue_capacity == usize::MAX && !limits_weight && rejection != Rejection::Abort {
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

/// Says so if the system has not let a background pool's workers lower their priority.
pub fn about_priority(pool: &PoolHandle) -> Option<String> {
    let is_normal =
        |worker: &WorkerInfo| worker.state != WorkerState::Starting && worker.priority == ThreadPriority::Normal;
    (pool.thread_priority() == ThreadPriority::Background && pool.workers().iter().any(is_normal)).then(|| {
        "thread_priority (background) has no effect, as the system will not lower the workers' priority".to_owned()
    })
}

/// Says so if a higher maximum is no help to the tasks that arrive next.
pub fn about_raised_maximum(before: &Settings, after: &Settings, stats: &Counts) -> Option<String> {
    let &Settings { core_threads, max_threads, queue_capacity, .. } = after;
    let queues_first = after.growth == Growth::QueueFirst && queue_capacity > 0;
    let only_maximum_rose = max_threads > before.max_threads && core_threads <= before.core_threads;
    let all_busy = stats.active >= core_threads.max(1) as u64 && stats.active >= stats.workers;
    (queues_first && only_maximum_rose && all_busy).then(|| {
        format!(
            "every worker is busy, and new tasks queue behind them: max_threads starts a thread for one only when the \
             queue is full; raise core_threads ({core_threads}) or set growth = \"threads-first\""
        )
    })
}
