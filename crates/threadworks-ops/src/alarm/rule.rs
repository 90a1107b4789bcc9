//! What each alarm is set to.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use threadworks::Settings;

use super::kind::{AlarmKind, Rule, Threshold};
use super::obstacle::Obstacle;
use crate::spelling::{read_duration, read_switch};

/// New values for part of a [`Rule`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RulePatch {
    pub(super) enabled: Option<bool>,
    pub(super) threshold: Option<Threshold>,
    pub(super) hold: Option<Duration>,
    pub(super) silence: Option<Duration>,
}

impl RulePatch {
    pub const KEYS: [&str; 4] = ["threshold", "hold", "silence", "enabled"];

    /// Reads one key's value. Returns `None` if the key is not one of [`KEYS`](Self::KEYS).
    pub fn set(&mut self, kind: AlarmKind, key: &str, value: &Value) -> Option<Result<(), String>> {
        Some(match key {
            "enabled" => read_switch(value).map(|enabled| self.enabled = Some(enabled)),
            "threshold" => kind.read_threshold(value).map(|threshold| self.threshold = Some(threshold)),
            "hold" => read_duration(value).map(|hold| self.hold = Some(hold)),
            "silence" => read_duration(value).map(|silence| self.silence = Some(silence)),
            _ => return None,
        })
    }

    fn over(self, earlier: Self) -> Self {
        Self {
            enabled: self.enabled.or(earlier.enabled),
            threshold: self.threshold.or(earlier.threshold),
            hold: self.hold.or(earlier.hold),
            silence: self.silence.or(earlier.silence),
        }
    }
}

/// What a [`RulePatch`] applies to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    All,
    Pool(String),
    JobQueue(String),
}

impl Scope {
    pub fn check(&self, kind: AlarmKind) -> Result<(), String> {
        match self {
            Self::Pool(_) if kind.is_of_job_queues() => Err(format!("the {kind} alarm is for job queues, not pools")),
            Self::JobQueue(_) if !kind.is_of_job_queues() => {
                Err(format!("the {kind} alarm is for pools, not job queues"))
            }
            _ => Ok(()),
        }
    }
}

/// Everything that was set, for all pools and job queues and for single ones.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    all: BTreeMap<AlarmKind, RulePatch>,
    /// A pool and a job queue may share a name, since no kind of alarm is for both.
    by_name: BTreeMap<String, BTreeMap<AlarmKind, RulePatch>>,
}

impl Rules {
    pub fn set(&mut self, scope: &Scope, kind: AlarmKind, patch: RulePatch) {
        let scope = match scope {
            Scope::Pool(name) | Scope::JobQueue(name) => self.by_name.entry(name.clone()).or_default(),
            Scope::All => &mut self.all,
        };
        let earlier = scope.entry(kind).or_default();
        *earlier = patch.over(*earlier);
    }

    pub fn rule(&self, name: &str, kind: AlarmKind) -> Rule {
        let own = self.by_name.get(name).and_then(|scope| scope.get(&kind));
        let patch = own.copied().unwrap_or_default().over(self.all.get(&kind).copied().unwrap_or_default());
        let default = kind.default_rule();
        Rule {
            enabled: patch.enabled.unwrap_or(default.enabled),
            threshold: patch.threshold.unwrap_or(default.threshold),
            hold: patch.hold.unwrap_or(default.hold),
            silence: patch.silence.unwrap_or(default.silence),
        }
    }

    /// Each pool and job queue that has an alarm of its own.
    #[cfg(any(feature = "server", feature = "fleet"))]
    pub fn scopes(&self) -> std::collections::BTreeSet<Scope> {
        let scope = |name: &String, kind: &AlarmKind| {
            if kind.is_of_job_queues() { Scope::JobQueue(name.clone()) } else { Scope::Pool(name.clone()) }
        };
        self.by_name.iter().flat_map(|(name, alarms)| alarms.keys().map(move |kind| scope(name, kind))).collect()
    }

    /// Warns of each alarm of a pool that is enabled and cannot fire under these settings.
    pub fn warnings(&self, pool: &str, settings: &Settings) -> Vec<String> {
        let warning = |kind| {
            let rule = self.rule(pool, kind);
            let obstacle = Obstacle::to_measuring(kind, rule.threshold, settings)
                .or_else(|| Obstacle::in_rule(&rule))
                .or_else(|| Obstacle::to_reaching(kind, rule.threshold, settings));
            Some(obstacle.filter(|_| rule.enabled)?.warning(kind))
        };
        AlarmKind::OF_POOLS.into_iter().filter_map(warning).collect()
    }

    /// Warns of each alarm of a job queue that is enabled and cannot fire.
    #[cfg(any(feature = "server", feature = "fleet"))]
    pub fn job_queue_warnings(&self, queue: &str) -> Vec<String> {
        let warning = |kind| {
            let rule = self.rule(queue, kind);
            let obstacle = Obstacle::in_rule(&rule).filter(|_| rule.enabled)?;
            Some(format!("job queue {}: {}", crate::spelling::quoted(queue), obstacle.warning(kind)))
        };
        AlarmKind::OF_JOB_QUEUES.into_iter().filter_map(warning).collect()
    }
}
