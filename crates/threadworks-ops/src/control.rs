//! The one way to change a setting on request, to revert a change, and to read the log.
//!
//! Every request is drafted by the same code. A change for this process is then made here. Any other goes through the
//! fleet's store. A process without a fleet is a fleet of one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use serde::Deserialize;

use crate::api::{self, Counts, LogEntry, Preview, State};
use crate::changes::{Change, Draft, Holder, Intent, Kind, Order};
use crate::entry::Entry;
use crate::request::{NotDone, Request};
use crate::settings::{Scope, Tuning};
use crate::spelling::{listed, quoted};
use crate::status::Status;

/// Ids that are further apart than this are taken to be of different numberings.
const MOST_IDS: u64 = 100_000_000;

/// The fleet, as far as requests need it. Every call but [`sync`](Self::sync) may wait long for its store.
pub trait Replicas: Debug + Send + Sync {
    /// Has this process catch up with the fleet, and the fleet with it. Returns whether the store did that at once.
    fn sync(&self) -> bool;
    fn view(&self, pool: Option<&str>, instance: Option<&str>) -> api::Fleet;
    fn timings(&self, pool: &str) -> Result<serde_json::Value, NotDone>;
    /// The newest entries of the log that all replicas share, oldest first.
    fn log(&self, most: usize) -> Result<Vec<LogEntry>, NotDone>;
    fn find(&self, id: u64) -> Result<Option<Arc<Change>>, NotDone>;
    fn preview(&self, order: &Order) -> Result<Preview, NotDone>;
    fn make(&self, order: &Order) -> Result<LogEntry, NotDone>;
}

#[derive(Debug)]
pub struct Control {
    pub status: Arc<Status>,
    pub replicas: Option<Arc<dyn Replicas>>,
}

impl Control {
    fn own_scope(&self) -> Scope {
        Scope::Process(self.status.identity.process())
    }

    /// The fleet, if the order has to go through it.
    fn fleet_for(&self, order: &Order) -> Option<&dyn Replicas> {
        self.replicas.as_deref().filter(|_| order.scope != self.own_scope())
    }

    pub fn set_here(&self, author: String, pool: String, request: Request) -> Result<LogEntry, NotDone> {
        if request.instances.is_some() {
            return Err(NotDone::invalid("instances", "this route is for one process; use /api/fleet/pools"));
        }
        self.set(author, pool, self.own_scope(), request)
    }

    pub fn set_in_fleet(&self, author: String, pool: String, request: Request) -> Result<LogEntry, NotDone> {
        let scope = if self.replicas.is_some() {
            request.instances.clone().map_or(Scope::All, Scope::Instances)
        } else {
            check_names(request.instances.as_ref(), &[&self.status.identity.instance])?;
            self.own_scope()
        };
        self.set(author, pool, scope, request)
    }

    fn set(&self, author: String, pool: String, scope: Scope, request: Request) -> Result<LogEntry, NotDone> {
        if request.values.is_empty() {
            return Err(NotDone::refused("the change has no setting"));
        }
        self.make(&Order { author, pool, scope, intent: Intent::Set, request })
    }

    pub fn revert(&self, author: String, id: u64, request: Request) -> Result<LogEntry, NotDone> {
        self.make(&self.order_to_revert(author, id, request)?)
    }

    pub fn preview_revert(&self, id: u64) -> Result<Preview, NotDone> {
        let order = self.order_to_revert(String::new(), id, Request::default())?;
        if let Some(fleet) = self.fleet_for(&order) {
            return fleet.preview(&order);
        }
        let entry = self.pool(&order.pool)?;
        self.sync();
        Ok(self.draft_here(&order, &entry, u64::MAX, &entry.tuning())?.preview)
    }

    fn order_to_revert(&self, author: String, id: u64, request: Request) -> Result<Order, NotDone> {
        if request.assigns() {
            return Err(NotDone::refused("a revert takes only reason, expect, expect_on and confirm"));
        }
        let change = match (self.status.log.find(id), &self.replicas) {
            (None, Some(fleet)) => fleet.find(id)?,
            (own, _) => own,
        };
        let change = change.ok_or_else(|| NotDone::NotFound(format!("the log has no change {id}")))?;
        let (pool, scope) = (change.pool.clone(), change.scope.clone());
        Ok(Order { author, pool, scope, intent: Intent::revert(change)?, request })
    }

    fn make(&self, order: &Order) -> Result<LogEntry, NotDone> {
        if let Some(fleet) = self.fleet_for(order) {
            return fleet.make(order);
        }
        // So that this change is checked against the fleet's last one, and the fleet's next one against this.
        let (entry, is_store_prompt) = (self.pool(&order.pool)?, self.sync());
        let draft = |id, tuning: &Tuning| self.draft_here(order, &entry, id, tuning);
        let (change, warnings) =
            self.status.reconciler.change(&entry, (&order.author, &order.request.reason), draft)?;
        if is_store_prompt {
            self.sync();
        }
        Ok(LogEntry { warnings: Some(warnings), ..self.status.entry(&change) })
    }

