//! Processes that die.

use std::collections::BTreeSet;
use std::io::Write;
use std::thread;
use std::time::Duration;

use threadworks_durable::DeathCause;

use crate::child::{Child, attempts_of, child_log, journal, relayed};
use crate::place::{Place, dead_letters, fill};
use crate::relay::THREADS;
use crate::waiting::until;
use crate::worker::{Chore, POISONED};

on_each_store!(
    twenty_kills_under_load_lose_no_acknowledged_job,
    a_job_that_kills_the_process_is_a_dead_letter_and_its_neighbours_are_not,
    a_poison_job_does_not_stall_the_queue_behind_a_long_job,
    poison_jobs_that_hang_hold_up_neither_other_jobs_nor_each_other_and_are_logged,
);

const LEASE: Duration = Duration::from_millis(500);

fn twenty_kills_under_load_lose_no_acknowledged_job(place: &Place) {
    const KILLS: usize = 20;
    let store = place.open();
    let mut random = fastrand::Rng::with_seed(20);
    let (mut acknowledged, mut claimed_at_kills) = (BTreeSet::new(), 0);
    for round in 0..KILLS {
        let delivered_before = relayed(place).len();
        let mut relay = Child::relay(place, "1s");
        let mut input = relay.input();
        let feeder = thread::spawn(move || {
            for line in 0..500 {
                if input.write_all(format!("{round}-{line}\n").as_bytes()).is_err() {
                    break;
                }
                thread::sleep(Duration::from_micros(100));
            }
            // Kept open, so that the relay cannot finish before it is killed.
            input
        });
        relay.echoed.reach(1);
        until("the relay delivers", || relayed(place).len() > delivered_before);
        thread::sleep(Duration::from_micros(random.u64(..60_000)));
        relay.kill();
        feeder.join().unwrap();
        acknowledged.extend(relay.echoed.all());
        claimed_at_kills += store.stats().unwrap().running as usize;
    }
    assert!(Child::relay(place, "1s").finish().success());

    let lines = relayed(place);
    let delivered: BTreeSet<String> = lines.iter().cloned().collect();
    let duplicates = lines.len() - delivered.len();
    println!("{} acknowledged, {} delivered, {duplicates} duplicates", acknowledged.len(), delivered.len());
    assert_eq!(acknowledged.difference(&delivered).collect::<Vec<_>>(), Vec::<&String>::new());
    assert!(claimed_at_kills > 0, "no kill met a job in flight");
    assert!(duplicates <= claimed_at_kills.min(KILLS * THREADS), "{duplicates} of {claimed_at_kills} in flight");
    assert_eq!(store.stats().unwrap().backlog, 0);
}

fn a_job_that_kills_the_process_is_a_dead_letter_and_its_neighbours_are_not(place: &Place) {
    let store = place.open();
    let poison = Chore::Poison { among: 4 };
    fill(&store, [Chore::Bystander(0), poison.clone(), Chore::Bystander(1), Chore::Bystander(2)]);
    fill(&store, (0..10).map(Chore::Quick));

    let exits: Vec<_> = (0..4).map(|_| Child::worker(place, LEASE, 3).finish().code()).collect();
    assert_eq!(exits, [POISONED, POISONED, POISONED, 0].map(Some));

    let [letter] = &dead_letters(&store)[..] else { panic!("{:?}", dead_letters(&store)) };
    assert_eq!((letter.cause, letter.attempts), (DeathCause::Crashed, 3));
    assert_eq!(serde_json::from_str::<Chore>(&letter.payload).unwrap(), poison);
    let runs = journal(place);
    assert_eq!(attempts_of(place, &poison), [1, 2, 3]);
    assert_eq!(runs.iter().map(|run| &run.chore).collect::<BTreeSet<_>>().len(), 14);
    assert_eq!(store.stats().unwrap().backlog, 0);
}

fn a_poison_job_does_not_stall_the_queue_behind_a_long_job(place: &Place) {
    let store = place.open();
    let (poison, long) = (Chore::Await(place.file("poison")), Chore::Await(place.file("long")));
    let runs_of = |chore: &Chore| attempts_of(place, chore).len();
    // A lease that a busy machine will not make the live workers miss.
    let worker = || Child::worker(place, 4 * LEASE, 1);
    fill(&store, [poison.clone()]);
    let mut doomed = worker();
    until("the first job runs", || runs_of(&poison) == 1);
    // With its other threads taken, the next job must go to the survivor.
    fill(&store, (0..3).map(|_| Chore::Await(place.file("poison"))));
    until("the doomed worker is full", || runs_of(&poison) == 4);
    let mut survivor = worker();
    fill(&store, [long.clone()]);
    until("the long job runs", || runs_of(&long) == 1);

    doomed.kill();
    until("the survivor has found the poison jobs", || child_log(place).contains("suspected poison jobs"));
    // This job starts only after the hold in which a poison job could have started.
    fill(&store, [Chore::Quick(0)]);
    until("a new job runs", || runs_of(&Chore::Quick(0)) == 1);
    assert_eq!(runs_of(&poison), 4, "a poison job ran beside the long job");

    std::fs::write(place.file("poison"), "").unwrap();
    std::fs::write(place.file("long"), "").unwrap();
    assert!(survivor.finish().success());
    assert_eq!((runs_of(&poison), runs_of(&long), dead_letters(&store).len()), (8, 1, 0));
}

fn poison_jobs_that_hang_hold_up_neither_other_jobs_nor_each_other_and_are_logged(place: &Place) {
    let (store, hung) = (place.open(), Chore::Await(place.file("never")));
    let worker = || Child::worker(place, 2 * LEASE, 10);
    fill(&store, [hung.clone(), hung.clone()]);
    for round in 1..=2 {
        let mut doomed = worker();
        until("both jobs hang", || attempts_of(place, &hung).len() == 2 * round);
        doomed.kill();
    }
    let _survivor = worker();
    until("a poison job runs", || attempts_of(place, &hung).len() >= 5);
    fill(&store, [Chore::Quick(0)]);
    until("another job runs", || attempts_of(place, &Chore::Quick(0)) == [1]);
    until("the other poison job runs", || attempts_of(place, &hung) == [1, 1, 2, 2, 3, 3]);
    let log = child_log(place);
    assert!(log.contains("suspected poison jobs") && log.contains("other jobs now start beside it"), "{log}");
    assert!(!log.contains("job;"), "a span was written to the log: {log}");
}
