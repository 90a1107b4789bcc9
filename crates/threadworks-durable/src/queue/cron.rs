//! Reading a cron expression, of whichever dialect.
//!
//! Five fields mean what they do to cron. With seconds first, an expression may come from Quartz, Spring or a cron that
//! has seconds. Those number the weekdays differently, and differ on a day that only one of the two day fields names.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};

const WEEKDAYS: [&str; 8] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];

/// The error says what is wrong, and how to write it instead.
pub(super) fn parse(expression: &str) -> Result<Cron, String> {
    let fields: Vec<&str> = expression.split_whitespace().collect();
    let (day, weekday) = match fields[..] {
        [_, _, day, _, weekday] | [_, _, _, day, _, weekday] | [_, _, _, day, _, weekday, _] => (day, weekday),
        _ => ("*", "*"),
    };
    // To cron, a day must fit both fields if either begins with a star, and else one of them.
    let needs_both = [day, weekday].iter().any(|field| field.starts_with(['*', '?', '+']));
    // With this rule a list of hours, like a single hour, is neither skipped nor doubled when the clocks change.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true);
    let cron = parser.dom_and_dow(needs_both).build().parse(expression).map_err(|cause| {
        format!("{expression:?} is no cron expression, such as \"0 3 * * *\" for 03:00 each day: {cause}")
    })?;
    if fields.len() <= 5 {
        return Ok(cron);
    }

    let with_days =
        |day: &str, weekday: &str| [&fields[..3], &[day, fields[4], weekday], &fields[6..]].concat().join(" ");
    // Quartz reads only an expression that has a question mark, and only Quartz knows years.
    let may_be_quartz = day == "?" || fields.len() == 7;
    if may_be_quartz && named(weekday, 0) != weekday {
        let (quartz, others) = (with_days(day, &named(weekday, 1)), with_days(day, &named(weekday, 0)));
        return Err(format!(
            "in {expression:?}, 1 is Sunday to Quartz and Monday to Spring and cron: write {quartz:?} or {others:?}"
        ));
    }
    if weekday.split(',').any(|item| item.contains('/') && !item.contains('-')) {
        let example = with_days(day, "MON,WED,FRI");
        return Err(format!(
            "in {expression:?}, schedulers differ on where the week begins: list the days, as in {example:?}"
        ));
    }
    if !needs_both {
        let (both, days, weekdays) =
            (with_days(day, &format!("+{weekday}")), with_days(day, "*"), with_days("*", weekday));
        return Err(format!(
            "in {expression:?}, a day must fit both day fields to Spring, and either to cron: write {both:?} for both, \
             or have two schedules, {days:?} and {weekdays:?}"
        ));
    }
    Ok(cron)
}

/// The field with names for its numbers, if Sunday is `sunday`. The number after `#` or `/` is no weekday.
fn named(field: &str, sunday: u32) -> String {
    let (mut text, mut previous) = (String::new(), ',');
    for character in field.chars() {
        let number = character.to_digit(10).filter(|_| !matches!(previous, '#' | '/'));
        match number.and_then(|number| WEEKDAYS.get(number.saturating_sub(sunday) as usize)) {
            Some(name) => text.push_str(name),
            None => text.push(character),
        }
        previous = character;
    }
    text
}
