//! Queues that share a pool or a server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use threadworks::ThreadPool;
use threadworks_durable::{ErrorKind, Mode, Queue, QueueBuilder, Store, list_queues};

use crate::place::{Place, builder, drain, fill, first_attempts, gated, gated_with, threads};
use crate::waiting::{DEADLINE, Gate, Seen, until};

on_each_store!(
    workers_stay_with_an_urgent_queue_until_it_is_empty,
    no_more_jobs_run_than_max_running,
    a_stopped_queue_finishes_its_job_starts_no_other_and_still_adds,
    a_queue_with_due_jobs_says_whether_it_lacks_a_consumer,
    a_queue_whose_pool_is_shut_down_is_no_consumer,
);

fn workers_stay_with_an_urgent_queue_until_it_is_empty(place: &Place) {
    type Setup = fn(QueueBuilder<u32>) -> QueueBuilder<u32>;
    let setups: [(Setup, i32, usize); 3] =
        [(|it| it.priority(9), 0, 4), (|it| it, -1, 4), (|it| it.priority(9).max_running(2), 0, 2)];
    let urgent = place.open();
    let bulk = place.sibling(&urgent, "bulk");
    for (setup, bulk_priority, urgent_workers) in setups {
        let (pool, seen, first_jobs) = (threads(4), Seen::new(), Gate::default());
        fill(&urgent, 0..40_u32);
        let (noted, barrier) = (seen.clone(), first_jobs.clone());
        let urgent_queue = setup(builder(&urgent)).start(&pool, move |job, _| {
            noted.push(job);
            barrier.pass();
            // Long jobs that end together leave the fewest of their queue's tasks waiting in the pool.
            Ok(threadworks::sleep(Duration::from_millis(12))?)
        });
        seen.reach(urgent_workers);
        // A bulk job keeps its worker for good, so each that slips in is seen.
        fill(&bulk, 0..8_u32);
        let (bulk_queue, bulk_seen, gate) = gated_with(builder(&bulk).priority(bulk_priority), &pool);
        bulk_seen.reach(4 - urgent_workers);
        until("each queue has all its tasks in the pool", || {
            pool.stats().queued == if urgent_workers == 4 { 6 } else { 3 }
        });
        first_jobs.open();
        until("the urgent jobs have nearly all begun", || {
            let (bulk_begun, urgent_begun) = (bulk_seen.all().len(), seen.all().len());
            assert!(bulk_begun == 4 - urgent_workers || urgent_begun >= 32, "a bulk job ran after {urgent_begun}");
            urgent_begun >= 32
        });
        gate.open();
        assert!(urgent_queue.unwrap().wait_empty(DEADLINE) && bulk_queue.wait_empty(DEADLINE));
    }
}

fn no_more_jobs_run_than_max_running(place: &Place) {
    let store = place.open();
    for (mode, ahead) in [(Mode::Durable, 0), (Mode::Durable, 50), (Mode::Spill, 0)] {
        let (pool, gate, [running, most]) =
            (threads(8), Gate::default(), [(); 2].map(|()| Arc::new(AtomicUsize::new(0))));
        let (barrier, now, peak) = (gate.clone(), Arc::clone(&running), Arc::clone(&most));
        let queue = builder(&store).mode(mode).claim_ahead(ahead).max_running(3).start(&pool, move |_, _| {
            peak.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            barrier.pass();
            std::thread::sleep(Duration::from_micros(200));
            now.fetch_sub(1, SeqCst);
            Ok(())
        });
        let queue = queue.unwrap();
        for job in 0..60 {
            queue.enqueue(job).unwrap();
        }
        until("three run", || running.load(SeqCst) >= 3);
        gate.open();
        assert!(queue.wait_empty(DEADLINE));
        assert_eq!(most.load(SeqCst), 3, "{mode:?}");
    }
}

fn a_stopped_queue_finishes_its_job_starts_no_other_and_still_adds(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    fill(&store, 0..2_u32);
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    seen.reach(1);
    queue.stop();
    queue.stop();
    queue.enqueue(2).unwrap();
    gate.open();
    until("the first job is recorded", || store.stats().unwrap().backlog == 2);
    pool.wait_idle();
    assert_eq!((seen.all(), drain(&store)), (first_attempts(0..1), first_attempts(1..3)));
    queue.shutdown().unwrap();
}

