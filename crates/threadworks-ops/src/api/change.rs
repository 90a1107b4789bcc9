//! A change: what is asked for, what it would do, and its entry in the log.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Pool, Values};

/// The body of a change or a revert.
#[derive(Debug, Default, Serialize)]
pub struct ChangeRequest {
    /// `null` gives a key back to the lower layers.
    #[serde(flatten)]
    pub settings: Values,
    pub reason: String,
    pub expect: Values,
    pub instances: Option<Vec<String>>,
    pub expires_in: Option<String>,
    pub confirm: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effect {
    pub from: Value,
    pub to: Value,
}

/// What a change would do, if it were made now.
#[derive(Debug, Serialize, Deserialize)]
pub struct Preview {
    pub pool: String,
    pub outcomes: Vec<Outcome>,
    /// A request that has this is refused if its outcomes are no longer these.
    pub confirm: String,
}

/// What a change does on each of some replicas.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub instances: Vec<String>,
    pub changes: BTreeMap<String, Effect>,
    pub refused: Option<String>,
}

/// A new change, beside its pool as the process that answers has it, if it does.
#[derive(Debug, Serialize, Deserialize)]
pub struct Changed {
    #[serde(flatten)]
    pub pool: Option<Pool>,
    pub change: LogEntry,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogEntry {
    pub id: u64,
    pub at: String,
    pub pool: String,
    pub author: String,
    pub reason: String,
    pub changes: BTreeMap<String, Effect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_queue: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub built: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed: Option<u64>,
    #[serde(flatten)]
    pub standing: Standing,
    /// Only in the answer to the request that has made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<Vec<String>>,
}

/// Whom a change is for, and what has become of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub scope: ScopeKind,
    pub instances: Option<BTreeSet<String>>,
    pub released: Vec<String>,
    pub expires_at: Option<String>,
    pub reverts: Option<u64>,
    pub revertible: bool,
    /// Only a request has one.
    pub state: Option<State>,
    pub applied: Vec<String>,
    pub refused: Vec<Refused>,
    pub pending: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScopeKind {
    All,
    Instances,
    Process,
}

/// It displays as it is serialized.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    InForce,
    Replaced,
    Expired,
    /// It was for a process that has ended.
    Ended,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A replica cannot take a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refused {
    pub instance: String,
    pub change: u64,
    pub cause: String,
}
