//! Consumers of a server, which cannot see whether the others live.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use threadworks_durable::{ErrorKind, Mode, Store};

use crate::child::{Child, journal};
use crate::place::{Place, fill, first_attempts, gated, threads};
use crate::waiting::{DEADLINE, until};
use crate::worker::Chore;
use threadworks_test_servers::PASSWORD;

on_each_server!(
    three_consumers_lose_nothing_to_a_kill_and_a_restart_of_the_server,
    a_handler_that_outlasts_its_lease_and_an_outage_runs_once,
    a_short_lease_does_not_take_from_a_consumer_with_a_long_one,
    an_unreachable_server_hands_the_job_back_and_work_resumes_with_it,
);

/// Long enough that a busy machine does not make a live consumer miss it.
const LEASE: Duration = Duration::from_secs(2);

fn three_consumers_lose_nothing_to_a_kill_and_a_restart_of_the_server(place: &Place) {
    let (store, long) = (place.open(), Chore::Await(place.file("release")));
    let runs_of_long = || journal(place).into_iter().filter(|run| run.chore == long).collect::<Vec<_>>();
    fill(&store, [long.clone()]);
    let mut workers = [(); 3].map(|()| Child::worker(place, LEASE, 10));
    workers.iter().for_each(|worker| worker.echoed.reach(1));
    until("the long job runs", || runs_of_long().len() == 1);
    let mut jobs = 0;
    let mut add = |count: u32| {
        fill(&store, (jobs..jobs + count).map(Chore::Quick));
        jobs += count;
    };
    until("all three have run a job", || {
        add(50);
        thread::sleep(Duration::from_millis(20));
        journal(place).iter().map(|run| run.process).collect::<BTreeSet<_>>().len() == 3
    });

    add(600);
    let holder = runs_of_long()[0].process;
    workers.iter_mut().find(|worker| worker.id() == holder).unwrap().kill();
    add(600);
    place.server().unwrap().kill();
    place.server().unwrap().revive();
    add(100);
    until("the long job is taken over", || runs_of_long().len() == 2);
    std::fs::write(place.file("release"), "").unwrap();
    assert!(workers.iter_mut().filter(|worker| worker.id() != holder).all(|worker| worker.finish().success()));

    let runs = journal(place);
    let distinct = runs.iter().map(|run| &run.chore).collect::<BTreeSet<_>>().len();
    println!("{distinct} jobs, {} duplicates", runs.len() - distinct);
    assert_eq!(distinct, jobs as usize + 1);
    assert!(runs.len() - distinct <= 4, "more ran twice than the killed process had threads");
    assert_eq!(runs_of_long()[1].attempt, 2);
    assert_eq!(store.stats().unwrap(), Default::default());
}

fn a_handler_that_outlasts_its_lease_and_an_outage_runs_once(place: &Place) {
    fill(&place.open(), [Chore::Await(place.file("release"))]);
    let mut workers = [(); 2].map(|()| Child::worker(place, LEASE, 10));
    workers.iter().for_each(|worker| worker.echoed.reach(1));
    until("the job runs", || journal(place).len() == 1);
    // A lease that is not renewed runs out within this time, and the other worker takes the job over.
    let time_for_a_takeover = LEASE * 3 / 2;
    thread::sleep(time_for_a_takeover);
    place.server().unwrap().kill();
    // The outage outlasts the lease.
    thread::sleep(LEASE * 5 / 4);
    place.server().unwrap().revive();
    thread::sleep(time_for_a_takeover);

    std::fs::write(place.file("release"), "").unwrap();
    assert!(workers.iter_mut().all(|worker| worker.finish().success()));
    assert_eq!(journal(place).len(), 1);
}

fn a_short_lease_does_not_take_from_a_consumer_with_a_long_one(place: &Place) {
    let pool = threads(2);
    let (patient, seen, gate) = gated(&place.open(), &pool, Mode::Durable);
    patient.enqueue(0).unwrap();
    seen.reach(1);
    let store = Store::options().lease(Duration::from_millis(100)).open(&place.location).unwrap();
    let (_hasty, taken, open) = gated(&store, &pool, Mode::Durable);
    open.open();
    // The long lease is renewed once a second, so this covers a whole gap between two renewals.
    thread::sleep(Duration::from_millis(1200));
    gate.open();
    assert!(patient.wait_empty(DEADLINE));
    assert_eq!(taken.all(), []);
}

fn an_unreachable_server_hands_the_job_back_and_work_resumes_with_it(place: &Place) {
    let pool = threads(1);
    let (queue, seen, gate) = gated(&place.open(), &pool, Mode::Durable);
    fill(queue.store(), 0..2);
    seen.reach(1);
    place.server().unwrap().kill();
    gate.open();

    let refusal = queue.enqueue(2).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unavailable);
    assert!(refusal.to_string().contains(&format!("cannot reach {}", queue.store())), "{refusal}");
    let (on_read, on_open) = (queue.store().stats().unwrap_err(), Store::open(&place.location).unwrap_err());
    assert!(!format!("{refusal:?} {on_read:?} {on_open:?} {queue:?} {}", queue.store()).contains(PASSWORD));

    place.server().unwrap().revive();
    queue.enqueue(refusal.into_job()).unwrap();
    assert!(queue.wait_empty(DEADLINE));
    assert_eq!(seen.all(), first_attempts(0..3));
}
