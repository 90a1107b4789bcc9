//! Processes that are told to stop, and releases that overlap.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use serde::{Deserialize, Serialize};
use threadworks_durable::{DeathCause, Mode, Producer, Queue};

use crate::child::{Child, attempts_of, child_log, journal};
use crate::place::{Place, builder, dead_letters, drain, fill, first_attempts, gated, threads};
use crate::waiting::{DEADLINE, Seen, until};
use crate::worker::{Chore, Worker};

on_each_store!(
    a_job_that_outlasts_six_shutdowns_counts_no_crash_and_holds_nothing_up,
    a_kill_during_a_shutdown_is_no_crash,
    a_shutdown_with_a_timeout_asks_handlers_to_cancel_and_returns_their_jobs,
    a_job_in_memory_that_outlasts_a_shutdown_is_stored,
    jobs_of_a_new_release_wait_for_it_with_no_attempt_counted,
    a_job_that_nobody_decodes_is_a_dead_letter_after_the_grace_however_old_it_was,
    twenty_deploys_under_load_lose_fail_and_stall_nothing,
);

/// Long enough that a busy machine does not make a live consumer miss it.
const LEASE: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_millis(200);

/// With one attempt allowed, one crash would make it a poison job, and two a dead letter.
fn service(place: &Place, timeout: Duration) -> Worker {
    Worker::new(place, LEASE, 1).until_signal(timeout)
}

fn a_job_that_outlasts_six_shutdowns_counts_no_crash_and_holds_nothing_up(place: &Place) {
    let (store, long) = (place.open(), Chore::Await(place.file("release")));
    fill(&store, [long.clone()]);
    for round in 1..=7 {
        let mut child = Child::start(service(place, TIMEOUT));
        until("the long job runs", || attempts_of(place, &long).len() == round as usize);
        fill(&store, [Chore::Quick(round)]);
        until("another job runs beside it", || !attempts_of(place, &Chore::Quick(round)).is_empty());
        if round == 7 {
            fs::write(place.file("release"), "").unwrap();
            until("no job is left", || store.stats().unwrap().backlog == 0);
        }
        child.terminate();
    }
    assert_eq!(attempts_of(place, &long), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(dead_letters(&store), []);
    assert!(!child_log(place).contains("poison"), "{}", child_log(place));
}

fn a_kill_during_a_shutdown_is_no_crash(place: &Place) {
    let (store, long) = (place.open(), Chore::Await(place.file("release")));
    fill(&store, [long.clone()]);
    for round in 1..=2 {
        let mut child = Child::start(service(place, Duration::MAX));
        until("the long job runs", || attempts_of(place, &long).len() == round);
        child.signal("TERM");
        until("the store has heard of the shutdown", || place.has_job_of_leaving_consumer());
        child.kill();
    }
    fs::write(place.file("release"), "").unwrap();
    assert!(Child::worker(place, LEASE, 1).finish().success());
    assert_eq!((attempts_of(place, &long), dead_letters(&store)), (vec![1, 2, 3], vec![]));
}

fn a_shutdown_with_a_timeout_asks_handlers_to_cancel_and_returns_their_jobs(place: &Place) {
    let (store, pool, seen) = (place.open(), threads(2), Seen::new());
    let other_work = pool.submit(|| threadworks::sleep(DEADLINE)).unwrap();
    let noted = seen.clone();
    let queue = builder(&store).start(&pool, move |job, _| {
        noted.push(job);
        Ok(threadworks::sleep(2 * DEADLINE)?)
    });
    fill(&store, 0..2);
    seen.reach(1);
    // On a busy machine the handler may still be on its way out.
    let _ = queue.unwrap().shutdown_timeout(TIMEOUT);
    until("the job is back", || store.stats().unwrap().running == 0);

    assert_eq!((drain(&store), store.outcomes().failed), (vec![(0, 2), (1, 1)], 0));
    assert!(!other_work.is_finished(), "the pool's other work was cancelled too");
    other_work.cancel();
}

fn a_job_in_memory_that_outlasts_a_shutdown_is_stored(place: &Place) {
    let (store, pool) = (place.open(), threads(1));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Spill);
    queue.enqueue(0).unwrap();
    seen.reach(1);
    assert_eq!(store.stats().unwrap().backlog, 0);
    assert_eq!(queue.shutdown_timeout(Duration::ZERO).unwrap_err().still_running(), 1);
    let runs = drain(&store);
    gate.open();
    assert_eq!(runs, [(0, 2)]);
}

