//! The fleet's layer of settings: for each pool, the overrides that are in force.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::value::{Stored, decode, version_of};
use super::version_1;
use crate::changes::{Change, InForce};
use crate::identity::Process;
use crate::settings::{Override, Scope};
use crate::time::Timestamp;

/// Far above any real count, and below the ids that a process gives its own changes.
const HIGHEST_ID: u64 = 1 << 39;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FleetLayer {
    pub last_change: u64,
    /// The time of the latest change.
    pub changed_at: Timestamp,
    /// When changes for replicas that were gone were last dropped to make room.
    pub(super) shed_at: Timestamp,
    #[serde(rename = "pools")]
    pub in_force: Arc<InForce>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
    /// The changes in force that the store's log may lack. They are written with the layer.
    #[serde(skip)]
    pub unlogged: BTreeSet<u64>,
}

impl Stored for FleetLayer {
    const VERSION: u32 = 2;
}

pub fn decode_change(bytes: &[u8]) -> Result<Change, String> {
    if version_of(bytes)? == 1 { decode(bytes).map(version_1::Change::upgrade) } else { decode(bytes) }
}

impl FleetLayer {
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let mut layer = if version_of(bytes)? == 1 {
            let old: version_1::Layer = decode(bytes)?;
            let (last_change, (in_force, changed_at)) = (old.last_change, old.upgrade());
            let unlogged = in_force.changes.keys().copied().collect();
            // Version 1 does not say when it shed changes.
            Self {
                last_change,
                changed_at,
                shed_at: changed_at,
                in_force: Arc::new(in_force),
                unlogged,
                ..Self::default()
            }
        } else {
            decode(bytes)?
        };
        layer.unknown.remove("version");
        let is_in_order = |overrides: &Vec<Override>| {
            overrides.iter().map(|it| it.at).chain([layer.changed_at]).is_sorted()
                && overrides.iter().all(|it| it.change <= layer.last_change)
        };
        if layer.last_change > HIGHEST_ID || !layer.in_force.pools.values().all(is_in_order) {
            return Err("its changes are out of order".to_owned());
        }
        Ok(layer)
    }

    pub fn overrides(&self) -> impl Iterator<Item = &Override> {
        self.in_force.pools.values().flatten()
    }

    pub fn add(&mut self, change: Change, sets: impl IntoIterator<Item = Override>) {
        (self.last_change, self.changed_at) = (self.last_change.max(change.id), self.changed_at.max(change.at));
        let in_force = Arc::make_mut(&mut self.in_force);
        let overrides = in_force.pools.entry(change.pool.clone()).or_default();
        overrides.extend(sets);
        overrides.sort_by_key(|it| it.at);
        self.unlogged.insert(change.id);
        in_force.changes.insert(change.id, Arc::new(change));
    }

    /// Puts back those changes of an `earlier` layer that this one has lost, and returns whether it has changed.
    ///
    /// A change leaves a layer only when it expires, is replaced or is shed, so any other that is missing was lost. If
    /// its id has been given out again meanwhile, it gets a new one.
    pub fn restore(&mut self, earlier: &Self, own: &Process, now: Timestamp) -> bool {
        let (last_stored, mut lost) = (self.last_change, Vec::new());
        for (pool, overrides) in &earlier.in_force.pools {
            let stored = self.in_force.of(pool);
            let is_lost = |it: &Override| {
                let may_be_shed = it.scope != Scope::All && it.at <= self.shed_at && !it.scope.includes(own);
                let is_accounted_for =
                    stored.iter().any(|other| other.at == it.at || (other.at > it.at && other.hides(it)));
                !(it.has_expired(now) || it.scope.is_process() || may_be_shed || is_accounted_for)
            };
            let changes = overrides.chunk_by(|one, next| one.change == next.change);
            lost.extend(changes.filter(|sets| sets.iter().any(is_lost)).map(|sets| (pool, sets)));
        }
        self.last_change = last_stored.max(earlier.last_change);
        self.changed_at = self.changed_at.max(earlier.changed_at);
        for &(pool, sets) in &lost {
            let Override { change: old_id, at, .. } = sets[0];
            let id = if old_id > last_stored { old_id } else { self.last_change + 1 };
            let change = earlier.in_force.changes.get(&old_id).map(|it| Change::clone(it)).unwrap_or_default();
            let sets = sets.iter().map(|it| Override { change: id, ..it.clone() });
            self.add(Change { id, at, pool: pool.clone(), ..change }, sets);
        }
        !lost.is_empty() || self.last_change > last_stored
    }
}
