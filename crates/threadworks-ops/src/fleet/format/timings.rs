//! All waits and run times of a replica's pools. They are several times the size of its snapshot, so they are kept
//! apart from it, written less often, and read only by those who ask for them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::buckets::Buckets;
use super::value::Stored;

#[derive(Debug, Serialize, Deserialize)]
pub struct Timings {
    pub pools: BTreeMap<String, PoolTimings>,
}

impl Stored for Timings {}

#[derive(Debug, Serialize, Deserialize)]
pub struct PoolTimings {
    pub wait: Buckets,
    pub run: Buckets,
}
