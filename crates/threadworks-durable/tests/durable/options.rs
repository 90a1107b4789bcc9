//! Jobs that are delayed, unique or added together, and finding and cancelling them.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use threadworks_durable::{ErrorKind, JobStatus, Mode, Producer, Store};

use crate::place::{Place, builder, drain, fill, first_attempts, gated, gated_with, impatient, threads};
use crate::waiting::{DEADLINE, HOUR, Seen, until};

on_each_store!(
    a_delayed_job_runs_no_sooner_than_it_is_due,
    a_delay_is_not_taken_for_a_backoff_and_cut_short,
    a_duplicate_answers_with_the_first_id_even_after_that_job_has_ended,
    racing_producers_add_a_unique_job_once,
    expired_unique_keys_are_free_and_are_removed,
    a_full_store_still_knows_a_duplicate_and_takes_no_key_for_a_refused_job,
    many_jobs_are_stored_all_or_not_at_all,
    each_status_is_found_and_listed_and_only_a_job_that_is_not_running_is_cancelled,
    a_job_is_found_deep_in_the_backlog_and_after_it_has_moved,
    a_cancelled_job_never_runs_and_any_other_does,
    a_job_with_options_is_stored_in_spill_mode,
);

fn a_delayed_job_runs_no_sooner_than_it_is_due(place: &Place) {
    let (store, pool, seen, wait) = (place.open(), threads(2), Seen::new(), Duration::from_millis(300));
    let noted = seen.clone();
    let queue = builder(&store).start(&pool, move |job, _| {
        noted.push((job, Instant::now()));
        Ok(())
    });
    let (queue, began) = (queue.unwrap(), Instant::now());
    queue.job(0).delay(wait).enqueue().unwrap();
    pollster::block_on(queue.job(1).at(SystemTime::now() + wait).enqueue_async()).unwrap();
    queue.job(2).at(SystemTime::UNIX_EPOCH - HOUR).enqueue().unwrap();
    assert!(queue.wait_empty(DEADLINE));
    let [(0, first), (1, second), (2, _)] = seen.sorted()[..] else { panic!("{:?}", seen.all()) };
    assert!(first - began >= wait && second - began >= wait);
}

fn a_delay_is_not_taken_for_a_backoff_and_cut_short(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let id = Producer::new(&store).job(0).delay(HOUR).enqueue().unwrap().id();
    let (_queue, seen, gate) = gated_with(impatient(&store, 1), &pool);
    gate.open();
    fill(&store, [1]);
    seen.reach(1);
    let [job] = &store.jobs(JobStatus::Delayed, 10).unwrap()[..] else { panic!("the job is not delayed") };
    assert!(job.id == id && job.due_at.unwrap() > SystemTime::now() + HOUR / 2, "{job:?}");
}

fn a_duplicate_answers_with_the_first_id_even_after_that_job_has_ended(place: &Place) {
    let (store, other) = (place.open(), Producer::new(&place.open()));
    let producer = Producer::new(&store);
    let together = [0, 1].map(|job| producer.job(job).unique("order-7", HOUR).enqueue_async());
    let [first, second] = together.map(|answer| pollster::block_on(answer).unwrap());
    assert_eq!((first.is_duplicate(), second.is_duplicate(), second.id()), (false, true, first.id()));
    assert_eq!(drain(&store), [(0, 1)]);

    assert_eq!(other.job(2).unique("order-7", HOUR).enqueue().unwrap(), second);
    assert!(!other.job(3).unique("Order-7", HOUR).enqueue().unwrap().is_duplicate());
    assert_eq!(drain(&store), [(3, 1)]);
}

fn racing_producers_add_a_unique_job_once(place: &Place) {
    let answers = Seen::new();
    thread::scope(|scope| {
        for seed in 0..4 {
            let (producer, answers) = (Producer::new(&place.open()), &answers);
            scope.spawn(move || {
                let mut jobs: Vec<u32> = (0..50).collect();
                fastrand::Rng::with_seed(seed).shuffle(&mut jobs);
                let add = |job: &u32| (*job, producer.job(*job).unique(job.to_string(), HOUR).enqueue_async());
                for (job, answer) in jobs.iter().map(add).collect::<Vec<_>>() {
                    let added = pollster::block_on(answer).unwrap();
                    answers.push((job, added.id(), added.is_duplicate()));
                }
            });
        }
    });
    assert_eq!(answers.all().iter().filter(|(.., is_duplicate)| !is_duplicate).count(), 50);
    assert_eq!(answers.all().iter().map(|(job, id, _)| (job, id)).collect::<BTreeSet<_>>().len(), 50);
    assert_eq!(drain(&place.open()).len(), 50);
}

