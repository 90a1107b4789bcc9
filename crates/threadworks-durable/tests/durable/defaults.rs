//! With default settings, no job is lost, repeated for nothing, run by the wrong handler or shown to others.

use std::thread;
use std::time::Duration;

use threadworks::{Rate, ThreadPool};
use threadworks_durable::{Mode, Permanent, Producer, Queue};

use crate::logs::Log;
use crate::place::{Place, builder, dead_letters, drain, fill, gated, threads};
use crate::waiting::{DEADLINE, Gate, HOUR, Seen, until};

on_each_store!(
    a_job_whose_handler_stops_early_at_a_shutdown_runs_again_though_it_returns_ok,
    a_late_ok_is_a_success_if_the_handler_never_saw_its_timeout,
    cancelling_a_job_or_purging_its_dead_letter_frees_its_unique_key_and_no_other,
    a_backlog_gets_the_pools_threads_and_not_its_queue,
    only_the_replica_that_gets_a_job_spends_a_start,
    the_values_of_a_job_that_cannot_be_decoded_stay_out_of_the_log,
);

#[cfg(any(feature = "postgres", feature = "redis"))]
mod on_a_server {
    use threadworks_durable::{ErrorKind, Store};

    use super::Place;

    on_each_server!(a_url_must_name_its_queue);

    fn a_url_must_name_its_queue(place: &Place) {
        let error = Store::open(place.location.replace("?queue=default", "")).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("?queue=default"), "{error}");
    }
}

fn a_job_whose_handler_stops_early_at_a_shutdown_runs_again_though_it_returns_ok(place: &Place) {
    let (store, pool, begun) = (place.open(), threads(3), Seen::new());
    let log = Log::about(&place.location);
    let (noted, children) = (begun.clone(), pool.handle());
    let queue = builder(&store).start(&pool, move |job, _| {
        noted.push(job);
        if job == 0 {
            until("it is asked to cancel", threadworks::is_cancelled);
        } else {
            // It is this one's child that sees the request.
            let _ = children.submit(|| threadworks::sleep(DEADLINE))?.join();
        }
        Ok(())
    });
    fill(&store, 0..2);
    begun.reach(2);
    let _ = queue.unwrap().shutdown_timeout(Duration::from_millis(200));
    until("the jobs are settled", || store.stats().unwrap().running == 0);
    assert_eq!(store.outcomes(), Default::default());
    assert_eq!(log.count("was asked to cancel, and is requeued"), 2);
    assert_eq!(drain(&store), [(0, 2), (1, 2)]);
}

fn a_late_ok_is_a_success_if_the_handler_never_saw_its_timeout(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let handle = pool.handle();
    let queue = builder(&store).timeout(Duration::from_millis(50)).start(&pool, move |_, _| {
        thread::sleep(Duration::from_millis(150));
        Ok(())
    });
    fill(&store, [0]);
    until("the job has run", || store.outcomes() != Default::default());
    assert_eq!((store.outcomes().succeeded, store.outcomes().failed), (1, 0));
    assert!(queue.unwrap().wait_empty(DEADLINE));
    until("the pool has counted the timeout", || handle.stats().timed_out == 1);
}

fn cancelling_a_job_or_purging_its_dead_letter_frees_its_unique_key_and_no_other(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let producer = Producer::new(&store);
    let add = |key, delay, window| producer.job(0).delay(delay).unique(key, window).enqueue().unwrap();
    assert!(store.cancel(add("reminder", HOUR, HOUR).id()).unwrap());
    assert!(!add("reminder", HOUR, HOUR).is_duplicate());

    // A job whose window has closed no longer has the key, which is another's by now.
    let expired = add("brief", HOUR, Duration::from_millis(1));
    until("the key is taken anew", || !add("brief", HOUR, HOUR).is_duplicate());
    assert!(store.cancel(expired.id()).unwrap() && add("brief", HOUR, HOUR).is_duplicate());

    let [one, _] = ["one", "all"].map(|key| add(key, Duration::ZERO, HOUR));
    let _queue = builder(&store).start(&pool, |_, _| Err(Permanent::new("no").into())).unwrap();
    until("both are dead letters", || store.stats().unwrap().dead_letters == 2);
    assert!(store.purge_dead_letter(one.id()).unwrap());
    assert_eq!(["one", "all"].map(|key| add(key, HOUR, HOUR).is_duplicate()), [false, true]);
    assert_eq!(store.purge_all_dead_letters().unwrap(), 1);
    assert!(!add("all", HOUR, HOUR).is_duplicate());
}

