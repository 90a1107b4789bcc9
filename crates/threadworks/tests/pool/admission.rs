use threadworks::{Growth, RejectReason};

use crate::{sized, support::Gate};

#[test]
fn a_pool_fills_in_its_growth_order_then_refuses() {
    for (core, growth, steps) in [
        (2, Growth::QueueFirst, [(1, 0), (2, 0), (2, 1), (3, 1)]),
        (0, Growth::QueueFirst, [(1, 0), (1, 1), (2, 1), (3, 1)]),
        (1, Growth::ThreadsFirst, [(1, 0), (2, 0), (3, 0), (3, 1)]),
    ] {
        let (pool, gate) = (sized(core, 3, 1).growth(growth).build().unwrap(), Gate::new());
        for step in steps {
            pool.execute(gate.task()).unwrap();
            assert_eq!((pool.stats().workers, pool.stats().queued), step);
        }
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
        gate.open();
    }
}

#[test]
fn idle_workers_are_reused_only_once_the_core_is_full() {
    let pool = sized(2, 4, 0).growth(Growth::ThreadsFirst).build().unwrap();
    for workers in [1, 2, 2, 2] {
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(pool.stats().workers, workers);
    }
}

#[test]
fn a_warm_pool_always_holds_max_plus_capacity() {
    let pool = sized(2, 4, 1).build().unwrap();
    for _ in 0..600 {
        let gate = Gate::new();
        assert_eq!((0..6).filter(|_| pool.execute(gate.task()).is_ok()).count(), 5);
        gate.open();
        pool.wait_idle();
    }
}

#[test]
fn the_slot_is_free_when_join_returns() {
    let pool = sized(1, 1, 0).build().unwrap();
    for n in 0..100_000 {
        assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
    }
}