fn a_queue_with_due_jobs_says_whether_it_lacks_a_consumer(place: &Place) {
    let (store, observer, pool) = (place.open(), place.open(), threads(1));
    let lacks_consumer = || observer.stats().unwrap().lacks_consumer;
    assert!(!lacks_consumer());
    fill(&store, [0_u32]);
    assert!(lacks_consumer());

    // This consumer holds no job, since its pool is busy.
    let gate = Gate::default();
    let barrier = gate.clone();
    pool.execute(move || barrier.pass()).unwrap();
    let queue = builder(&store).start(&pool, |_, _| Ok(())).unwrap();
    assert!(!lacks_consumer());
    queue.stop();
    until("the consumer counts no more", lacks_consumer);
    gate.open();
}

fn a_queue_whose_pool_is_shut_down_is_no_consumer(place: &Place) {
    let (store, observer, pool) = (place.open(), place.open(), threads(1));
    let queue = builder(&store).start(&pool, |_, _| Ok(())).unwrap();
    pool.shutdown();
    queue.enqueue(0).unwrap();
    until("the consumer counts no more", || observer.stats().unwrap().lacks_consumer);
    queue.shutdown().unwrap();
    assert_eq!(drain(&store), first_attempts(0..1));
}

#[test]
fn a_queues_next_task_carries_no_context_and_counts_no_rejection_in_a_full_pool() {
    thread_local!(static TENANT: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    for capacity in [0, 16] {
        let builder = ThreadPool::builder().threads(1).queue_capacity(capacity);
        let pool = builder.context(|| TENANT.get(), |tenant| TENANT.set(tenant)).build().unwrap();
        let (store, seen) = (Store::open(":memory:").unwrap(), Seen::new());
        fill(&store, 1..=50_u32);
        let noted = seen.clone();
        let queue = Queue::builder(&store).start(&pool, move |job: u32, _| {
            noted.push(TENANT.replace(job));
            Ok(())
        });
        assert!(queue.unwrap().wait_empty(DEADLINE));
        assert_eq!((seen.all(), pool.stats().rejected), (vec![0; 50], 0));
    }
}

#[test]
fn a_store_in_memory_has_other_queues_and_a_file_says_that_it_has_none() {
    let store = Store::open(":memory:").unwrap();
    fill(&store.queue("bulk").unwrap(), [7_u32]);
    assert_eq!(store.stats().unwrap().backlog, 0);
    assert_eq!(drain(&store.queue("urgent").unwrap().queue("bulk").unwrap()), [(7, 1)]);
    assert!(store.queue("no spaces").unwrap_err().to_string().starts_with("a queue's name is 1 to 100"));

    let place = Place::sqlite();
    let error = place.open().queue("bulk").unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("open another file"), "{error}");
    assert!(list_queues(&place.location).unwrap().is_none());
    let error = builder(&store).max_running(0).start(&threads(1), |_, _| Ok(())).unwrap_err();
    assert!(error.to_string().starts_with("max_running (0)"), "{error}");
}

#[cfg(any(feature = "postgres", feature = "redis"))]
mod of_one_server {
    use super::*;

    on_each_server!(another_queue_is_the_one_that_its_url_names, the_queues_that_are_in_use_are_listed);

    fn another_queue_is_the_one_that_its_url_names(place: &Place) {
        let store = Store::options().max_jobs(2).open(&place.location).unwrap();
        let (bulk, by_url) = (store.queue("bulk").unwrap(), Store::open(place.url_of("bulk")).unwrap());
        assert_eq!(bulk.to_string(), by_url.to_string());
        fill(&bulk, 0..2_u32);
        let refusal = threadworks_durable::Producer::new(&bulk).enqueue(2).unwrap_err();
        assert!(refusal.kind() == ErrorKind::Full && refusal.to_string().contains("queue=bulk"), "{refusal}");
        assert_eq!((store.stats().unwrap().backlog, by_url.stats().unwrap().backlog), (0, 2));
        assert_eq!(drain(&store.queue("bulk").unwrap()), first_attempts(0..2));
        assert_eq!(bulk.outcomes().succeeded, 2, "it is a clone");
        fill(&bulk.queue("default").unwrap(), [3_u32]);
        assert_eq!(drain(&store), [(3, 1)]);
    }

