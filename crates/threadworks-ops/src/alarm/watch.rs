//! When an alarm speaks: hold, silence and recovery.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use threadworks::{PoolHandle, Settings, Stats};

use super::notice::{AlarmStatus, Notice};
use super::reading::{Look, RefusalWindow};
use super::rule::{AlarmKind, Rule, Rules};

/// A firing alarm recovers after its measure has stayed low for the hold time, or for this long if that is shorter.
const LONGEST_CALM: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Quiet,
    /// Firing, but inside the silence period of an earlier notice, so nobody has been told.
    Silenced,
    Announced,
}

/// One alarm of one pool.
#[derive(Debug, Default)]
struct Trigger {
    phase: Phase,
    /// Since when the measure has been on the side of the threshold that would end the phase.
    crossed: Option<Instant>,
    last_announced: Option<Instant>,
}

impl Trigger {
    fn step(&mut self, now: Instant, high: bool, rule: &Rule) -> Option<AlarmStatus> {
        let high = high && rule.enabled;
        let firing = self.phase != Phase::Quiet;
        self.crossed = (high != firing).then(|| self.crossed.unwrap_or(now));
        let needed = if firing { rule.hold.min(LONGEST_CALM) } else { rule.hold };
        if self.crossed.take_if(|since| now.duration_since(*since) >= needed).is_some() {
            let next = if firing { Phase::Quiet } else { Phase::Silenced };
            if std::mem::replace(&mut self.phase, next) == Phase::Announced {
                return Some(AlarmStatus::Recovered);
            }
        }
        let silent = self.last_announced.is_some_and(|at| now.duration_since(at) < rule.silence);
        if self.phase == Phase::Quiet || !high || silent {
            return None;
        }
        self.phase = Phase::Announced;
        self.last_announced = Some(now);
        Some(AlarmStatus::Firing)
    }
}

/// The five alarms of one pool.
#[derive(Debug)]
pub struct PoolWatch {
    refusals: RefusalWindow,
    triggers: BTreeMap<AlarmKind, Trigger>,
    /// Each firing alarm's latest reading, dated from when it began to fire.
    firing: BTreeMap<AlarmKind, Notice>,
}

impl PoolWatch {
    pub fn new(stats: &Stats) -> Self {
        Self { refusals: RefusalWindow::new(stats), triggers: BTreeMap::new(), firing: BTreeMap::new() }
    }

    /// Reads the pool and returns the notices that are due.
    pub fn check(&mut self, pool: &PoolHandle, settings: &Settings, stats: &Stats, rules: &Rules) -> Vec<Notice> {
        let now = Instant::now();
        let look = Look { pool, settings, stats, recent_refusals: self.refusals.advance(now, stats) };
        let mut due = Vec::new();
        for kind in AlarmKind::ALL {
            let rule = rules.rule(pool.name(), kind);
            let reading = look.read(kind, rule.threshold);
            let notice =
                |status, at| Notice { pool: pool.name().to_owned(), kind, status, at, reading: reading.clone() };
            let trigger = self.triggers.entry(kind).or_default();
            due.extend(trigger.step(now, reading.is_high(), &rule).map(|status| notice(status, SystemTime::now())));
            let earlier = self.firing.remove(&kind);
            if trigger.phase != Phase::Quiet {
                let since = earlier.map_or_else(SystemTime::now, |notice| notice.at);
                self.firing.insert(kind, notice(AlarmStatus::Firing, since));
            }
        }
        due
    }

    pub fn firing(&self) -> impl Iterator<Item = &Notice> {
        self.firing.values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alarm::rule::Threshold;

    /// Plays one reading a second (`#` is high) and draws the notices under them.
    fn play(hold: u64, silence: u64, readings: &str) -> String {
        let (hold, silence) = (Duration::from_secs(hold), Duration::from_secs(silence));
        let rule = Rule { enabled: true, threshold: Threshold::Count(1), hold, silence };
        let (start, mut trigger) = (Instant::now(), Trigger::default());
        let draw = |(second, reading)| match trigger.step(start + Duration::from_secs(second), reading == '#', &rule) {
            Some(AlarmStatus::Firing) => 'F',
            Some(AlarmStatus::Recovered) => 'R',
            None => '.',
        };
        (0..).zip(readings.chars()).map(draw).collect()
    }

    #[test]
    fn a_spike_shorter_than_the_hold_time_is_ignored() {
        assert_eq!(play(2, 60, "##.##.###"), "........F");
    }

    #[test]
    fn a_lasting_alarm_repeats_once_per_silence_period() {
        assert_eq!(play(0, 4, "#########."), "F...F...FR");
    }

    #[test]
    fn a_short_dip_is_no_recovery() {
        assert_eq!(play(2, 60, "###..#...."), "..F.....R.");
    }

    #[test]
    fn a_long_hold_time_does_not_delay_recovery_as_long() {
        assert_eq!(play(12, 60, "#############..........."), "............F..........R");
    }

    #[test]
    fn flapping_inside_the_silence_period_says_nothing() {
        assert_eq!(play(0, 60, "#.#.#.#."), "FR......");
    }

    #[test]
    fn an_alarm_that_returns_in_silence_is_announced_when_the_silence_ends() {
        assert_eq!(play(0, 5, "#.####."), "FR...FR");
    }

    #[test]
    fn the_longest_times_do_not_overflow() {
        assert_eq!(play(u64::MAX, u64::MAX, "###"), "...");
        assert_eq!(play(0, u64::MAX, "##.#"), "F.R.");
    }
}
