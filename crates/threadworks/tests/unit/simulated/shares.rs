//! Groups that have tasks waiting get equal shares of the workers' time.

use std::ops::Range;

use super::load::{FOR_EVER, Record, Stream, exponential};
use super::simulation::Simulation;
use crate::ThreadPool;

fn play(workers: usize, streams: &[Stream]) -> Record {
    Simulation::new(ThreadPool::builder().threads(workers).unbounded_queue()).play(streams)
}

/// Enough tasks of this length to keep all the workers busy.
fn flood(workers: usize, task_time: f64, during: Range<f64>) -> Stream {
    Stream::new(1.2 * workers as f64 / task_time, during, FOR_EVER).with_tasks_of(task_time)
}

#[track_caller]
fn assert_near(share: f64, expected: f64, case: impl std::fmt::Debug) {
    assert!((share - expected).abs() <= 0.05, "{case:?}: a share of {share:.2}, not {expected:.2}");
}

#[test]
fn groups_whose_tasks_differ_a_hundredfold_get_half_the_time_each() {
    for workers in [1, 2, 3, 8] {
        let record =
            play(workers, &[flood(workers, 0.002, 0.0..5.0).in_group(1), flood(workers, 0.2, 0.0..5.0).in_group(2)]);
        assert_near(record.share_of_time(0, 1.0..5.0), 0.5, workers);
    }
}

#[test]
fn the_tasks_without_a_group_are_one_more_party() {
    for ungrouped in [0.004, 0.2] {
        let [short, long] = [(1, 0.004), (2, 0.2)].map(|(group, time)| flood(4, time, 0.0..6.0).in_group(group));
        let record = play(4, &[short, long, flood(4, ungrouped, 0.0..6.0)]);
        (0..3).for_each(|party| assert_near(record.share_of_time(party, 1.0..6.0), 1.0 / 3.0, (ungrouped, party)));
    }
}

#[test]
fn tasks_of_uneven_length_are_charged_what_they_take() {
    let uneven = Stream { task_time: Box::new(|random, _| exponential(random, 0.1)), ..flood(4, 0.1, 0.0..10.0) };
    let record = play(4, &[uneven.in_group(1), flood(4, 0.01, 0.0..10.0).in_group(2)]);
    assert_near(record.share_of_time(0, 1.0..10.0), 0.5, "uneven");
}

#[test]
fn idle_time_earns_no_credit() {
    let record = play(4, &[flood(4, 0.02, 0.0..12.0).in_group(1), flood(4, 0.02, 10.0..12.0).in_group(2)]);
    assert_near(record.share_of_time(1, 10.1..11.1), 0.5, "the latecomer");
}

#[test]
fn a_stream_of_new_groups_does_not_starve_an_old_one() {
    let newcomers = Stream { groups: 2..u32::MAX, ..Stream::new(150.0, 0.0..10.0, FOR_EVER) };
    let record = play(4, &[flood(4, 0.02, 0.0..10.0).in_group(1), newcomers]);
    assert_near(record.share_of_time(0, 1.0..10.0), 0.25, "what the newcomers leave");
}