fn a_backlog_gets_the_pools_threads_and_not_its_queue(place: &Place) {
    for rate in [None, Some(Rate::new(1, Duration::from_millis(50)))] {
        let (store, pool) = (place.open(), ThreadPool::builder().core_threads(4).max_threads(16).build().unwrap());
        pool.reconfigure(|settings| settings.rate_limit = rate).unwrap();
        fill(&store, 0..300);
        let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
        seen.reach(16);
        assert!(pool.stats().queued <= 1, "{:?}", pool.stats());
        pool.reconfigure(|settings| settings.rate_limit = None).unwrap();
        gate.open();
        assert!(queue.wait_empty(DEADLINE));
    }
}

fn only_the_replica_that_gets_a_job_spends_a_start(place: &Place) {
    // Before any replica listens: one that has counted the job and is then notified of it offers a second task.
    fill(&place.open(), [0]);
    let (pools, other_work) = ([(); 3].map(|()| threads(1)), Gate::default());
    let replicas = pools.each_ref().map(|pool| {
        let barrier = other_work.clone();
        pool.execute(move || barrier.pass()).unwrap();
        until("the worker is busy", || pool.stats().active == 1);
        let (queue, seen, gate) = gated(&place.open(), pool, Mode::Durable);
        gate.open();
        (queue, seen)
    });
    until("each has a task for the job", || pools.iter().all(|pool| pool.stats().queued == 1));
    for pool in &pools {
        pool.reconfigure(|settings| settings.rate_limit = Some(Rate::new(1, HOUR))).unwrap();
    }
    other_work.open();
    assert!(replicas[0].0.wait_empty(DEADLINE));
    let idle: Vec<_> = pools.iter().zip(&replicas).filter(|(_, (_, seen))| seen.all().is_empty()).collect();
    assert_eq!(idle.len(), 2);
    assert!(idle.iter().all(|(pool, _)| pool.submit(|| ()).unwrap().wait_timeout(DEADLINE / 3)));
    pools.iter().for_each(|pool| drop(pool.shutdown_now()));
}

fn the_values_of_a_job_that_cannot_be_decoded_stay_out_of_the_log(place: &Place) {
    let (log, store, pool) = (Log::about(&place.location), place.open(), threads(1));
    fill(&store, ["card 4111".to_owned()]);
    let queue: Queue<u32> =
        builder(&store).undecodable_grace(Duration::from_millis(1)).start(&pool, |_, _| Ok(())).unwrap();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!((log.count("does not fit"), log.count("is a dead letter"), log.count("card 4111")), (1, 1, 0));
    assert!(dead_letters(&store)[0].error.contains("card 4111"));
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_new_sqlite_store() {
    let place = Place::sqlite();
    let _store = place.open();
    for name in ["jobs.db", "jobs.db-wal", "jobs.db-shm"] {
        let mode = std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(place.file(name)).unwrap());
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}

#[cfg(feature = "redis")]
#[test]
#[ignore = "needs redis-server"]
fn a_redis_that_can_lose_jobs_takes_none_unless_that_is_accepted_and_can_be_read() {
    use threadworks_durable::{ErrorKind, Store};

    let place = Place::redis_with(threadworks_test_servers::RedisServer::with_settings("--appendonly no"));
    for (settings, words) in [
        (["appendonly", "no"], "appendonly is no"),
        (["appendfsync", "everysec"], "appendfsync is everysec"),
        (["no-appendfsync-on-rewrite", "yes"], "no-appendfsync-on-rewrite is yes"),
        (["maxmemory-policy", "allkeys-lru"], "maxmemory-policy is allkeys-lru"),
    ] {
        place.redis_server().run::<()>(&["CONFIG", "SET", settings[0], settings[1]]);
        let error = Store::open(&place.location).unwrap_err();
        assert!(error.kind() == ErrorKind::Incompatible && error.to_string().contains(words), "{error}");
    }
    assert_eq!(place.redis_server().run::<u64>(&["DBSIZE"]), 0);
    fill(&Store::open(format!("{}&accept_loss=true", place.location)).unwrap(), [0]);
    let reader = Store::options().open_existing(&place.location).unwrap();
    assert!(Producer::new(&reader).enqueue(1).unwrap_err().to_string().contains("accept_loss=true"));
    assert_eq!(reader.stats().unwrap().backlog, 1);
}
