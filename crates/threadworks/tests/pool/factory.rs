//! Thread factories, and every way in which one can fail.

use std::thread::{self, JoinHandle};
use std::{error::Error, io, time::Duration};
use threadworks::{RejectReason, Rejection, Worker};

use crate::{assert_balanced, cloned, held, reporting, sized, support::*};

type Factory = fn(Worker) -> io::Result<JoinHandle<()>>;

const WORKING: Factory = |worker| thread::Builder::new().spawn(|| worker.run());

const FAILING: [Factory; 6] = [
    |_| Err(io::Error::other("no threads")),
    |_| panic!("factory"),
    |worker| {
        drop(worker);
        thread::Builder::new().spawn(|| ())
    },
    |worker| {
        thread::Builder::new().spawn(|| {
            thread::sleep(Duration::from_millis(2));
            drop(worker);
        })
    },
    |worker| {
        thread::Builder::new().spawn(|| {
            let _worker = worker;
            panic!("set-up")
        })
    },
    |worker| WORKING(worker).and(Err(io::Error::other("started, then failed"))),
];

/// Uses each factory once, and the last from then on.
fn in_turn<const N: usize>(factories: [Factory; N]) -> impl Fn(Worker) -> io::Result<JoinHandle<()>> + Send + Sync {
    let calls = Counter::new();
    move |worker| factories[calls.bump().min(N - 1)](worker)
}

#[test]
fn with_no_worker_a_failed_start_hands_the_closure_back_and_the_pool_recovers() {
    for failing in FAILING {
        let pool = sized(1, 1, 8).rejection(Rejection::Block).thread_factory(in_turn([failing, WORKING]));
        let pool = pool.build().unwrap();
        let refused = pool.submit(|| 7).unwrap_err();
        assert!(refused.source().is_some());
        assert_eq!((refused.reason(), pool.stats().workers, pool.workers().len()), (RejectReason::SpawnFailed, 0, 0));
        assert_eq!(pool.submit(refused.into_inner()).unwrap().join().unwrap(), 7);
        pool.shutdown();
        assert!(pool.await_termination(DEADLINE));
        assert_eq!((pool.stats().accepted, pool.stats().rejected), (1, 1));
    }
}

#[test]
fn with_a_live_worker_a_failed_start_falls_back_on_the_queue_while_it_has_room() {
    for failing in FAILING {
        let (pool, gate) = held(sized(2, 2, 1).thread_factory(in_turn([WORKING, failing])));
        let queued = pool.submit(|| 7).unwrap();
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
        assert_eq!((pool.stats().workers, pool.stats().queued), (1, 1));
        gate.open();
        assert_eq!(queued.join().unwrap(), 7);
        assert_balanced(&pool);
    }
}

#[test]
fn a_factory_panic_is_reported_once_and_stops_a_prestart() {
    let (builder, panics) = reporting(sized(4, 4, 0).thread_factory(in_turn([WORKING, WORKING, FAILING[1]])));
    assert_eq!(builder.build().unwrap().prestart_core_threads(), 2);
    assert_eq!(panics.take(), ["factory"]);
}

#[test]
fn a_task_is_not_queued_behind_a_worker_that_may_never_start() {
    for (later, expected) in [(WORKING, Ok(7)), (FAILING[0], Err(RejectReason::SpawnFailed))] {
        let starting = Gate::new();
        let factory = cloned!(starting => move |worker| {
            if starting.arrived() > 0 {
                return later(worker);
            }
            starting.wait();
            FAILING[0](worker)
        });
        let pool = sized(1, 1, 8).thread_factory(factory).build().unwrap();
        let submit = || pool.submit(|| 7).map(|handle| handle.join().unwrap()).map_err(|no| no.reason());
        thread::scope(|s| {
            let first = s.spawn(submit);
            starting.wait_for_arrivals(1);
            let second = s.spawn(submit);
            thread::sleep(GLANCE);
            assert_eq!(pool.stats().accepted, 0);
            starting.open();
            // The first may fall back on a worker that the second has started meanwhile.
            assert!([Err(RejectReason::SpawnFailed), expected].contains(&first.join().unwrap()));
            assert_eq!(second.join().unwrap(), expected);
        });
    }
}

#[test]
fn shutdown_during_a_start_loses_no_task() {
    let starting = Gate::new();
    let factory = cloned!(starting => move |worker| {
        starting.wait();
        WORKING(worker)
    });
    let pool = sized(1, 1, 0).thread_factory(factory).build().unwrap();
    thread::scope(|s| {
        let submitter = s.spawn(|| match pool.submit(|| 7) {
            Ok(handle) => handle.join().unwrap(),
            Err(refused) => refused.into_inner()(),
        });
        starting.wait_for_arrivals(1);
        pool.shutdown();
        assert!(!pool.await_termination(Duration::ZERO));
        starting.open();
        assert_eq!(submitter.join().unwrap(), 7);
    });
    assert!(pool.await_termination(DEADLINE));
    assert_balanced(&pool);
}

#[test]
fn the_factory_is_told_the_name_and_the_stack_size() {
    let builder = sized(1, 1, 0).name("reports").stack_size(3 << 20).thread_factory(|worker| {
        let name = format!("{} {:?}", worker.name(), worker.stack_size());
        thread::Builder::new().name(name).spawn(|| worker.run())
    });
    let pool = builder.build().unwrap();
    let name = pool.submit(|| thread::current().name().unwrap().to_owned()).unwrap().join().unwrap();
    assert_eq!(name, "reports-1 Some(3145728)");
}
