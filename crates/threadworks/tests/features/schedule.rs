//! Delayed and periodic tasks.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use threadworks::{RejectReason, Rejection, TaskError, ThreadPool};

use crate::rig::*;

#[test]
fn a_delayed_task_is_never_early_nor_held_up_by_a_later_one() {
    let pool = ThreadPool::single();
    let _later = pool.schedule(HOUR, || ()).unwrap();
    for delay in [Duration::ZERO, MOMENT] {
        let start = Instant::now();
        assert!(join(pool.schedule(delay, move || start.elapsed()).unwrap()).unwrap() >= delay);
    }
    assert_eq!((pool.stats().scheduled, pool.stats().queued), (1, 0));
    assert_ledger_balances(&pool);
}

#[test]
fn a_due_task_is_never_refused_under_any_policy() {
    for policy in POLICIES {
        let (pool, log) = (pool(1, 0, policy), Log::default());
        let busy = stall(&pool);
        (0..3).for_each(|n| drop(pool.schedule(Duration::from_millis(n), log.task(n)).unwrap()));
        eventually("all are due", || pool.stats().queued == 3);
        assert_eq!((pool.stats().scheduled, log.entries().len()), (0, 0));
        drop(busy);
        pool.wait_idle();
        assert_eq!(log.entries(), [0, 1, 2], "{policy}");
    }
}

#[test]
fn a_due_task_starts_a_worker_after_the_last_has_retired() {
    let pool = ThreadPool::builder().core_threads(0).keep_alive(Duration::from_micros(200)).build().unwrap();
    for _ in 0..3 {
        join(pool.schedule(MOMENT, || ()).unwrap()).unwrap();
        eventually("the worker retires", || pool.stats().workers == 0);
    }
}

#[test]
fn a_cancel_frees_the_task_at_once() {
    let (pool, capture) = (ThreadPool::single(), Arc::new(()));
    let task = || {
        let held = Arc::clone(&capture);
        move || _ = Arc::strong_count(&held)
    };
    let once = pool.schedule(HOUR, task()).unwrap();
    let rate = pool.schedule_at_fixed_rate(HOUR, HOUR, task()).unwrap();
    let delay = pool.schedule_with_fixed_delay(HOUR, HOUR, task()).unwrap();
    assert!(once.cancel() && rate.cancel() && delay.cancel());
    assert_eq!((Arc::strong_count(&capture), pool.stats().scheduled, pool.stats().cancelled), (1, 0, 3));
    assert!(matches!(once.join(), Err(TaskError::Cancelled)));
    assert!(rate.is_finished() && !rate.cancel());
}

#[test]
fn the_limit_refuses_new_tasks_but_not_the_next_run_of_a_series() {
    let pool = ThreadPool::builder().max_scheduled(1).build().unwrap();
    let first = pool.schedule(HOUR, || ()).unwrap();
    let refused = pool.schedule(HOUR, || 7).unwrap_err();
    assert_eq!((refused.reason(), refused.into_inner()()), (RejectReason::Saturated, 7));
    assert_eq!(pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap_err().reason(), RejectReason::Saturated);
    first.cancel();

    let inside = pool.handle();
    pool.schedule_at_fixed_rate(Duration::ZERO, MOMENT, move || drop(inside.schedule(HOUR, || ()))).unwrap();
    eventually("the series goes on", || pool.stats().completed >= 3);
}

#[test]
fn a_zero_period_is_refused_with_the_closure() {
    let (pool, mut runs) = (ThreadPool::single(), 0);
    let rate = pool.schedule_at_fixed_rate(HOUR, Duration::ZERO, || ()).unwrap_err();
    assert!(rate.to_string().contains("period"), "{rate}");
    let delay = pool.schedule_with_fixed_delay(HOUR, Duration::ZERO, move || runs = std::hint::black_box(runs) + 1);
    assert_eq!([rate.reason(), delay.unwrap_err().reason()], [RejectReason::ZeroPeriod; 2]);
    assert_eq!((pool.stats().rejected, pool.stats().accepted), (2, 0));
}

