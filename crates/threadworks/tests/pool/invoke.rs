//! `invoke_all`, `invoke_any` and their timeouts.

use std::thread;
use threadworks::{InvokeError, PoolHandle, RejectReason, Rejection::*, TaskError};

use crate::{assert_balanced, cloned, sized, sleep_for_ever, stuck, support::*};

type Attempt = Box<dyn FnOnce() -> Result<u32, &'static str> + Send>;

#[test]
fn invoke_all_gives_each_result_in_input_order() {
    let (pool, ended) = (sized(4, 4, 0).build().unwrap(), Counter::new());
    let tasks = (0..4).map(|n| {
        cloned!(ended => move || {
            ended.wait_for(3 - n);
            ended.bump();
            assert_ne!(n, 2);
            n
        })
    });
    assert!(matches!(pool.invoke_all(tasks).unwrap()[..], [Ok(0), Ok(1), Err(TaskError::Panicked(_)), Ok(3)]));
    assert!(pool.invoke_all(Vec::<fn()>::new()).unwrap().is_empty());
}

#[test]
fn a_refusal_cancels_the_rest() {
    let shuts_down_at_the_third = |pool: &PoolHandle, n| (n == 2).then(|| pool.shutdown());
    let (pool, gate) = stuck(2, Abort);
    let tasks = (0..5).inspect(|&n| _ = shuts_down_at_the_third(&pool, n)).map(|n| move || n);
    let refused = pool.invoke_all(tasks).unwrap_err();
    assert_eq!((refused.reason(), refused.into_inner()()), (RejectReason::Shutdown, 2));
    assert_eq!((pool.stats().cancelled, pool.stats().queued), (2, 0));
    gate.open();

    let (pool, gate) = stuck(2, Abort);
    let tasks = (0..5).inspect(|&n| _ = shuts_down_at_the_third(&pool, n)).map(|n| move || Ok::<_, ()>(n));
    assert!(matches!(pool.invoke_any(tasks), Err(InvokeError::Rejected(RejectReason::Shutdown))));
    assert_eq!((pool.stats().cancelled, pool.stats().queued), (2, 0));
    gate.open();
}

#[test]
fn a_batch_waits_for_room_under_any_policy() {
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, Block] {
        let (pool, caller) = (sized(2, 2, 1).rejection(policy).build().unwrap(), thread::current().id());
        let tasks = (0..500).map(|n| move || (thread::current().id() != caller).then_some(n));
        let numbers = pool.invoke_all(tasks).unwrap().into_iter().map(|result| result.unwrap().unwrap());
        assert!(numbers.eq(0..500), "{policy}");
        let last = pool.invoke_any((0..500).map(|n| move || if n == 499 { Ok(n) } else { Err(n) }));
        assert_eq!(last.unwrap(), 499, "{policy}");
    }
}

#[test]
fn a_timeout_keeps_what_finished_and_cancels_the_rest() {
    let pool = sized(1, 1, 8).build().unwrap();
    let mut timeout = GLANCE;
    // On a busy machine even the quick task may miss a short timeout.
    eventually("the quick task is in time", || {
        let tasks = [|| Ok(()), sleep_for_ever, sleep_for_ever];
        let results = pool.invoke_all_timeout(tasks, timeout).unwrap();
        assert!(matches!(results[1..], [Err(TaskError::Cancelled), Err(TaskError::Cancelled)]));
        pool.wait_idle();
        timeout *= 2;
        results[0].is_ok()
    });
    assert!(matches!(pool.invoke_any_timeout([sleep_for_ever; 3], GLANCE), Err(InvokeError::TimedOut)));
    pool.wait_idle();
    assert_balanced(&pool);
}

#[test]
fn a_timeout_covers_the_wait_for_room() {
    let (pool, gate) = stuck(1, Block);
    let results = pool.invoke_all_timeout([|| 7; 3], GLANCE).unwrap();
    assert_eq!(results.iter().filter(|result| matches!(result, Err(TaskError::Cancelled))).count(), 3);
    assert!(matches!(pool.invoke_any_timeout([|| Ok::<_, ()>(7); 3], GLANCE), Err(InvokeError::TimedOut)));
    assert_eq!(pool.stats().queued, 0);
    gate.open();
}

#[test]
fn invoke_any_gives_the_first_success_and_cancels_the_rest() {
    let pool = sized(4, 4, 0).build().unwrap();
    let tasks: [Attempt; 4] = [
        Box::new(|| sleep_for_ever().map(|()| 0).or(Ok(1))),
        Box::new(|| Err("no")),
        Box::new(|| panic!("no")),
        Box::new(|| Ok(7)),
    ];
    assert_eq!(pool.invoke_any(tasks).unwrap(), 7);
    pool.wait_idle();
    assert_balanced(&pool);
}

#[test]
fn invoke_any_without_a_success_gives_the_last_failure() {
    let pool = sized(1, 1, 8).build().unwrap();
    let failures = pool.invoke_any(["a", "b", "c"].map(|error| move || Err::<(), _>(error)));
    assert!(matches!(failures, Err(InvokeError::Failed("c"))));
    let tasks: [Attempt; 2] = [Box::new(|| Err("a")), Box::new(|| panic!("b"))];
    assert!(matches!(pool.invoke_any(tasks), Err(InvokeError::Task(TaskError::Panicked(_)))));
    assert!(matches!(pool.invoke_any(Vec::<Attempt>::new()), Err(InvokeError::Empty)));
}

#[test]
fn the_only_worker_runs_what_it_invokes() {
    let pool = sized(1, 1, 8).build().unwrap();
    let own = pool.handle();
    let parent = pool.submit(move || {
        let threads = own.invoke_all([|| thread::current().id(); 3]).unwrap();
        assert!(threads.into_iter().all(|id| id.unwrap() == thread::current().id()));
        own.invoke_any([Err(()), Ok(7), Ok(8)].map(|result| move || result)).unwrap()
    });
    assert_eq!(parent.unwrap().join().unwrap(), 7);
}
