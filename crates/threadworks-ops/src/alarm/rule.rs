//! What each alarm is set to.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::spelling::{expected, quoted, read_count, read_duration, read_switch};

/// What an alarm watches. It displays as its name in the config file, such as `queue_wait`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AlarmKind {
    /// Busy threads.
    Activity,
    /// Queued tasks.
    Backlog,
    /// Tasks refused or discarded in the last ten seconds.
    Refusals,
    /// The age of the oldest queued task. It needs the pool's timing on.
    QueueWait,
    /// How long the longest-running task has run so far. It needs the pool's timing on.
    LongTask,
}

impl AlarmKind {
    pub(crate) const ALL: [Self; 5] = [Self::Activity, Self::Backlog, Self::Refusals, Self::QueueWait, Self::LongTask];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Activity => "activity",
            Self::Backlog => "backlog",
            Self::Refusals => "refusals",
            Self::QueueWait => "queue_wait",
            Self::LongTask => "long_task",
        }
    }

    pub(crate) fn named(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
            format!("unknown alarm {}; the alarms are {}", quoted(name), Self::ALL.map(Self::name).join(", "))
        })
    }

    pub(crate) fn needs_timing(self) -> bool {
        matches!(self, Self::QueueWait | Self::LongTask)
    }

    fn default_rule(self) -> Rule {
        let (threshold, hold) = match self {
            Self::Activity => (Threshold::Percent(90.0), 60),
            Self::Backlog => (Threshold::Percent(80.0), 30),
            Self::Refusals => (Threshold::Count(1), 0),
            Self::QueueWait => (Threshold::Time(Duration::from_secs(5)), 10),
            Self::LongTask => (Threshold::Time(Duration::from_secs(300)), 0),
        };
        Rule { enabled: true, threshold, hold: Duration::from_secs(hold), silence: Duration::from_secs(600) }
    }

    fn read_threshold(self, value: &Value) -> Result<Threshold, String> {
        let percent = || value.as_str()?.trim().strip_suffix('%')?.trim().parse().ok().map(Threshold::Percent);
        let count = || read_count(value).ok().map(Threshold::Count);
        let threshold = match self {
            Self::Activity | Self::Backlog => {
                percent().or_else(count).ok_or_else(|| expected("a whole number or a share such as \"80%\"", value))?
            }
            Self::Refusals => count().ok_or_else(|| expected("a whole number", value))?,
            Self::QueueWait | Self::LongTask => Threshold::Time(read_duration(value)?),
        };
        threshold.validate().map(|()| threshold)
    }
}

impl fmt::Display for AlarmKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Count(usize),
    /// Of `max_threads` for activity, of `queue_capacity` for backlog.
    Percent(f64),
    Time(Duration),
}

impl Threshold {
    fn validate(self) -> Result<(), String> {
        match self {
            Self::Percent(share) if share > 0.0 && share <= 100.0 => Ok(()),
            Self::Percent(share) => Err(format!("a share must be above 0% and at most 100%, not {share}%")),
            Self::Count(0) | Self::Time(Duration::ZERO) => Err("at zero the alarm would always fire".to_owned()),
            Self::Count(_) | Self::Time(_) => Ok(()),
        }
    }
}

/// One alarm's values in force for one pool.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub enabled: bool,
    pub threshold: Threshold,
    pub hold: Duration,
    pub silence: Duration,
}

/// New values for part of a [`Rule`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RulePatch {
    enabled: Option<bool>,
    threshold: Option<Threshold>,
    hold: Option<Duration>,
    silence: Option<Duration>,
}

impl RulePatch {
    /// Reads one key's value. The error names the key.
    pub fn set(&mut self, kind: AlarmKind, key: &str, value: &Value) -> Result<(), String> {
        let outcome = match key {
            "enabled" => read_switch(value).map(|enabled| self.enabled = Some(enabled)),
            "threshold" => kind.read_threshold(value).map(|threshold| self.threshold = Some(threshold)),
            "hold" => read_duration(value).map(|hold| self.hold = Some(hold)),
            "silence" => read_duration(value).map(|silence| self.silence = Some(silence)),
            _ => return Err(format!("unknown key {}; an alarm has threshold, hold, silence and enabled", quoted(key))),
        };
        outcome.map_err(|problem| format!("{key}: {problem}"))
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

/// One alarm's settings, for [`OpsBuilder::alarm`](crate::OpsBuilder::alarm).
///
/// All five alarms are on from the start; this changes one. It fires when its measure has been at or above the
/// threshold for the hold time. What is not set here keeps its default, and the config file can override either.
///
/// ```
/// use std::time::Duration;
///
/// use threadworks_ops::{Alarm, AlarmKind, Ops};
///
/// let ops = Ops::builder()
///     .alarm(Alarm::backlog(500).hold(Duration::from_secs(5)).silence(Duration::from_secs(300)))
///     .alarm(Alarm::off(AlarmKind::Activity).for_pool("batch"))
///     .start()?;
/// # Ok::<(), threadworks_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Alarm {
    kind: AlarmKind,
    pool: Option<String>,
    patch: RulePatch,
}

impl Alarm {
    fn at(kind: AlarmKind, threshold: Threshold) -> Self {
        let patch = RulePatch { enabled: Some(true), threshold: Some(threshold), ..RulePatch::default() };
        Self { kind, pool: None, patch }
    }

