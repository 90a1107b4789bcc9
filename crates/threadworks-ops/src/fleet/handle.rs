//! What can be asked of the fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::connection::Turn;
use super::format::FleetLayer;
use super::layer_copy::read_log;
use super::member::Member;
use super::membership::Membership;
use super::roster::Roster;
use super::store::{Keys, Shelf, StoreError, Written};
use super::{log, timings, view};
use crate::api::{self, LogEntry, Preview};
use crate::background::{Bell, Deadline};
use crate::changes::{Change, Draft, Intent, Order};
use crate::control::{Replicas, check_names};
use crate::request::NotDone;
use crate::settings::{Override, Scope};
use crate::spelling::quoted;
use crate::stamp::Stamp;

/// However many ask for the view or the log, a replica reads all snapshots for them only this often.
const ROSTER_LIFE: Duration = Duration::from_millis(500);
/// How long a change keeps trying while others get in first.
const TIME_FOR_A_CHANGE: Duration = Duration::from_secs(8);
const LONGEST_PAUSE: Duration = Duration::from_millis(40);
/// How long a change for this process waits for a round, since it must not depend on the store.
const TIME_FOR_A_ROUND: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Fleet {
    service: String,
    member: Arc<Member>,
    rounds: Bell,
}

impl Membership {
    pub fn replicas(&self) -> Arc<dyn Replicas> {
        Arc::new(Fleet { service: self.service.clone(), member: Arc::clone(&self.member), rounds: self.rounds.bell() })
    }
}

impl Replicas for Fleet {
    fn sync(&self) -> bool {
        self.member.health.cause_of_trouble().is_none() && self.rounds.ring(Deadline::after(TIME_FOR_A_ROUND))
    }

    /// While the store is away, it has the other replicas as they were when it was last read.
    fn view(&self, pool: Option<&str>, instance: Option<&str>) -> api::Fleet {
        let (outcome, mut store) = (self.roster(ROSTER_LIFE), self.member.health.view());
        let roster = outcome.unwrap_or_else(|StoreError(cause)| {
            (store.up, store.error) = (false, Some(cause));
            self.with_own(&self.member.last_roster.within(Duration::MAX).unwrap_or_default())
        });
        let pools = view::sums(&roster);
        api::Fleet {
            service: self.service.clone(),
            instance: self.member.name().to_owned(),
            store,
            last_change: self.member.last_change(),
            instances: view::replicas(&roster, &pools, pool, instance),
            pools,
            left_out: roster.left_out,
        }
    }

    fn timings(&self, pool: &str) -> Result<Value, NotDone> {
        let roster = self.roster(ROSTER_LIFE)?;
        check_pool(&roster, pool)?;
        let mut holders: BTreeSet<_> = roster.holders(pool).map(|(replica, _)| replica.name()).collect();
        holders.remove(self.member.name());
        let found = self.member.connection.turn()?.read(&[Shelf::Timings], Keys::All)?;
        Ok(timings::merged(pool, self.member.timings().pools.remove(pool), &holders, &found))
    }

    fn log(&self, most: usize) -> Result<Vec<LogEntry>, NotDone> {
        let roster = self.roster(ROSTER_LIFE)?;
        let layer = self.current_layer(&mut self.turn()?)?;
        Ok(log::read(&self.member.connection, most, &layer, &roster)?)
    }

    fn find(&self, id: u64) -> Result<Option<Arc<Change>>, NotDone> {
        let mut turn = self.turn()?;
        let layer = self.current_layer(&mut turn)?;
        Ok(log::find(&mut turn, &layer, id)?)
    }

    fn preview(&self, order: &Order) -> Result<Preview, NotDone> {
        let roster = self.roster(Duration::ZERO)?;
        let layer = self.current_layer(&mut self.turn()?)?;
        Ok(self.draft(order, &layer, &roster)?.preview)
    }

    /// This replica has applied the change when it returns.
    fn make(&self, order: &Order) -> Result<LogEntry, NotDone> {
        let (began, roster) = (Instant::now(), self.roster(Duration::ZERO)?);
        if matches!(order.intent, Intent::Set) {
            let known: Vec<_> = roster.replicas.iter().map(|replica| &replica.process.instance).collect();
            check_names(order.request.instances.as_ref(), &known)?;
            check_pool(&roster, &order.pool)?;
        }
        let Draft { change, warnings, .. } = loop {
            if let Some(made) = self.try_to_make(order, &roster)? {
                break made;
            }
            if began.elapsed() >= TIME_FOR_A_CHANGE {
                return Err(NotDone::Unavailable("other changes kept coming first; try again".to_owned()));
            }
            std::thread::sleep(LONGEST_PAUSE.mul_f64(Stamp::random().as_share()));
        };
        self.member.follow();
        let layer = self.member.layer.get().unwrap_or_default();
        let entry = log::entry(&change, &BTreeMap::new(), &layer, &self.with_own(&roster));
        let status = &self.member.status;
        status.alarms.outlets.announce_change(&Arc::new(change), &status.identity);
        Ok(LogEntry { warnings: Some(warnings), ..entry })
    }
}

