//! Jobs with equal keys run one at a time, in order.

use std::time::Duration;

use threadworks_durable::{JobStatus, Mode, Producer, Queue, RetryAfter};

use crate::place::{Place, dead_letters, drain, first_attempts, gated, impatient, threads};
use crate::waiting::{DEADLINE, HOUR, Seen, until};

on_each_store!(
    order_holds_through_retries_across_consumers,
    a_busy_key_holds_up_no_other,
    a_delayed_job_holds_up_its_key_until_it_is_cancelled_and_one_behind_keeps_its_delay,
    a_dead_letter_lets_the_next_job_go_and_a_retry_joins_the_end_of_its_key,
    any_text_is_a_key_of_its_own,
);

fn order_holds_through_retries_across_consumers(place: &Place) {
    let (pool, events) = (threads(6), Seen::new());
    let start = |ahead| {
        let (events, wait) = (events.clone(), Duration::from_millis(2));
        let builder = Queue::builder(&place.open()).backoff(wait, wait).claim_ahead(ahead);
        let queue = builder.start(&pool, move |(key, number): (u32, u32), delivery| {
            events.push((key, number, delivery.attempt()));
            std::thread::yield_now();
            events.push((key, number, delivery.attempt()));
            match (number % 4, delivery.attempt()) {
                (1, 1) => Err("not yet".into()),
                (2, 1) => Err(RetryAfter::new(wait).into()),
                _ => Ok(()),
            }
        });
        queue.unwrap()
    };
    let queues = [start(0), start(16)];
    for number in 0..20 {
        let add = |key: u32| queues[number as usize % 2].job((key, number)).key(key.to_string()).enqueue_async();
        for answer in (0..5).map(add).collect::<Vec<_>>() {
            pollster::block_on(answer).unwrap();
        }
    }
    assert!(queues[0].wait_empty(DEADLINE));
    for key in 0..5 {
        let attempts = |number: u32| if matches!(number % 4, 1 | 2) { &[1, 1, 2, 2][..] } else { &[1, 1] };
        let expected = (0..20).flat_map(|number| attempts(number).iter().map(move |attempt| (key, number, *attempt)));
        assert_eq!(events.all().into_iter().filter(|it| it.0 == key).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }
}

fn a_busy_key_holds_up_no_other(place: &Place) {
    let (store, pool) = (place.open(), threads(4));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    for (job, key) in [(0, "a"), (3, "a"), (4, "a"), (1, "b")] {
        queue.job(job).key(key).enqueue().unwrap();
    }
    queue.enqueue(2).unwrap();
    seen.reach(3);
    let stats = store.stats().unwrap();
    assert_eq!((seen.sorted(), stats.waiting(), stats.oldest_due_age), (first_attempts(0..3), 2, None));
    gate.open();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.all()[3..], first_attempts(3..5));
}

fn a_delayed_job_holds_up_its_key_until_it_is_cancelled_and_one_behind_keeps_its_delay(place: &Place) {
    let (store, pool) = (place.open(), threads(2));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    let add = |job, delay| queue.job(job).key("k").delay(delay).enqueue().unwrap().id();
    let [first, _, third, _] = [add(7, HOUR), add(1, Duration::ZERO), add(8, HOUR), add(2, Duration::ZERO)];
    queue.enqueue(0).unwrap();
    seen.reach(1);
    assert!(store.cancel(first).unwrap());
    until("the third job is the first", || store.status(third).unwrap() == Some(JobStatus::Delayed));
    assert_eq!(seen.all(), first_attempts(0..2));
    assert!(store.cancel(third).unwrap() && queue.wait_empty(DEADLINE));
    assert_eq!(seen.all(), first_attempts(0..3));
}

fn a_dead_letter_lets_the_next_job_go_and_a_retry_joins_the_end_of_its_key(place: &Place) {
    let (store, pool) = (place.open(), threads(2));
    let producer = Producer::new(&store);
    let add = |job| producer.job(job).key("k").enqueue().unwrap();
    let [dead, _] = [0, 1].map(add);
    let fail_first = |job, _: &_| if job == 0 { Err("no".into()) } else { Ok(()) };
    assert!(impatient(&store, 2).start(&pool, fail_first).unwrap().wait_empty(DEADLINE));
    assert_eq!((dead_letters(&store).len(), store.outcomes().succeeded), (1, 1));

    let blocker = producer.job(9).key("k").delay(HOUR).enqueue().unwrap();
    add(2);
    assert!(store.retry_dead_letter(dead.id()).unwrap());
    add(3);
    assert_eq!(store.stats().unwrap().oldest_due_age, None);
    assert!(store.cancel(blocker.id()).unwrap());
    assert_eq!(drain(&store), [(2, 1), (0, 3), (3, 1)]);
}

fn any_text_is_a_key_of_its_own(place: &Place) {
    let longest = "雪".repeat(170) + "ab";
    let keys = ["1", "1:1", "10", "a", "A", "a ", "'); DROP TABLE jobs; --", "\"]] %s \\ \n", "{x}", "NULL", &longest];
    let (store, pool, count) = (place.open(), threads(keys.len() + 1), keys.len() as u32);
    let producer = Producer::new(&store);
    for (job, key) in (0..).zip(keys) {
        assert!(!producer.job(job).key(key).unique(key, HOUR).enqueue().unwrap().is_duplicate());
        producer.job(job + count).key(key).enqueue().unwrap();
    }
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    seen.reach(keys.len());
    assert_eq!(seen.sorted(), first_attempts(0..count));
    let listed = store.jobs(JobStatus::Waiting, 100).unwrap();
    assert_eq!(listed.iter().map(|job| job.key.as_deref().unwrap()).collect::<Vec<_>>(), keys);
    gate.open();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.sorted(), first_attempts(0..2 * count));
}
