//! All that decides the settings of one pool of one process, and the steps by which that changes.
//!
//! It touches no pool. A process takes these steps for its own pools, and takes the same steps on another replica's
//! snapshot in order to tell what a change would do there.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use threadworks::Settings;
use threadworks::operators::Limits;

use super::layers::{Layers, Resolved};
use super::overrides::{Override, Scope, concerning, latest, unhidden};
use super::patch::Patch;
use super::problem::Problem;
use super::table::Key;
use crate::api::Layer;
use crate::identity::Process;
use crate::time::Timestamp;

#[derive(Clone, Debug)]
pub struct Tuning {
    pub process: Process,
    pub limits: Limits,
    pub layers: Layers,
    /// The fleet's overrides for this replica.
    fleet: Vec<Override>,
    /// The time of the last change of the fleet that it has acted on.
    pub seen: Timestamp,
    pub resolved: Resolved,
    /// What goes over all layers: the requests for this process, and what code or a sizer has set.
    by_hand: Vec<Override>,
    /// The result.
    pub settings: Settings,
}

/// What a pool has done with a change that is in force. It is part of the fleet's stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "lowercase")]
pub enum Uptake {
    Applied,
    Refused {
        cause: String,
    },
    /// From a later release.
    #[serde(other)]
    Unknown,
}

impl Tuning {
    pub fn new(process: Process, limits: Limits, layers: Layers) -> Result<Self, Problem> {
        let resolved = layers.alone(&limits)?;
        let (fleet, by_hand, settings) = (Vec::new(), Vec::new(), resolved.settings.clone());
        Ok(Self { process, limits, layers, fleet, seen: Timestamp::default(), resolved, by_hand, settings })
    }

    /// Takes in the values that the pool has got in some other way than through these steps.
    pub fn absorb(&mut self, live: &Settings) {
        self.keep(&Patch::between(&self.settings, live));
        self.settings = live.clone();
    }

    /// Holds these values as changes by hand.
    pub fn keep(&mut self, values: &Patch) {
        let scope = Scope::Process(self.process.clone());
        self.add_by_hand(values.to_json().into_iter().map(|(key, value)| Override::new(key, value, &scope)));
    }

    fn add_by_hand(&mut self, overrides: impl IntoIterator<Item = Override>) {
        self.by_hand.extend(overrides);
        self.by_hand = unhidden(&self.by_hand).cloned().collect();
    }

    /// A change by hand ends where `layers` change its key's value. If they are the pool's first, as it is being
    /// registered, it ends where they go over the program's code.
    pub fn set_layers(&mut self, layers: Layers, are_first: bool) -> Result<(), Problem> {
        layers.alone(&self.limits)?;
        let resolved = layers.resolve(&self.fleet, &self.limits)?;
        let ends = |key: Key| {
            if are_first {
                !matches!(resolved.layer(key), Layer::Default | Layer::Code)
            } else {
                key.differs(&self.resolved.settings, &resolved.settings)
            }
        };
        self.by_hand.retain(|it| !it.setting().is_some_and(ends));
        (self.layers, self.resolved) = (layers, resolved);
        self.settle().map_err(|problem| {
            problem.with_notes(|key| self.is_by_hand(key).then(|| format!("{key} was changed by hand")))
        })
    }