impl Fleet {
    fn draft(&self, order: &Order, layer: &FleetLayer, roster: &Roster) -> Result<Draft, NotDone> {
        let (now, overrides) = (self.member.connection.now(), layer.in_force.of(&order.pool));
        let holders: Vec<_> = roster.live().filter_map(|replica| replica.holder(&order.pool, overrides, now)).collect();
        order.draft((layer.last_change + 1, now.after(layer.changed_at)), now, overrides, &holders)
    }

    /// Returns the draft that was stored, or `None` if another change has got in first.
    fn try_to_make(&self, order: &Order, roster: &Roster) -> Result<Option<Draft>, NotDone> {
        let mut turn = self.turn()?;
        let layer = self.current_layer(&mut turn)?;
        let draft = self.draft(order, &layer, roster)?;
        let next = with(&layer, &draft, roster)?;
        if self.member.layer.advance(&mut turn, next.clone()).map_err(unconfirmed)? == Written::Nothing {
            // If a connection broke, the write was repeated, and what it found in its way may have been itself.
            let logged = read_log(&mut turn, [draft.change.id]).map_err(unconfirmed)?;
            if logged.values().all(|change| change.stamp != draft.change.stamp) {
                return Ok(None);
            }
            self.member.refresh(&mut turn).map_err(unconfirmed)?;
        }
        if let Err(StoreError(cause)) = log::trim(&mut turn, &layer, &next) {
            tracing::debug!("an old entry stays in the fleet's log: {cause}");
        }
        Ok(Some(draft))
    }

    /// A store that the rounds find away is not asked, so that the answer comes at once.
    fn turn(&self) -> Result<Turn<'_>, StoreError> {
        match self.member.health.cause_of_trouble() {
            Some(cause) => Err(StoreError(cause)),
            None => self.member.connection.turn(),
        }
    }

    fn current_layer(&self, turn: &mut Turn<'_>) -> Result<Arc<FleetLayer>, NotDone> {
        self.member.refresh(turn)?;
        match self.member.layer.fault() {
            Some(fault) => Err(NotDone::Unavailable(fault)),
            None => Ok(self.member.layer.get().unwrap_or_default()),
        }
    }

    fn roster(&self, age: Duration) -> Result<Roster, StoreError> {
        if let Some(roster) = self.member.last_roster.within(age) {
            return Ok(self.with_own(&roster));
        }
        let found = self.turn()?.read(&[Shelf::Instances], Keys::All)?;
        Ok(self.with_own(&self.member.last_roster.replace(Roster::decode(found))))
    }

    fn with_own(&self, roster: &Roster) -> Roster {
        roster.with_own(self.member.name(), self.member.snapshot(), self.member.connection.now())
    }
}

/// The layer that a draft leads to.
fn with(layer: &FleetLayer, Draft { change, sets, .. }: &Draft, roster: &Roster) -> Result<FleetLayer, NotDone> {
    let mut next = layer.clone();
    next.add(change.clone(), sets.clone());
    let overrides = next.in_force.of(&change.pool);
    let holders = roster.replicas.iter().filter_map(|replica| replica.holder(&change.pool, overrides, roster.now));
    let in_use = holders.flat_map(|holder| holder.tuning.resolved.taken.into_values()).collect();
    // A change for one process is in the layer only on its way there.
    let is_delivered = |it: &Override| match &it.scope {
        Scope::Process(process) => roster
            .replica(&process.instance)
            .is_none_or(|own| own.process != *process || own.snapshot.last_change >= it.change),
        Scope::All | Scope::Instances(_) => false,
    };
    next.prune(&change.pool, &in_use, is_delivered, roster.now);
    let outcome = next.make_room(|name| roster.replica(name).is_some());
    outcome.map_err(|problem| {
        NotDone::refused(format!("{problem}; replace them with a change for all replicas that does not expire"))
    })?;
    Ok(next)
}

fn check_pool(roster: &Roster, pool: &str) -> Result<(), NotDone> {
    let absent = || NotDone::NotFound(format!("no live replica has a pool named {}", quoted(pool)));
    roster.holders(pool).next().map(drop).ok_or_else(absent)
}

fn unconfirmed(StoreError(cause): StoreError) -> NotDone {
    NotDone::Unconfirmed(format!("it is not known whether the change was made; look in the fleet's log: {cause}"))
}

impl From<StoreError> for NotDone {
    fn from(StoreError(cause): StoreError) -> Self {
        Self::Unavailable(format!("the fleet's store cannot be used: {cause}"))
    }
}
