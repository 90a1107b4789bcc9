//! One notice for an alarm that fires on many replicas.
//!
//! A replica whose alarm fires says so in the store, and gives the others a moment to do the same. Then each tries to
//! replace the record of what was last announced, and the one that succeeds sends the notice. The recovery is sent in
//! the same way, by a replica that finds no other still firing. Without the store, each replica sends its own notice,
//! and then also its own recovery.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::connection::{Connection, Turn};
use super::format::{Stamp, decode, encode};
use super::store::{Found, Keys, Put, Record, Shelf, StoreError, Written};
use super::time::StoreTime;
use crate::alarm::{AlarmStatus, Notice};
use crate::hub::Hub;
use crate::membership::Membership;
use crate::outbox::{Waiting, alarm_of};
use crate::spelling::MOST_REPLICAS;

/// How long a firing notice waits for other replicas.
const GATHERING: Duration = Duration::from_secs(2);
/// A round spends about this long on notices at most, so that a flood of them does not delay a change.
const TIME_IN_A_ROUND: Duration = Duration::from_millis(500);
const PULSE_PERIOD: Duration = Duration::from_secs(2);
/// A replica that has not said for this long that its alarm fires no longer counts.
const PULSE_LIFE: Duration = Duration::from_secs(6);

/// What was last announced of an alarm.
#[derive(Debug, Serialize, Deserialize)]
struct Announced {
    stamp: Stamp,
    firing: bool,
    instances: BTreeSet<String>,
}

/// Whether notices may still wait for other replicas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Haste {
    None,
    Leaving,
}

#[derive(Debug)]
pub struct Notices {
    hub: Arc<Hub>,
    membership: Arc<Membership>,
    /// The alarms that fire here and that a notice of the fleet covers.
    shared: BTreeSet<String>,
    /// Recoveries that wait to learn whether the other replicas on which the alarm fires are alive, and since when.
    ending: BTreeMap<String, (Notice, StoreTime)>,
    /// The alarms of the last pulse, and its time.
    pulsed: (BTreeSet<String>, Instant),
}

impl Notices {
    pub fn new(hub: &Arc<Hub>, membership: &Arc<Membership>) -> Self {
        Self {
            hub: Arc::clone(hub),
            membership: Arc::clone(membership),
            shared: BTreeSet::new(),
            ending: BTreeMap::new(),
            pulsed: (BTreeSet::new(), Instant::now()),
        }
    }

    /// Sends everything that waits, as this replica's own.
    pub fn send_alone(&mut self) {
        for (notice, _) in std::mem::take(&mut self.ending).into_values() {
            self.hub.outlets.send_alarm(&notice);
        }
        self.membership.outbox.send_alone(|notice| self.hub.outlets.send_alarm(notice));
    }

    /// Sends, or leaves to another replica, each notice that is due. One that the store fails on keeps waiting.
    pub fn settle(&mut self, connection: &Connection, haste: Haste) -> Result<(), StoreError> {
        let (began, waiting) = (Instant::now(), self.membership.outbox.waiting());
        for alarm in self.membership.outbox.take_sent_alone() {
            self.shared.remove(&alarm);
        }
        self.pulse(connection, waiting.iter().map(|waiting| &waiting.notice))?;
        for Waiting { serial, notice, waited } in waiting {
            let is_gathering = notice.status() == AlarmStatus::Firing && waited < GATHERING;
            if haste == Haste::None && (is_gathering || began.elapsed() >= TIME_IN_A_ROUND) {
                break;
            }
            let to_send = match notice.status() {
                AlarmStatus::Firing => self.begin(&mut connection.turn()?, notice)?,
                AlarmStatus::Recovered | AlarmStatus::Closed => self.withdraw(&mut connection.turn()?, notice)?,
            };
            // If the store took too long, the notice has been sent alone meanwhile.
            if self.membership.outbox.remove(serial)
                && let Some(notice) = to_send
            {
                self.hub.outlets.send_alarm(&notice);
            }
        }
        for alarm in self.ending.keys().cloned().collect::<Vec<_>>() {
            self.end_if_last(&mut connection.turn()?, &alarm)?;
        }
        Ok(())
    }

