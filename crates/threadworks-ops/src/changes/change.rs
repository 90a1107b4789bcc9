//! One entry of the change log.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Action, Effect, LogEntry, Refused, ScopeKind, Standing, State};
use crate::settings::{Override, Scope, Uptake};
use crate::spelling::{listed, quoted};
use crate::stamp::Stamp;
use crate::time::Timestamp;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Someone has asked the API for it.
    #[default]
    Request,
    /// The program's code has made it.
    Code,
    /// The config, the environment, a sizer or an expiry has made it.
    Automatic,
    /// What a change of the fleet, which has an entry of its own, has done to this process.
    Fleet,
    /// The config has built the pool.
    Built,
    /// So many changes came too fast to be recorded. They take up as many ids, of which the entry has the last.
    Missed(u64),
    /// The entry's `pool` is the name of a job queue if the action is of one.
    Action(Action),
}

/// It is part of the fleet's stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    pub id: u64,
    /// Tells a change of the fleet from a rival for the same id.
    pub stamp: Stamp,
    pub at: Timestamp,
    pub kind: Kind,
    pub pool: String,
    pub author: String,
    pub reason: String,
    pub scope: Scope,
    /// For each of its keys: what most of its replicas had, and were to get.
    pub effects: BTreeMap<String, Effect>,
    /// The keys that it leaves to the lower layers.
    pub released: Vec<String>,
    /// What held for its keys before, on the same replicas. A revert puts that back.
    pub replaced: Vec<Override>,
    pub expires_at: Option<Timestamp>,
    pub reverts: Option<u64>,
    /// Version 1 of the fleet's store has a record of what each replica did with it.
    pub has_receipts: bool,
}

/// The fleet's overrides by pool, and the changes that they are from by id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct InForce {
    pub pools: BTreeMap<String, Vec<Override>>,
    /// They are stored in the log.
    #[serde(skip)]
    pub changes: BTreeMap<u64, Arc<Change>>,
}

impl InForce {
    pub fn of(&self, pool: &str) -> &[Override] {
        self.pools.get(pool).map_or(&[], Vec::as_slice)
    }
}

impl Change {
    pub fn job_queue(&self) -> Option<&str> {
        matches!(&self.kind, Kind::Action(action) if action.is_of_job_queue()).then_some(&self.pool)
    }

    /// How many ids it takes up.
    pub fn width(&self) -> u64 {
        if let Kind::Missed(count) = self.kind { count } else { 1 }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }

    pub fn set_a_value(&self) -> bool {
        matches!(self.kind, Kind::Request | Kind::Code | Kind::Automatic)
    }

    /// As the API gives it. `state` is what holds of it unless it has expired, and `uptake` is by replica.
    pub fn entry(&self, state: State, uptake: BTreeMap<&str, &Uptake>, now: Timestamp) -> LogEntry {
        let state = if self.has_expired(now) { State::Expired } else { state };
        let (scope, instances) = match &self.scope {
            Scope::All => (ScopeKind::All, None),
            Scope::Instances(names) => (ScopeKind::Instances, Some(names.clone())),
            Scope::Process(process) => (ScopeKind::Process, Some([process.instance.clone()].into())),
        };
        let (mut applied, mut refused) = (Vec::new(), Vec::new());
        for (instance, uptake) in uptake {
            let instance = instance.to_owned();
            match uptake {
                Uptake::Applied => applied.push(instance),
                Uptake::Refused { cause } => refused.push(Refused { instance, change: self.id, cause: cause.clone() }),
                Uptake::Unknown => {}
            }
        }
        LogEntry {
            id: self.id,
            at: self.at.to_string(),
            pool: self.pool.clone(),
            author: self.author.clone(),
            reason: self.reason.clone(),
            changes: self.effects.clone(),
            action: if let Kind::Action(action) = &self.kind { Some(action.clone()) } else { None },
            job_queue: self.job_queue().map(str::to_owned),
            built: matches!(self.kind, Kind::Built),
            missed: matches!(self.kind, Kind::Missed(_)).then(|| self.width()),
            standing: Standing {
                scope,
                instances,
                released: self.released.clone(),
                expires_at: self.expires_at.map(|end| end.to_string()),
                reverts: self.reverts,
                revertible: self.set_a_value() && matches!(state, State::InForce | State::Replaced),
                state: matches!(self.kind, Kind::Request).then_some(state),
                applied,
                refused,
                pending: Vec::new(),
            },
            warnings: None,
        }
    }

    /// As the API gives it at the moment when it is made.
    pub fn new_entry(&self) -> LogEntry {
        self.entry(State::InForce, BTreeMap::new(), self.at)
    }
}

/// One line for people, free of control characters.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (author, pool) = (quoted(&self.author), quoted(&self.pool));
        match &self.kind {
            Kind::Missed(_) => return write!(f, "the change log of pool {pool} has {}", self.reason),
            Kind::Action(action) => write!(f, "{author} {action} {pool}")?,
            Kind::Built => write!(f, "{author} built pool {pool}")?,
            Kind::Request | Kind::Code | Kind::Automatic | Kind::Fleet => {
                write!(f, "{author} changed pool {pool}")?;
                match &self.scope {
                    Scope::All => write!(f, " on all replicas (the fleet's change {})", self.id)?,
                    Scope::Instances(names) => {
                        write!(f, " on {} (the fleet's change {})", listed(&Vec::from_iter(names)), self.id)?;
                    }
                    Scope::Process(_) => {}
                }
                if let Some(end) = self.expires_at {
                    write!(f, " until {end}")?;
                }
                if let Some(id) = self.reverts {
                    write!(f, ", to revert change {id}")?;
                }
                let bare = |value: &Value| value.to_string().replace('"', "");
                let effects = self.effects.iter();
                let effects = effects
                    .map(|(key, it)| format!("{} from {} to {}", key.escape_debug(), bare(&it.from), bare(&it.to)));
                write!(f, ": {}", effects.collect::<Vec<_>>().join(", "))?;
            }
        }
        if !self.reason.is_empty() {
            write!(f, " ({})", quoted(&self.reason))?;
        }
        Ok(())
    }
}
