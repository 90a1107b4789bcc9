//! The `tower` feature.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use pollster::block_on;
use threadworks::{RejectReason, Rejection, RunError};
use tower_service::Service;

use crate::rig::*;
use crate::support::Counter;

impl Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.bump();
    }
}

fn readiness(service: &mut impl Service<u32, Error = RunError>, wakes: &Counter) -> Poll<Result<(), RunError>> {
    service.poll_ready(&mut Context::from_waker(&Waker::from(Arc::new(wakes.clone()))))
}

#[test]
fn a_service_answers_on_the_pool() {
    let pool = builder(1, 0, Rejection::Abort).name("lookup").build().unwrap();
    let mut service = pool.service(|n: u32| (n + 1, std::thread::current().name().unwrap().starts_with("lookup")));
    assert_eq!(block_on(service.clone().call(1)).unwrap(), (2, true));
    assert_eq!(block_on(service.call(2)).unwrap(), (3, true));
}

#[test]
fn a_full_pool_refuses_a_call_and_a_dropped_call_never_runs() {
    let (pool, log) = (pool(1, 1, Rejection::Abort), Log::default());
    let (busy, seen) = (stall(&pool), log.clone());
    let mut service = pool.service(move |n: u32| seen.push(n));
    let mut queued = service.call(1);
    assert!(poll_once(&mut queued).is_pending());
    assert!(matches!(block_on(service.call(2)), Err(RunError::Rejected(RejectReason::Saturated))));
    drop((queued, busy));
    block_on(service.call(3)).unwrap();
    assert_eq!(log.entries(), [3]);
}

#[test]
fn each_request_chooses_its_options() {
    let pool = builder(2, 8, Rejection::Abort).group_threads(1).group_queue_capacity(0).build().unwrap();
    let (_busy, observer) = (stall_group(&pool, "loud"), pool.handle());
    let mut service = pool
        .service(move |_: &'static str| observer.workers().into_iter().find(|worker| worker.task.is_some()).unwrap())
        .with_options(|tenant: &&'static str, task| task.name("lookup").group(*tenant));
    assert!(matches!(block_on(service.call("loud")), Err(RunError::Rejected(RejectReason::GroupFull))));
    let seen = block_on(service.clone().call("quiet")).unwrap();
    assert_eq!((seen.task.as_deref(), seen.group.as_deref()), (Some("lookup"), Some("quiet")));
    assert_eq!(seen.location.unwrap().file(), file!());
}

#[test]
fn a_service_is_not_ready_while_its_pool_is_full_and_is_woken_however_room_comes() {
    type Held = (Option<Stall>, Option<threadworks::Run<u32>>);
    let ways: [fn(&threadworks::PoolHandle, &mut Held); 3] = [
        |_, (busy, _)| *busy = None,
        |_, (_, queued)| *queued = None,
        |pool, _| drop(pool.reconfigure(|s| s.queue_capacity = 2)),
    ];
    for (policy, make_room) in POLICIES.into_iter().flat_map(|policy| ways.map(|way| (policy, way))) {
        let (pool, wakes) = (pool(1, 1, policy), Counter::new());
        let (busy, mut service) = (stall(&pool), pool.service(|n: u32| n));
        assert!(readiness(&mut service, &wakes).is_ready());
        let (mut held, mut clone) = ((Some(busy), Some(service.call(1))), service.clone());
        assert!(readiness(&mut service, &wakes).is_pending() && readiness(&mut clone, &wakes).is_pending());
        make_room(&pool, &mut held);
        wakes.wait_for(2);
        assert!(matches!(readiness(&mut service, &wakes), Poll::Ready(Ok(()))));
    }
}

#[test]
fn a_service_that_waits_fails_when_its_pool_is_shut_down() {
    let (pool, wakes) = (pool(1, 0, Rejection::Abort), Counter::new());
    let (_busy, mut service) = (stall(&pool), pool.service(|n: u32| n));
    assert!(readiness(&mut service, &wakes).is_pending());
    pool.shutdown();
    wakes.wait_for(1);
    assert!(matches!(readiness(&mut service, &wakes), Poll::Ready(Err(RunError::Rejected(RejectReason::Shutdown)))));
}

#[test]
fn a_lone_caller_that_waits_until_ready_is_never_refused() {
    for queue in [0, 3] {
        let pool = pool(2, queue, Rejection::Abort);
        let mut service = pool.service(|n: u32| n);
        let mut call = |n| {
            block_on(poll_fn(|context| Service::<u32>::poll_ready(&mut service, context))).unwrap();
            service.call(n)
        };
        let calls: Vec<_> = (0..3000).map(&mut call).collect();
        assert!(calls.into_iter().map(|call| block_on(call).unwrap()).eq(0..3000));
    }
}

#[test]
fn a_service_is_not_ready_while_tasks_wait_for_weight() {
    let (pool, wakes) = (builder(2, 8, Rejection::Block).weight_capacity(10).build().unwrap(), Counter::new());
    let busy = stall_with(|task| pool.task().weight(10).execute(task).unwrap());
    let (_waiting, mut service) = (pool.task().weight(1).run(|| ()).start(), pool.service(|n: u32| n));
    assert!(readiness(&mut service, &wakes).is_pending());
    drop(busy);
    wakes.wait_for(1);
}