    /// Says in the store which alarms fire here.
    fn pulse<'a>(
        &mut self,
        connection: &Connection,
        waiting: impl Iterator<Item = &'a Notice>,
    ) -> Result<(), StoreError> {
        let mut alarms = self.shared.clone();
        alarms.extend(waiting.filter(|notice| notice.status() == AlarmStatus::Firing).map(alarm_of));
        if alarms.is_empty() || alarms == self.pulsed.0 && self.pulsed.1.elapsed() < PULSE_PERIOD {
            return Ok(());
        }
        let own = alarms.iter().map(|alarm| Put::new(Shelf::Firing(alarm.clone()), &self.hub.identity.instance, "1"));
        let common = self.shared.iter().map(|alarm| Put::new(Shelf::Pulses, alarm, "1"));
        connection.turn()?.write(&own.chain(common).collect::<Vec<_>>())?;
        self.pulsed = (alarms, Instant::now());
        Ok(())
    }

    /// Returns the notice to send, unless another replica's covers this one.
    fn begin(&mut self, turn: &mut Turn<'_>, notice: Notice) -> Result<Option<Notice>, StoreError> {
        let alarm = alarm_of(&notice);
        let found = turn.read(&[Shelf::Announced, Shelf::Pulses], Keys::Only(&[&alarm]))?;
        let last = found.records.iter().find(|record| record.shelf == 0);
        let silence = self.hub.rules.read().rule(notice.pool(), notice.kind()).silence;
        // A repeat is due one silence after the last notice, give or take the length of a round.
        let silence = silence - (silence / 2).min(GATHERING);
        let is_covered = last.is_some_and(|last| {
            let says_firing = decode::<Announced>(&last.value).is_ok_and(|announced| announced.firing);
            says_firing && found.now.since(last.written_at) < silence && recent(&found).next().is_some()
        });
        let mut to_send = None;
        if !is_covered {
            let firing = turn.read(&[Shelf::Firing(alarm.clone())], Keys::All)?;
            let others = recent(&firing).map(|record| record.key.clone());
            to_send = self.claim(turn, last.map(|last| last.value.as_slice()), notice, others)?;
        }
        self.ending.remove(&alarm);
        self.shared.insert(alarm);
        Ok(to_send)
    }

    /// Returns the recovery, if this replica has announced the firing alone.
    fn withdraw(&mut self, turn: &mut Turn<'_>, notice: Notice) -> Result<Option<Notice>, StoreError> {
        let alarm = alarm_of(&notice);
        if !self.shared.contains(&alarm) {
            return Ok(Some(notice));
        }
        turn.remove(&Shelf::Firing(alarm.clone()), Keys::Only(&[&self.hub.identity.instance]))?;
        self.shared.remove(&alarm);
        self.pulsed.0.remove(&alarm);
        self.ending.insert(alarm, (notice, turn.now()));
        Ok(None)
    }

    fn end_if_last(&mut self, turn: &mut Turn<'_>, alarm: &str) -> Result<(), StoreError> {
        let (notice, since) = self.ending[alarm].clone();
        let found = turn.read_one(Shelf::Announced, alarm)?;
        let last = found.value(alarm).and_then(|last| decode::<Announced>(last).ok());
        if last.as_ref().is_none_or(|last| last.firing) {
            let shelf = Shelf::Firing(alarm.to_owned());
            let firing = turn.read(std::slice::from_ref(&shelf), Keys::All)?;
            match recent(&firing).map(|record| record.written_at).max() {
                // That replica was alive after this one recovered, so the recovery is its to send.
                Some(latest) if latest > since => {}
                Some(_) => return Ok(()),
                None => {
                    turn.remove_older(&shelf, PULSE_LIFE)?;
                    let named = last.into_iter().flat_map(|last| last.instances);
                    if let Some(notice) = self.claim(turn, found.value(alarm), notice, named)? {
                        self.hub.outlets.send_alarm(&notice);
                    }
                }
            }
        }
        self.ending.remove(alarm);
        Ok(())
    }

    /// Returns the notice for this replica and `others`, unless another has been announced since `seen`.
    fn claim(
        &self,
        turn: &mut Turn<'_>,
        seen: Option<&[u8]>,
        notice: Notice,
        others: impl Iterator<Item = String>,
    ) -> Result<Option<Notice>, StoreError> {
        let instances = others.take(MOST_REPLICAS).chain([self.hub.identity.instance.clone()]).collect();
        let announced = Announced { stamp: Stamp::random(), firing: notice.status() == AlarmStatus::Firing, instances };
        let (alarm, value) = (alarm_of(&notice), encode(&announced));
        let is_won = turn.replace(seen, &[Put::new(Shelf::Announced, &alarm, value.clone())])? == Written::All
            || turn.read_one(Shelf::Announced, &alarm)?.value(&alarm) == Some(&value);
        Ok(is_won.then(|| notice.for_instances(announced.instances.into_iter().collect())))
    }
}

fn recent(found: &Found) -> impl Iterator<Item = &Record> {
    found.records.iter().filter(|record| found.now.since(record.written_at) < PULSE_LIFE)
}