fn expired_unique_keys_are_free_and_are_removed(place: &Place) {
    let (store, pool, window) = (place.open(), threads(1), Duration::from_millis(50));
    let producer = Producer::new(&store);
    let add = |key: &str| producer.job(0).unique(key, window).enqueue().unwrap();
    let first = add("again");
    until("the window has closed", || add("again").id() != first.id());
    for key in 0..20 {
        add(&key.to_string());
    }
    producer.job(0).unique("kept", HOUR).enqueue().unwrap();
    let _queue = builder(&store).start(&pool, |_, _| Ok(())).unwrap();
    until("the expired keys are gone", || place.stored_unique_keys() == 1);
    assert!(add("kept").is_duplicate());
}

fn a_full_store_still_knows_a_duplicate_and_takes_no_key_for_a_refused_job(place: &Place) {
    let store = Store::options().max_jobs(1).open(&place.location).unwrap();
    let producer = Producer::new(&store);
    let add = |job: u32| producer.job(job).unique(job.to_string(), HOUR).enqueue();
    assert_eq!(add(0).unwrap().id(), add(0).unwrap().id());
    assert_eq!(add(1).unwrap_err().kind(), ErrorKind::Full);
    drain(&store);
    assert!(!add(1).unwrap().is_duplicate());
}

fn many_jobs_are_stored_all_or_not_at_all(place: &Place) {
    let store = Store::options().max_jobs(1500).open(&place.location).unwrap();
    let producer = Producer::new(&store);
    let ids = producer.enqueue_many(0..1200).unwrap();
    assert!(store.jobs(JobStatus::Waiting, 1000).unwrap().iter().map(|job| job.id).eq(ids[..1000].iter().copied()));

    let refusal = producer.enqueue_many(0..301).unwrap_err();
    assert_eq!((refusal.kind(), refusal.into_job().len()), (ErrorKind::Full, 301));
    assert_eq!(producer.enqueue_many(0..10_001).unwrap_err().kind(), ErrorKind::TooLarge);
    let refusal = Producer::new(&store).enqueue_many([1.0, f64::NAN]).unwrap_err();
    assert!(refusal.kind() == ErrorKind::Unencodable && refusal.to_string().contains("index 1"), "{refusal}");
    assert_eq!((producer.enqueue_many([]).unwrap(), store.stats().unwrap().backlog), (vec![], 1200));
    assert_eq!(pollster::block_on(producer.enqueue_many_async((0..300).collect())).unwrap().len(), 300);
}

fn each_status_is_found_and_listed_and_only_a_job_that_is_not_running_is_cancelled(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let producer = Producer::new(&store);
    let dead = producer.enqueue(0).unwrap();
    assert!(impatient(&store, 1).start(&pool, |_, _| Err("no".into())).unwrap().wait_empty(DEADLINE));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    let running = producer.job(1).key("k").enqueue().unwrap().id();
    seen.reach(1);
    let behind = producer.job(2).key("k").enqueue().unwrap().id();
    let waiting = producer.enqueue(3).unwrap();
    let delayed = producer.job(4).delay(HOUR).enqueue().unwrap().id();

    let all = [dead, running, behind, waiting, delayed];
    let statuses = || all.map(|id| store.status(id).unwrap());
    use JobStatus::{Dead, Delayed, Running, Waiting};
    assert_eq!(statuses(), [Dead, Running, Waiting, Waiting, Delayed].map(Some));
    let stats = store.stats().unwrap();
    assert_eq!((stats.waiting(), stats.delayed, stats.running, stats.dead_letters), (2, 1, 1, 1));
    let list = |status, limit| -> Vec<_> {
        let jobs = store.jobs(status, limit).unwrap();
        jobs.into_iter().map(|job| (job.id, job.payload, job.attempts, job.key, job.due_at.is_some())).collect()
    };
    let key = Some("k".to_owned());
    assert_eq!(list(Running, 9), [(running, "1".into(), 1, key.clone(), false)]);
    assert_eq!(list(Waiting, 9), [(waiting, "3".into(), 0, None, false), (behind, "2".into(), 0, key, false)]);
    assert_eq!(list(Waiting, 1).len(), 1);
    assert_eq!(list(Delayed, 9), [(delayed, "4".into(), 0, None, true)]);

    assert_eq!(all.map(|id| store.cancel(id).unwrap()), [false, false, true, true, true]);
    assert_eq!(all.map(|id| store.cancel(id).unwrap()), [false; 5]);
    gate.open();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!((seen.all(), statuses()), (vec![(1, 1)], [Some(Dead), None, None, None, None]));
    let stats = store.stats().unwrap();
    assert_eq!((stats.backlog, stats.delayed, stats.oldest_age), (0, 0, None));
}

