//! A pool at one moment.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Not;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use threadworks::{Accuracy, Histogram, Stats};

use super::Values;

#[derive(Debug, Serialize, Deserialize)]
pub struct Pool {
    pub name: String,
    #[serde(flatten)]
    pub setup: Arc<Setup>,
    #[serde(flatten)]
    pub activity: Activity,
}

/// The part that seldom changes, and that most replicas have in common.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub state: String,
    pub settings: Values,
    pub provenance: BTreeMap<String, Provenance>,
    pub ceilings: Ceilings,
    pub thread_priority: Option<String>,
    pub warnings: Vec<String>,
}

/// What the layers say of one setting, which of them says it, and who has made the pool differ from that.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub layer: Layer,
    pub value: Value,
    pub by_hand: bool,
    pub changed_by: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub by_sizer: bool,
    /// The change of the fleet that sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<u64>,
}

/// Where a value comes from. It displays as it is serialized.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Code,
    Config,
    Environment,
    Fleet,
    #[default]
    #[serde(other)]
    Default,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// By setting, for those that can have one.
pub type Ceilings = BTreeMap<String, Option<Value>>;

/// The part that changes all the time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub stats: Counts,
    pub recent: Recent,
    pub alarms: Vec<String>,
}

macro_rules! counts {
    ($($field:ident),*) => {
        /// The counts among the fields of [`Stats`].
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Counts {
            $(pub $field: u64),*
        }

        impl Counts {
            pub fn of(stats: &Stats) -> Self {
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

/// An age that is not known has no accuracy.
pub fn accuracy<T>(age: Option<T>, accuracy: Accuracy) -> Option<String> {
    age.map(|_| if accuracy == Accuracy::AtLeast { "at-least" } else { "exact" }.to_owned())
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
