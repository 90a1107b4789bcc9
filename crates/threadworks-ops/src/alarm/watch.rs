//! The alarms of one pool or job queue.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::kind::{AlarmKind, Rule, Threshold};
use super::notice::{AlarmStatus, Notice};
use super::reading::{NoReading, Reading};
use super::rule::Rules;
use super::trigger::{Phase, Trigger};
use crate::identity::Identity;

#[derive(Debug)]
pub struct Watch {
    name: String,
    identity: Arc<Identity>,
    is_closed: bool,
    triggers: BTreeMap<AlarmKind, Trigger>,
    /// Each firing alarm's latest reading, dated from when it began to fire.
    firing: BTreeMap<AlarmKind, Notice>,
}

impl Watch {
    pub fn new(name: &str, identity: &Arc<Identity>) -> Self {
        let (name, identity) = (name.to_owned(), Arc::clone(identity));
        Self { name, identity, is_closed: false, triggers: BTreeMap::new(), firing: BTreeMap::new() }
    }

    /// Returns the notices that are due.
    pub fn check(
        &mut self,
        kinds: &[AlarmKind],
        rules: &Rules,
        read: impl Fn(AlarmKind, Threshold) -> Result<Reading, NoReading>,
    ) -> Vec<Notice> {
        if self.is_closed {
            return Vec::new();
        }
        let check = |&kind: &AlarmKind| {
            let rule = rules.rule(&self.name, kind);
            if !rule.enabled {
                return self.close_alarm(kind, "the alarm was disabled");
            }
            match read(kind, rule.threshold) {
                Ok(reading) => self.step(kind, &rule, reading),
                Err(NoReading::RuledOut(cause)) => self.close_alarm(kind, &cause),
                Err(NoReading::Unknown) => None,
            }
        };
        kinds.iter().filter_map(check).collect()
    }

    fn step(&mut self, kind: AlarmKind, rule: &Rule, reading: Reading) -> Option<Notice> {
        let trigger = self.triggers.entry(kind).or_default();
        let status = trigger.step(Instant::now(), reading.is_high(), rule);
        let notice = |status| Notice::new(&self.name, &self.identity, kind, status, reading.clone());
        let earlier = self.firing.remove(&kind);
        if trigger.phase() != Phase::Quiet {
            let at = earlier.map_or_else(SystemTime::now, |notice| notice.at);
            self.firing.insert(kind, Notice { at, ..notice(AlarmStatus::Firing) });
        }
        status.map(notice)
    }

    /// Forgets the alarm and its silence, and returns a closing notice if its firing was announced.
    fn close_alarm(&mut self, kind: AlarmKind, cause: &str) -> Option<Notice> {
        let phase = self.triggers.remove(&kind)?.phase();
        let mut notice = self.firing.remove(&kind).filter(|_| phase == Phase::Announced)?;
        notice.reading.detail = format!("{cause}; until then {}", notice.reading.detail);
        Some(Notice { status: AlarmStatus::Closed, at: SystemTime::now(), ..notice })
    }

    /// Ends the watch for good, and returns a closing notice for each alarm whose firing was announced.
    pub fn close(&mut self, cause: &str) -> Vec<Notice> {
        self.is_closed = true;
        AlarmKind::all().filter_map(|kind| self.close_alarm(kind, cause)).collect()
    }

    /// Whether the alarm fires within the silence that follows an earlier notice, so that nobody has been told.
    #[cfg(feature = "server")]
    pub fn is_silenced(&self, kind: AlarmKind) -> bool {
        self.triggers.get(&kind).is_some_and(|trigger| trigger.phase() == Phase::Silenced)
    }

    pub fn firing(&self) -> impl Iterator<Item = &Notice> {
        self.firing.values()
    }
}
