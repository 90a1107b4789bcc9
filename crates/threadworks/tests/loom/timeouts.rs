//! A timeout against the task's own ending.

use threadworks::{TaskError, TaskHandle, advance_time, is_cancelled};

use crate::kit::{BumpOnDrop, Count, Fate, Latch, SECOND, block_on, check_race, close, fate, set_up, threads};

/// Whether the task saw a request to cancel, and a value whose drops are counted.
type Value = (bool, BumpOnDrop);

/// Lets a task end just as its time runs out, while `wait` deals with its handle.
fn end_at_the_timeout(wait: fn(TaskHandle<Value>) -> Option<Result<Value, TaskError>>) -> Fate {
    let (latch, drops) = (Latch::default(), Count::default());
    let (wait_for_latch, value) = (latch.waiter(), drops.on_drop());
    let (pool, task) = set_up(|| {
        let pool = threads(1).build().unwrap();
        let task = pool.task().timeout(SECOND).submit(move || {
            wait_for_latch();
            (is_cancelled(), value)
        });
        (pool, task.unwrap())
    });
    latch.open();
    advance_time(SECOND);
    let result = wait(task);
    assert!(!matches!(result, Some(Ok((true, _)))), "a task that saw its timeout gave its value");
    let seen = result.map(fate);
    let stats = close(pool);
    let counted = if stats.timed_out == 1 { Fate::TimedOut } else { Fate::Ran };
    assert_eq!((seen.unwrap_or(counted), stats.completed, drops.get()), (counted, 1, 1));
    counted
}

#[test]
fn a_join_gives_the_whole_value_or_the_timeout() {
    check_race(2, [Fate::Ran, Fate::TimedOut], || end_at_the_timeout(|task| Some(task.join())));
}

#[test]
fn a_future_is_woken_by_the_end_or_by_the_timeout() {
    check_race(1, [Fate::Ran, Fate::TimedOut], || end_at_the_timeout(|task| Some(block_on(task))));
}

#[test]
fn the_value_is_dropped_once_if_the_handle_is_dropped_meanwhile() {
    check_race(2, [Fate::Ran, Fate::TimedOut], || end_at_the_timeout(|_| None));
}

#[test]
fn a_scope_outlasts_a_task_that_times_out() {
    check_race(1, [Fate::Ran, Fate::TimedOut], || {
        let (pool, started, ended) = (set_up(|| threads(1).build().unwrap()), Latch::default(), Count::default());
        let fate = pool.scope(|s| {
            let task = s.task().timeout(SECOND).submit(|| {
                started.open();
                ended.bump();
            });
            started.wait();
            advance_time(SECOND);
            fate(task.unwrap().join())
        });
        assert_eq!((ended.get(), pool.stats().completed), (1, 1));
        close(pool);
        fate
    });
}
