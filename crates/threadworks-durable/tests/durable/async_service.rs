//! A service on tokio, of either kind: async handlers, async calls and an async shutdown.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use threadworks::{PoolHandle, RunState};
use threadworks_durable::{ErrorKind, JobStatus, Permanent, Producer, Queue, QueueBuilder, Shutdown, Store};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::place::{Place, builder, drain, fill, gated_with, impatient, threads};
use crate::waiting::{DEADLINE, Gate, HOUR, Seen, until};

on_each_store!(
    a_handler_uses_timers_sockets_and_tasks_on_a_worker_of_the_pool,
    a_timeout_drops_the_future_and_one_that_finishes_late_has_succeeded,
    a_shutdown_lets_a_handler_finish_and_puts_back_one_that_does_not,
    a_blocking_drop_in_async_code_does_not_hang,
    the_end_of_the_runtime_stops_the_queue_and_costs_no_job,
    each_call_of_the_store_has_an_async_twin,
    one_call_stops_all_queues_at_once_and_then_drains_the_pools,
    one_call_keeps_to_its_deadline_whatever_hangs,
);

/// Each has one thread, so any call that blocks it stops everything.
fn runtimes() -> [Runtime; 2] {
    let (mut current, mut multi) = (Builder::new_current_thread(), Builder::new_multi_thread());
    [current.enable_all().build().unwrap(), multi.worker_threads(1).enable_all().build().unwrap()]
}

/// Runs `test` as a task of each runtime, with a store of its own opening.
fn in_each_runtime<F: Future<Output = ()> + Send + 'static>(place: &Place, test: impl Fn(Store) -> F) {
    for runtime in runtimes() {
        runtime.block_on(runtime.spawn(test(place.open()))).unwrap();
    }
}

async fn eventually(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < DEADLINE, "gave up waiting until {what}");
        sleep(Duration::from_millis(3)).await;
    }
}

/// Notes its job when it is dropped.
struct Dropped(u32, Seen<u32>);

impl Drop for Dropped {
    fn drop(&mut self) {
        self.1.push(self.0);
    }
}

/// A queue whose handler notes its job and then sleeps for an hour.
fn sleeping(builder: QueueBuilder<u32>, pool: &PoolHandle) -> (Queue<u32>, Seen<u32>) {
    let begun = Seen::new();
    let noted = begun.clone();
    let queue = builder.start_async(pool, move |job, _| {
        noted.push(job);
        async {
            sleep(HOUR).await;
            Ok(())
        }
    });
    (queue.unwrap(), begun)
}

fn a_handler_uses_timers_sockets_and_tasks_on_a_worker_of_the_pool(place: &Place) {
    in_each_runtime(place, async |store| {
        let (pool, seen) = (threadworks::ThreadPool::builder().name("jobs").threads(2).build().unwrap(), Seen::new());
        let noted = seen.clone();
        let queue = impatient(&store, 3).start_async(&pool, move |job, delivery| {
            let noted = noted.clone();
            async move {
                // The future need not be `Send`.
                let job = std::rc::Rc::new(job);
                let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
                let client = tokio::spawn(tokio::net::TcpStream::connect(listener.local_addr()?));
                listener.accept().await?;
                client.await??;
                sleep(Duration::from_millis(1)).await;
                assert!(std::thread::current().name().unwrap().starts_with("jobs"));
                match delivery.attempt() {
                    1 => Err("not yet".into()),
                    2 => panic!("nor now"),
                    _ => {
                        noted.push(*job);
                        Ok(())
                    }
                }
            }
        });
        let queue = queue.unwrap();
        queue.enqueue_many_async(vec![1, 2, 3]).await.unwrap();
        eventually("all have succeeded", || seen.sorted() == [1, 2, 3]).await;
        queue.shutdown_async(DEADLINE).await.unwrap();
        assert_eq!((store.stats_async().await.unwrap().backlog, store.outcomes().retried), (0, 6));
    });
}

