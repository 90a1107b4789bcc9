//! One run of one workload on one pool. Each result is in nanoseconds, and less is better.

use std::hint::black_box;
use std::thread;

use serde::{Deserialize, Serialize};

use crate::awaited::{self, Awaited};
use crate::measure::burn;
use crate::plain::{self, Plain};
use crate::plan::Plan;
use crate::pools::Contestant;
use crate::{map, task_options};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Kind {
    Plain(Plain),
    Awaited(Awaited),
    NamedAndTimed,
    Keys,
    Priorities,
    Timers,
    /// A map over items of this many steps of busy work.
    Map(u64),
}

/// Call this once in a process: it may leave threads running, and may set the global subscriber.
pub fn run(contestant: Contestant, kind: Kind, plan: Plan) -> f64 {
    for _ in 0..plan.busy_threads {
        thread::spawn(|| black_box(burn(u64::MAX)));
    }
    match kind {
        Kind::Plain(kind) => plain::run(contestant, kind, plan),
        Kind::Awaited(kind) => awaited::run(contestant, kind, plan),
        Kind::NamedAndTimed => task_options::named_and_timed(contestant, plan),
        Kind::Keys => task_options::keys(contestant, plan),
        Kind::Priorities => task_options::priorities(contestant, plan),
        Kind::Timers => task_options::timers(contestant, plan),
        Kind::Map(steps) => map::run(contestant, steps, plan),
    }
}
