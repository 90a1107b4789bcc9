//! The size of one run, and the steps that the workloads share.

use std::thread;

use serde::{Deserialize, Serialize};

use crate::measure::nanos_each;
use crate::tally::checked;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The threads that submit tasks, or the async callers that await them.
    pub producers: u64,
    pub workers: usize,
    pub capacity: Option<usize>,
    pub tasks: u64,
    /// Threads that compete for the cores and have nothing to do with the pool.
    pub busy_threads: usize,
}

impl Plan {
    /// The shorter run that goes before the one that counts.
    pub fn warm_up(self) -> Self {
        Self { tasks: self.tasks / 4, ..self }
    }
}

pub fn warmed_up(plan: Plan, measure: impl Fn(Plan) -> f64) -> f64 {
    measure(plan.warm_up());
    measure(plan)
}

/// Has the producers submit the numbered tasks as fast as they can, and waits until each task has marked its number.
pub fn flood(Plan { producers, tasks, .. }: Plan, submit: impl Fn(u64) + Sync) -> f64 {
    let produce = |first| (first..tasks).step_by(producers as usize).for_each(&submit);
    nanos_each(tasks, || {
        checked(tasks, || {
            thread::scope(|scope| (0..producers).for_each(|first| _ = scope.spawn(move || produce(first))))
        });
    })
}
