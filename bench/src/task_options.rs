//! The workloads of empty tasks that have a name, a key, a priority or a delay.

use std::time::Duration;

use scheduled_thread_pool::ScheduledThreadPool;
use threadworks::{Order, ThreadPool};

use crate::hashed_pool::HashedPool;
use crate::heap_pool::HeapPool;
use crate::plan::{Plan, flood, warmed_up};
use crate::pools::{self, ChannelPool, Contestant, Pool, TASK_NAME};
use crate::tally::mark;

const KEYS: u64 = 1000;
const PRIORITIES: u64 = 5;
const LONGEST_DELAY_MICROS: u64 = 2000;

fn warm_flood(plan: Plan, submit: impl Fn(u64) + Sync) -> f64 {
    warmed_up(plan, |plan| flood(plan, &submit))
}

/// The peer names nothing and times nothing.
pub fn named_and_timed(contestant: Contestant, plan: Plan) -> f64 {
    match contestant {
        Contestant::Threadworks => {
            let pool = pools::builder(plan.workers, plan.capacity).timing(true).build().expect("valid settings");
            let nanos =
                warm_flood(plan, |number| pool.task().name(TASK_NAME).execute(move || mark(number)).expect("room"));
            pools::assert_timed(&pool, plan.warm_up().tasks + plan.tasks);
            nanos
        }
        Contestant::Crossbeam => {
            let pool = ChannelPool::new(plan.workers, plan.capacity);
            warm_flood(plan, |number| pool.execute(move || mark(number)))
        }
        other => unreachable!("{other} is not a peer for named and timed tasks"),
    }
}

pub fn keys(contestant: Contestant, plan: Plan) -> f64 {
    match contestant {
        Contestant::Threadworks => {
            let pool = <ThreadPool as Pool>::new(plan.workers, plan.capacity);
            warm_flood(plan, |number| pool.task().key(number % KEYS).execute(move || mark(number)).expect("room"))
        }
        Contestant::HashedChannels => {
            let pool = HashedPool::new(plan.workers);
            warm_flood(plan, |number| pool.execute(number % KEYS, move || mark(number)))
        }
        other => unreachable!("{other} is not a peer for keys"),
    }
}

pub fn priorities(contestant: Contestant, plan: Plan) -> f64 {
    let priority = |number| (number % PRIORITIES) as i32;
    match contestant {
        Contestant::Threadworks => {
            let builder = pools::builder(plan.workers, plan.capacity).order(Order::Priority);
            let pool = builder.build().expect("valid settings");
            warm_flood(plan, |number| {
                pool.task().priority(priority(number)).execute(move || mark(number)).expect("room");
            })
        }
        Contestant::BinaryHeap => {
            let pool = HeapPool::new(plan.workers);
            warm_flood(plan, |number| pool.execute(priority(number), move || mark(number)))
        }
        other => unreachable!("{other} is not a peer for priorities"),
    }
}

pub fn timers(contestant: Contestant, plan: Plan) -> f64 {
    // The factor is a prime, which scatters the delays so that timers do not fall due in the order of their booking.
    let delay = |number| Duration::from_micros(number * 7919 % LONGEST_DELAY_MICROS);
    match contestant {
        Contestant::Threadworks => {
            let pool = <ThreadPool as Pool>::new(plan.workers, plan.capacity);
            warm_flood(plan, |number| drop(pool.schedule(delay(number), move || mark(number)).expect("room")))
        }
        Contestant::ScheduledThreadPool => {
            let pool = ScheduledThreadPool::new(plan.workers);
            warm_flood(plan, |number| drop(pool.execute_after(delay(number), move || mark(number))))
        }
        other => unreachable!("{other} is not a peer for timers"),
    }
}
