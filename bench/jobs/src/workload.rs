//! The job and the limits that every contender is given.

use serde::{Deserialize, Serialize};

/// Handlers that may run at once, in every contender.
pub const WORKERS: usize = 8;
/// Jobs that a contender may claim ahead, in the rows that allow it.
pub const AHEAD: usize = 500;

/// About 100 bytes of JSON.
#[derive(Clone, Debug, Serialize, Deserialize, riverqueue::JobArgs)]
#[river(kind = "order")]
pub struct Order {
    pub number: usize,
    note: String,
}

impl Order {
    pub fn new(number: usize) -> Self {
        Self { number, note: "x".repeat(72) }
    }
}
