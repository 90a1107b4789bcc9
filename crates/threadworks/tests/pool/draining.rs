//! A pool that is being dropped finishes what its own tasks go on to submit.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pollster::block_on;
use threadworks::{PoolHandle, RejectReason, Rejection::*, RunState, ThreadPool};

use crate::{assert_balanced, cloned, sized, support::*};

const NODES: usize = 1 + 8 + 64 + 512 + 4096;

fn walk(pool: PoolHandle, seen: Counter, depth: u32) {
    seen.bump();
    for _ in 0..if depth > 0 { 8 } else { 0 } {
        _ = pool.execute(cloned!(pool, seen => move || walk(pool, seen, depth - 1)));
    }
}

fn wait_until_closed(pool: &PoolHandle) {
    eventually("the pool is closed", || pool.state() == RunState::Shutdown);
}

#[test]
fn every_way_of_giving_up_a_pool_finishes_a_tree_of_tasks_with_the_threads_that_it_has() {
    let ways: [fn(ThreadPool); 3] =
        [drop, ThreadPool::shutdown_background, |pool| assert_eq!(pool.shutdown_timeout(DEADLINE).still_running, 0)];
    for (give_up, threads) in ways.into_iter().flat_map(|way| [(way, 1), (way, 4)]) {
        let (seen, started) = (Counter::new(), Counter::new());
        let builder = sized(threads, threads, 64).rejection(Block);
        let pool = builder.on_thread_start(cloned!(started => move || _ = started.bump())).build().unwrap();
        let own = pool.handle();
        let root = cloned!(own, seen => move || {
            wait_until_closed(&own);
            walk(own, seen, 4);
        });
        pool.execute(root).unwrap();
        give_up(pool);
        assert!(own.await_termination(DEADLINE));
        assert_eq!((seen.get(), own.stats().rejected, started.get()), (NODES, 0, threads));
        assert_balanced(&own);
    }
}

#[test]
fn others_are_refused_meanwhile_and_a_shutdown_ends_an_endless_chain() {
    fn chain(pool: PoolHandle, links: Counter) {
        links.bump();
        _ = pool.clone().execute(move || chain(pool, links));
    }
    let (pool, links) = (sized(2, 2, 8).build().unwrap(), Counter::new());
    let own = pool.handle();
    chain(pool.handle(), links.clone());
    let dropper = thread::spawn(move || drop(pool));
    wait_until_closed(&own);
    links.wait_for(links.get() + 100);
    assert_eq!(own.execute(|| ()).unwrap_err().reason(), RejectReason::Shutdown);
    own.shutdown();
    dropper.join().unwrap();
    assert_eq!(own.stats().rejected, 2);
}

#[test]
fn a_drop_after_a_shutdown_does_not_open_the_pool_again() {
    let (pool, gate) = (sized(1, 1, 8).build().unwrap(), Gate::new());
    let own = pool.handle();
    let child = pool.submit(cloned!(gate => move || (gate.wait(), own.execute(|| ()).is_ok()).1)).unwrap();
    pool.shutdown();
    pool.shutdown_background();
    gate.open();
    assert!(!child.join().unwrap());
}

#[test]
fn a_task_on_its_caller_may_submit_too_and_its_options_apply() {
    let (pool, busy, closed) = (sized(1, 1, 0).rejection(CallerRuns).build().unwrap(), Gate::new(), Gate::new());
    pool.execute(busy.task()).unwrap();
    let (own, (report, reported)) = (pool.handle(), mpsc::channel());
    let on_caller = cloned!(own, closed => move || {
        closed.wait();
        let child = own.task().key(1).timeout(GLANCE).submit(|| threadworks::sleep(DEADLINE));
        report.send(child.unwrap().join()).unwrap();
    });
    let caller = thread::spawn(move || own.execute(on_caller).unwrap());
    closed.wait_for_arrivals(1);
    pool.shutdown_background();
    busy.open();
    closed.open();
    assert!(matches!(reported.recv_timeout(DEADLINE), Ok(Err(threadworks::TaskError::TimedOut))));
    caller.join().unwrap();
}

#[test]
fn a_future_of_its_own_task_keeps_its_place_in_the_line_and_an_outsiders_is_refused() {
    let (pool, gate) = (sized(2, 2, 0).rejection(Block).build().unwrap(), Gate::new());
    pool.execute(gate.task()).unwrap();
    let own = pool.handle();
    let parent = pool.submit(move || block_on(own.run(|| 7))).unwrap();
    let outsider = pool.run(|| 8).start();
    eventually("both wait for room", || pool.stats().blocked == 2);
    pool.shutdown_background();
    assert!(block_on(outsider).is_err());
    gate.open();
    assert_eq!(parent.join().unwrap().unwrap(), 7);
}

#[test]
fn a_series_ends_and_a_delayed_task_is_taken_only_by_a_pool_that_waits_for_those() {
    for keeps_delayed in [false, true] {
        let (pool, ran) = (sized(1, 1, 8).run_delayed_after_shutdown(keeps_delayed).build().unwrap(), Counter::new());
        pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_micros(100), || ()).unwrap();
        let own = pool.handle();
        let parent = pool.submit(cloned!(ran => move || {
            wait_until_closed(&own);
            let series = own.schedule_at_fixed_rate(Duration::ZERO, GLANCE, || ());
            (series.is_ok(), own.schedule(GLANCE, move || ran.bump()).is_ok())
        }));
        drop(pool);
        assert_eq!((parent.unwrap().join().unwrap(), ran.get()), ((false, keeps_delayed), usize::from(keeps_delayed)));
    }
}

#[test]
fn a_timeout_still_fires_for_a_task_that_the_last_timer_submits_as_it_is_dropped() {
    struct SubmitsAtDrop(PoolHandle, Log<bool>);
    impl Drop for SubmitsAtDrop {
        fn drop(&mut self) {
            let log = self.1.clone();
            self.0.task().timeout(GLANCE).execute(move || log.push(threadworks::sleep(DEADLINE).is_ok())).unwrap();
        }
    }
    let (pool, slept, hour) = (sized(1, 1, 8).build().unwrap(), Log::new(), Duration::from_secs(3600));
    (0..5000).for_each(|_| _ = pool.schedule(hour, || ()).unwrap());
    let capture = SubmitsAtDrop(pool.handle(), slept.clone());
    pool.schedule(2 * hour, move || drop(capture)).unwrap();
    drop(pool);
    assert_eq!(slept.take(), [false]);
}
