//! A pool at one moment, as a plain value. The API answers with it, and a fleet's replicas show it to each other.
//!
//! It is part of the fleet's stored format, so a field may be added if it has a default, and none may change.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use threadworks::{Accuracy, Histogram, Settings, Stats};

use crate::entry::Entry;
use crate::history::Sample;
use crate::hub::Hub;
use crate::settings::{Key, Layer, write_settings};
use crate::spelling::write_count;

#[derive(Debug, Serialize)]
pub struct PoolView<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub setup: &'a Setup,
    #[serde(flatten)]
    pub activity: &'a Activity,
}

/// The part that seldom changes, and that most replicas have in common.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub state: String,
    pub settings: Map<String, Value>,
    pub provenance: BTreeMap<String, Provenance>,
    pub ceilings: CeilingsView,
    pub thread_priority: Option<String>,
    pub warnings: Vec<String>,
}

impl Setup {
    pub fn of(hub: &Hub, entry: &Entry) -> Self {
        let (settings, ceilings) = (entry.pool.settings(), entry.pool.ceilings());
        let if_set = |ceiling| (ceiling != usize::MAX).then(|| write_count(ceiling));
        Self {
            state: entry.pool.state().to_string(),
            settings: write_settings(&settings),
            provenance: provenance(entry, &settings),
            ceilings: CeilingsView {
                max_threads: if_set(ceilings.max_threads),
                queue_capacity: if_set(ceilings.queue_capacity),
            },
            thread_priority: Some(entry.pool.thread_priority().to_string()),
            warnings: hub.pool_warnings(entry, &settings),
        }
    }
}

/// What the layers say of one setting, which of them says it, and who has made the pool differ from that.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub layer: String,
    pub value: Value,
    pub by_hand: bool,
    pub changed_by: Option<String>,
    /// The change of the fleet that sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<u64>,
}

fn provenance(entry: &Entry, settings: &Settings) -> BTreeMap<String, Provenance> {
    let resolved = entry.resolved.lock().clone();
    let cursor = entry.cursor.lock();
    let describe = |key: Key| {
        let by_hand = key.differs(settings, &resolved.settings);
        Provenance {
            layer: resolved.layer(key).name().to_owned(),
            value: key.write(&resolved.settings),
            by_hand,
            changed_by: cursor.last_author(key).filter(|_| by_hand).map(str::to_owned),
            change: resolved.fleet.changes.get(&key).copied().filter(|_| resolved.layer(key) == Layer::Fleet),
        }
    };
    Key::all().map(|key| (key.to_string(), describe(key))).collect()
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CeilingsView {
    pub max_threads: Option<Value>,
    pub queue_capacity: Option<Value>,
}

/// The part that changes all the time.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub stats: Counts,
    pub recent: Recent,
    pub alarms: Vec<String>,
}

impl Activity {
    pub fn of(entry: &Entry) -> Self {
        let recent = entry.history.lock().samples().back().map(Recent::of).unwrap_or_default();
        let alarms = entry.watch.lock().firing().map(|notice| notice.kind().name().to_owned()).collect();
        Self { stats: Counts::of(&entry.pool.stats()), recent, alarms }
    }
}

macro_rules! counts {
    ($($field:ident),*) => {
        /// The counts among the fields of [`Stats`].
        #[derive(Debug, Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Counts {
            $(pub $field: u64),*
        }

        impl Counts {
            fn of(stats: &Stats) -> Self {
                Self { $($field: stats.$field as u64),* }
            }

            pub fn add(&mut self, other: &Self) {
                $(self.$field = self.$field.saturating_add(other.$field);)*
            }
        }
    };
}

counts! {
    workers, largest, active, queued, blocked, scheduled, weight, accepted, rejected, saturated, shed,
    completed, panicked, cancelled, discarded, expired, returned, diverted, timed_out
}

/// The last second.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recent {
    pub finished_per_second: Option<f64>,
    pub refused_per_second: Option<f64>,
    pub shed_per_second: Option<f64>,
    /// Only while the pool is shedding.
    pub patience_seconds: Option<f64>,
    pub expired_per_second: Option<f64>,
    pub timed_out_per_second: Option<f64>,
    pub cancelled_per_second: Option<f64>,
    pub wait_p50_seconds: Option<f64>,
    pub wait_p99_seconds: Option<f64>,
    pub oldest_queued_seconds: Option<f64>,
    pub oldest_queued_accuracy: Option<String>,
}

impl Recent {
    fn of(sample: &Sample) -> Self {
        Self {
            finished_per_second: Some(sample.finished_per_second),
            refused_per_second: Some(sample.refused_per_second),
            shed_per_second: Some(sample.shed_per_second),
            patience_seconds: sample.patience_seconds,
            expired_per_second: Some(sample.expired_per_second),
            timed_out_per_second: Some(sample.timed_out_per_second),
            cancelled_per_second: Some(sample.cancelled_per_second),
            wait_p50_seconds: sample.wait_p50_seconds,
            wait_p99_seconds: sample.wait_p99_seconds,
            oldest_queued_seconds: sample.oldest_queued_seconds,
            oldest_queued_accuracy: accuracy(sample.oldest_queued_seconds, sample.oldest_queued_accuracy)
                .map(str::to_owned),
        }
    }
}

/// An age that is not known has no accuracy.
pub fn accuracy<T>(age: Option<T>, accuracy: Accuracy) -> Option<&'static str> {
    age.map(|_| if accuracy == Accuracy::AtLeast { "at-least" } else { "exact" })
}

/// What the API says of a histogram.
#[derive(Debug, Serialize)]
pub struct Quantiles {
    count: u64,
    mean_seconds: Option<f64>,
    max_seconds: Option<f64>,
    pub p50_seconds: Option<f64>,
    p95_seconds: Option<f64>,
    pub p99_seconds: Option<f64>,
}

impl Quantiles {
    pub fn of(histogram: &Histogram) -> Self {
        let if_known = |time: Duration| (histogram.count() > 0).then_some(time.as_secs_f64());
        Self {
            count: histogram.count(),
            mean_seconds: if_known(histogram.mean()),
            max_seconds: if_known(histogram.max()),
            p50_seconds: if_known(histogram.quantile(0.5)),
            p95_seconds: if_known(histogram.quantile(0.95)),
            p99_seconds: if_known(histogram.quantile(0.99)),
        }
    }
}
