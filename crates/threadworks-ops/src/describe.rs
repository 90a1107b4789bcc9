//! What this process tells both the API's clients and the other replicas about itself.

use std::cmp::Reverse;

use threadworks::operators::Maker;
use threadworks::{PoolHandle, WorkerInfo};

use crate::alarm::Scope;
use crate::api::{Activity, Counts, Layer, Provenance, Setup};
use crate::entry::Entry;
use crate::settings::{Key, Patch};
use crate::spelling::{quoted, write_count};
use crate::status::Status;

impl Status {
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

    /// What is amiss with the program as a whole.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.panics.warnings();
        #[cfg(feature = "fleet")]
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
}

pub fn activity(entry: &Entry) -> Activity {
    let recent = entry.history.lock().samples().back().map(|sample| sample.recent.clone()).unwrap_or_default();
    let alarms = entry.watch.lock().firing().map(|notice| notice.kind().name().to_owned()).collect();
    Activity { stats: Counts::of(&entry.pool.stats()), recent, alarms }
}

/// The workers that have a task, the longest-running first.
pub fn running_workers(pool: &PoolHandle) -> Vec<WorkerInfo> {
    let mut workers = pool.workers();
    workers.retain(|worker| worker.task_id.is_some());
    workers.sort_by_key(|worker| Reverse(worker.running_for));
    workers
}
