//! The times at which a recurring job is due.

use std::time::SystemTime;

use croner::Cron;
use jiff::Timestamp;
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;

use super::cron;
use crate::error::Error;
use crate::job::check_key;

pub(super) struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn parse(name: &str, expression: &str, zone: &str) -> Result<Self, Error> {
        check_key("a recurring job's name", name)?;
        check_key("a recurring job's cron expression", expression)?;
        let refuse = |why: String| Error::invalid(format!("recurring job {name:?}: {why}"));
        let cron = cron::parse(expression).map_err(refuse)?;
        let known = TimeZone::get(zone).ok().filter(|zone| !zone.is_unknown());
        let zone =
            known.ok_or_else(|| refuse(format!("{zone:?} is no time zone, such as \"Europe/Berlin\" or \"UTC\"")))?;
        let schedule = Self { cron, zone };
        if schedule.tick_after(SystemTime::now()).is_none() {
            return Err(refuse(format!("{expression:?} names no time that is yet to come")));
        }
        Ok(schedule)
    }

    pub fn tick_after(&self, time: SystemTime) -> Option<SystemTime> {
        self.cron.find_next_occurrence(&self.local(time)?, false).ok()?.timestamp().try_into().ok()
    }

    /// The last tick at or before `time`.
    pub fn last_tick(&self, time: SystemTime) -> Option<SystemTime> {
        self.cron.find_previous_occurrence(&self.local(time)?, true).ok()?.timestamp().try_into().ok()
    }

    /// In whole seconds, so that every process arrives at the very same ticks.
    fn local(&self, time: SystemTime) -> Option<ZonedDateTime> {
        let second = Timestamp::try_from(time).ok()?.as_second();
        Some(Timestamp::from_second(second).ok()?.to_zoned_datetime(self.zone.clone()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The ticks that a process finds if it looks every ten minutes for three days.
    fn ticks_from(expression: &str, start: &str) -> Vec<String> {
        let schedule = Schedule::parse("nightly", expression, "Europe/Berlin").unwrap();
        let start = SystemTime::try_from(start.parse::<Timestamp>().unwrap()).unwrap();
        let looks = (0..3 * 144).map(|step| start + Duration::from_millis(step * 600_000 + 250));
        let mut ticks: Vec<_> = looks.filter_map(|now| schedule.last_tick(now)).filter(|tick| *tick > start).collect();
        ticks.dedup();
        let foreseen = std::iter::successors(schedule.tick_after(start), |tick| schedule.tick_after(*tick));
        assert_eq!(foreseen.take(ticks.len()).collect::<Vec<_>>(), ticks);
        ticks.into_iter().map(|tick| Timestamp::try_from(tick).unwrap().to_string()).collect()
    }

    #[test]
    fn an_expression_means_what_it_does_to_the_schedulers_that_can_read_it() {
        // The first of January 2027 is a Friday.
        let start = SystemTime::try_from("2027-01-01T00:00:30Z".parse::<Timestamp>().unwrap()).unwrap();
        for (expression, expected) in [
            ("0 0/5 * * * ?", ["01-01T00:05", "01-01T00:10"]),
            ("0 3 */2 * 1", ["01-11T03:00", "01-25T03:00"]),
            ("0 3 2 * 1", ["01-02T03:00", "01-04T03:00"]),
            ("0 0 3 ? * MON-FRI", ["01-01T03:00", "01-04T03:00"]),
            ("0 0 3 * * 1-5", ["01-01T03:00", "01-04T03:00"]),
            ("0 15 10 ? * FRIL 2027-2099", ["01-29T10:15", "02-26T10:15"]),
            ("0 0 3 ? * FRI#3", ["01-15T03:00", "02-19T03:00"]),
            ("0 0 3 1-7 * +MON", ["01-04T03:00", "02-01T03:00"]),
            ("@weekly", ["01-03T00:00", "01-10T00:00"]),
        ] {
            let schedule = Schedule::parse("report", expression, "UTC").unwrap();
            let ticks = std::iter::successors(schedule.tick_after(start), |tick| schedule.tick_after(*tick));
            let ticks: Vec<String> = ticks.take(2).map(|tick| Timestamp::try_from(tick).unwrap().to_string()).collect();
            assert_eq!(ticks, expected.map(|tick| format!("2027-{tick}:00Z")), "{expression}");
        }
    }

    #[test]
    fn a_change_of_daylight_saving_neither_skips_nor_doubles_a_daily_job() {
        // 02:30 does not exist on 29 March, and comes twice on 25 October.
        let (spring, autumn) = ("2026-03-27T12:00:00Z", "2026-10-23T12:00:00Z");
        let expected = ["2026-03-28T01:30:00Z", "2026-03-29T01:00:00Z", "2026-03-30T00:30:00Z"];
        assert_eq!(ticks_from("30 2 * * *", spring), expected);
        let expected = ["2026-10-24T00:30:00Z", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"];
        assert_eq!(ticks_from("30 2 * * *", autumn), expected);
        for start in [spring, autumn] {
            assert_eq!(ticks_from("30 2,9 * * *", start).len(), 6);
        }
    }
}
