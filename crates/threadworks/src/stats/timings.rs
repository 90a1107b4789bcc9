//! Queue waits and run times, per pool and per task name.

use std::collections::BTreeMap;
use std::time::Duration;

use super::names::{NameId, Names};
use super::{Accuracy, Histogram};

/// The times of all tasks that ran while [`Settings::timing`](crate::Settings::timing) was on.
///
/// The histograms only grow. For a recent window, keep an earlier reading and use [`Histogram::since`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// Every task, named or not.
    pub all: TaskTimings,
    /// The tasks of each of the first 100 names that the pool saw.
    pub by_name: BTreeMap<String, TaskTimings>,
    /// The tasks of all further names, together.
    pub other_names: TaskTimings,
    /// With timing on, the age of the oldest task that is queued or blocked. Time before timing was switched on is left out.
    pub oldest_queued: Option<Duration>,
    /// Whether `oldest_queued` leaves time out.
    pub oldest_queued_accuracy: Accuracy,
}

/// The two times of a group of tasks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskTimings {
    /// From the submission, or from the due time, to the start, so with any wait for room. A task submitted while
    /// timing was off is left out.
    pub wait: Histogram,
    /// From the start to the end, hooks included.
    pub run: Histogram,
}

/// One task's times, in nanoseconds.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub wait: Option<u64>,
    pub run: u64,
}

impl TaskTimings {
    fn record(&mut self, sample: Sample) {
        if let Some(wait) = sample.wait {
            self.wait.record_nanos(wait);
        }
        self.run.record_nanos(sample.run);
    }

    fn merge(&mut self, other: &Self) {
        self.wait.merge(&other.wait);
        self.run.merge(&other.run);
    }
}

/// Collects samples, each in exactly one group. Every worker has its own, so recording contends with nobody.
#[derive(Default)]
pub(crate) struct Recorder {
    unnamed: TaskTimings,
    /// Indexed by [`NameId`].
    by_name: Vec<TaskTimings>,
    other_names: TaskTimings,
}

impl Recorder {
    pub fn record(&mut self, name: Option<&str>, sample: Sample, names: &Names) {
        let group = match name.map(|name| names.intern(name)) {
            None => &mut self.unnamed,
            Some(None) => &mut self.other_names,
            Some(Some(NameId(index))) => {
                if index >= self.by_name.len() {
                    self.by_name.resize_with(index + 1, TaskTimings::default);
                }
                &mut self.by_name[index]
            }
        };
        group.record(sample);
    }

    pub fn add_to(self, total: &mut Timings, names: &Names) {
        total.all.merge(&self.unnamed);
        total.all.merge(&self.other_names);
        total.other_names.merge(&self.other_names);
        for (name, NameId(index)) in names.iter() {
            if let Some(group) = self.by_name.get(index).filter(|group| group.run.count() > 0) {
                total.all.merge(group);
                total.by_name.entry(name.to_owned()).or_default().merge(group);
            }
        }
    }
}