fn a_timeout_drops_the_future_and_one_that_finishes_late_has_succeeded(place: &Place) {
    in_each_runtime(place, async |store| {
        let (pool, dropped) = (threads(2), Seen::new());
        let noted = dropped.clone();
        let queue = impatient(&store, 1).timeout(Duration::from_millis(50)).start_async(&pool, move |job, _| {
            let guard = Dropped(job, noted.clone());
            async move {
                let _guard = guard;
                if job == 1 {
                    pending::<()>().await;
                }
                std::thread::sleep(Duration::from_millis(150));
                Ok(())
            }
        });
        let queue = queue.unwrap();
        let ids = queue.enqueue_many_async(vec![1, 2]).await.unwrap();
        eventually("both have ended", || dropped.sorted() == [1, 2]).await;
        queue.shutdown_async(DEADLINE).await.unwrap();
        assert_eq!(store.dead_letter_async(ids[0]).await.unwrap().unwrap().error, "it timed out after 50ms");
        assert_eq!(store.status_async(ids[1]).await.unwrap(), None);
    });
}

fn a_shutdown_lets_a_handler_finish_and_puts_back_one_that_does_not(place: &Place) {
    in_each_runtime(place, async |store| {
        let (pool, begun, go_on) = (threads(2), Seen::new(), Arc::new(Semaphore::new(0)));
        let (noted, permits) = (begun.clone(), Arc::clone(&go_on));
        let queue = impatient(&store, 1).start_async(&pool, move |job, _| {
            noted.push(job);
            let permits = Arc::clone(&permits);
            async move { if job == 1 { Ok(permits.acquire().await.map(drop)?) } else { pending().await } }
        });
        let queue = queue.unwrap();
        queue.enqueue_many_async(vec![1, 2]).await.unwrap();
        eventually("both run", || begun.all().len() == 2).await;
        let shutdown = queue.shutdown_async(Duration::from_secs(3));
        go_on.add_permits(1);
        shutdown.await.unwrap();
        assert_eq!((store.outcomes().failed, drain(&store)), (0, vec![(2, 2)]));
    });
}

fn a_blocking_drop_in_async_code_does_not_hang(place: &Place) {
    for drops_pool_first in [false, true] {
        in_each_runtime(place, move |store| async move {
            let pool = threads(1);
            let (queue, begun) = sleeping(impatient(&store, 1), &pool);
            queue.enqueue_async(7).await.unwrap();
            eventually("it runs", || begun.all() == [7]).await;
            if drops_pool_first {
                drop(pool);
            }
            queue.shutdown().unwrap();
            assert_eq!(drain(&store), [(7, 2)]);
        });
    }
}

fn the_end_of_the_runtime_stops_the_queue_and_costs_no_job(place: &Place) {
    for runtime in runtimes() {
        let (store, pool) = (place.open(), threads(1));
        fill(&store, [1, 2, 3_u32]);
        let (queue, begun) = runtime.block_on(async { sleeping(impatient(&store, 1), &pool) });
        begun.reach(1);
        drop(runtime);
        until("the job is back", || store.stats().unwrap().running == 0);
        pool.wait_idle();
        assert_eq!((drain(&store), begun.all()), (vec![(1, 2), (2, 1), (3, 1)], vec![1]));
        queue.shutdown().unwrap();
    }
}

