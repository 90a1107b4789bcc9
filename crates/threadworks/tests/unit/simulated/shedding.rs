//! The pool keeps serving under many kinds of overload, and refuses nothing under loads that only look like one.

use super::load::Outcome::{Refused, Served};
use super::load::{Call, Draw, FOR_EVER, Record, Stream, exponential};
use super::simulation::Simulation;
use crate::{Builder, Shedding, ThreadPool};

const WORKERS: usize = 8;
/// Tasks a second.
const CAPACITY: f64 = 400.0;

fn pool() -> Builder {
    ThreadPool::builder().threads(WORKERS)
}

fn play(streams: &[Stream]) -> Record {
    Simulation::new(pool()).play(streams)
}

/// The same load, with shedding and without.
fn with_and_without(streams: &[Stream]) -> [Record; 2] {
    [Shedding::Adaptive, Shedding::Off].map(|shedding| Simulation::new(pool().shedding(shedding)).play(streams))
}

#[track_caller]
fn assert_at_least(found: f64, least: f64, case: impl std::fmt::Debug) {
    assert!(found >= least, "{case:?}: {found:.3} is less than {least:.3}");
}

/// One caller in three leaves after 5 ms.
fn often_brief(patience: f64) -> Draw {
    Box::new(move |random, _| if random.u8(..3) == 0 { 0.005 } else { patience })
}

#[test]
fn without_shedding_an_overloaded_pool_serves_nobody() {
    let [with, without] = with_and_without(&[Stream::new(2.0 * CAPACITY, 0.0..5.0, 0.5)]);
    assert!(without.useful(WORKERS, 2.0..5.0) < 0.01);
    assert_at_least(with.useful(WORKERS, 2.0..5.0), 0.99, "with it");
}

#[test]
fn nearly_all_the_capacity_reaches_callers_at_any_load_and_patience() {
    for load in [1.1, 1.5, 2.0, 10.0] {
        for patience in [0.1, 0.25, 0.5, 2.0] {
            // The queue grows by the excess, so a slight overload is slow to show.
            let end = patience / (1.0 - 1.0 / load) + patience + 4.0;
            let record = play(&[Stream::new(load * CAPACITY, 0.0..end, patience)]);
            let from = record.first_give_up() + patience + 1.0;
            assert_at_least(record.useful(WORKERS, from..end), 0.92, (load, patience));
        }
    }
}

#[test]
fn it_works_for_one_worker_and_for_many_and_for_long_tasks() {
    for (workers, task_time) in [(1, 0.02), (2, 0.002), (64, 0.1), (8, 2.0)] {
        let (rate, patience, end) = (2.0 * workers as f64 / task_time, 25.0 * task_time, 300.0 * task_time + 1.0);
        let stream = Stream::new(rate, 0.0..end, patience).with_tasks_of(task_time);
        let record = Simulation::new(pool().threads(workers)).play(&[stream]);
        assert_at_least(record.useful(workers, end / 3.0..end), 0.95, (workers, task_time));
    }
}

#[test]
fn tasks_with_a_long_tail_are_served() {
    let tails: [Draw; 2] = [
        Box::new(|random, _| exponential(random, 0.02)),
        Box::new(|random, _| if random.u8(..20) == 0 { 0.21 } else { 0.01 }),
    ];
    for (kind, task_time) in tails.into_iter().enumerate() {
        let record = play(&[Stream { task_time, ..Stream::new(2.0 * CAPACITY, 0.0..10.0, 0.5) }]);
        assert_at_least(record.useful(WORKERS, 3.0..10.0), 0.9, kind);
    }
}

#[test]
fn callers_of_mixed_patience_are_served_no_worse_than_without_shedding() {
    let mixes: [Draw; 5] = [
        Box::new(|random, _| 0.1 + 1.9 * random.f64()),
        Box::new(|random, _| exponential(random, 0.5)),
        Box::new(|random, _| if random.bool() { 0.1 } else { 2.0 }),
        Box::new(|random, _| if random.u8(..20) == 0 { FOR_EVER } else { 0.5 }),
        often_brief(0.5),
    ];
    for (kind, patience) in mixes.into_iter().enumerate() {
        let mut stream = [Stream { patience, ..Stream::new(0.0, 0.0..12.0, 0.0) }];
        for load in [2.0, 10.0] {
            stream[0].per_second = load * CAPACITY;
            let [with, without] = with_and_without(&stream).map(|record| record.useful(WORKERS, 6.0..12.0));
            assert_at_least(with, f64::max(0.85, without - 0.03), (kind, load, without));
        }
    }
}

