//! Every replica, and each pool summed over the live ones.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Counts, Pool, Recent, Refused, Store, Values, Worker};

#[derive(Debug, Serialize, Deserialize)]
pub struct Fleet {
    pub service: String,
    pub instance: String,
    pub store: Store,
    pub last_change: u64,
    pub pools: Vec<Sum>,
    pub instances: Vec<Replica>,
    pub left_out: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Replica {
    pub name: String,
    pub seen_at: String,
    pub silent_seconds: f64,
    pub stale: bool,
    pub differs: bool,
    pub console_url: Option<String>,
    pub last_change: u64,
    pub warnings: Vec<String>,
    pub error: Option<String>,
    pub pools: Vec<Pool>,
    pub long_tasks: Vec<LongTask>,
}

/// A task that may be stuck.
#[derive(Debug, Serialize, Deserialize)]
pub struct LongTask {
    pub pool: String,
    #[serde(flatten)]
    pub worker: Worker,
}

/// One pool of all live replicas.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sum {
    pub name: String,
    pub instance_count: usize,
    pub settings: Values,
    pub differing: Vec<Differing>,
    pub refused: Vec<Refused>,
    pub stats: Counts,
    pub recent: Recent,
    /// For each firing alarm, the replicas.
    pub alarms: BTreeMap<String, Vec<String>>,
    pub warnings: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Differing {
    pub instance: String,
    pub settings: Values,
}
