//! What a store remembers of jobs that have ended.

use std::time::Duration;

use threadworks_durable::{Delivery, ErrorKind, JobStatus, Mode, Permanent, Producer, Store};

use crate::place::{Place, builder, dead_letters, drain, fill, gated, threads};
use crate::waiting::{DEADLINE, HOUR, until};

on_each_store!(
    by_default_nothing_is_kept,
    every_process_reads_that_a_job_has_succeeded_or_was_cancelled,
    a_job_that_succeeds_in_memory_has_an_outcome_too,
    outcomes_expire_and_leave_the_store,
    a_dead_letter_is_fetched_by_its_id,
);

fn keeping(place: &Place, time: Duration) -> Store {
    Store::options().keep_outcomes(time).open(&place.location).unwrap()
}

fn by_default_nothing_is_kept(place: &Place) {
    let store = place.open();
    let [done, cancelled] = [1, 2].map(|job| Producer::new(&store).enqueue(job).unwrap());
    assert!(store.cancel(cancelled).unwrap());
    assert_eq!(drain(&store), [(1, 1)]);
    assert_eq!(([done, cancelled].map(|id| store.status(id).unwrap()), place.stored_outcomes()), ([None; 2], 0));
}

fn every_process_reads_that_a_job_has_succeeded_or_was_cancelled(place: &Place) {
    let (store, other_process) = (keeping(place, HOUR), place.open());
    let producer = Producer::new(&store);
    let later = |job| producer.job(job).delay(HOUR).enqueue().unwrap().id();
    let (cancelled_here, cancelled_there) = (later(1), later(2));
    assert!(store.cancel(cancelled_here).unwrap());
    let (plain, keyed) = (producer.enqueue(3).unwrap(), producer.job(4).key("k").enqueue().unwrap().id());

    let pool = threads(1);
    let (_queue, _, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    until("both have succeeded", || store.stats().unwrap().backlog == 1);
    assert!(other_process.cancel(cancelled_there).unwrap());
    for reader in [&store, &other_process] {
        let status = |id| reader.status(id).unwrap();
        assert_eq!([plain, keyed].map(status), [Some(JobStatus::Succeeded); 2]);
        assert_eq!([cancelled_here, cancelled_there].map(status), [Some(JobStatus::Cancelled); 2]);
        assert_eq!(status(Delivery::new(1).id()), None);
    }
    assert!(!store.cancel(plain).unwrap() && !store.cancel(cancelled_here).unwrap());
    assert_eq!(store.status(plain).unwrap(), Some(JobStatus::Succeeded));
    assert_eq!(place.sibling(&store, "other").status(plain).unwrap(), None);
    assert_eq!(store.jobs(JobStatus::Succeeded, 1).unwrap_err().kind(), ErrorKind::Invalid);
}

fn a_job_that_succeeds_in_memory_has_an_outcome_too(place: &Place) {
    let (store, pool) = (keeping(place, HOUR), threads(1));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    let id = queue.enqueue(1).unwrap();
    seen.reach(1);
    assert_eq!(store.stats().unwrap().backlog, 0);
    gate.open();
    queue.shutdown().unwrap();
    assert_eq!((store.status(id).unwrap(), store.stats().unwrap().backlog), (Some(JobStatus::Succeeded), 0));
}

fn outcomes_expire_and_leave_the_store(place: &Place) {
    let (store, pool) = (keeping(place, Duration::from_millis(300)), threads(4));
    let (queue, _, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    fill(&store, 0..200_u32);
    let id = queue.enqueue(200).unwrap();
    assert!(queue.wait_empty(DEADLINE));
    until("they have left the store", || place.stored_outcomes() == 0);
    assert_eq!(store.status(id).unwrap(), None);
}

fn a_dead_letter_is_fetched_by_its_id(place: &Place) {
    let (store, pool) = (keeping(place, HOUR), threads(1));
    let queue = builder(&store).start(&pool, |job, _| Err(Permanent::new(format!("job {job} is bad")).into())).unwrap();
    let ids = queue.enqueue_many([1, 2, 3]).unwrap();
    assert!(queue.wait_empty(DEADLINE));
    let letter = store.dead_letter(ids[1]).unwrap().unwrap();
    assert_eq!((&*letter.payload, &*letter.error), ("2", "job 2 is bad"));
    assert!(dead_letters(&store).contains(&letter));
    assert_eq!(place.sibling(&store, "other").dead_letter(ids[1]).unwrap(), None);
    assert!(store.purge_dead_letter(ids[1]).unwrap());
    assert_eq!((store.dead_letter(ids[1]).unwrap(), store.status(ids[1]).unwrap()), (None, None));
}

#[test]
fn outcomes_are_kept_for_ten_years_at_most() {
    let error = Store::options().keep_outcomes(Duration::MAX).open(":memory:").unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().starts_with("keep_outcomes"), "{error}");
}
