//! A job queue. A figure is `None` while the queue cannot be read, or if the queue does not report it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct JobQueue {
    pub name: String,
    pub backlog: Option<u64>,
    pub waiting: Option<u64>,
    pub delayed: Option<u64>,
    pub running: Option<u64>,
    pub lists_dead_letters: bool,
    pub can_pause: bool,
    pub paused: Option<bool>,
    pub lacks_consumer: Option<bool>,
    pub oldest_seconds: Option<f64>,
    pub oldest_due_seconds: Option<f64>,
    pub dead_letters: Option<u64>,
    pub succeeded: Option<u64>,
    pub failed: Option<u64>,
    pub retried: Option<u64>,
    pub alarms: Vec<String>,
    pub error: Option<String>,
}
