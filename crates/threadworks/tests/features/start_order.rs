//! Seeded mixes of tasks that wait in different places, some of which leave out of turn.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use threadworks::{Order, Rejection};

use crate::rig::{HOUR, Log, assert_ledger_balances, builder, join, pool, stall};

const SEEDS: u64 = 20;
const TASKS: usize = 600;

/// A deadline or a rare priority keeps a task under the pool's lock. An observer or many cancels move others there.
#[test]
fn tasks_start_by_priority_and_then_by_arrival_wherever_they_wait() {
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let pool = builder(1, usize::MAX, Rejection::Abort).order(Order::Priority).timing(true).build().unwrap();
        let (busy, started, mut waiting) = (stall(&pool), Log::default(), Vec::new());
        let (spread, cancels_in_ten) = (random.i32(0..14), random.u8(0..9));
        for number in 0..TASKS {
            let priority = random.i32(-spread..=spread);
            let task = pool.task().priority(priority);
            let task = if random.u8(..10) == 0 { task.expire_after(HOUR) } else { task };
            waiting.push((Reverse(priority), number, task.submit(started.task(number)).unwrap()));
            if random.u8(..10) < cancels_in_ten {
                assert!(waiting.remove(random.usize(..waiting.len())).2.cancel(), "seed {seed}");
            }
            if random.u8(..50) == 0 {
                assert_eq!(pool.timings().oldest_queued.is_some(), !waiting.is_empty(), "seed {seed}");
            }
            assert_eq!(pool.stats().queued, waiting.len(), "seed {seed}");
        }
        drop(busy);
        assert_ledger_balances(&pool);
        waiting.sort_by_key(|&(priority, number, _)| (priority, number));
        assert_eq!(started.entries(), waiting.iter().map(|&(_, number, _)| number).collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn the_tasks_of_a_key_keep_their_order_when_others_of_it_are_cancelled() {
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let pool = pool(1, usize::MAX, Rejection::Abort);
        let (busy, started, mut waiting) = (stall(&pool), Log::default(), Vec::new());
        let cancels_in_ten = random.u8(0..9);
        for number in 0..TASKS {
            let key = random.u8(..3);
            waiting.push(((key, number), pool.task().key(key).submit(started.task((key, number))).unwrap()));
            if random.u8(..10) < cancels_in_ten {
                assert!(waiting.remove(random.usize(..waiting.len())).1.cancel(), "seed {seed}");
            }
        }
        drop(busy);
        assert_ledger_balances(&pool);
        let (mut started, mut expected) = (started.entries(), waiting.iter().map(|(id, _)| *id).collect::<Vec<_>>());
        started.sort_by_key(|&(key, _)| key);
        expected.sort();
        assert_eq!(started, expected, "seed {seed}");
    }
}

#[test]
fn cancelled_timers_neither_hide_nor_hasten_the_others() {
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let (pool, mut soon, mut late) = (pool(1, 0, Rejection::Abort), Vec::new(), Vec::new());
        for _ in 0..TASKS {
            let delay = Duration::from_micros(random.u64(..20_000));
            let due = Instant::now() + delay;
            match random.u8(..3) {
                0 => soon.push(pool.schedule(delay, move || Instant::now() >= due).unwrap()),
                1 => _ = pool.schedule(delay, || ()).unwrap().cancel(),
                _ => late.push(pool.schedule(HOUR + delay, || ()).unwrap()),
            }
        }
        random.shuffle(&mut late);
        assert!(late.split_off(10).iter().all(|task| task.cancel()), "seed {seed}");
        assert!(soon.into_iter().all(|task| join(task).unwrap()), "seed {seed}");
        assert_eq!(pool.stats().scheduled, 10, "seed {seed}");
    }
}
