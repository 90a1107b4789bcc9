//! The three traits and the presets.

use std::{sync::Arc, thread, time::Duration};
use threadworks::{
    Executor, ExecutorExt, ExecutorService, InvokeError, PoolHandle, RejectReason, Rejected, Rejection::*, RunState,
    Task, TaskError, ThreadPool,
};

use crate::{assert_balanced, sized, sleep_for_ever, stuck, support::*};

/// An executor that knows nothing of pools.
struct Foreign<F>(F);

impl<F: Fn(Task) -> Result<(), Rejected<Task>>> Executor for Foreign<F> {
    fn execute_task(&self, task: Task) -> Result<(), Rejected<Task>> {
        self.0(task)
    }
}

fn accepting(deal_with: impl Fn(Task)) -> impl Executor {
    exit_if_hung();
    Foreign(move |task| {
        deal_with(task);
        Ok(())
    })
}

#[test]
fn one_method_gives_an_executor_submit_and_invoke() {
    let executors: [Box<dyn Executor>; 3] = [
        Box::new(accepting(Task::run)),
        Box::new(accepting(|task| drop(thread::spawn(|| task.run())))),
        Box::new(ThreadPool::fixed(2)),
    ];
    for executor in executors {
        assert_eq!(executor.submit(|| 7).unwrap().join().unwrap(), 7);
        assert!(matches!(executor.submit(|| panic!("no")).unwrap().join(), Err(TaskError::Panicked(_))));
        assert!(matches!(executor.invoke_all((0..3).map(|n| move || n)).unwrap()[..], [Ok(0), Ok(1), Ok(2)]));
        assert_eq!(executor.invoke_any([Err(()), Ok(7)].map(|result| move || result)).unwrap(), 7);
    }
}

#[test]
fn a_foreign_executor_may_refuse_or_drop_a_task() {
    let refusing = Foreign(|task| Err(Rejected::new(task, RejectReason::Shutdown)));
    let refused = refusing.submit(|| 7).unwrap_err();
    assert_eq!((refused.reason(), refused.into_inner()()), (RejectReason::Shutdown, 7));
    assert!(matches!(accepting(drop).submit(|| 7).unwrap().join(), Err(TaskError::Discarded)));
}

#[test]
fn cancelling_works_on_a_foreign_executor() {
    let (kept, runs) = (Log::new(), Log::new());
    let handle = accepting(|task| kept.push(task)).submit(runs.task(())).unwrap();
    assert!(handle.cancel());
    kept.take().into_iter().for_each(Task::run);
    assert!(matches!(handle.join(), Err(TaskError::Cancelled)) && runs.take().is_empty());

    let threads = Log::new();
    let executor = accepting(|task| threads.push(thread::spawn(|| task.run())));
    assert!(matches!(executor.invoke_any_timeout([sleep_for_ever; 2], GLANCE), Err(InvokeError::TimedOut)));
    threads.take().into_iter().for_each(|thread| thread.join().unwrap());
}

/// With the traits in scope, a call on the owner finds `ExecutorExt::submit` before the handle's own method.
#[test]
fn importing_the_traits_changes_nothing() {
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, Custom] {
        let observe = |submit: &dyn Fn(&ThreadPool) -> Option<threadworks::TaskHandle<u8>>| {
            let (pool, gate) = crate::held(sized(1, 1, 1).on_rejected(|_, offer| offer.take().run()).rejection(policy));
            let cancelled = submit(&pool).unwrap().cancel();
            let handles = [submit(&pool), submit(&pool)];
            let while_stuck = pool.stats();
            let returned = pool.shutdown_now().len();
            gate.open();
            assert!(pool.await_termination(DEADLINE));
            assert_balanced(&pool);
            let results = handles.map(|handle| format!("{:?}", handle.map(|handle| handle.join())));
            (cancelled, while_stuck, returned, results, pool.stats())
        };
        let inherent = observe(&|pool| PoolHandle::submit(pool, || 7).ok());
        assert_eq!(observe(&|pool| pool.submit(|| 7).ok()), inherent, "{policy}");
        assert_eq!(observe(&|pool| ExecutorExt::submit(&pool.handle(), || 7).ok()), inherent, "{policy}");
    }
}

#[test]
fn a_worker_runs_a_child_that_it_submitted_through_the_trait() {
    let pool = sized(1, 1, 1).build().unwrap();
    let own: Arc<dyn Executor + Send + Sync> = Arc::new(pool.handle());
    assert_eq!(pool.submit(move || own.submit(|| 7).unwrap().join().unwrap()).unwrap().join().unwrap(), 7);
}

#[test]
fn the_lifecycle_works_through_a_trait_object() {
    let ((pool, gate), runs) = (stuck(1, Abort), Log::new());
    let service: Box<dyn ExecutorService> = Box::new(pool);
    service.execute_task(Task::new(runs.task("queued"))).unwrap();
    service.shutdown();
    assert_eq!(service.state(), RunState::Shutdown);
    service.execute_task(Task::new(runs.task("refused"))).unwrap_err().into_inner().run();
    service.shutdown_now().into_iter().for_each(Task::run);
    gate.open();
    assert!(service.await_termination(DEADLINE));
    assert_eq!(runs.take(), ["refused", "queued"]);
}

#[test]
fn presets_are_bounded_and_block() {
    for (pool, core, max, queue) in [
        (ThreadPool::fixed(3), 3, 3, 1024),
        (ThreadPool::fixed(0), 1, 1, 1024),
        (ThreadPool::single(), 1, 1, 1024),
        (ThreadPool::cached(), 0, 512, 0),
    ] {
        let s = pool.settings();
        assert_eq!((s.core_threads, s.max_threads, s.queue_capacity), (core, max, queue));
        assert_eq!((s.rejection, s.keep_alive), (Block, Duration::from_secs(60)));
    }
}

#[test]
fn single_runs_a_long_loop_of_submits_in_order() {
    let (pool, log) = (ThreadPool::single(), Log::new());
    (0..5000).for_each(|n| pool.execute(log.task(n)).unwrap());
    drop(pool);
    assert!(log.take().into_iter().eq(0..5000));
}

#[test]
fn cached_starts_a_thread_only_when_none_is_idle() {
    let pool = ThreadPool::cached();
    for (tasks, workers) in [(1, 1), (8, 8), (3, 8)] {
        crate::burst(&pool, tasks);
        assert_eq!(pool.stats().workers, workers);
    }
}
