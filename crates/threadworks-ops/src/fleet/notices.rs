//! One notice for an alarm that fires on many replicas.
//!
//! A replica keeps a mark in the store while its alarm fires. Whoever has a notice that the fleet has not sent replaces
//! the record of what was last announced, by compare-and-swap, and the one that succeeds sends it. Without the store,
//! each replica sends its own notice, and then also its own end of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::connection::Turn;
use super::format::{MOST_REPLICAS, Stored, decode, encode};
use super::member::Member;
use super::store::{Keys, Put, Shelf, StoreError, Written};
use crate::alarm::{AlarmStatus, Notice};
use crate::notify::{Waiting, alarm_of, note};
use crate::stamp::Stamp;

/// How long a firing notice waits for other replicas.
const GATHERING: Duration = Duration::from_secs(2);
/// A round spends about this long on notices at most, so that a flood of them does not delay a change.
const TIME_IN_A_ROUND: Duration = Duration::from_millis(500);
const MARK_PERIOD: Duration = Duration::from_secs(2);
/// A mark that has not been renewed for this long is of a replica that has died.
const MARK_LIFE: Duration = Duration::from_secs(6);

/// The value of a mark says whether a notice of the fleet covers that replica.
const COVERED: &str = "1";
const UNANNOUNCED: &str = "0";

/// What was last announced of an alarm.
#[derive(Debug, Serialize, Deserialize)]
struct Announced {
    stamp: Stamp,
    firing: bool,
    instances: BTreeSet<String>,
}

impl Stored for Announced {}

enum Decision {
    Wait,
    LeaveToOthers,
    Send(Box<Notice>),
}

/// The marks that this replica last wrote, by alarm, and when.
#[derive(Debug, Default)]
pub struct Notices(Option<(BTreeMap<String, &'static str>, Instant)>);

impl Notices {
    /// Sends, or leaves to another replica, each notice that is due. Those of a replica that `is_leaving` are all due.
    pub fn settle(&mut self, member: &Member, is_leaving: bool) -> Result<(), StoreError> {
        let alarms = &member.status.alarms;
        let Some(outbox) = &alarms.outbox else { return Ok(()) };
        let (began, (waiting, mut shared)) = (Instant::now(), outbox.contents());
        let mut firing = shared.clone();
        for Waiting { notice, .. } in waiting.values() {
            note(&mut firing, notice);
        }
        let mark = |alarm: String| (alarm.clone(), if shared.contains(&alarm) { COVERED } else { UNANNOUNCED });
        self.mark(member, firing.into_iter().map(mark).collect())?;
        // An alarm's notices go out in order.
        let mut held_up = BTreeSet::new();
        for (serial, waiting) in waiting {
            let (alarm, is_firing) = (alarm_of(&waiting.notice), waiting.notice.status() == AlarmStatus::Firing);
            let is_early = (is_firing && waiting.since.elapsed() < GATHERING) || began.elapsed() >= TIME_IN_A_ROUND;
            let decision = if held_up.contains(&alarm) || (is_early && !is_leaving) {
                Decision::Wait
            } else if is_firing || shared.contains(&alarm) {
                decide(member, &mut member.connection.turn()?, &waiting)?
            } else {
                Decision::Send(Box::new(waiting.notice.clone()))
            };
            match decision {
                Decision::Wait if !is_leaving => _ = held_up.insert(alarm),
                Decision::Wait | Decision::LeaveToOthers => outbox.settle(serial, None, &alarms.outlets),
                Decision::Send(notice) => outbox.settle(serial, Some(*notice), &alarms.outlets),
            }
            note(&mut shared, &waiting.notice);
        }
        Ok(())
    }

    fn mark(&mut self, member: &Member, marks: BTreeMap<String, &'static str>) -> Result<(), StoreError> {
        if self.0.as_ref().is_none_or(|(written, at)| *written != marks || at.elapsed() >= MARK_PERIOD) {
            let (mut turn, name) = (member.connection.turn()?, member.name());
            for ended in self.0.iter().flat_map(|(written, _)| written.keys()).filter(|it| !marks.contains_key(*it)) {
                turn.remove(&Shelf::Firing(ended.clone()), Keys::Only(&[name]))?;
            }
            turn.write(&Vec::from_iter(
                marks.iter().map(|(alarm, &mark)| Put::new(Shelf::Firing(alarm.clone()), name, mark)),
            ))?;
            self.0 = Some((marks, Instant::now()));
        }
        Ok(())
    }
}

fn decide(member: &Member, turn: &mut Turn<'_>, Waiting { notice, since }: &Waiting) -> Result<Decision, StoreError> {
    let (alarm, is_firing) = (alarm_of(notice), notice.status() == AlarmStatus::Firing);
    turn.remove_older(&Shelf::Firing(alarm.clone()), MARK_LIFE)?;
    let found = turn.read_one(Shelf::Announced, &alarm)?;
    let marked = turn.read(&[Shelf::Firing(alarm.clone())], Keys::All)?;
    let last = found.records.first().and_then(|it| Some((decode::<Announced>(&it.value).ok()?, it.written_at)));
    // A repeat is due one silence after the last notice, give or take the length of a round.
    let silence = member.status.alarms.rules.read().rule(notice.pool(), notice.kind()).silence;
    let silence = silence - (silence / 2).min(GATHERING);
    // A firing notice stands only while some replica that it covers still fires, or has yet to say so.
    let covers_any = marked.records.iter().any(|mark| mark.value == COVERED.as_bytes());
    let stands = |age| age < silence && (covers_any || age < MARK_PERIOD);
    if last.as_ref().is_some_and(|(last, at)| last.firing == is_firing && (!is_firing || stands(found.now.since(*at))))
    {
        return Ok(Decision::LeaveToOthers);
    }

    let mut instances = match marked.records.iter().map(|mark| marked.now.since(mark.written_at)).min() {
        _ if is_firing => marked.records.into_iter().take(MOST_REPLICAS).map(|mark| mark.key).collect(),
        // That replica was alive after the alarm had ended here, so the end is its to send.
        Some(age) if age < since.elapsed() => return Ok(Decision::LeaveToOthers),
        Some(_) => return Ok(Decision::Wait),
        None => last.map(|(last, _)| last.instances).unwrap_or_default(),
    };
    instances.insert(member.name().to_owned());
    let announced = Announced { stamp: Stamp::random(), firing: is_firing, instances };
    let record = [Put::new(Shelf::Announced, &alarm, encode(&announced))];
    let is_won = turn.replace(found.value(&alarm), &record)? == Written::All
        || turn.read_one(Shelf::Announced, &alarm)?.value(&alarm) == Some(&record[0].value);
    let notice = Box::new(notice.clone().for_instances(announced.instances.into_iter().collect()));
    Ok(if is_won { Decision::Send(notice) } else { Decision::LeaveToOthers })
}
