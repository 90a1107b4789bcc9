//! The values that changes have put in force. A list of them is oldest first, and a later one wins while it lasts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::table::Key;
use crate::identity::Process;
use crate::time::Timestamp;

/// Whom a change is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Also the replicas that start later.
    #[default]
    All,
    Instances(BTreeSet<String>),
    Process(Process),
}

impl Scope {
    pub fn includes(&self, process: &Process) -> bool {
        match self {
            Self::All => true,
            Self::Instances(names) => names.contains(&process.instance),
            Self::Process(own) => own == process,
        }
    }

    pub fn is_process(&self) -> bool {
        matches!(self, Self::Process(_))
    }

    /// A process keeps its own changes apart from the fleet's, so its scope has nothing in common with any other.
    pub fn in_common_with(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Instances(own), Self::Instances(others)) => {
                (!own.is_disjoint(others)).then(|| Self::Instances(own & others))
            }
            (Self::All, named @ Self::Instances(_)) | (named @ Self::Instances(_), Self::All) => Some(named.clone()),
            _ => (self == other).then(|| self.clone()),
        }
    }
}

/// One key's value, for some replicas and for some time. It is part of the fleet's stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Override {
    /// It may name a setting of a later release.
    pub key: String,
    /// Spelled as in the config, and not yet checked. `null` gives the key back to the lower layers.
    pub value: Value,
    pub scope: Scope,
    pub expires_at: Option<Timestamp>,
    /// The id of its change.
    pub change: u64,
    /// The time of its change. No two changes of a fleet have the same.
    pub at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Expected>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// What the snapshots showed when a conditional change was checked. They can be old, so each replica checks again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expected {
    pub usual: Value,
    /// The replicas that have another value than the usual one.
    pub on: BTreeMap<String, Value>,
}

impl Override {
    pub fn new(key: impl ToString, value: Value, scope: &Scope) -> Self {
        Self { key: key.to_string(), value, scope: scope.clone(), ..Self::default() }
    }

    pub fn setting(&self) -> Option<Key> {
        Key::find(&self.key)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }

    /// Whether it sets the same key wherever and for as long as `earlier` does.
    pub fn hides(&self, earlier: &Self) -> bool {
        self.key == earlier.key
            && self.expires_at.is_none_or(|end| earlier.has_expired(end))
            && self.scope.in_common_with(&earlier.scope).as_ref() == Some(&earlier.scope)
    }
}

/// Those that no later one hides.
pub fn unhidden(overrides: &[Override]) -> impl Iterator<Item = &Override> {
    let is_hidden = |place: usize| overrides[place + 1..].iter().any(|later| later.hides(&overrides[place]));
    (0..overrides.len()).filter(move |&place| !is_hidden(place)).map(|place| &overrides[place])
}

/// The keys that a change with these overrides leaves to the lower layers.
#[cfg(any(feature = "server", feature = "fleet"))]
pub fn released(sets: &[Override]) -> Vec<String> {
    let keys: BTreeSet<_> = sets.iter().map(|it| it.key.clone()).collect();
    keys.into_iter().filter(|key| sets.iter().all(|it| it.key != *key || it.value.is_null())).collect()
}

/// The last of each setting that this release has.
pub(super) fn latest<'a>(overrides: impl IntoIterator<Item = &'a Override>) -> BTreeMap<Key, &'a Override> {
    overrides.into_iter().filter_map(|it| Some((it.setting()?, it))).collect()
}
