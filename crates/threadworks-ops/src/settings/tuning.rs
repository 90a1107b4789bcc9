//! All that decides the settings of one pool of one process, and the steps by which that changes.
//!
//! It touches no pool. A process takes these steps for its own pools, and takes the same steps on another replica's
//! snapshot in order to tell what a change would do there.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use threadworks::Settings;
use threadworks::operators::Limits;

use super::layers::{Layers, Resolved};
use super::overrides::{Override, Scope, latest, unhidden};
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
    /// The fleet's overrides for this replica. Here and in `by_hand`, the scope is always `All`.
    fleet: Vec<Override>,
    /// The time of the last change of the fleet that it has acted on.
    pub seen: Timestamp,
    pub resolved: Resolved,
    /// What goes over all layers: the requests for this process, and what code or a sizer has set.
    by_hand: Vec<Override>,
    /// The fleet's changes that did not find the values that they expected.
    declined: BTreeSet<u64>,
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
        let ((fleet, seen, by_hand, declined), settings) = (Default::default(), resolved.settings.clone());
        Ok(Self { process, limits, layers, fleet, seen, resolved, by_hand, declined, settings })
    }

    /// Takes in the values that the pool has got in some other way than through these steps.
    pub fn absorb(&mut self, live: &Settings) {
        self.keep(&Patch::between(&self.settings, live));
        self.settings = live.clone();
    }

    /// Holds these values as changes by hand.
    pub fn keep(&mut self, values: &Patch) {
        self.add_by_hand(values.to_json().into_iter().map(|(key, value)| Override::new(key, value, &Scope::All)));
    }

    pub fn add_by_hand(&mut self, overrides: impl IntoIterator<Item = Override>) {
        self.by_hand.extend(overrides.into_iter().map(|it| Override { scope: Scope::All, expected: None, ..it }));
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
            problem.with_notes(|key| latest(&self.by_hand).get(&key).map(|_| format!("{key} was changed by hand")))
        })
    }

    /// Acts on the fleet's overrides for this pool as they are now, and ends whatever has expired.
    ///
    /// A new change ends the older changes by hand of its keys, even if it repeats a value: that is how a replica is
    /// brought back into line. But if a key that `is_local`, as this process has set it last, does not have the value
    /// that the change expected, then the pool keeps what it has for all keys of the change.
    pub fn follow(&mut self, overrides: &[Override], now: Timestamp, is_local: impl Fn(Key) -> bool) {
        let own = overrides.iter().filter(|it| it.scope.includes(&self.process) && !it.has_expired(now));
        let mut own: Vec<_> = own.collect();
        let of_fleet = own.iter().filter(|it| !it.scope.is_process());
        self.fleet = of_fleet.map(|&it| Override { scope: Scope::All, ..it.clone() }).collect();
        if let Ok(resolved) = self.layers.resolve(&self.fleet, &self.limits) {
            self.resolved = resolved;
        }
        self.declined.retain(|id| unhidden(&self.fleet).any(|it| it.change == *id));
        let is_taken = |it: &Override| self.resolved.taken.get(&it.setting()?).map(|id| *id == it.change);
        own.retain(|it| it.at > self.seen && (it.scope.is_process() || is_taken(it) == Some(true)));
        for sets in own.chunk_by(|one, next| one.change == next.change) {
            let is_unexpected = |it: &&Override| {
                let expected = it.expected.as_ref().map(|it| it.on.get(&self.process.instance).unwrap_or(&it.usual));
                it.setting()
                    .zip(expected)
                    .is_some_and(|(key, value)| *value != key.write(&self.settings) && is_local(key))
            };
            if sets.iter().any(is_unexpected) {
                self.keep(&Patch::of(&self.settings, sets.iter().filter_map(|it| it.setting())));
                self.declined.insert(sets[0].change);
            } else if sets[0].scope.is_process() {
                self.add_by_hand(sets.iter().copied().cloned());
            } else {
                // A change by hand can be the later one if the store was away. A time in the future is another clock's.
                let is_later = |it: &Override| it.at > sets[0].at && it.at <= now;
                self.by_hand.retain(|it| is_later(it) || sets.iter().all(|new| new.key != it.key));
            }
        }
        self.seen = overrides.iter().map(|it| it.at).fold(self.seen, Timestamp::max);
        self.by_hand.retain(|it| !it.has_expired(now));
        // This step cannot be refused, so the changes by hand that are in its way are undone, the newest first.
        while let Err(Problem { keys, .. }) = self.settle()
            && let Some(place) = self.by_hand.iter().rposition(|it| it.setting().is_some_and(|key| keys.contains(&key)))
        {
            self.by_hand.remove(place);
        }
    }

    /// What it would be after one more change, whose overrides are `sets`, or why the pool would not take that.
    #[cfg(feature = "server")]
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

    pub fn by_hand(&self) -> &[Override] {
        &self.by_hand
    }

    /// Whether the time of any of its overrides is over.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.by_hand.iter().chain(&self.fleet).any(|it| it.has_expired(now))
    }

    /// The fleet's values for settings that this release does not have.
    pub fn ignored(&self) -> impl Iterator<Item = &Override> {
        unhidden(&self.fleet).filter(|it| it.setting().is_none() && !it.value.is_null())
    }

    /// The fleet's changes that are in force but not on this pool, each with the cause.
    pub fn refusals(&self) -> impl Iterator<Item = (u64, &str)> {
        let declined = self.declined.iter().map(|&id| (id, "a value had just been set here that it did not expect"));
        self.resolved.refused.iter().map(|(&id, problem)| (id, problem.message.as_str())).chain(declined)
    }

    /// By id, for the changes that are in force here.
    #[cfg(any(feature = "server", feature = "fleet"))]
    pub fn uptake(&self) -> std::collections::BTreeMap<u64, Uptake> {
        // What code or a sizer has set is of no request, and has no id.
        let ids = unhidden(&self.fleet).chain(&self.by_hand).map(|it| it.change).filter(|&id| id > 0);
        let applied = ids.chain(self.resolved.taken.values().copied()).map(|id| (id, Uptake::Applied));
        let refused = self.refusals().map(|(id, cause)| (id, Uptake::Refused { cause: cause.to_owned() }));
        applied.chain(refused).collect()
    }
}
