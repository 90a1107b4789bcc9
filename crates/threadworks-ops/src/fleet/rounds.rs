//! What a replica does twice a second, and once more when it leaves.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::format::{Decoder, FORGOTTEN_AFTER, encode};
use super::member::Member;
use super::notices::Notices;
use super::publish::{to_publish, trim_published};
use super::store::{Keys, LARGEST_VALUE, Put, Shelf, StoreError, Written};
use crate::spelling::quoted;
use crate::stamp::Stamp;

pub const PERIOD: Duration = Duration::from_millis(500);
/// A little under two rounds.
const SNAPSHOT_PERIOD: Duration = Duration::from_millis(900);
/// A little under five snapshots.
const TIMINGS_PERIOD: Duration = Duration::from_millis(4500);
const NAME_CHECK_PERIOD: Duration = Duration::from_secs(5);
/// Two processes overwrite each other's snapshot in turns, so a namesake is not seen at every check.
const NAMESAKE_REMEMBERED: Duration = Duration::from_secs(30);
const SWEEP_PERIOD: Duration = Duration::from_secs(60);
const ALARMS_FORGOTTEN_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const SWEEP: &str = "last";

/// When something was last done.
#[derive(Debug, Default)]
struct Last(Option<Instant>);

impl Last {
    fn now() -> Self {
        Self(Some(Instant::now()))
    }

    fn is_within(&self, period: Duration) -> bool {
        self.0.is_some_and(|at| at.elapsed() < period)
    }
}

/// Dropping it takes the replica out of the fleet.
#[derive(Debug)]
pub struct Rounds {
    member: Arc<Member>,
    notices: Notices,
    /// As of the last snapshot: the ids of the fleet's last change and of this process's own, and the config's time.
    shown: (u64, u64, Option<SystemTime>),
    snapshot: Last,
    snapshot_fault: Option<String>,
    timings: Last,
    name_check: Last,
    namesake: Last,
    sweep: Last,
}

impl Rounds {
    pub fn new(member: &Arc<Member>) -> Self {
        let [snapshot, timings, name_check, namesake, sweep] = Default::default();
        let (member, notices) = (Arc::clone(member), Notices::default());
        Self {
            member,
            notices,
            shown: (0, 0, None),
            snapshot,
            snapshot_fault: None,
            timings,
            name_check,
            namesake,
            sweep,
        }
    }

    /// Returns whether the store has served the whole round.
    pub fn make_one(&mut self) -> bool {
        let member = Arc::clone(&self.member);
        #[cfg(feature = "server")]
        member.last_roster.drop_if_old();
        let read = member.connection.turn().and_then(|mut turn| member.refresh(&mut turn));
        member.follow();
        member.health.set_warnings(self.warnings());

        let outcome = read.and_then(|()| self.show_self()).and_then(|()| self.sweep_if_due());
        let outcome = outcome.and_then(|()| self.notices.settle(&member, false));
        let is_served = outcome.is_ok();
        if !is_served {
            member.status.alarms.send_alone();
        }
        member.health.report(outcome.map_err(|StoreError(cause)| cause));
        is_served
    }

    fn warnings(&self) -> Vec<String> {
        let name = quoted(self.member.name());
        let mut warnings = Vec::from_iter(self.member.layer.fault());
        warnings.extend(self.snapshot_fault.iter().map(|fault| format!("the fleet cannot see this replica: {fault}")));
        if self.namesake.is_within(NAMESAKE_REMEMBERED) {
            warnings
                .push(format!("another process of the fleet is also named {name}; give each its own instance name"));
        }
        warnings
    }

    /// Returns the id of the last entry of this process's own log.
    fn publish_changes(&self) -> Result<u64, StoreError> {
        let changes = self.member.status.log.after(self.shown.1);
        self.member.connection.turn()?.write(&to_publish(&changes, self.member.name()))?;
        Ok(changes.last().map_or(self.shown.1, |change| change.id))
    }

    fn show_self(&mut self) -> Result<(), StoreError> {
        let (member, connection) = (&self.member, &self.member.connection);
        let config_loaded_at = member.status.reconciler.config_status().and_then(|config| config.loaded_at);
        let latest = (member.last_change(), self.publish_changes()?, config_loaded_at);
        if latest == self.shown && self.snapshot.is_within(SNAPSHOT_PERIOD) {
            return Ok(());
        }
        // Before this process has written, the snapshot with its name is that of the process which it replaces.
        if self.snapshot.is_within(NAME_CHECK_PERIOD) && !self.name_check.is_within(NAME_CHECK_PERIOD) {
            self.name_check = Last::now();
            if self.stored_run()?.is_some_and(|run| run != member.process.run) {
                self.namesake = Last::now();
            }
        }
        let encoded = member.snapshot().encode();
        self.snapshot_fault = encoded.as_ref().err().cloned();
        let mut records = vec![Put::new(Shelf::Instances, member.name(), encoded.unwrap_or_default())];
        if !self.timings.is_within(TIMINGS_PERIOD) {
            self.timings = Last::now();
            let timings = Some(encode(&member.timings())).filter(|timings| timings.len() <= LARGEST_VALUE);
            records.push(Put::new(Shelf::Timings, member.name(), timings.unwrap_or_default()));
        }
        connection.turn()?.write(&records)?;
        (self.snapshot, self.shown) = (Last::now(), latest);
        Ok(())
    }

    /// The process whose snapshot has this replica's name.
    fn stored_run(&self) -> Result<Option<Stamp>, StoreError> {
        let name = self.member.name();
        let found = self.member.connection.turn()?.read_one(Shelf::Instances, name)?;
        Ok(found.value(name).and_then(|value| Decoder::default().decode(value).ok()).map(|snapshot| snapshot.run))
    }

    /// A sweep looks at every snapshot, so only the replica that wins the right to it makes one.
    fn sweep_if_due(&mut self) -> Result<(), StoreError> {
        if self.sweep.is_within(SWEEP_PERIOD) {
            return Ok(());
        }
        let mut turn = self.member.connection.turn()?;
        let found = turn.read_one(Shelf::Sweep, SWEEP)?;
        let claim = [Put::new(Shelf::Sweep, SWEEP, Stamp::random().to_string())];
        if found.records.iter().all(|last| found.now.since(last.written_at) >= SWEEP_PERIOD)
            && turn.replace(found.value(SWEEP), &claim)? == Written::All
        {
            turn.remove_older(&Shelf::Instances, FORGOTTEN_AFTER)?;
            turn.remove_older(&Shelf::Timings, FORGOTTEN_AFTER)?;
            turn.remove_older(&Shelf::Announced, ALARMS_FORGOTTEN_AFTER)?;
            trim_published(&mut turn)?;
        }
        self.sweep = Last::now();
        Ok(())
    }

    fn leave(&mut self) -> Result<(), StoreError> {
        if let Some(cause) = self.member.health.cause_of_trouble() {
            return Err(StoreError(cause));
        }
        self.notices.settle(&self.member, true)?;
        self.publish_changes()?;
        // The process that replaces this one may have started already, under the same name.
        if self.stored_run()?.is_none_or(|run| run == self.member.process.run) {
            for shelf in [Shelf::Instances, Shelf::Timings] {
                self.member.connection.turn()?.remove(&shelf, Keys::Only(&[self.member.name()]))?;
            }
        }
        Ok(())
    }
}

impl Drop for Rounds {
    fn drop(&mut self) {
        if let Err(StoreError(cause)) = self.leave() {
            tracing::debug!("this replica could not tell the fleet that it leaves: {cause}");
        }
    }
}
