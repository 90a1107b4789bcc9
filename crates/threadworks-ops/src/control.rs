//! The one way to change a setting on request, to revert a change, and to read the log.
//!
//! Every request is drafted by the same code. A change for this process is then made here. Any other goes through the
//! fleet's store. A process without a fleet is a fleet of one.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use crate::api::{self, Counts, LogEntry, Preview};
use crate::changes::{Change, Draft, Holder, Intent, NotDone, Order, Page, Request};
use crate::entry::Entry;
use crate::settings::{Scope, Tuning};
use crate::spelling::{listed, quoted};
use crate::status::Status;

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
        order.draft(id, now, &[], &[Holder { tuning: tuning.clone(), setup, counts }])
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
