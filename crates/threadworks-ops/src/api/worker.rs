//! A worker at one moment.

use serde::{Deserialize, Serialize};
use threadworks::WorkerInfo;

use super::accuracy;
use crate::thread_state::{OsState, Wait, os_state, waits_in};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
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

impl Worker {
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
            running_accuracy: accuracy(worker.running_for, worker.running_for_accuracy),
            os_thread_id: worker.os_thread_id,
            priority: Some(worker.priority.to_string()),
            os_state,
            waits_in: worker.os_thread_id.filter(|_| os_state == Some(OsState::Blocked)).and_then(waits_in),
        }
    }
}
