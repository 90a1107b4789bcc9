//! What this process says of itself: its pools, its warnings and its own part of the change log.

use std::collections::BTreeMap;
use std::sync::Arc;

use threadworks::operators::Maker;

use crate::alarm::Scope;
use crate::alarms::Alarms;
use crate::api::{self, Activity, Counts, Layer, LogEntry, Provenance, Setup, State};
use crate::background::Panics;
use crate::changes::{Change, ChangeLog, Kind};
use crate::entry::Entry;
use crate::identity::Identity;
use crate::reconcile::Reconciler;
use crate::registry::Registry;
use crate::settings::{Key, Patch, advice};
use crate::spelling::{quoted, write_count};
use crate::store_health::StoreHealth;

/// It reads these parts, each of which owns its state.
#[derive(Debug)]
pub struct Status {
    pub identity: Arc<Identity>,
    pub panics: Arc<Panics>,
    pub registry: Arc<Registry>,
    pub alarms: Arc<Alarms>,
    pub log: Arc<ChangeLog>,
    pub reconciler: Arc<Reconciler>,
    pub store_health: Option<Arc<StoreHealth>>,
}

impl Status {
    pub fn pool(&self, entry: &Entry) -> api::Pool {
        api::Pool { name: entry.pool.name().to_owned(), setup: Arc::new(self.setup(entry)), activity: activity(entry) }
    }

    pub fn setup(&self, entry: &Entry) -> Setup {
        let (settings, ceilings) = (entry.pool.settings(), entry.pool.ceilings());
        let (resolved, mut causes) = (entry.peek(|tuning| tuning.resolved.clone()), entry.causes());
        let provenance = |key: Key| {
            let (layer, by_hand) = (resolved.layer(key), key.differs(&settings, &resolved.settings));
            let cause = causes.remove(&key).filter(|_| by_hand);
            let provenance = Provenance {
                layer,
                value: key.write(&resolved.settings),
                by_hand,
                by_sizer: cause.as_ref().is_some_and(|cause| cause.maker == Maker::Sizer),
                changed_by: cause.as_ref().map(|cause| cause.author.clone()),
                // A sizer's reason has figures of its own, and would make every replica's setup a different one.
                reason: cause.filter(|cause| cause.maker != Maker::Sizer).map(|cause| cause.reason).unwrap_or_default(),
                change: resolved.taken.get(&key).copied().filter(|_| layer == Layer::Fleet),
            };
            (key.to_string(), provenance)
        };
        let ceilings = [("max_threads", ceilings.max_threads), ("queue_capacity", ceilings.queue_capacity)];
        Setup {
            state: entry.pool.state().to_string(),
            settings: Patch::of(&settings, Key::all()).to_json(),
            provenance: Key::all().map(provenance).collect(),
            ceilings: ceilings.map(|(key, it)| (key.to_owned(), (it != usize::MAX).then(|| write_count(it)))).into(),
            thread_priority: Some(entry.pool.thread_priority().to_string()),
            warnings: self.pool_warnings(entry),
        }
    }

    fn pool_warnings(&self, entry: &Entry) -> Vec<String> {
        let settings = entry.pool.settings();
        let mut warnings = advice::warnings(&settings);
        warnings.extend(advice::about_priority(&entry.pool));
        warnings.extend(self.alarms.rules.read().warnings(entry.pool.name(), &settings));
        warnings.extend(entry.origin_warning().map(str::to_owned));
        entry.peek(|tuning| {
            for (change, problem) in &tuning.resolved.refused {
                warnings.push(format!("the fleet's change {change} is not applied: {}", problem.message));
            }
            for it in tuning.ignored() {
                let (change, key) = (it.change, quoted(&it.key));
                warnings.push(format!("the fleet's change {change} sets {key}, which this release ignores"));
            }
        });
        warnings
    }

    /// Tells the program's log of each warning when it appears.
    pub fn log_new_warnings(&self, entry: &Entry) {
        let warnings = self.pool_warnings(entry);
        let logged = std::mem::replace(&mut *entry.logged_warnings.lock(), warnings.clone());
        for warning in warnings.iter().filter(|warning| !logged.contains(warning)) {
            tracing::warn!(pool = ?entry.pool.name(), "{warning}");
        }
    }

    pub fn instance(&self) -> api::Instance {
        let Identity { service, instance, run, .. } = &*self.identity;
        let (service, instance, process) = (service.clone(), instance.clone(), run.to_string());
        let fleet = self.store_health.as_ref().map(|health| health.view());
        api::Instance { service, instance, process, fleet, warnings: self.warnings() }
    }

    /// What is amiss with the program as a whole.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.panics.warnings();
        warnings.extend(self.store_health.iter().flat_map(|health| health.warnings()));
        if let Some(error) = self.reconciler.config_status().and_then(|status| status.error) {
            let line = error.line().map(|line| format!("line {line}: ")).unwrap_or_default();
            warnings.push(format!("the config is not applied: {line}{}", error.message()));
        }
        warnings.extend(self.environment_warnings());
        for queue in self.registry.job_queues() {
            warnings.extend(self.alarms.rules.read().job_queue_warnings(&queue.name));
        }
        let scopes = self.alarms.rules.read().scopes();
        for scope in scopes {
            let (of, name) = match &scope {
                Scope::Pool(name) if self.registry.pool(name).is_none() => ("pool", name),
                Scope::JobQueue(name) if self.registry.job_queue(name).is_none() => ("job queue", name),
                _ => continue,
            };
            warnings.push(format!("an alarm is set for {of} {}, which is not registered", quoted(name)));
        }
        warnings
    }

    pub fn environment_warnings(&self) -> Vec<String> {
        self.reconciler.environment.warnings(self.registry.pools().iter().map(|entry| entry.pool.name()))
    }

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

pub fn activity(entry: &Entry) -> Activity {
    let recent = entry.history.lock().samples().back().map(|sample| sample.recent.clone()).unwrap_or_default();
    let alarms = entry.watch.lock().firing().map(|notice| notice.kind().name().to_owned()).collect();
    Activity { stats: Counts::of(&entry.pool.stats()), recent, alarms }
}