fn a_job_is_found_deep_in_the_backlog_and_after_it_has_moved(place: &Place) {
    let (store, pool) = (place.open(), threads(2));
    let ids = Producer::new(&store).enqueue_many(0..600).unwrap();
    assert_eq!(store.status(ids[599]).unwrap(), Some(JobStatus::Waiting));
    let fail_last = |job, _: &_| if job == 599 { Err("later".into()) } else { Ok(()) };
    let _queue = impatient(&store, 2).backoff(HOUR, HOUR).start(&pool, fail_last).unwrap();
    until("the job backs off", || store.status(ids[599]).unwrap() == Some(JobStatus::Delayed));
    until("the others are gone", || store.stats().unwrap().backlog == 1);
    assert_eq!((store.status(ids[0]).unwrap(), store.cancel(ids[599]).unwrap()), (None, true));
}

fn a_cancelled_job_never_runs_and_any_other_does(place: &Place) {
    let (store, pool) = (place.open(), threads(2));
    let (queue, seen, gate) = gated(&place.open(), &pool, Mode::Durable);
    gate.open();
    let mut kept = Vec::new();
    for round in 0..25 {
        let add = |job: u32| (job, queue.job(job).key((job % 2).to_string()).enqueue_async());
        for (job, answer) in (4 * round..).take(4).map(add).collect::<Vec<_>>() {
            if !store.cancel(pollster::block_on(answer).unwrap().id()).unwrap() {
                kept.push((job, 1));
            }
        }
    }
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.sorted(), kept);
}

fn a_job_with_options_is_stored_in_spill_mode(place: &Place) {
    let (store, pool) = (place.open(), threads(4));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    queue.job(0).key("k").enqueue().unwrap();
    queue.job(1).unique("u", HOUR).enqueue().unwrap();
    queue.job(2).delay(Duration::ZERO).enqueue().unwrap();
    seen.reach(3);
    assert_eq!((store.stats().unwrap().running, seen.sorted()), (3, first_attempts(0..3)));
    gate.open();
}

#[test]
fn a_key_or_a_time_beyond_its_limit_is_named_and_the_job_handed_back() {
    crate::logs::record();
    let store = Store::open(":memory:").unwrap();
    let producer = Producer::new(&store);
    for (job, words) in [
        (producer.job(7).key("k".repeat(513)), "the job's key (513) must be from 1 to 512"),
        (producer.job(7).key(""), "the job's key (0)"),
        (producer.job(7).unique("a\0b", HOUR), "the unique key holds a NUL"),
        (producer.job(7).unique("u", Duration::ZERO), "window (0ns)"),
        (producer.job(7).delay(Duration::MAX), "delay"),
        (producer.job(7).at(SystemTime::now() + HOUR * 1_000_000), "delay"),
    ] {
        let refusal = job.enqueue().unwrap_err();
        assert!(refusal.kind() == ErrorKind::Invalid && refusal.to_string().contains(words), "{refusal}");
        assert_eq!(refusal.into_job(), 7);
    }
    assert_eq!(store.stats().unwrap().backlog, 0);
    assert_eq!(store.jobs(JobStatus::Waiting, 1001).unwrap_err().kind(), ErrorKind::Invalid);
}
