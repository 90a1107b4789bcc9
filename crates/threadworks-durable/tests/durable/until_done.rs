//! Unique keys that last until their job has ended.

use std::time::Duration;

use threadworks_durable::{Added, Mode, Permanent, Producer, Store};

use crate::place::{Place, builder, drain, gated, impatient, threads};
use crate::waiting::{DEADLINE, Gate, HOUR, Seen, until};

on_each_store!(
    the_key_is_kept_through_a_wait_a_retry_and_a_run_and_is_free_after_a_success,
    a_cancel_frees_the_key_wherever_the_job_waits,
    a_dead_letter_frees_the_key_and_its_retry_takes_it_if_it_is_free,
    the_key_is_shared_with_those_that_have_a_window,
    of_producers_that_race_with_the_consumer_one_job_at_a_time_gets_in,
);

fn add(store: &Store, job: u32) -> Added {
    Producer::new(store).job(job).unique_until_done("sync-7").enqueue().unwrap()
}

fn the_key_is_kept_through_a_wait_a_retry_and_a_run_and_is_free_after_a_success(place: &Place) {
    let (store, pool, seen, gate) = (place.open(), threads(1), Seen::new(), Gate::default());
    let (first, second) = (add(&store, 1), add(&store, 2));
    assert!(!first.is_duplicate() && second.is_duplicate() && second.id() == first.id());
    assert!(!add(&place.sibling(&store, "other"), 1).is_duplicate());

    let (noted, barrier) = (seen.clone(), gate.clone());
    let queue = impatient(&store, 2).start(&pool, move |job, delivery| {
        if delivery.attempt() == 1 {
            return Err("not yet".into());
        }
        noted.push(job);
        barrier.pass();
        Ok(())
    });
    seen.reach(1);
    assert_eq!(add(&store, 3).id(), first.id());
    gate.open();
    assert!(queue.as_ref().unwrap().wait_empty(DEADLINE));
    assert!(!add(&store, 4).is_duplicate() && queue.unwrap().wait_empty(DEADLINE));
    assert_eq!(seen.all(), [1, 4]);
    assert_eq!(place.stored_unique_keys(), i64::from(place.location.starts_with("postgres")), "but the other queue's");
}

fn a_cancel_frees_the_key_wherever_the_job_waits(place: &Place) {
    let store = place.open();
    let producer = Producer::new(&store);
    producer.job(0).key("k").enqueue().unwrap();
    for job in [producer.job(1), producer.job(2).delay(HOUR), producer.job(3).key("k")] {
        let added = job.unique_until_done("sync-7").enqueue().unwrap();
        assert!(!added.is_duplicate() && add(&store, 9).is_duplicate() && store.cancel(added.id()).unwrap());
    }
    producer.job(4).key("k").delay(Duration::from_millis(20)).unique_until_done("sync-7").enqueue().unwrap();
    assert_eq!((drain(&store), place.stored_unique_keys()), (vec![(0, 1), (4, 1)], 0));
}

fn a_dead_letter_frees_the_key_and_its_retry_takes_it_if_it_is_free(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let queue = builder(&store).start(&pool, |_, _| Err(Permanent::new("no").into())).unwrap();
    let [first, second, third] = [1, 2, 3].map(|job| {
        let added = add(&store, job);
        assert!(!added.is_duplicate() && queue.wait_empty(DEADLINE));
        added.id()
    });
    queue.shutdown().unwrap();

    assert!(store.retry_dead_letter(first).unwrap() && store.retry_dead_letter(second).unwrap());
    assert!(store.cancel(second).unwrap() && store.purge_dead_letter(third).unwrap());
    assert_eq!(add(&store, 4).id(), first);
    assert_eq!(drain(&store), [(1, 2)]);
    assert!(!add(&store, 5).is_duplicate());
}

fn the_key_is_shared_with_those_that_have_a_window(place: &Place) {
    let store = place.open();
    let add_for = |window| Producer::new(&store).job(9).unique("sync-7", window).enqueue().unwrap();
    let windowed = add_for(Duration::from_millis(50));
    until("the window is over", || add(&store, 1).id() != windowed.id());
    assert!(add_for(HOUR).is_duplicate());
    assert_eq!(drain(&store), [(9, 1), (1, 1)]);
    let windowed = add_for(HOUR);
    assert_eq!((drain(&store), add(&store, 2).id()), (vec![(9, 1)], windowed.id()));
}

fn of_producers_that_race_with_the_consumer_one_job_at_a_time_gets_in(place: &Place) {
    let (store, pool) = (place.open(), threads(4));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    let race = |own: Store| {
        let is_stored = |_: &u32| {
            assert!(own.stats().unwrap().backlog <= 1);
            !add(&own, 0).is_duplicate()
        };
        (0..100).filter(is_stored).count()
    };
    let stored: usize = std::thread::scope(|scope| {
        let producers = [(); 3].map(|()| scope.spawn(|| race(place.open())));
        producers.into_iter().map(|producer| producer.join().unwrap()).sum()
    });
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!((seen.all().len(), place.stored_unique_keys()), (stored, 0));
}
