use std::{sync::mpsc, thread};
use threadworks::{RejectReason, Rejection, Rejection::*, TaskError};

use crate::{sized, stuck, support::*};

#[test]
fn abort_and_every_policy_after_shutdown_hand_the_closure_back() {
    let (pool, gate) = stuck(0, Abort);
    assert_eq!(pool.submit(|| 7).unwrap_err().into_inner()(), 7);
    gate.open();
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, Block, Rejection::Custom] {
        let pool = sized(1, 1, 0).on_rejected(|_, offer| drop(offer.take())).rejection(policy).build().unwrap();
        pool.shutdown();
        let refused = pool.submit(|| 7).unwrap_err();
        assert_eq!((refused.reason(), refused.into_inner()()), (RejectReason::Shutdown, 7));
    }
}

#[test]
fn caller_runs_uses_the_calling_thread() {
    let (pool, gate) = stuck(0, CallerRuns);
    assert_eq!(pool.submit(|| thread::current().id()).unwrap().join().unwrap(), thread::current().id());
    assert_eq!(pool.stats().completed, 1);
    gate.open();
}

#[test]
fn the_loser_of_a_discard_resolves_at_once() {
    for (policy, queue, loser) in [(Discard, 1, 1), (DiscardOldest, 1, 0), (DiscardOldest, 0, 0)] {
        let (pool, gate) = stuck(queue, policy);
        let mut handles: Vec<_> = (0..=queue).map(|_| pool.submit(|| ()).unwrap()).collect();
        assert!(handles[loser].is_finished());
        assert!(matches!(handles.remove(loser).join(), Err(TaskError::Discarded)));
        gate.open();
        handles.into_iter().for_each(|handle| handle.join().unwrap());
    }
}

#[test]
fn block_waits_for_room_or_shutdown() {
    for expected in [Ok(()), Err(RejectReason::Shutdown)] {
        let (pool, gate) = stuck(0, Block);
        let handle = pool.handle();
        let blocked = thread::spawn(move || handle.execute(|| ()).map_err(|no| no.reason()));
        eventually("the submitter waits", || pool.stats().saturated == 1);
        assert!(!blocked.is_finished());
        if expected.is_ok() {
            gate.open()
        } else {
            pool.shutdown()
        }
        assert_eq!(watchdog(|| blocked.join().unwrap()), expected);
        gate.open();
    }
}

#[test]
fn a_handler_may_run_drop_or_leave_the_task() {
    let ((taken, tasks), offers, gate) = (mpsc::channel(), Counter::new(), Gate::new());
    let builder = sized(1, 1, 0).on_rejected(move |_, offer| {
        if offers.bump() < 2 {
            taken.send(offer.take()).unwrap()
        }
    });
    let pool = builder.build().unwrap();
    pool.execute(gate.task()).unwrap();
    let [run, dropped] = [1, 2].map(|n| pool.submit(move || n).unwrap());
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    tasks.recv().unwrap().run();
    drop(tasks);
    assert_eq!(run.join().unwrap(), 1);
    assert!(matches!(dropped.join(), Err(TaskError::Discarded)));
    assert_eq!(pool.stats().diverted, 2);
    gate.open();
}

#[test]
fn discard_oldest_never_drops_the_newest_task_while_the_worker_drains_the_queue() {
    let pool = sized(1, 1, 1).rejection(DiscardOldest).build().unwrap();
    for n in 0..100_000 {
        let newest = pool.submit(move || (0..n % 300).for_each(|_| std::hint::spin_loop())).unwrap();
        assert!(!newest.is_finished() || newest.join().is_ok(), "task {n} was dropped as it came");
    }
}
