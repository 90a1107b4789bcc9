//! The JSON of the admin API, as the types that the server and the `threadworks` command share.
//!
//! The JSON is the contract, and `docs/admin-api.md` gives its meaning. These types may change in any release. Those of
//! a pool, a worker and an action are also part of the fleet's stored format, so a field may be added to them if it has
//! a default, and none may change.

mod action;
mod change;
mod fleet;
mod job_queue;
mod pool;
mod program;
mod worker;

use std::collections::BTreeMap;

pub use action::{Action, Letters};
pub use change::{ChangeRequest, Changed, Effect, LogEntry, Outcome, Preview, Refused, ScopeKind, Standing, State};
pub use fleet::{Differing, Fleet, LongTask, Replica, Sum};
pub use job_queue::JobQueue;
pub use pool::{Activity, Ceilings, Counts, Layer, Pool, Provenance, Quantiles, Recent, Setup, accuracy};
pub use program::{CheckedPool, Config, ConfigFault, Failure, Instance, Store, Verdict};
pub use worker::Worker;

/// Settings by name, spelled as in the config.
pub type Values = BTreeMap<String, serde_json::Value>;
