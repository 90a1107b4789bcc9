//! A request to cancel against a task that starts a child and waits for it. A request that is lost leaves the child
//! asleep for ever, which loom reports as a deadlock.

use std::time::Duration;

use threadworks::{Builder, PoolHandle};

use crate::kit::{Fate, check, check_race, close, fate, threads};

fn sleep_until_cancelled() {
    threadworks::sleep(Duration::MAX).unwrap_err();
}

/// Cancels a parent that has been handed to its worker, and gives what that returns.
fn cancel_parent<T: Send + 'static>(builder: Builder, parent: fn(PoolHandle) -> T) -> T {
    let pool = builder.build().unwrap();
    let own = pool.handle();
    let parent = pool.submit(move || parent(own)).unwrap();
    assert!(!parent.cancel());
    let value = parent.join().unwrap();
    close(pool);
    value
}

#[test]
fn a_cancel_reaches_a_child_that_is_being_joined() {
    let join = |pool: PoolHandle| fate(pool.submit(sleep_until_cancelled).unwrap().join());
    check_race(2, [Fate::Cancelled, Fate::Interrupted], move || cancel_parent(threads(1), join));
}

#[test]
fn a_cancel_reaches_a_task_of_a_scope_whenever_that_is_added() {
    check(2, || cancel_parent(threads(1), |pool| pool.scope(|s| s.execute(sleep_until_cancelled).unwrap())));
}

#[test]
fn a_cancel_reaches_a_task_of_a_batch_on_a_full_pool() {
    let invoke = |pool: PoolHandle| fate(pool.invoke_all([sleep_until_cancelled]).unwrap().remove(0));
    let builder = || threads(1).queue_capacity(0);
    check_race(2, [Fate::Cancelled, Fate::Interrupted], move || cancel_parent(builder(), invoke));
}
