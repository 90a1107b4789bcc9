//! Everything at once, at random, and then an audit of every task.
//!
//! A run is a series of short rounds. Each draws a [`plan::Plan`] from its seed, and plays it either on a new pool,
//! which is shut down at a random moment, or on one veteran pool that lives for the whole run and so shows any leak.
//!
//! `THREADWORKS_CHAOS_SECONDS` sets the length and `THREADWORKS_CHAOS_SEED` the first round's seed. A seed fixes the
//! plan and each submitter's choices, but not how the threads interleave.
#![cfg(not(threadworks_loom))]

mod audit;
mod futures;
mod ledger;
mod meddler;
mod plan;
mod process;
mod rig;
mod submitter;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use ledger::Ledger;
use plan::{Plan, Venue};
use process::{Footprint, Watchdog, say};
use rig::Rig;
use submitter::Submitter;
use threadworks::{PoolHandle, ThreadPool};

/// Played however long they take, so that a busy machine checks as many plans as a quiet one.
const FEWEST_ROUNDS: u64 = 60;

fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} ({text:?}) must be a whole number"));
    std::env::var(name).map_or(default, parse)
}

/// Plays one round and returns how many tasks the pool accepted. A pool whose owner is given is closed meanwhile.
fn play(plan: Plan, pool: &PoolHandle, owner: Option<ThreadPool>, rig: &Arc<Rig>, rng: &mut Rng) -> u64 {
    let before = pool.stats();
    rig.follow(&plan);
    let ledger = Arc::new(Ledger::new(plan, pool.handle(), Arc::clone(rig)));
    thread::scope(|threads| {
        let submitters: Vec<_> = (0..ledger.plan.submitters)
            .map(|number| Submitter::new(&ledger, number, rng.fork()))
            .map(|submitter| threads.spawn(move || submitter.work()))
            .collect();
        meddler::meddle(&ledger, owner, rng, || submitters.iter().all(|thread| thread.is_finished()));
    });
    match ledger.plan.venue {
        Venue::NewPool => audit::termination(pool, rig),
        Venue::Veteran => audit::rest(&ledger),
    }
    audit::ledger(&ledger, &before);
    pool.stats().accepted - before.accepted
}

#[test]
fn every_task_is_accounted_for_whatever_happens() {
    let length = Duration::from_secs(setting("THREADWORKS_CHAOS_SECONDS", 3));
    let first_seed = setting("THREADWORKS_CHAOS_SEED", 1);
    let watchdog = Watchdog::start(first_seed);
    let mut footprint = Footprint::new(length);
    let (veteran, veterans_rig) = Rig::build(&Plan::veteran(), first_seed);

    let (began, mut rounds, mut tasks) = (Instant::now(), 0, 0);
    while rounds < FEWEST_ROUNDS || began.elapsed() < length {
        let seed = first_seed.wrapping_add(rounds);
        let mut rng = Rng::with_seed(seed);
        let plan = Plan::draw(&mut rng);
        watchdog.begin_round(seed, &plan);
        tasks += match plan.venue {
            Venue::NewPool => {
                let (pool, rig) = Rig::build(&plan, seed);
                watchdog.observe(&pool);
                play(plan, &pool.handle(), Some(pool), &rig, &mut rng)
            }
            Venue::Veteran => {
                watchdog.observe(&veteran);
                veteran.reconfigure(|settings| *settings = plan.settings.clone()).unwrap();
                play(plan, &veteran, None, &veterans_rig, &mut rng)
            }
        };
        rounds += 1;
        footprint.sample(began.elapsed(), tasks);
    }

    watchdog.observe(&veteran);
    veteran.shutdown();
    audit::termination(&veteran, &veterans_rig);
    footprint.assert_no_thread_is_left();
    footprint.assert_flat();
    say(format_args!("chaos: {tasks} tasks in {rounds} rounds from seed {first_seed}, all accounted for"));
}
