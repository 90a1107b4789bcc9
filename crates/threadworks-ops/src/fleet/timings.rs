//! The answer of `GET /api/fleet/pools/{name}/timings`: one pool's histograms, merged over the live replicas.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::format::{Buckets, PoolTimings, Timings, decode};
use super::store::Found;
use crate::api::Quantiles;

/// `own` is as this replica has them now, and `others` names the records that count.
pub fn merged(pool: &str, own: Option<PoolTimings>, others: &BTreeSet<&str>, found: &Found) -> Value {
    let records = found.records.iter().filter(|record| others.contains(record.key.as_str()));
    let stored = records.filter_map(|record| decode::<Timings>(&record.value).ok()?.pools.remove(pool));
    let all: Vec<_> = stored.chain(own).collect();
    let wait = Quantiles::of(&Buckets::merge(all.iter().map(|timings| &timings.wait)));
    let run = Quantiles::of(&Buckets::merge(all.iter().map(|timings| &timings.run)));
    json!({ "instance_count": all.len(), "all": { "wait": wait, "run": run } })
}
