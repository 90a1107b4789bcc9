//! A worker at one moment, as a plain value. The API answers with it, and a fleet's replicas show their stuck ones.
//!
//! It is part of the fleet's stored format, so a field may be added if it has a default, and none may change.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use threadworks::{PoolHandle, WorkerInfo};

use crate::pool_view::accuracy;
use crate::thread_state::{OsState, Wait, os_state, waits_in};

/// A replica shares this many tasks of each pool, of those that have run for this long.
const MOST_LONG_TASKS: usize = 3;
const LONG: Duration = Duration::from_secs(2);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerView {
    name: String,
    state: String,
    completed: u64,
    task: Option<String>,
    task_id: Option<String>,
    location: Option<String>,
    group: Option<String>,
    cancel_requested: bool,
    running_seconds: Option<f64>,
    running_accuracy: Option<String>,
    os_thread_id: Option<u32>,
    priority: Option<String>,
    os_state: Option<OsState>,
    waits_in: Option<Wait>,
}

impl WorkerView {
    pub fn of(worker: WorkerInfo) -> Self {
        let os_state = worker.os_thread_id.and_then(os_state);
        Self {
            name: worker.name,
            state: worker.state.to_string(),
            completed: worker.completed,
            task: worker.task,
            task_id: worker.task_id.map(|id| id.to_string()),
            location: worker.location.map(|location| format!("{}:{}", location.file(), location.line())),
            group: worker.group,
            cancel_requested: worker.cancel_requested,
            running_seconds: worker.running_for.map(|age| age.as_secs_f64()),
            running_accuracy: accuracy(worker.running_for, worker.running_for_accuracy).map(str::to_owned),
            os_thread_id: worker.os_thread_id,
            priority: Some(worker.priority.to_string()),
            os_state,
            waits_in: worker.os_thread_id.filter(|_| os_state == Some(OsState::Blocked)).and_then(waits_in),
        }
    }
}

/// The workers that have a task, the longest-running first.
pub fn running(pool: &PoolHandle) -> Vec<WorkerInfo> {
    let mut workers = pool.workers();
    workers.retain(|worker| worker.task_id.is_some());
    workers.sort_by_key(|worker| Reverse(worker.running_for));
    workers
}

/// What a replica shows the others of the tasks that may be stuck. Without timing, none is known to be.
pub fn long_tasks(pool: &PoolHandle) -> Vec<WorkerView> {
    if !pool.settings().timing {
        return Vec::new();
    }
    running(pool)
        .into_iter()
        .take(MOST_LONG_TASKS)
        .filter(|it| it.running_for >= Some(LONG))
        .map(WorkerView::of)
        .collect()
}
