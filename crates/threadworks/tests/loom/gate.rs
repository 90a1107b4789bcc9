//! Tasks that enter and leave the pool without its lock, against each other and against whoever holds that lock.

use threadworks::{Rejection, advance_time};

use crate::kit::{
    Count, Fate, Latch, Probe, SECOND, beside, busy, check, check_race, close, fate, set_up, threads, warm,
};

#[test]
fn exactly_one_of_two_submitters_gets_the_last_place() {
    check_race(3, [false, true], || {
        let (pool, latch, _) = busy(threads(1).queue_capacity(1));
        let other = beside(&pool, |pool| pool.try_execute(|| ()).is_ok());
        let is_accepted = pool.try_execute(|| ()).is_ok();
        assert_ne!(is_accepted, other.join());
        latch.open();
        let stats = close(pool);
        assert_eq!((stats.completed, stats.rejected), (2, 1));
        is_accepted
    });
}

#[test]
fn a_place_is_free_for_whoever_has_seen_its_task_end() {
    check(3, || {
        let (pool, latch, running) = busy(threads(1).queue_capacity(0));
        latch.open();
        running.join().unwrap();
        pool.try_execute(|| ()).unwrap();
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn a_task_that_comes_with_a_shutdown_is_refused_or_run() {
    check_race(2, [Fate::Refused, Fate::Ran], || {
        let (pool, probe) = (warm(threads(1)), Probe::default());
        let task = probe.task();
        let submitter = beside(&pool, |pool| pool.execute(task).map_or(Fate::Refused, |()| Fate::Ran));
        pool.shutdown();
        let ending = submitter.join();
        assert_eq!(close(pool).rejected, u64::from(ending == Fate::Refused));
        probe.assert_ended(ending);
        ending
    });
}

#[test]
fn a_task_that_comes_with_shutdown_now_is_refused_or_returned() {
    check_race(3, [Fate::Refused, Fate::Shutdown], || {
        let ((pool, latch, _), probe) = (busy(threads(1)), Probe::default());
        let closer = beside(&pool, |pool| pool.shutdown_now().len());
        let task = pool.submit(probe.task()).ok();
        assert_eq!(closer.join(), usize::from(task.is_some()));
        let ending = task.map_or(Fate::Refused, |task| fate(task.join()));
        latch.open();
        close(pool);
        probe.assert_ended(ending);
        ending
    });
}

#[test]
fn no_task_passes_a_capacity_that_has_been_lowered() {
    check_race(3, [false, true], || {
        let (pool, latch, _) = busy(threads(1).queue_capacity(1));
        let submitter = beside(&pool, |pool| pool.try_execute(|| ()).is_ok());
        pool.reconfigure(|settings| settings.queue_capacity = 0).unwrap();
        let queued_by_then = pool.stats().queued;
        let is_accepted = submitter.join();
        assert_eq!(queued_by_then, usize::from(is_accepted));
        latch.open();
        assert_eq!(close(pool).completed, 1 + u64::from(is_accepted));
        is_accepted
    });
}

#[test]
fn a_task_that_comes_as_the_last_worker_retires_still_runs() {
    check_race(2, [1, 2], || {
        let started = Count::default();
        let count = started.clone();
        let pool = warm(threads(1).core_timeout(true).keep_alive(SECOND).on_thread_start(move || _ = count.bump()));
        advance_time(SECOND);
        pool.submit(|| ()).unwrap().join().unwrap();
        close(pool);
        started.get()
    });
}

#[test]
fn a_submitter_that_blocks_as_a_task_ends_gets_its_place() {
    check(3, || {
        let (pool, latch, _) = busy(threads(1).queue_capacity(0).rejection(Rejection::Block));
        latch.open();
        pool.execute(|| ()).unwrap();
        assert_eq!(close(pool).completed, 2);
    });
}

#[test]
fn a_wait_idle_that_begins_as_a_task_ends_returns_with_its_handle_resolved() {
    check(3, || {
        let (pool, latch, running) = busy(threads(1));
        latch.open();
        pool.wait_idle();
        assert!(running.is_finished());
        assert_eq!(close(pool).completed, 1);
    });
}

#[test]
fn a_task_in_the_fast_queue_goes_to_a_cancel_or_to_the_worker() {
    check_race(3, [Fate::Ran, Fate::Cancelled], || {
        let ((pool, latch, _), probe) = (busy(threads(1)), Probe::default());
        let (task, next) = set_up(|| (pool.submit(probe.task()).unwrap(), pool.submit(|| ()).unwrap()));
        latch.open();
        let is_cancelled = task.cancel();
        loom::skip_branch();
        let ending = fate(task.join());
        assert_eq!(is_cancelled, ending == Fate::Cancelled);
        probe.assert_ended(ending);
        next.join().unwrap();
        assert_eq!(close(pool).cancelled, u64::from(is_cancelled));
        ending
    });
}

#[test]
fn a_task_whose_key_is_passed_on_during_shutdown_now_is_run_or_returned() {
    check_race(2, [Fate::Ran, Fate::Shutdown], || {
        let (pool, latch, probe) = (warm(threads(1)), Latch::default(), Probe::default());
        let task = set_up(|| {
            pool.task().key(1).execute(latch.waiter()).unwrap();
            pool.task().key(1).submit(probe.task()).unwrap()
        });
        latch.open();
        let returned = pool.shutdown_now().len();
        let ending = fate(task.join());
        assert_eq!(returned, usize::from(ending == Fate::Shutdown));
        close(pool);
        probe.assert_ended(ending);
        ending
    });
}

#[test]
fn a_cancel_finds_a_task_that_is_moving_from_behind_its_key_to_the_fast_queue() {
    check(2, || {
        let (pool, probe) = (warm(threads(1)), Probe::default());
        let (key_holder, ahead) = (Latch::default(), Latch::default());
        let task = set_up(|| {
            pool.task().key(1).execute(key_holder.waiter()).unwrap();
            // The worker takes this one next, so the task cannot start once it has its key.
            pool.execute(ahead.waiter()).unwrap();
            pool.task().key(1).submit(probe.task()).unwrap()
        });
        key_holder.open();
        assert!(task.cancel());
        probe.assert_ended(Fate::Cancelled);
        ahead.open();
        assert_eq!(close(pool).completed, 2);
    });
}
