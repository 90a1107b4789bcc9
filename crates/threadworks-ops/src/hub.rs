//! The state that the background threads write and the routes read.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use threadworks::Settings;

use crate::alarm::{Notice, Rules, Scope, Watch};
use crate::background::Panics;
use crate::changes::{ChangeLog, Event, FLEET_AUTHOR, Record};
use crate::config::ConfigStatus;
use crate::entry::Entry;
use crate::identity::Identity;
use crate::membership::Membership;
use crate::notify::Outlets;
use crate::registry::Registry;
use crate::settings::{Environment, Step, advice};
use crate::spelling::quoted;

#[derive(Debug)]
pub struct Hub {
    pub identity: Arc<Identity>,
    pub environment: Environment,
    pub panics: Arc<Panics>,
    pub outlets: Outlets,
    pub registry: Registry,
    pub rules: RwLock<Rules>,
    pub changes: Arc<ChangeLog>,
    pub config: Mutex<Option<ConfigStatus>>,
    pub membership: Option<Arc<Membership>>,
    /// The fleet's layer for this replica, by pool. Only the reconciler writes it.
    pub fleet_steps: RwLock<BTreeMap<String, Vec<Step>>>,
}

impl Hub {
    /// What is amiss with one pool, if it has these settings.
    pub fn pool_warnings(&self, entry: &Entry, settings: &Settings) -> Vec<String> {
        let mut warnings = advice::warnings(settings);
        warnings.extend(advice::about_priority(&entry.pool));
        warnings.extend(self.rules.read().warnings(entry.pool.name(), settings));
        warnings.extend(entry.origin_warning().map(str::to_owned));
        for (change, cause) in &entry.resolved.lock().fleet.refused {
            warnings.push(format!("the fleet's change {change} is not applied: {cause}"));
        }
        warnings
    }

    pub fn log_pool_warnings(&self, entry: &Entry) {
        for warning in self.pool_warnings(entry, &entry.pool.settings()) {
            tracing::warn!(pool = ?entry.pool.name(), "{warning}");
        }
    }

    /// What is amiss with the program as a whole.
    pub fn warnings(&self) -> Vec<String> {
        let fleet = self.membership.as_ref().map(|membership| membership.warnings()).unwrap_or_default();
        let queues = self.registry.job_queues();
        let of_queues = queues.iter().flat_map(|queue| self.rules.read().job_queue_warnings(&queue.name)).collect();
        [self.panics.warnings(), fleet, self.environment_warnings(), self.alarms_without_subject(), of_queues].concat()
    }

    pub fn environment_warnings(&self) -> Vec<String> {
        self.environment.warnings(self.registry.pools().iter().map(|entry| entry.pool.name()))
    }

    fn alarms_without_subject(&self) -> Vec<String> {
        let queues = self.registry.job_queues();
        let missing = |scope: Scope| match scope {
            Scope::Pool(name) if self.registry.pool(&name).is_none() => Some(("pool", name)),
            Scope::JobQueue(name) if queues.iter().all(|queue| queue.name != name) => Some(("job queue", name)),
            _ => None,
        };
        let scopes = self.rules.read().scopes();
        let warning =
            |(of, name): (_, String)| format!("an alarm is set for {of} {}, which is not registered", quoted(&name));
        scopes.into_iter().filter_map(missing).map(warning).collect()
    }

    /// Brings the change log up to date with these pools, and announces what is new.
    pub fn gather_changes(&self, entries: &[Arc<Entry>]) {
        let records = self.changes.gather(entries.iter().map(|entry| (&entry.pool, &entry.cursor)));
        // A change of the fleet is announced once, by the replica that was asked for it.
        for record in records.iter().filter(|record| self.membership.is_none() || record.author != FLEET_AUTHOR) {
            self.outlets.announce_change(record, &self.identity);
        }
        for record in &records {
            self.log_change(record);
        }
    }

    /// Adds to the change log what no pool records itself.
    pub fn add_change(&self, record: Record) {
        let record = self.changes.add(record);
        self.outlets.announce_change(&record, &self.identity);
    }

    /// Logs what someone has just done, after every change that came before it.
    pub fn add_action(&self, record: Record) -> Arc<Record> {
        self.gather_changes(&self.registry.pools());
        let record = self.changes.add(record);
        self.outlets.announce_change(&record, &self.identity);
        tracing::info!("{record}");
        record
    }

    fn log_change(&self, record: &Record) {
        let Record { pool, author, reason, .. } = record;
        let Event::Changed { before, after } = &record.event else {
            tracing::warn!(?pool, "{record}");
            return;
        };
        tracing::info!(?pool, ?author, ?reason, "changed {}", record.differences_json());
        if let Some(entry) = self.registry.pool(pool) {
            let known = self.pool_warnings(&entry, before);
            for warning in self.pool_warnings(&entry, after).iter().filter(|warning| !known.contains(warning)) {
                tracing::warn!(?pool, "{warning}");
            }
        }
    }

    /// Announces what `step` returns while the watch is still locked, so that its notices go out in order.
    pub fn announce(&self, watch: &Mutex<Watch>, step: impl FnOnce(&mut Watch) -> Vec<Notice>) {
        let mut watch = watch.lock();
        for notice in step(&mut watch) {
            self.outlets.record_alarm(&notice);
            match &self.membership {
                Some(membership) if !self.outlets.is_empty() => membership.outbox.put(notice),
                _ => self.outlets.send_alarm(&notice),
            }
        }
    }

    /// Takes in the last changes of a pool that is no longer watched, and closes its alarms.
    pub fn retire(&self, entry: &Arc<Entry>, cause: &str) {
        self.gather_changes(std::slice::from_ref(entry));
        self.announce(&entry.watch, |watch| watch.close(cause));
    }
}
