//! Reading the layer and the log of version 1, in which the layer was a list of changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::value::Stored;
use crate::api::{Effect, Values};
use crate::changes::{self, InForce};
use crate::settings::{Override, Scope, released};
use crate::stamp::Stamp;
use crate::time::Timestamp;

#[derive(Deserialize)]
pub(super) struct Layer {
    pub last_change: u64,
    changes: Vec<Change>,
}

#[derive(Deserialize)]
pub(super) struct Change {
    id: u64,
    stamp: Stamp,
    at: Timestamp,
    pool: String,
    author: String,
    reason: String,
    reverts: Option<u64>,
    /// Later parts go over earlier ones, and the first says whom the change is for, and for how long.
    parts: Vec<Part>,
    replaced: Vec<Part>,
    effects: BTreeMap<String, Effect>,
}

#[derive(Deserialize)]
struct Part {
    values: Values,
    instances: Option<BTreeSet<String>>,
    expires_at: Option<Timestamp>,
}

impl Stored for Layer {}
impl Stored for Change {}

impl Layer {
    /// What is in force, and the time of the last change.
    pub fn upgrade(self) -> (InForce, Timestamp) {
        let (mut in_force, mut last) = (InForce::default(), Timestamp::default());
        for mut change in self.changes {
            last = change.at.after(last);
            change.at = last;
            in_force.pools.entry(change.pool.clone()).or_default().extend(change.overrides(&change.parts));
            in_force.changes.insert(change.id, change.upgrade().into());
        }
        (in_force, last)
    }
}

impl Change {
    fn overrides(&self, parts: &[Part]) -> Vec<Override> {
        let mut overrides = Vec::new();
        for Part { values, instances, expires_at } in parts {
            let scope = instances.clone().map_or(Scope::All, Scope::Instances);
            for (key, value) in values {
                let new = Override::new(key, value.clone(), &scope);
                overrides.push(Override { expires_at: *expires_at, change: self.id, at: self.at, ..new });
            }
        }
        overrides
    }

    pub fn upgrade(self) -> changes::Change {
        let (sets, replaced) = (self.overrides(&self.parts), self.overrides(&self.replaced));
        let Self { id, stamp, at, pool, author, reason, reverts, effects, .. } = self;
        let Override { scope, expires_at, .. } = sets.first().cloned().unwrap_or_default();
        let (kind, released, has_receipts) = (changes::Kind::Request, released(&sets), true);
        changes::Change {
            id,
            stamp,
            at,
            kind,
            pool,
            author,
            reason,
            scope,
            effects,
            released,
            replaced,
            expires_at,
            reverts,
            has_receipts,
        }
    }
}