    /// This many threads are busy.
    pub fn activity(threads: usize) -> Self {
        Self::at(AlarmKind::Activity, Threshold::Count(threads))
    }

    /// This share of `max_threads` is busy. The default is 90, held for 60 s.
    pub fn activity_percent(percent: u8) -> Self {
        Self::at(AlarmKind::Activity, Threshold::Percent(percent.into()))
    }

    /// This many tasks are queued.
    pub fn backlog(tasks: usize) -> Self {
        Self::at(AlarmKind::Backlog, Threshold::Count(tasks))
    }

    /// This share of `queue_capacity` is taken, which an unbounded queue never is. The default is 80, held for 30 s.
    pub fn backlog_percent(percent: u8) -> Self {
        Self::at(AlarmKind::Backlog, Threshold::Percent(percent.into()))
    }

    /// This many tasks were refused or discarded in the last ten seconds. The default is 1, with no hold.
    pub fn refusals(tasks: usize) -> Self {
        Self::at(AlarmKind::Refusals, Threshold::Count(tasks))
    }

    /// The oldest queued task has waited this long. The default is 5 s, held for 10 s. It needs timing on.
    pub fn queue_wait(wait: Duration) -> Self {
        Self::at(AlarmKind::QueueWait, Threshold::Time(wait))
    }

    /// A task has run this long and still runs. The default is 5 minutes, with no hold. It needs timing on.
    pub fn long_task(running_for: Duration) -> Self {
        Self::at(AlarmKind::LongTask, Threshold::Time(running_for))
    }

    /// Switches an alarm off.
    pub fn off(kind: AlarmKind) -> Self {
        Self { kind, pool: None, patch: RulePatch { enabled: Some(false), ..RulePatch::default() } }
    }

    /// How long the measure must stay at the threshold before the alarm fires.
    pub fn hold(mut self, hold: Duration) -> Self {
        self.patch.hold = Some(hold);
        self
    }

    /// The least time between two firing notices of this alarm for one pool. The default is 10 minutes.
    pub fn silence(mut self, silence: Duration) -> Self {
        self.patch.silence = Some(silence);
        self
    }

    /// Applies this to one pool, where it overrides what is set for all.
    pub fn for_pool(mut self, name: impl Into<String>) -> Self {
        self.pool = Some(name.into());
        self
    }
}

/// Everything that was set, for all pools and for single ones.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    all: BTreeMap<AlarmKind, RulePatch>,
    by_pool: BTreeMap<String, BTreeMap<AlarmKind, RulePatch>>,
}

impl Rules {
    pub fn add(&mut self, alarm: &Alarm) -> Result<(), String> {
        if let Some(threshold) = alarm.patch.threshold {
            threshold.validate().map_err(|problem| format!("the {} alarm's threshold: {problem}", alarm.kind))?;
        }
        self.set(alarm.pool.as_deref(), alarm.kind, alarm.patch);
        Ok(())
    }

    pub fn set(&mut self, pool: Option<&str>, kind: AlarmKind, patch: RulePatch) {
        let scope = match pool {
            Some(pool) => self.by_pool.entry(pool.to_owned()).or_default(),
            None => &mut self.all,
        };
        let earlier = scope.entry(kind).or_default();
        *earlier = patch.over(*earlier);
    }

    fn patch(&self, pool: &str, kind: AlarmKind) -> RulePatch {
        let own = self.by_pool.get(pool).and_then(|scope| scope.get(&kind));
        own.copied().unwrap_or_default().over(self.all.get(&kind).copied().unwrap_or_default())
    }

    pub fn rule(&self, pool: &str, kind: AlarmKind) -> Rule {
        let (patch, default) = (self.patch(pool, kind), kind.default_rule());
        Rule {
            enabled: patch.enabled.unwrap_or(default.enabled),
            threshold: patch.threshold.unwrap_or(default.threshold),
            hold: patch.hold.unwrap_or(default.hold),
            silence: patch.silence.unwrap_or(default.silence),
        }
    }

    /// Warns of alarms that someone chose a threshold for and that cannot fire under these settings.
    pub fn warnings(&self, pool: &str, settings: &threadworks::Settings) -> Vec<String> {
        let warning = |kind: AlarmKind| {
            let patch = self.patch(pool, kind);
            let cause = match (kind, patch.threshold.filter(|_| patch.enabled != Some(false))?) {
                _ if kind.needs_timing() && !settings.timing => "timing is off",
                (AlarmKind::Backlog, Threshold::Percent(_)) if settings.queue_capacity == usize::MAX => {
                    "its threshold is a share of an unbounded queue"
                }
                _ => return None,
            };
            Some(format!("the {kind} alarm cannot fire, as {cause}"))
        };
        AlarmKind::ALL.into_iter().filter_map(warning).collect()
    }
}
