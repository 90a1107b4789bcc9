//! A slow or silent store delays jobs and does nothing else.

use std::error::Error as _;
use std::thread;
use std::time::{Duration, Instant};

use threadworks_durable::{Mode, Permanent, Producer, Queue, Store};
use threadworks_test_servers::{Conditions, Fault};

use crate::place::{Place, builder, dead_letters, fill, gated, threads};
use crate::waiting::{DEADLINE, Gate, Seen, until};

on_each_server!(
    a_job_whose_claim_falls_silent_half_way_runs_elsewhere_after_the_lease,
    large_jobs_get_through_a_slow_link_once_each,
    a_timeout_counts_from_the_handlers_start,
    in_a_black_hole_each_call_and_a_shutdown_keep_to_their_times,
    a_silent_store_does_not_keep_the_pool_from_its_other_work,
    a_slow_store_and_a_busy_pool_still_run_jobs,
    a_success_after_the_lease_counts_whatever_the_next_run_does,
);

/// The manual's times for a call and for an enqueue, with some to spare for a busy machine.
pub const LONGEST_CALL: Duration = Duration::from_secs(6 + 3);
pub const LONGEST_ENQUEUE: Duration = Duration::from_secs(12 + 3);

const BLACK_HOLE: Conditions = Conditions { delay: Duration::ZERO, bytes_per_second: None, is_black_hole: true };
const SHORT_LEASE: Duration = Duration::from_secs(2);

fn note_attempts(store: &Store, pool: &threadworks::ThreadPool, seen: &Seen<u32>) -> Queue<String> {
    let seen = seen.clone();
    let handler = move |_, delivery: &threadworks_durable::Delivery| {
        seen.push(delivery.attempt());
        Ok(())
    };
    Queue::builder(store).start(pool, handler).unwrap()
}

fn a_job_whose_claim_falls_silent_half_way_runs_elsewhere_after_the_lease(place: &Place) {
    let ((proxy, url), pool, seen, stalled) = (place.proxy(), threads(2), Seen::new(), Seen::new());
    let options = Store::options().lease(SHORT_LEASE).max_job_bytes(32 << 20);
    let (store, noted) = (options.open(&place.location).unwrap(), stalled.clone());
    // It is more than the sockets on the way can hold.
    Producer::new(&store).enqueue("x".repeat(16 << 20)).unwrap();
    proxy.judge_replies(move |reply| {
        let is_job = reply.windows(100).any(|part| part == [b'x'; 100]);
        if is_job {
            noted.push(());
        }
        (!noted.all().is_empty()).then_some(Fault::Stall)
    });
    let _cut_off = note_attempts(&options.open(url).unwrap(), &pool, &seen);
    stalled.reach(1);
    let well = note_attempts(&store, &pool, &seen);
    assert!(well.wait_empty(DEADLINE));
    assert_eq!(seen.all().len(), 1);
    proxy.judge_replies(|_| None);
}

fn large_jobs_get_through_a_slow_link_once_each(place: &Place) {
    let ((proxy, url), pool, seen, store) = (place.proxy(), threads(32), Seen::new(), place.open());
    fill(&store, vec!["x".repeat(1_000_000); 32]);
    proxy.set(Conditions { bytes_per_second: Some(2_000_000), ..Conditions::default() });
    let sent = Seen::new();
    let noted = sent.clone();
    proxy.judge_replies(move |reply| {
        noted.push(reply.len());
        None
    });
    pool.prestart_core_threads();
    let began = Instant::now();
    let _queue = note_attempts(&Store::open(url).unwrap(), &pool, &seen);
    until("no job is left", || store.stats().unwrap().backlog == 0);
    println!("{:.1} jobs a second", 32.0 / began.elapsed().as_secs_f64());
    assert_eq!(seen.all(), [1; 32]);
    let megabytes = sent.all().iter().sum::<usize>() / 1_000_000;
    assert!(megabytes < 36, "{megabytes} MB were sent, so claims were given up on half way");
}

fn a_timeout_counts_from_the_handlers_start(place: &Place) {
    let ((proxy, url), pool) = (place.proxy(), threads(1));
    let store = Store::open(url).unwrap();
    fill(&store, [0]);
    // The handler's own time leaves much to spare, and the claim's is added to it only by mistake.
    proxy.set(Conditions { delay: Duration::from_millis(900), ..Conditions::default() });
    let handler = |_, _: &_| Ok(threadworks::sleep(Duration::from_millis(1200))?);
    let _queue = builder(&store).timeout(Duration::from_secs(2)).start(&pool, handler).unwrap();
    until("the job has run", || store.outcomes() != Default::default());
    assert_eq!((store.outcomes().succeeded, store.outcomes().failed), (1, 0));
    proxy.set(Conditions::default());
}