    /// Acts on the fleet's overrides for this pool as they are now, and ends whatever has expired.
    ///
    /// A new one ends the older changes by hand of its key, even if it repeats a value: that is how a replica is brought
    /// back into line. But a key that `is_local`, as this process has set it last, keeps a value that was not expected.
    pub fn follow(&mut self, overrides: &[Override], now: Timestamp, is_local: impl Fn(Key) -> bool) {
        let own = overrides.iter().filter(|it| it.scope.includes(&self.process) && !it.has_expired(now));
        let own: Vec<_> = own.collect();
        let of_fleet = own.iter().filter(|it| !it.scope.is_process());
        self.fleet = of_fleet.map(|&it| Override { scope: Scope::All, ..it.clone() }).collect();
        if let Ok(resolved) = self.layers.resolve(&self.fleet, &self.limits) {
            self.resolved = resolved;
        }
        let seen = self.seen;
        for new in own.into_iter().filter(|it| it.at > seen) {
            let is_taken = |key: &Key| new.scope.is_process() || self.resolved.taken.get(key) == Some(&new.change);
            let Some(key) = new.setting().filter(is_taken) else { continue };
            let expected = new.expected.as_ref().filter(|expected| expected.since <= seen);
            let expected = expected.map(|it| it.on.get(&self.process.instance).unwrap_or(&it.usual));
            if expected.is_some_and(|value| *value != key.write(&self.settings) && is_local(key)) {
                self.keep(&Patch::of(&self.settings, [key]));
            } else if new.scope.is_process() {
                self.add_by_hand([new.clone()]);
            } else {
                self.by_hand.retain(|it| it.key != new.key || it.at > new.at);
            }
        }
        self.seen = overrides.iter().map(|it| it.at).fold(seen, Timestamp::max);
        self.by_hand.retain(|it| !it.has_expired(now));
        // This step cannot be refused, so the changes by hand that are in its way are undone.
        while let Err(problem) = self.settle()
            && problem.keys.iter().any(|&key| self.is_by_hand(key))
        {
            self.by_hand.retain(|it| !it.setting().is_some_and(|key| problem.keys.contains(&key)));
        }
    }

    /// What it would be after one more change, whose overrides are `sets`, or why the pool would not take that.
    pub fn after(&self, sets: &[Override], now: Timestamp) -> Result<Self, Problem> {
        let mut next = self.clone();
        if sets.iter().all(|it| it.scope.is_process()) {
            next.add_by_hand(sets.iter().cloned());
            next.settle()?;
        } else {
            next.follow(&[&self.fleet, sets].concat(), now, |_| false);
        }
        match sets.first().and_then(|first| next.resolved.refused.get(&first.change)) {
            Some(problem) => Err(problem.clone()),
            None => Ok(next),
        }
    }

    fn settle(&mut self) -> Result<(), Problem> {
        let mut settings = self.resolved.settings.clone();
        Patch::of_overrides(&latest(&self.by_hand))?.apply_to(&mut settings);
        self.limits.check(&settings)?;
        self.settings = settings;
        Ok(())
    }

    fn is_by_hand(&self, key: Key) -> bool {
        self.by_hand.iter().any(|it| it.setting() == Some(key))
    }

    /// What a change for this process alone would replace.
    pub fn by_hand(&self, keys: &BTreeSet<String>, now: Timestamp) -> Vec<Override> {
        concerning(&self.by_hand, keys, &Scope::Process(self.process.clone()), now)
    }

    /// One of its overrides whose time is over.
    pub fn expired(&self, now: Timestamp) -> Option<&Override> {
        self.by_hand.iter().chain(&self.fleet).find(|it| it.has_expired(now))
    }

    /// The fleet's values for settings that this release does not have.
    pub fn ignored(&self) -> impl Iterator<Item = &Override> {
        unhidden(&self.fleet).filter(|it| it.setting().is_none() && !it.value.is_null())
    }

    /// By id, for the changes that are in force here.
    pub fn uptake(&self) -> BTreeMap<u64, Uptake> {
        // What code or a sizer has set is of no request, and has no id.
        let ids = unhidden(&self.fleet).chain(&self.by_hand).map(|it| it.change).filter(|&id| id > 0);
        let applied = ids.chain(self.resolved.taken.values().copied()).map(|id| (id, Uptake::Applied));
        let refused = self.resolved.refused.iter().map(|(&id, it)| (id, Uptake::Refused { cause: it.message.clone() }));
        applied.chain(refused).collect()
    }
}
