//! A key that passes from one task to the next.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use threadworks::{PoolHandle, TaskBuilder};

use crate::kit::{Fate, Latch, Probe, beside, check, check_race, close, close_in_race, fate, set_up, threads, warm};

/// Loom fails a model in which two uses of this are not ordered.
#[derive(Clone, Default)]
struct Guarded(Arc<UnsafeCell<u32>>);

// SAFETY: loom runs one thread at a time, and checks each access before it is made.
unsafe impl Send for Guarded {}

impl Guarded {
    /// A task that returns how many came before it.
    fn task(&self) -> impl FnOnce() -> u32 + Send + use<> {
        let guarded = self.clone();
        move || guarded.bump()
    }

    fn bump(&self) -> u32 {
        // SAFETY: as for `Send`.
        self.0.with_mut(|count| unsafe { count.replace(*count + 1) })
    }
}

/// Keeps a key in the pool's table. A key that nobody holds is forgotten and made anew, and then it is the table's
/// own lock, which loom does not see, that orders its tasks.
fn hold<'a>(pool: &'a PoolHandle, key: &'static str) -> TaskBuilder<'a> {
    pool.task().key(key)
}

#[test]
fn a_key_passes_on_in_order() {
    check(2, || {
        let (pool, guarded) = (threads(2).build().unwrap(), Guarded::default());
        let handle = pool.handle();
        let _held = hold(&handle, "in order");
        let first = pool.task().key("in order").submit(guarded.task()).unwrap();
        let second = pool.task().key("in order").submit(guarded.task()).unwrap();
        assert_eq!((second.join().unwrap(), first.join().unwrap()), (1, 0));
        close(pool);
    });
}

#[test]
fn two_submitters_that_each_start_a_worker_still_share_their_key() {
    check(1, || {
        let (pool, guarded) = (threads(2).build().unwrap(), Guarded::default());
        let handle = pool.handle();
        let (_held, task) = (hold(&handle, "shared"), guarded.task());
        let other = beside(&pool, |pool| pool.task().key("shared").submit(task).unwrap().join().unwrap());
        let own = pool.task().key("shared").submit(guarded.task()).unwrap().join().unwrap();
        assert_eq!(own + other.join(), 1);
        close(pool);
    });
}

#[test]
fn a_key_passes_over_a_task_that_is_cancelled_as_its_turn_comes() {
    check_race(2, [Fate::Ran, Fate::Cancelled], || {
        let (pool, latch, probe) = (warm(threads(1)), Latch::default(), Probe::default());
        let keyed = || pool.task().key("passed over");
        let (second, third) = set_up(|| {
            keyed().execute(latch.waiter()).unwrap();
            (keyed().submit(probe.task()).unwrap(), keyed().submit(|| ()).unwrap())
        });
        latch.open();
        let is_cancelled = second.cancel();
        third.join().unwrap();
        close(pool);
        let ending = fate(second.join());
        assert_eq!(is_cancelled, ending == Fate::Cancelled);
        probe.assert_ended(ending);
        ending
    });
}

#[test]
fn a_task_that_waits_for_its_key_runs_after_a_shutdown() {
    check(2, || {
        let (pool, guarded) = (warm(threads(2)), Guarded::default());
        let handle = pool.handle();
        let _held = hold(&handle, "drained");
        (0..2).for_each(|_| drop(pool.task().key("drained").submit(guarded.task()).unwrap()));
        assert_eq!((close_in_race(pool).completed, guarded.bump()), (2, 2));
    });
}
