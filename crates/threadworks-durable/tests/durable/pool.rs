//! Whatever the pool does, no job is lost and no attempt is spent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{io, thread};

use threadworks::{Rejection, ThreadPool};
use threadworks_durable::Mode;

use crate::place::{Place, builder, drain, fill, first_attempts, gated, threads};
use crate::waiting::{DEADLINE, Gate, Seen, until};

on_each_store!(
    every_policy_gets_the_backlog_only_as_there_is_room,
    eviction_by_other_work_costs_no_job,
    the_backlog_follows_a_resize,
    a_backlog_grows_the_pool_and_then_leaves_its_queue_to_others,
    shutdown_now_spends_no_attempt,
    a_pool_that_shuts_down_leaves_the_backlog_stored,
    jobs_wait_until_threads_can_start,
);

fn every_policy_gets_the_backlog_only_as_there_is_room(place: &Place) {
    use Rejection::{Abort, Block, CallerRuns, Custom, Discard, DiscardOldest};
    let store = place.open();
    for (policy, capacity) in [(Abort, 0), (CallerRuns, 0), (Discard, 1), (DiscardOldest, 2), (Block, 0), (Custom, 1)] {
        let pool = ThreadPool::builder().name("fed").threads(2).queue_capacity(capacity);
        let pool = pool.on_rejected(|_, offer| drop(offer.take())).rejection(policy).build().unwrap();
        let seen = Seen::new();
        let noted = seen.clone();
        fill(&store, 0..40);
        let queue = builder(&store).start(&pool, move |job, delivery| {
            assert!(thread::current().name().unwrap().starts_with("fed"));
            noted.push((job, delivery.attempt()));
            Ok(())
        });
        assert!(queue.unwrap().wait_empty(DEADLINE));
        assert_eq!(seen.sorted(), first_attempts(0..40), "{policy}");
        assert_eq!((pool.stats().discarded, pool.stats().diverted), (0, 0), "{policy}");
    }
}

fn eviction_by_other_work_costs_no_job(place: &Place) {
    let store = place.open();
    for mode in [Mode::Durable, Mode::Spill] {
        let pool = ThreadPool::builder().threads(1).queue_capacity(1).rejection(Rejection::DiscardOldest);
        let (pool, other_work) = (pool.build().unwrap(), Gate::default());
        let blocker = other_work.clone();
        pool.execute(move || blocker.pass()).unwrap();
        let (queue, seen, gate) = gated(&store, &pool, mode);
        gate.open();
        queue.enqueue(0).unwrap();
        until("the job's task is queued", || pool.stats().queued == 1);
        pool.execute(|| {}).unwrap();
        assert_eq!(pool.stats().discarded, 1);

        other_work.open();
        assert!(queue.wait_empty(DEADLINE));
        assert_eq!(seen.all(), [(0, 1)], "{mode:?}");
    }
}

fn the_backlog_follows_a_resize(place: &Place) {
    let store = place.open();
    let pool = ThreadPool::builder().threads(1).queue_capacity(0).build().unwrap();
    fill(&store, 0..30);
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    seen.reach(1);
    pool.reconfigure(|settings| settings.max_threads = 6).unwrap();
    seen.reach(6);
    assert_eq!(store.stats().unwrap().running, 6);

    pool.reconfigure(|settings| settings.max_threads = 1).unwrap();
    gate.open();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.sorted(), first_attempts(0..30));
    until("the pool has shrunk", || pool.stats().workers == 1);
}

fn a_backlog_grows_the_pool_and_then_leaves_its_queue_to_others(place: &Place) {
    let store = place.open();
    let pool = ThreadPool::builder().core_threads(1).max_threads(3).queue_capacity(20).build().unwrap();
    let (seen, gates) = (Seen::new(), [Gate::default(), Gate::default()]);
    let (noted, barriers) = (seen.clone(), gates.clone());
    fill(&store, 0..100);
    let queue = builder(&store).start(&pool, move |job, _| {
        noted.push(job);
        barriers[usize::from(job >= 50)].pass();
        Ok(())
    });
    seen.reach(3);
    gates[0].open();
    seen.reach(53);
    assert!(pool.stats().queued <= 3, "{:?}", pool.stats());
    gates[1].open();
    assert!(queue.unwrap().wait_empty(DEADLINE));
}

fn shutdown_now_spends_no_attempt(place: &Place) {
    let (store, pool, seen) = (place.open(), threads(1), Seen::new());
    let noted = seen.clone();
    fill(&store, 0..3);
    let queue = builder(&store).start(&pool, move |job, _| {
        noted.push(job);
        Ok(threadworks::sleep(Duration::MAX)?)
    });
    seen.reach(1);
    until("a task is queued", || pool.stats().queued == 1);
    let unrun = pool.shutdown_now();
    queue.unwrap().shutdown().unwrap();

    assert_eq!(drain(&store), [(0, 2), (1, 1), (2, 1)]);
    assert_eq!((unrun.len(), store.outcomes().failed), (1, 0));
}

fn a_pool_that_shuts_down_leaves_the_backlog_stored(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    fill(&store, 0..4);
    seen.reach(1);
    pool.shutdown();
    gate.open();
    queue.enqueue(4).unwrap();
    assert!(!queue.wait_empty(Duration::MAX));
    queue.shutdown().unwrap();
    assert_eq!(drain(&store), first_attempts(1..5));
}

fn jobs_wait_until_threads_can_start(place: &Place) {
    let (store, works) = (place.open(), Arc::new(AtomicBool::new(false)));
    let switch = Arc::clone(&works);
    let pool = ThreadPool::builder().threads(1).thread_factory(move |worker| match switch.load(SeqCst) {
        true => thread::Builder::new().spawn(move || worker.run()),
        false => Err(io::Error::other("no threads today")),
    });
    let pool = pool.build().unwrap();
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    gate.open();
    queue.enqueue(0).unwrap();
    until("the pool has refused a few times", || pool.stats().rejected >= 3);
    works.store(true, SeqCst);
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.all(), [(0, 1)]);
}
