//! What someone did through the API, other than changing settings.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::spelling::quoted;

/// The change log may be public, so an action holds no job's payload or error.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Action {
    /// A running task was asked to cancel.
    Cancel {
        task_id: String,
        task: Option<String>,
    },
    Retry(Letters),
    Purge(Letters),
    /// `done` is false if the store failed, and may or may not have done it.
    Pause {
        done: bool,
    },
    Resume {
        done: bool,
    },
}

/// The dead letters that an action was about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letters {
    /// `None` for all of the queue's.
    pub job: Option<String>,
    /// `None` if the store failed, perhaps part of the way through.
    pub count: Option<u64>,
}

impl Action {
    pub fn is_of_job_queue(&self) -> bool {
        !matches!(self, Self::Cancel { .. })
    }
}

/// The part of a sentence between its author and the name of the pool or job queue.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancel { task_id, task: None } => write!(f, "asked to cancel task {task_id} of pool"),
            Self::Cancel { task_id, task: Some(name) } => {
                write!(f, "asked to cancel task {task_id} ({}) of pool", quoted(name))
            }
            Self::Retry(letters) => write!(f, "asked to retry {letters} of job queue"),
            Self::Purge(letters) => write!(f, "asked to purge {letters} of job queue"),
            Self::Pause { done: true } => f.write_str("paused job queue"),
            Self::Resume { done: true } => f.write_str("resumed job queue"),
            Self::Pause { done: false } => f.write_str("asked to pause (the store failed) job queue"),
            Self::Resume { done: false } => f.write_str("asked to resume (the store failed) job queue"),
        }
    }
}

impl fmt::Display for Letters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.job {
            Some(job) => write!(f, "dead letter {job}")?,
            None => f.write_str("all dead letters")?,
        }
        match self.count {
            Some(count) => write!(f, " ({count} done)"),
            None => f.write_str(" (the store failed)"),
        }
    }
}
