//! Context follows a task, and goes no further.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::Duration;

use threadworks::{Builder, Rejection};

use crate::rig::*;

thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });

struct PutBack(u32);

impl Drop for PutBack {
    fn drop(&mut self) {
        TENANT.set(self.0);
    }
}

fn carrying(builder: Builder) -> Builder {
    builder.context(tenant, |tenant| PutBack(TENANT.replace(tenant)))
}

fn tenant() -> u32 {
    TENANT.get()
}

#[test]
fn context_follows_every_way_of_submitting() {
    let pool = carrying(builder(1, 9, Rejection::Abort)).build().unwrap();
    TENANT.set(7);
    let seen = [
        join(pool.submit(tenant).unwrap()).unwrap(),
        join(pool.task().key(1).submit(tenant).unwrap()).unwrap(),
        join(pool.schedule(MOMENT, tenant).unwrap()).unwrap(),
        pool.scope(|s| s.submit(tenant).unwrap().join().unwrap()),
        pool.map([()], |()| tenant()).next().unwrap().unwrap(),
        pollster::block_on(pool.run(tenant)).unwrap(),
    ];
    assert_eq!(seen, [7; 6]);
}

#[test]
fn hooks_run_in_the_context_and_a_panic_leaves_none_on_the_worker() {
    let log = Log::default();
    let [before, after, stop] = [(); 3].map(|()| log.clone());
    let pool = carrying(builder(1, 9, Rejection::Abort))
        .before_task(move |_| before.push(tenant()))
        .after_task(move |_, _| after.push(tenant()))
        .on_thread_stop(move || stop.push(tenant()));
    TENANT.set(7);
    pool.build().unwrap().execute(|| panic!("in context")).unwrap();
    assert_eq!(log.entries(), [7, 7, 0]);
}

#[test]
fn a_caller_that_runs_a_task_keeps_its_own_context() {
    for policy in [Rejection::CallerRuns, Rejection::Custom] {
        let pool = carrying(builder(1, 0, policy)).build().unwrap();
        let _busy = stall(&pool);
        TENANT.set(7);
        assert_eq!(join(pool.submit(|| TENANT.replace(8)).unwrap()).unwrap(), 7);
        assert_eq!(tenant(), 7);
    }
}

#[test]
fn a_returned_task_keeps_its_context() {
    let (pool, log) = (carrying(builder(1, 9, Rejection::Abort)).build().unwrap(), Log::default());
    let (_busy, seen) = (stall(&pool), log.clone());
    TENANT.set(7);
    pool.execute(move || seen.push(tenant())).unwrap();
    TENANT.set(8);
    pool.shutdown_now().remove(0).run();
    assert_eq!((log.entries(), tenant()), (vec![7], 8));
}

#[test]
fn a_panic_in_capture_or_restore_is_reported_and_the_task_runs() {
    let faulty =
        builder(1, 9, Rejection::Abort).context(|| panic!("capture"), |()| ()).context(|| (), |()| panic!("restore"));
    let (pool, panics) = reporting(carrying(faulty));
    TENANT.set(7);
    assert_eq!(join(pool.submit(tenant).unwrap()).unwrap(), 7);
    assert_eq!(panics.entries(), ["capture", "restore"]);
}

#[test]
fn a_series_never_takes_on_the_context_of_a_submitter_that_evicts() {
    let (pool, (tick, ticks)) = (carrying(builder(1, 1, Rejection::DiscardOldest)).build().unwrap(), mpsc::channel());
    let busy = stall(&pool);
    TENANT.set(7);
    pool.schedule_at_fixed_rate(Duration::ZERO, MOMENT, move || _ = tick.send(tenant())).unwrap();
    eventually("it is due", || pool.stats().queued == 1);
    TENANT.set(8);
    pool.execute(|| ()).unwrap();
    drop(busy);
    assert_eq!([(); 3].map(|()| ticks.recv_timeout(DEADLINE).unwrap()), [7; 3]);
}