fn each_call_of_the_store_has_an_async_twin(place: &Place) {
    in_each_runtime(place, async |store| {
        let pool = threads(1);
        let queue = builder(&store).start_async(&pool, |_, _| async { Err(Permanent::new("no").into()) }).unwrap();
        let ids = queue.enqueue_many_async(vec![1, 2, 3, 4]).await.unwrap();
        eventually("all are dead", || store.outcomes().dead_lettered == 4).await;
        queue.shutdown_async(DEADLINE).await.unwrap();

        assert_eq!(store.status_async(ids[0]).await.unwrap(), Some(JobStatus::Dead));
        assert_eq!(store.dead_letter_async(ids[1]).await.unwrap().unwrap().payload, "2");
        assert_eq!(store.dead_letters_async(3).await.unwrap().len(), 3);
        assert_eq!(store.dead_letters_async(1001).await.unwrap_err().kind(), ErrorKind::Invalid);
        assert!(store.retry_dead_letter_async(ids[0]).await.unwrap());
        assert!(store.purge_dead_letter_async(ids[1]).await.unwrap());
        assert_eq!(store.retry_all_dead_letters_async().await.unwrap(), 2);
        assert_eq!(store.purge_all_dead_letters_async().await.unwrap(), 0);
        store.pause_async().await.unwrap();
        assert!(store.stats_async().await.unwrap().is_paused);
        store.resume_async().await.unwrap();
        for job in store.jobs_async(JobStatus::Waiting, 9).await.unwrap() {
            assert!(store.cancel_async(job.id).await.unwrap());
        }
        assert_eq!(store.stats_async().await.unwrap(), Default::default());
    });
}

fn one_call_stops_all_queues_at_once_and_then_drains_the_pools(place: &Place) {
    for runtime in runtimes() {
        let stores = [place.open(), place.sibling(&place.open(), "bulk")];
        runtime.block_on(async {
            let (pool, helpers, begun, go_on) = (threads(2), threads(1), Seen::new(), Arc::new(Semaphore::new(0)));
            let [urgent, bulk] = stores.each_ref().map(|store| {
                fill(store, [1, 2_u32]);
                let (helpers, begun, go_on) = (helpers.handle(), begun.clone(), Arc::clone(&go_on));
                let handler = move |job, _| {
                    begun.push(job);
                    let (helpers, go_on) = (helpers.clone(), Arc::clone(&go_on));
                    async move {
                        drop(go_on.acquire().await?);
                        Ok(helpers.run(|| ()).await?)
                    }
                };
                builder(store).max_running(1).start_async(&pool, handler).unwrap()
            });
            eventually("each runs a job", || begun.all() == [1, 1]).await;
            let handles = [pool.handle(), helpers.handle()];
            let shutdown = Shutdown::new().pool(helpers).queue(urgent).queue(bulk).pool(pool).within(Duration::MAX);
            go_on.add_permits(1);
            shutdown.await.unwrap();
            assert_eq!(handles.map(|pool| pool.state()), [RunState::Terminated; 2]);
        });
        assert_eq!(stores.each_ref().map(drain), [[(2, 1)]; 2]);
    }
}

fn one_call_keeps_to_its_deadline_whatever_hangs(place: &Place) {
    for runtime in runtimes() {
        let (store, pool, other_pool, stuck) = (place.open(), threads(2), threads(1), Gate::default());
        let deaf_store = place.sibling(&store, "deaf");
        let (deaf, seen, gate) = gated_with(builder(&deaf_store), &pool);
        deaf.enqueue(1).unwrap();
        let barrier = stuck.clone();
        other_pool.execute(move || barrier.pass()).unwrap();
        let unfinished = runtime.block_on(async {
            let (queue, begun) = sleeping(builder(&store), &pool);
            queue.enqueue_async(7).await.unwrap();
            eventually("both run", || begun.all().len() + seen.all().len() == 2).await;
            let shutdown = Shutdown::new().queue(deaf).queue(queue).pool(pool).pool(other_pool);
            shutdown.within(Duration::from_secs(2)).await.unwrap_err().to_string()
        });
        assert!(unfinished.contains("deaf: the queue shut down with 1 jobs running"), "{unfinished}");
        assert_eq!(unfinished.matches("did not drain (tasks running: 1,").count(), 2, "{unfinished}");
        gate.open();
        stuck.open();
        assert_eq!(drain(&store), [(7, 2)]);
        until("the late result is recorded", || deaf_store.stats().unwrap().backlog == 0);
    }
}

