//! The workload that maps a range of numbers in parallel and collects the results in order.

use std::hint::black_box;

use rayon::prelude::*;
use threadworks::ThreadPool;

use crate::measure::{burn, nanos_each};
use crate::plan::{Plan, warmed_up};
use crate::pools::{Contestant, Pool};

pub fn run(contestant: Contestant, steps: u64, plan: Plan) -> f64 {
    let item = move |number: u64| {
        black_box(burn(steps));
        number
    };
    match contestant {
        Contestant::Threadworks => {
            let pool = <ThreadPool as Pool>::new(plan.workers, plan.capacity);
            measure(plan, |items| pool.map(0..items, item).map(|result| result.expect("the task ran")).collect())
        }
        Contestant::Rayon => {
            let pool = <rayon::ThreadPool as Pool>::new(plan.workers, plan.capacity);
            measure(plan, |items| pool.install(|| (0..items).into_par_iter().map(item).collect()))
        }
        other => unreachable!("{other} is not a peer for `map`"),
    }
}

fn measure(plan: Plan, map: impl Fn(u64) -> Vec<u64>) -> f64 {
    warmed_up(plan, |plan| {
        let mut results = Vec::new();
        let nanos = nanos_each(plan.tasks, || results = map(plan.tasks));
        assert!(results.into_iter().eq(0..plan.tasks), "the wrong results came back");
        nanos
    })
}