#[test]
fn the_longest_duration_means_never() {
    let pool = ThreadPool::single();
    pool.schedule(Duration::MAX, || ()).unwrap();
    pool.schedule_at_fixed_rate(Duration::MAX, MOMENT, || ()).unwrap();
    pool.schedule_at_fixed_rate(Duration::ZERO, Duration::MAX, || ()).unwrap();
    pool.schedule_with_fixed_delay(Duration::ZERO, Duration::MAX, || ()).unwrap();
    eventually("the first runs end", || pool.stats().completed == 2);
    join(pool.schedule(MOMENT, || ()).unwrap()).unwrap();
    assert_eq!((pool.stats().completed, pool.stats().scheduled), (3, 4));
}

#[test]
fn either_shutdown_ends_what_is_not_yet_due() {
    let shutdowns: [fn(&ThreadPool); 2] = [|pool| pool.shutdown(), |pool| assert!(pool.shutdown_now().is_empty())];
    for shutdown in shutdowns {
        let pool = ThreadPool::single();
        let once = pool.schedule(HOUR, || ()).unwrap();
        let series = pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap();
        shutdown(&pool);
        assert!(matches!(join(once), Err(TaskError::Shutdown)));
        assert!(series.is_finished());
        assert_eq!(pool.schedule(HOUR, || ()).unwrap_err().reason(), RejectReason::Shutdown);
        assert!(pool.await_termination(DEADLINE));
        assert_ledger_balances(&pool);
    }
}

#[test]
fn a_series_reports_a_panic_and_goes_on() {
    let ((pool, panics), mut run) = (reporting(builder(2, 9, Rejection::Abort)), 0);
    let task = move || {
        run += 1;
        assert!(run != 2, "second run");
    };
    drop(pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_millis(1), task).unwrap());
    eventually("the third run ends", || pool.stats().completed >= 2);
    drop(pool);
    assert_eq!(panics.entries(), ["second run"]);
}

#[test]
fn ticks_missed_in_a_stall_are_skipped() {
    let (pool, (tick, ticks), mut stalled) = (ThreadPool::fixed(4), mpsc::channel(), false);
    let task = move || {
        if !std::mem::replace(&mut stalled, true) {
            thread::sleep(MOMENT * 10);
        }
        _ = tick.send(Instant::now());
    };
    pool.schedule_at_fixed_rate(Duration::ZERO, MOMENT, task).unwrap();
    let times: Vec<_> = (0..7).map(|_| ticks.recv_timeout(DEADLINE).unwrap()).collect();
    // Of six runs, one may be late. The other five are on ticks of their own, which span four periods.
    assert!(times[6] - times[0] >= MOMENT * 4);
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_a_run() {
    let (pool, (tick, ticks)) = (ThreadPool::fixed(4), mpsc::channel());
    let task = move || {
        let start = Instant::now();
        thread::sleep(MOMENT / 2);
        _ = tick.send((start, Instant::now()));
    };
    pool.schedule_with_fixed_delay(Duration::ZERO, MOMENT, task).unwrap();
    let runs: Vec<_> = (0..4).map(|_| ticks.recv_timeout(DEADLINE).unwrap()).collect();
    assert!(runs.windows(2).all(|pair| pair[1].0 - pair[0].1 >= MOMENT));
}

#[test]
fn a_run_that_is_cancelled_under_way_is_the_last() {
    let (pool, (tick, ticks)) = (ThreadPool::fixed(2), mpsc::channel());
    let task = move || {
        tick.send(()).unwrap();
        _ = threadworks::sleep(HOUR);
    };
    let series = pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_nanos(1), task).unwrap();
    ticks.recv_timeout(DEADLINE).unwrap();
    assert!(!series.cancel());
    assert_eq!(ticks.recv_timeout(DEADLINE), Err(mpsc::RecvTimeoutError::Disconnected));
    assert_ledger_balances(&pool);
}

#[test]
fn a_series_survives_a_pool_that_evicts() {
    let (pool, (tick, ticks)) = (pool(1, 1, Rejection::DiscardOldest), mpsc::channel());
    let busy = stall(&pool);
    pool.schedule_at_fixed_rate(Duration::ZERO, MOMENT, move || _ = tick.send(())).unwrap();
    eventually("it is due", || pool.stats().queued == 1);
    pool.execute(|| ()).unwrap();
    drop(busy);
    (0..2).for_each(|_| ticks.recv_timeout(DEADLINE).unwrap());
}