#[test]
fn an_overload_that_comes_in_bursts_is_served() {
    let bursts: Vec<_> =
        (0..5).map(|n| 3.0 * f64::from(n)).map(|at| Stream::new(4.0 * CAPACITY, at..at + 2.0, 0.3)).collect();
    let record = play(&bursts);
    bursts[1..].iter().for_each(|burst| assert_at_least(record.useful(WORKERS, burst.during.clone()), 0.95, "burst"));
}

#[test]
fn a_back_end_that_slows_down_is_used_in_full_and_nothing_is_refused_once_it_recovers() {
    for slow in [0.06, 0.15] {
        let task_time: Draw = Box::new(move |_, now| if (2.0..10.0).contains(&now) { slow } else { 0.02 });
        let record = play(&[Stream { task_time, ..Stream::new(0.7 * CAPACITY, 0.0..15.0, 0.5) }]);
        assert_at_least(record.useful(WORKERS, 4.5..10.0), 0.95, slow);
        assert_at_least(record.part(0, Served, 11.0..15.0), 1.0, slow);
    }
}

#[test]
fn a_back_end_that_slows_down_further_during_an_overload_is_followed() {
    let task_time: Draw = Box::new(|_, now| if now < 4.0 { 0.02 } else { 0.1 });
    let record = play(&[Stream { task_time, ..Stream::new(2.0 * CAPACITY, 0.0..10.0, 0.5) }]);
    assert_at_least(record.useful(WORKERS, 5.5..10.0), 0.95, "slower");
}

#[test]
fn a_back_end_that_hangs_for_a_while_leaves_no_refusals_behind() {
    let task_time: Draw = Box::new(|_, now| if (2.0..7.0).contains(&now) { 7.0 - now } else { 0.02 });
    let record = play(&[Stream { task_time, ..Stream::new(0.5 * CAPACITY, 0.0..12.0, 0.5) }]);
    assert_at_least(record.part(0, Served, 7.5..12.0), 0.99, "after");
}

#[test]
fn a_resize_is_followed_both_ways() {
    let simulation = Simulation::new(pool()).resize_at(4.0, 2).resize_at(8.0, 32);
    let record = simulation.play(&[Stream::new(2.0 * CAPACITY, 0.0..12.0, 0.5)]);
    assert_at_least(record.useful(2, 5.0..8.0), 0.95, "smaller");
    assert_at_least(record.part(0, Served, 8.1..12.0), 1.0, "larger");
}

#[test]
fn callers_that_leave_for_their_own_reasons_cause_no_refusal() {
    for load in [0.5, 0.9] {
        let record =
            play(&[Stream { patience: often_brief(FOR_EVER), ..Stream::new(load * CAPACITY, 0.0..30.0, 0.0) }]);
        assert_eq!(record.part(0, Refused, 0.0..30.0), 0.0, "{load}");
    }
}

#[test]
fn a_patient_burst_is_not_refused_for_the_few_in_it_that_leave() {
    let patience: Draw = Box::new(|random, _| if random.u8(..20) == 0 { random.f64() } else { FOR_EVER });
    for patience in [patience, often_brief(FOR_EVER)] {
        let record = play(&[Stream { patience, ..Stream::new(2.0 * CAPACITY, 0.0..2.0, 0.0) }]);
        assert_eq!(record.part(0, Refused, 0.0..2.0), 0.0);
    }
}

#[test]
fn a_patient_burst_five_seconds_after_an_overload_is_not_refused() {
    for meanwhile in [0.01, 0.5, 0.8] {
        for patience in [0.1, 2.0] {
            let overload = Stream::new(10.0 * CAPACITY, 0.0..5.0, patience);
            let (calm, burst) =
                (Stream::new(meanwhile * CAPACITY, 5.0..10.0, patience), Stream::new(8000.0, 10.0..10.1, FOR_EVER));
            let record = play(&[overload, calm, burst]);
            assert_at_least(record.part(2, Served, 10.0..11.0), 1.0, (meanwhile, patience));
        }
    }
}

#[test]
fn where_nobody_gives_up_each_call_fares_as_without_shedding() {
    let [with, without] = with_and_without(&[Stream::new(3.0 * CAPACITY, 0.0..5.0, FOR_EVER)]);
    assert!(with.0 == without.0);
}