    fn the_queues_that_are_in_use_are_listed(place: &Place) {
        let (store, pool) = (place.open(), threads(1));
        let (_queue, ..) = gated(&store.queue("mail").unwrap(), &pool, Mode::Durable);
        fill(&store.queue("mial").unwrap(), 0..2_u32);
        store.queue("on:hold").unwrap().pause().unwrap();
        let emptied = store.queue("emptied").unwrap();
        assert!(emptied.cancel(threadworks_durable::Producer::new(&emptied).enqueue(0).unwrap()).unwrap());

        let list = || {
            let queues = list_queues(place.location.replace("?queue=default", "")).unwrap().unwrap();
            let rows =
                queues.into_iter().map(|(name, stats)| (name, stats.backlog, stats.is_paused, stats.lacks_consumer));
            rows.collect::<Vec<_>>()
        };
        until("the consumer is known", || list().len() >= 3);
        let expected = [("mail", 0, false, false), ("mial", 2, false, true), ("on:hold", 0, true, false)];
        assert_eq!(list(), expected.map(|(name, backlog, paused, lacks)| (name.to_owned(), backlog, paused, lacks)));
        assert!(list_queues(&place.location).unwrap().is_none());
    }
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs postgresql"]
fn four_busy_queues_hold_six_connections_at_most_and_give_four_back() {
    let (place, pool) = (Place::postgres(), threads(16));
    let (store, mut watcher) = (place.open(), place.connect());
    let stores = ["a", "b", "c", "d"].map(|name| store.queue(name).unwrap());
    let queues = stores.each_ref().map(|store| builder(store).claim_ahead(500).start(&pool, |_, _| Ok(())).unwrap());
    let mut connections = || crate::postgres_guest::our_connections(&mut watcher);
    let mut most = 0;
    std::thread::scope(|scope| {
        let loads = queues.each_ref().map(|queue| {
            scope.spawn(move || {
                for _ in 0..4 {
                    queue.enqueue_many(0..1000).unwrap();
                }
                assert!(queue.wait_empty(DEADLINE));
            })
        });
        until("all have drained", || {
            most = most.max(connections());
            loads.iter().all(|load| load.is_finished())
        });
    });
    assert!((4..=6).contains(&most), "{most}");
    assert_eq!(stores.each_ref().map(|store| store.outcomes().succeeded), [4000; 4]);
    drop(queues);
    until("only those of the store are left", || connections() == 2);
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs postgresql"]
fn queues_that_wait_for_a_lock_do_not_keep_the_connections_from_the_others() {
    let (place, pool) = (Place::postgres(), threads(8));
    let (store, mut application) = (place.open(), place.connect());
    let stuck = ["a", "b", "c", "d"].map(|name| {
        let (queue, seen, gate) = gated(&store.queue(name).unwrap(), &pool, Mode::Durable);
        queue.enqueue(0).unwrap();
        seen.reach(1);
        (queue, gate)
    });
    application
        .batch_execute(
            "BEGIN; DELETE FROM threadworks.jobs;
             SELECT threadworks.enqueue('a', '1', unique_key => 'k', unique_until_done => true)",
        )
        .unwrap();
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    for (_, gate) in &stuck {
        gate.open();
    }
    let mut contested = std::pin::pin!(stuck[0].0.job(1).unique_until_done("k").enqueue_async());
    let waits = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
    until("the queues wait for the lock", || place.postgres_server().sql(waits) != "0");

    queue.enqueue(7).unwrap();
    let context = &mut std::task::Context::from_waker(std::task::Waker::noop());
    assert!(contested.as_mut().poll(context).is_pending(), "the enqueue has waited for another queue's key");
    seen.reach(1);
    assert_eq!(pollster::block_on(contested).unwrap_err().kind(), ErrorKind::Unavailable);
    application.batch_execute("ROLLBACK").unwrap();
    assert!(stuck.iter().all(|(queue, _)| queue.wait_empty(DEADLINE) && queue.store().outcomes().succeeded == 1));
}