fn jobs_of_a_new_release_wait_for_it_with_no_attempt_counted(place: &Place) {
    #[derive(Serialize, Deserialize)]
    enum Old {
        Mail,
    }
    #[derive(Serialize, Deserialize)]
    enum New {
        Mail,
        Text(u32),
    }
    let (store, pool, seen) = (place.open(), threads(1), Seen::new());
    fill(&store, (0..20).map(New::Text).chain([New::Mail]));
    let old = Queue::builder(&store).max_attempts(1).start(&pool, |Old::Mail, _| Ok(())).unwrap();
    until("the old release has run the job that it knows", || store.outcomes().succeeded == 1);
    old.shutdown().unwrap();

    let noted = seen.clone();
    let new = Queue::builder(&store).max_attempts(1).start(&pool, move |job, delivery| {
        if let New::Text(number) = job {
            noted.push((number, delivery.attempt()));
        }
        Ok(())
    });
    assert!(new.unwrap().wait_empty(DEADLINE));
    assert_eq!((seen.sorted(), dead_letters(&store)), (first_attempts(0..20), vec![]));
}

fn a_job_that_nobody_decodes_is_a_dead_letter_after_the_grace_however_old_it_was(place: &Place) {
    let (store, pool, grace) = (place.open(), threads(1), Duration::from_millis(1500));
    fill(&store, ["an older shape".to_owned()]);
    // The job is older than the grace before any consumer sees it.
    thread::sleep(grace);
    let first_seen = SystemTime::now() - Duration::from_millis(1);
    // Each consumer is too short-lived to count the grace by itself.
    until("the job is a dead letter", || {
        let queue = builder(&store).undecodable_grace(grace).start(&pool, |_, _| Ok(())).unwrap();
        queue.wait_empty(grace / 5)
    });
    let [letter] = &dead_letters(&store)[..] else { panic!("not one dead letter") };
    assert_eq!((letter.cause, letter.attempts, &*letter.payload), (DeathCause::Undecodable, 0, "\"an older shape\""));
    assert!(letter.error.contains("expected u32") && letter.died_at >= first_seen + grace, "{letter:?}");
}

fn twenty_deploys_under_load_lose_fail_and_stall_nothing(place: &Place) {
    const DEPLOYS: u32 = 20;
    let (store, newest_release) = (place.open(), AtomicU32::new(0));
    let start = |release| {
        let child = Child::start(service(place, TIMEOUT).of_release(release));
        child.echoed.reach(1);
        child
    };
    let has_run = |chore: &Chore| !attempts_of(place, chore).is_empty();

    let deploy_all = || {
        let (mut running, mut added) = (start(0), Vec::new());
        for release in 1..=DEPLOYS {
            // The new release's jobs arrive before its consumer does, while the old one is busy with slow ones.
            newest_release.store(release, SeqCst);
            let (file, new_job) =
                (place.file(&format!("deploy-{release}")), Chore::NewIn { release, number: u32::MAX });
            let slow = [Chore::Await(file.clone()), Chore::AwaitOrCancel(file.clone())];
            added.extend([new_job].into_iter().chain(slow.clone()));
            fill(&store, added[added.len() - 3..].iter().cloned());
            until("the old release runs the slow jobs", || slow.iter().all(has_run));

            let mut old = std::mem::replace(&mut running, start(release));
            old.terminate();
            assert_ne!(old.echoed.all()[1], "0 left running");
            fs::write(file, "").unwrap();
        }
        (running, added)
    };
    let (mut last, mut acknowledged) = thread::scope(|scope| {
        let (deploys, producer, mut load) = (scope.spawn(deploy_all), Producer::new(&store), Vec::new());
        for number in (0..).take_while(|_| !deploys.is_finished()) {
            for chore in [Chore::Quick(number), Chore::NewIn { release: newest_release.load(SeqCst), number }] {
                producer.enqueue(chore.clone()).unwrap();
                load.push(chore);
            }
            thread::sleep(Duration::from_millis(10));
        }
        let (last, added) = deploys.join().unwrap();
        (last, [added, load].concat())
    });
    until("no job is left", || store.stats().unwrap().backlog == 0);
    last.terminate();

    let runs = journal(place);
    println!("{} jobs acknowledged, {} runs", acknowledged.len(), runs.len());
    let ran: BTreeSet<&Chore> = runs.iter().map(|run| &run.chore).collect();
    acknowledged.retain(|chore| !ran.contains(chore));
    assert_eq!((acknowledged, dead_letters(&store)), (vec![], vec![]));
    let slow_reruns = runs.iter().filter(|run| matches!(run.chore, Chore::Await(_)) && run.attempt == 2);
    assert_eq!(slow_reruns.count(), DEPLOYS as usize);
    let log = child_log(place);
    assert!(log.contains("left for another release") && !log.contains("poison"), "{log}");
}
