//! The JSON that the API and the console answer with.

use std::sync::Arc;

use serde_json::{Value, json};
use threadworks::{GroupInfo, PoolHandle, TaskTimings};

use crate::alarm::{Notice, Watch};
use crate::api::{self, Quantiles, accuracy};
use crate::config::Source;
use crate::describe::activity;
use crate::entry::Entry;
use crate::identity::Identity;
use crate::spelling::write_time;
use crate::status::Status;

impl Status {
    pub fn pool(&self, entry: &Entry) -> api::Pool {
        api::Pool { name: entry.pool.name().to_owned(), setup: Arc::new(self.setup(entry)), activity: activity(entry) }
    }

    pub fn instance(&self) -> api::Instance {
        let Identity { service, instance, run, .. } = &*self.identity;
        let (service, instance, process) = (service.clone(), instance.clone(), run.to_string());
        #[cfg(feature = "fleet")]
        let fleet = self.store_health.as_ref().map(|health| health.view());
        #[cfg(not(feature = "fleet"))]
        let fleet = None;
        api::Instance { service, instance, process, fleet, warnings: self.warnings() }
    }
}

pub fn groups(pool: &PoolHandle, most: usize) -> Value {
    let view = |GroupInfo { group, queued, running, waited, .. }| {
        let waited = waited.map(|age| age.as_secs_f64());
        json!({ "group": group, "queued": queued, "running": running, "waited_seconds": waited })
    };
    pool.longest_waiting_groups(most).into_iter().map(view).collect()
}

pub fn timings(pool: &PoolHandle) -> Value {
    let timings = pool.timings();
    let named = |(name, timings): (&String, &TaskTimings)| {
        let mut row = task_timings(timings);
        row["name"] = name.as_str().into();
        row
    };
    json!({
        "all": task_timings(&timings.all),
        "by_name": timings.by_name.iter().map(named).collect::<Value>(),
        "other_names": task_timings(&timings.other_names),
        "oldest_queued_seconds": timings.oldest_queued.map(|age| age.as_secs_f64()),
        "oldest_queued_accuracy": accuracy(timings.oldest_queued, timings.oldest_queued_accuracy),
    })
}

fn task_timings(timings: &TaskTimings) -> Value {
    json!({ "wait": Quantiles::of(&timings.wait), "run": Quantiles::of(&timings.run) })
}

pub fn alarms(status: &Status) -> Value {
    let mut firing = Vec::new();
    for entry in status.registry.pools() {
        firing.extend(firing_alarms(&entry.watch.lock()));
    }
    for queue in status.registry.job_queues() {
        firing.extend(firing_alarms(&queue.watch.lock()));
    }
    let notices: Value = status.alarms.outlets.recent().iter().map(Notice::to_json).collect();
    json!({ "firing": firing, "notices": notices })
}

fn firing_alarms(watch: &Watch) -> impl Iterator<Item = Value> {
    watch.firing().map(|notice| {
        let mut alarm = notice.to_json();
        alarm["silenced"] = watch.is_silenced(notice.kind()).into();
        alarm
    })
}

pub fn job_queues(status: &Status) -> Vec<api::JobQueue> {
    let queues = status.registry.job_queues().into_iter().map(|queue| {
        let answer = queue.latest();
        let stats = answer.as_ref().ok();
        let runs = stats.and_then(|stats| stats.outcomes);
        let alarms = queue.watch.lock().firing().map(|notice| notice.kind().name().to_owned()).collect();
        api::JobQueue {
            name: queue.name.clone(),
            backlog: stats.map(|stats| stats.backlog),
            waiting: stats.and_then(|stats| stats.waiting()),
            delayed: stats.and_then(|stats| stats.delayed),
            running: stats.and_then(|stats| stats.running),
            lists_dead_letters: queue.is_store(),
            can_pause: queue.is_store(),
            paused: stats.map(|stats| stats.is_paused),
            lacks_consumer: stats.map(|stats| stats.lacks_consumer),
            oldest_seconds: stats.and_then(|stats| stats.oldest_age).map(|age| age.as_secs_f64()),
            oldest_due_seconds: stats.and_then(|stats| stats.due_wait()).map(|age| age.as_secs_f64()),
            dead_letters: stats.map(|stats| stats.dead_letters),
            succeeded: runs.map(|runs| runs.succeeded),
            failed: runs.map(|runs| runs.failed),
            retried: runs.map(|runs| runs.retried),
            alarms,
            error: answer.as_ref().err().cloned(),
        }
    });
    queues.collect()
}

pub fn config(status: &Status) -> api::Config {
    let Some(config) = status.reconciler.config_status() else { return api::Config::default() };
    let (path, url) = match &config.source {
        Source::File(path) => (Some(path.to_string_lossy().into_owned()), None),
        Source::Url(url) => (None, Some(url.clone())),
        Source::Pushed => (None, None),
    };
    let (loaded_at, error) = (config.loaded_at.map(write_time), config.error.as_ref().map(Into::into));
    api::Config { source: Some(config.source.name()), path, url, loaded_at, error }
}