fn in_a_black_hole_each_call_and_a_shutdown_keep_to_their_times(place: &Place) {
    let ((proxy, url), pool) = (place.proxy(), threads(1));
    let store = Store::open(url).unwrap();
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    let (id, producer) = (queue.enqueue(0).unwrap(), queue.producer());
    seen.reach(1);
    proxy.set(BLACK_HOLE);
    gate.open();
    let began = Instant::now();
    thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| {
                let error = store.status(id).unwrap_err();
                assert!(began.elapsed() < LONGEST_CALL, "{:?}", began.elapsed());
                assert!(error.to_string().contains("did not answer") && error.source().is_some(), "{error}");
            });
            scope.spawn(|| assert!(producer.enqueue(1).is_err() && began.elapsed() < LONGEST_ENQUEUE));
        }
        // The shutdown begins shortly before the calls that hang reach their timeout of 5 s.
        thread::sleep(Duration::from_secs(4));
        let began = Instant::now();
        assert!(queue.shutdown_timeout(Duration::from_secs(1)).unwrap_err().store_error().is_some());
        assert!(began.elapsed() < LONGEST_CALL, "{:?}", began.elapsed());
    });
}

fn a_silent_store_does_not_keep_the_pool_from_its_other_work(place: &Place) {
    let ((proxy, url), pool, store) = (place.proxy(), threads(1), place.open());
    fill(&store, 0..2);
    let (queue, seen, gate) = gated(&Store::open(url).unwrap(), &pool, Mode::Durable);
    seen.reach(1);
    until("the next job's task is queued", || pool.stats().queued == 1);
    proxy.set(BLACK_HOLE);
    let other_work = pool.submit(|| ()).unwrap();
    gate.open();
    // The store's call is given up on only after 5 s.
    assert!(other_work.wait_timeout(Duration::from_secs(4)));
    proxy.set(Conditions::default());
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.all(), [(0, 1), (1, 1)]);
}

fn a_slow_store_and_a_busy_pool_still_run_jobs(place: &Place) {
    let ((proxy, url), pool) = (place.proxy(), threads(1));
    let (_queue, seen, gate) = gated(&Store::open(url).unwrap(), &pool, Mode::Durable);
    gate.open();
    proxy.set(Conditions { delay: Duration::from_millis(1500), ..Conditions::default() });
    fill(&place.open(), [0]);
    // Other work keeps each of the queue's tasks waiting for longer than a claim stays fresh.
    until("the job has run", || {
        if pool.stats().queued < 2 {
            pool.execute(|| thread::sleep(Duration::from_millis(1200))).unwrap();
        }
        !seen.all().is_empty()
    });
    proxy.set(Conditions::default());
}

fn a_success_after_the_lease_counts_whatever_the_next_run_does(place: &Place) {
    let (options, pool) = (Store::options().lease(SHORT_LEASE), threads(3));
    let store = options.open(&place.location).unwrap();
    for (key, fails_first) in [(None, false), (Some("k"), false), (Some("k"), true)] {
        let (proxy, url) = place.proxy();
        let (late, seen, succeed) = gated(&options.open(url).unwrap(), &pool, Mode::Durable);
        key.into_iter().fold(late.job(0), |job, key| job.key(key)).enqueue().unwrap();
        seen.reach(1);
        proxy.set(BLACK_HOLE);
        let (taken_over, fail) = (Seen::new(), Gate::default());
        let (noted, barrier) = (taken_over.clone(), fail.clone());
        let next = builder(&store).start(&pool, move |job, _| {
            noted.push(job);
            barrier.pass();
            Err(Permanent::new("it is done already").into())
        });
        taken_over.reach(1);
        if fails_first {
            fail.open();
            until("it is a dead letter", || store.stats().unwrap().dead_letters == 1);
        }
        proxy.set(Conditions::default());
        succeed.open();
        late.shutdown().unwrap();
        fail.open();
        next.unwrap().shutdown().unwrap();
        assert_eq!((store.stats().unwrap().backlog, dead_letters(&store)), (0, vec![]), "{key:?}, {fails_first}");
    }
}
