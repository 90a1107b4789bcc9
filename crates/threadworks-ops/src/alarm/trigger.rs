//! When an alarm speaks: hold, silence and recovery.

use std::time::{Duration, Instant};

use super::kind::Rule;
use super::notice::AlarmStatus;

/// A firing alarm recovers after its measure has stayed low for the hold time, or for this long if that is shorter.
const LONGEST_CALM: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    Quiet,
    /// Firing, but inside the silence period of an earlier notice, so nobody has been told.
    Silenced,
    Announced,
}

/// One alarm of one pool or job queue.
#[derive(Debug, Default)]
pub(super) struct Trigger {
    phase: Phase,
    /// Since when the measure has been on the side of the threshold that would end the phase.
    crossed: Option<Instant>,
    last_announced: Option<Instant>,
}

impl Trigger {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn step(&mut self, now: Instant, high: bool, rule: &Rule) -> Option<AlarmStatus> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alarm::kind::Threshold;

    /// Plays one reading a second (`#` is high) and draws the notices under them.
    fn play(hold: u64, silence: u64, readings: &str) -> String {
        let (hold, silence) = (Duration::from_secs(hold), Duration::from_secs(silence));
        let rule = Rule { enabled: true, threshold: Threshold::Count(1), hold, silence };
        let (start, mut trigger) = (Instant::now(), Trigger::default());
        let draw = |(second, reading)| match trigger.step(start + Duration::from_secs(second), reading == '#', &rule) {
            Some(AlarmStatus::Firing) => 'F',
            Some(AlarmStatus::Recovered | AlarmStatus::Closed) => 'R',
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