#[test]
fn a_handler_that_fails_because_the_runtime_ends_has_no_failure_counted() {
    for runtime in (0..10).flat_map(|_| runtimes()) {
        let (store, pool, begun) = (Store::open(":memory:").unwrap(), threads(4), Seen::new());
        fill(&store, 0..8_u32);
        let noted = begun.clone();
        let queue = runtime.block_on(async {
            for _ in 0..1000 {
                tokio::spawn(pending::<()>());
            }
            impatient(&store, 1).start_async(&pool, move |job, _| {
                let task = tokio::spawn(pending::<()>());
                noted.push(job);
                async move {
                    let joined = task.await;
                    assert!(job % 2 == 0, "half of them panic");
                    Ok(joined?)
                }
            })
        });
        begun.reach(4);
        drop(runtime);
        queue.unwrap().shutdown().unwrap();
        assert_eq!((store.stats().unwrap().backlog, store.outcomes().failed), (8, 0));
    }
}

#[tokio::test]
async fn the_tasks_that_a_queue_leaves_in_a_pool_with_a_rate_do_not_hold_up_the_shutdown() {
    let pool =
        threadworks::ThreadPool::builder().threads(4).rate_limit(threadworks::Rate::new(1, HOUR)).build().unwrap();
    let store = Store::open(":memory:").unwrap();
    fill(&store, 0..100_u32);
    let queue = builder(&store).start(&pool, |_, _| Ok(())).unwrap();
    eventually("tasks wait for the rate", || store.outcomes().succeeded == 1 && pool.stats().queued > 0).await;
    Shutdown::new().queue(queue).pool(pool).within(DEADLINE).await.unwrap();
}

#[test]
fn an_async_handler_needs_a_runtime_and_a_blocking_one_gets_it_if_there_is_one() {
    let (store, pool) = (Store::open(":memory:").unwrap(), threads(1));
    let error = builder(&store).start_async(&pool, |_, _| async { Ok(()) }).unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("outside a tokio runtime"), "{error}");

    for runtime in runtimes() {
        runtime.block_on(async {
            let seen = Seen::new();
            let noted = seen.clone();
            let queue = builder(&store).start(&pool, move |job, _| {
                let noted = noted.clone();
                tokio::spawn(async move { noted.push(job) });
                Ok(())
            });
            Producer::new(&store).enqueue_async(7).await.unwrap();
            eventually("the task has run", || seen.all() == [7]).await;
            queue.unwrap().shutdown_async(DEADLINE).await.unwrap();
        });
    }
}

#[cfg(any(feature = "postgres", feature = "redis"))]
mod with_a_silent_server {
    use threadworks_durable::Mode;
    use threadworks_test_servers::Fault;

    use super::*;

    on_each_server!(no_call_blocks_the_runtime_and_a_shutdown_hands_back_what_was_in_memory);

    fn no_call_blocks_the_runtime_and_a_shutdown_hands_back_what_was_in_memory(place: &Place) {
        let ((proxy, url), pool) = (place.proxy(), threads(1));
        let store = Store::open(url).unwrap();
        let [runtime, _] = runtimes();
        runtime.block_on(async {
            let (queue, begun) = sleeping(builder(&store).mode(Mode::Spill), &pool);
            queue.enqueue_async(7).await.unwrap();
            eventually("it runs", || begun.all() == [7]).await;
            proxy.judge_replies(|_| Some(Fault::Stall));

            let calls: Vec<_> = (0..20).map(|_| tokio::spawn(store.stats_async())).collect();
            let unfinished = Shutdown::new().queue(queue).pool(pool).within(Duration::from_secs(1)).await.unwrap_err();
            assert!(calls.iter().all(|call| !call.is_finished()), "the shutdown has waited for the store");
            assert_eq!(unfinished.into_jobs(), [(store.to_string(), "7".to_owned())]);
            for call in calls {
                assert_eq!(call.await.unwrap().unwrap_err().kind(), ErrorKind::Unavailable);
            }
        });
    }
}