    fn sync(&self) -> bool {
        self.replicas.as_ref().is_some_and(|fleet| fleet.sync())
    }

    fn draft_here(&self, order: &Order, entry: &Entry, id: u64, tuning: &Tuning) -> Result<Draft, NotDone> {
        let (setup, counts) = (Arc::new(self.status.setup(entry)), Counts::of(&entry.pool.stats()));
        let now = self.status.reconciler.clock.now();
        order.draft((id, now), now, &[], &[Holder { tuning: tuning.clone(), setup, counts }])
    }

    /// Whether the id is of this process's numbering. It takes no lock.
    pub fn may_have(&self, id: u64) -> bool {
        let base = self.status.log.base;
        (base..base + MOST_IDS).contains(&id)
    }

    pub fn pool(&self, name: &str) -> Result<Arc<Entry>, NotDone> {
        let entry = self.status.registry.pool(name);
        entry.ok_or_else(|| NotDone::NotFound(format!("there is no pool named {}", quoted(name))))
    }

    /// What all replicas share, and what only this process has. While the store is away, it has only the latter.
    pub fn log(&self, page: &Page) -> Vec<LogEntry> {
        let own = self.status.own_changes();
        let own = &own[own.len().saturating_sub(page.reach())..];
        let mut entries: Vec<_> = own.iter().map(|change| self.status.entry(change)).collect();
        if let Some(Ok(shared)) = self.replicas.as_ref().map(|fleet| fleet.log(page.reach())) {
            let is_new = |entry: &LogEntry| own.binary_search_by_key(&entry.id, |change| change.id).is_err();
            entries.extend(shared.into_iter().filter(is_new));
            entries.sort_by(|one, other| one.at.cmp(&other.at));
        }
        page.cut(entries)
    }

    pub fn shared_log(&self, page: &Page) -> Result<Vec<LogEntry>, NotDone> {
        match &self.replicas {
            Some(fleet) => Ok(page.cut(fleet.log(page.reach())?)),
            None => Ok(self.log(page)),
        }
    }
}

/// Refuses a request that names a replica which is not among the `known`.
pub fn check_names(names: Option<&BTreeSet<String>>, known: &[&String]) -> Result<(), NotDone> {
    let unknown: Vec<_> = names.into_iter().flatten().filter(|name| !known.contains(name)).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    Err(NotDone::invalid(
        "instances",
        &format!("there is no replica {}; there are {}", listed(&unknown), listed(known)),
    ))
}

impl Status {
    /// Oldest first. A change of the fleet stands in the log once, and not again for what it did to this process.
    pub fn own_changes(&self) -> Vec<Arc<Change>> {
        let mut changes = self.log.after(0);
        changes.retain(|change| !matches!(change.kind, Kind::Fleet));
        changes
    }

    /// For a change of this process's own log.
    pub fn entry(&self, change: &Change) -> LogEntry {
        let entry = self.registry.pool(&change.pool).filter(|_| matches!(change.kind, Kind::Request));
        let uptake = entry.and_then(|entry| entry.tuning().uptake().remove(&change.id));
        let state = if uptake.is_some() { State::InForce } else { State::Replaced };
        let uptake = BTreeMap::from_iter(uptake.iter().map(|uptake| (self.identity.instance.as_str(), uptake)));
        change.entry(state, uptake, self.reconciler.clock.now())
    }
}

/// The newest `limit` entries of those that follow the one with the id `after`.
#[derive(Debug, Default, Deserialize)]
pub struct Page {
    #[serde(default)]
    after: u64,
    limit: Option<usize>,
}

impl Page {
    /// How many of the newest entries are enough to cut it from.
    fn reach(&self) -> usize {
        self.limit.filter(|_| self.after == 0).unwrap_or(usize::MAX)
    }

    /// `entries` are oldest first. If they no longer have the id `after`, the id before it in its numbering stands in.
    fn cut(&self, mut entries: Vec<LogEntry>) -> Vec<LogEntry> {
        let earlier = self.after.saturating_sub(MOST_IDS)..=self.after;
        let earlier = entries.iter().enumerate().filter(|(_, entry)| earlier.contains(&entry.id));
        entries.drain(..earlier.max_by_key(|(_, entry)| entry.id).map_or(0, |(place, _)| place + 1));
        entries.split_off(entries.len().saturating_sub(self.limit.unwrap_or(usize::MAX)))
    }
}
