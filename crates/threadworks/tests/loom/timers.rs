//! Deadlines and due times against starts, cancels and shutdowns.

use threadworks::advance_time;

use crate::kit::{Fate, Latch, Probe, SECOND, beside, check, check_race, close, close_in_race, fate, threads, warm};

#[test]
fn a_task_expires_or_starts_but_not_both() {
    check_race(1, [Fate::Ran, Fate::Expired], || {
        let (pool, probe) = (warm(threads(1)), Probe::default());
        let task = pool.task().expire_after(SECOND).submit(probe.task()).unwrap();
        advance_time(SECOND);
        let fate = fate(task.join());
        probe.assert_ended(fate);
        assert_eq!(close(pool).expired, u64::from(fate == Fate::Expired));
        fate
    });
}

#[test]
fn a_task_expires_while_the_worker_is_stuck() {
    check(1, || {
        let (pool, latch) = (threads(1).build().unwrap(), Latch::default());
        pool.execute(latch.waiter()).unwrap();
        let task = pool.task().expire_after(SECOND).submit(|| ()).unwrap();
        advance_time(SECOND);
        assert_eq!(fate(task.join()), Fate::Expired);
        latch.open();
        close(pool);
    });
}

#[test]
fn an_earlier_task_wakes_the_timer() {
    check(1, || {
        let pool = threads(1).build().unwrap();
        let never = pool.schedule(std::time::Duration::MAX, || ()).unwrap();
        let soon = pool.schedule(SECOND, || ()).unwrap();
        advance_time(SECOND);
        soon.join().unwrap();
        close(pool);
        assert_eq!(fate(never.join()), Fate::Shutdown);
    });
}

#[test]
fn a_task_that_falls_due_is_cancelled_or_runs() {
    check_race(2, [Fate::Ran, Fate::Cancelled], || {
        let (pool, probe) = (threads(1).build().unwrap(), Probe::default());
        let task = pool.schedule(SECOND, probe.task()).unwrap();
        advance_time(SECOND);
        let cancelled = task.cancel();
        let fate = fate(task.join());
        assert_eq!(fate == Fate::Cancelled, cancelled);
        probe.assert_ended(fate);
        close(pool);
        fate
    });
}

#[test]
fn a_task_that_is_due_at_shutdown_runs() {
    check_race(2, [Fate::Ran], || {
        let (pool, probe) = (threads(1).build().unwrap(), Probe::default());
        let task = pool.schedule(SECOND, probe.task()).unwrap();
        advance_time(SECOND);
        close_in_race(pool);
        let fate = fate(task.join());
        probe.assert_ended(fate);
        fate
    });
}

#[test]
fn a_task_that_falls_due_as_the_pool_shuts_down_ends_once() {
    check_race(1, [Fate::Ran, Fate::Shutdown], || {
        let (pool, probe) = (threads(1).build().unwrap(), Probe::default());
        let task = pool.schedule(SECOND, probe.task()).unwrap();
        let clock = beside(&pool, |_| advance_time(SECOND));
        close_in_race(pool);
        clock.join();
        let fate = fate(task.join());
        probe.assert_ended(fate);
        fate
    });
}

#[test]
fn a_task_that_a_shutdown_gives_up_is_ended_once_by_the_shutdown_or_by_its_handle() {
    check_race(2, [Fate::Cancelled, Fate::Shutdown], || {
        let (pool, probe) = (threads(1).build().unwrap(), Probe::default());
        let task = pool.schedule(SECOND, probe.task()).unwrap();
        let closer = beside(&pool, |pool| pool.shutdown());
        let cancelled = task.cancel();
        let fate = fate(task.join());
        assert_eq!(fate == Fate::Cancelled, cancelled);
        probe.assert_ended(fate);
        closer.join();
        close(pool);
        fate
    });
}

#[test]
fn wait_idle_waits_for_a_due_task_whether_or_not_the_timer_has_woken() {
    check(2, || {
        let pool = threads(1).build().unwrap();
        let task = pool.schedule(SECOND, || ()).unwrap();
        advance_time(SECOND);
        pool.wait_idle();
        assert!(task.is_finished());
        close(pool);
    });
}