#[test]
fn a_quiet_tenant_is_served_beside_one_that_overloads_the_pool() {
    for (load, patience) in [(2.0, 0.1), (2.0, 0.5), (10.0, 0.1), (10.0, 0.5), (10.0, 2.0)] {
        let loud = Stream::new(load * CAPACITY, 0.0..10.0, patience).in_group(1);
        let record = play(&[loud, Stream::new(0.1 * CAPACITY, 0.0..10.0, patience).in_group(2)]);
        // Until a caller has given up, the pool cannot know better than to fill its queue with the loud tenant's tasks.
        let from = if load > 2.0 { record.first_give_up() + 0.5 } else { 0.0 };
        assert_at_least(record.part(1, Served, from..10.0), 0.99, (load, patience));
        assert_at_least(record.useful(WORKERS, 2.0 * patience + 3.0..10.0), 0.95, (load, patience));
    }
}

#[test]
fn an_overload_by_many_small_tenants_is_shed() {
    for tenants in [10, 300, u32::MAX] {
        let record = play(&[Stream { groups: 0..tenants, ..Stream::new(2.0 * CAPACITY, 0.0..8.0, 0.5) }]);
        assert_at_least(record.useful(WORKERS, 3.0..8.0), 0.9, tenants);
    }
}

#[test]
fn one_busy_key_is_shed_and_the_other_tasks_are_not() {
    let busy = Stream { key: Some(1), ..Stream::new(100.0, 0.0..10.0, 0.5) };
    let record = play(&[busy, Stream::new(0.3 * CAPACITY, 0.0..10.0, 0.5)]);
    assert_at_least(record.part(0, Served, 4.0..10.0), 0.45, "the key");
    assert_at_least(record.part(1, Served, 0.0..10.0), 1.0, "the others");
}

#[test]
fn a_quiet_tenant_is_served_beside_many_loud_ones() {
    for (tenants, patience) in [(12, 0.1), (30, 0.2), (100, 0.5)] {
        let quarter_share = CAPACITY / f64::from(tenants) / 4.0;
        let loud = Stream { groups: 0..tenants, ..Stream::new(3.0 * CAPACITY, 0.0..10.0, patience) };
        let record = play(&[loud, Stream::new(quarter_share, 0.0..10.0, patience).in_group(tenants)]);
        // With so small a share, the last of a few calls that come together cannot be in time.
        assert_at_least(record.part(1, Served, 2.0..10.0), 0.95, (tenants, patience));
    }
}

#[test]
fn callers_that_leave_at_once_beside_long_tasks_cause_no_refusal() {
    let patient = Stream::new(30.0, 0.0..3.0, FOR_EVER).with_tasks_of(0.4);
    let record = play(&[patient, Stream::new(200.0, 0.0..3.0, 0.0001).with_tasks_of(0.4)]);
    assert_eq!(record.part(0, Refused, 0.0..3.0), 0.0);
}

#[test]
fn a_long_overload_is_served_throughout() {
    for (patience, end) in [(0.1, 45.0), (0.5, 100.0)] {
        let record = play(&[Stream::new(1.5 * CAPACITY, 0.0..end, patience)]);
        assert_at_least(record.useful(WORKERS, 5.0 * patience + 1.0..end), 0.98, patience);
    }
}

#[test]
fn callers_that_have_become_patient_are_allowed_to_wait_in_the_end() {
    let patience: Draw = Box::new(|_, now| if now < 2.0 { 0.1 } else { FOR_EVER });
    let record = play(&[Stream { patience, ..Stream::new(1.5 * CAPACITY, 0.0..55.0, 0.0) }]);
    let wait = |call: &Call| call.ran.start - call.made;
    assert_at_least(record.0.iter().map(wait).fold(0.0, f64::max), 0.5, "the longest wait");
}

#[test]
fn tasks_that_outlast_their_callers_by_themselves_cause_no_refusal() {
    let task_time: Draw = Box::new(|random, _| if random.u8(..20) < 3 { 0.25 } else { 0.02 });
    let record =
        Simulation::new(pool().threads(16)).play(&[Stream { task_time, ..Stream::new(235.0, 0.0..30.0, 0.2) }]);
    assert_eq!(record.part(0, Refused, 0.0..30.0), 0.0);
}
