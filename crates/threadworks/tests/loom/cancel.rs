//! Requests to cancel against a guard's drop, and against the end of their task.

use threadworks::{TaskSet, advance_time, is_cancelled, on_cancel};

use crate::kit::{Count, Fate, Latch, SECOND, block_on, check, check_race, close, fate, set_up, threads};

/// A task that holds a guard for a moment. It gives how often its callback had run when the guard was gone.
fn guarded(calls: &Count, started: &Latch) -> impl FnOnce() -> usize + Send + use<> {
    let (calls, for_callback, started) = (calls.clone(), calls.clone(), started.clone());
    move || {
        started.open();
        let guard = on_cancel(move || for_callback.bump());
        let has_seen_request = is_cancelled();
        drop(guard);
        assert!(!has_seen_request || calls.get() == 1, "the request was seen, yet the callback did not run");
        calls.get()
    }
}

#[test]
fn a_cancel_runs_the_callback_before_its_guard_is_gone_or_never() {
    check_race(2, [0, 1], || {
        let (pool, calls, started) = (threads(1).build().unwrap(), Count::default(), Latch::default());
        let task = pool.submit(guarded(&calls, &started)).unwrap();
        started.wait();
        task.cancel();
        let calls_at_drop = task.join().unwrap();
        close(pool);
        assert_eq!(calls.get(), calls_at_drop);
        calls_at_drop
    });
}

#[test]
fn a_stop_runs_the_callback_before_its_guard_is_gone_or_never() {
    check_race(2, [0, 1], || {
        let (pool, calls, started) = (threads(1).build().unwrap(), Count::default(), Latch::default());
        let task = pool.submit(guarded(&calls, &started)).unwrap();
        started.wait();
        pool.shutdown_now();
        let (fate, calls_at_end) = (fate(task.join()), calls.get());
        close(pool);
        assert_eq!((calls.get(), fate == Fate::Interrupted), (calls_at_end, calls_at_end == 1));
        calls_at_end
    });
}

#[test]
fn a_timeout_reaches_its_own_task_or_none() {
    check_race(1, [0, 1], || {
        let (calls, latch) = (Count::default(), Latch::default());
        let (wait, hold_guard) = (latch.waiter(), guarded(&calls, &Latch::default()));
        let (report, reported) = std::sync::mpsc::channel();
        let (pool, next) = set_up(|| {
            let pool = threads(1).build().unwrap();
            let task = pool.task().timeout(SECOND).execute(move || {
                wait();
                _ = report.send(hold_guard());
            });
            task.unwrap();
            let next = pool.submit(is_cancelled).unwrap();
            (pool, next)
        });
        latch.open();
        advance_time(SECOND);
        assert!(!next.join().unwrap());
        let calls_at_drop = reported.try_recv().unwrap();
        assert!(close(pool).timed_out >= calls_at_drop as u64);
        assert_eq!(calls.get(), calls_at_drop);
        calls_at_drop
    });
}

#[test]
fn a_request_by_id_reaches_its_own_task_or_none() {
    check_race(2, [false, true], || {
        let (pool, latch) = (threads(1).build().unwrap(), Latch::default());
        pool.execute(latch.waiter()).unwrap();
        let (next, id) = (pool.submit(is_cancelled).unwrap(), pool.workers()[0].task_id.unwrap());
        latch.open();
        let was_running = pool.cancel_running(id);
        assert!(!next.join().unwrap());
        close(pool);
        was_running
    });
}

#[test]
fn a_task_set_misses_no_ending() {
    check(2, || {
        let pool = threads(1).build().unwrap();
        let mut set: TaskSet<u8> = [1, 2].into_iter().map(|n| pool.submit(move || n).unwrap()).collect();
        let first = block_on(Box::pin(set.join_next_async())).unwrap().unwrap();
        assert_eq!(first + set.join_next().unwrap().unwrap(), 3);
        close(pool);
    });
}
