//! Three replicas that fail at random and are killed, over a server that crashes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};
use std::{process, thread};

use serde::{Deserialize, Serialize};
use threadworks_durable::{Producer, Queue, RetryAfter, Store};

use crate::child::{Child, whole_lines};
use crate::place::{Place, dead_letters, threads};
use crate::waiting::{DEADLINE, HOUR, until};

on_each_store!(kills_failures_and_a_restart_lose_no_job_keep_each_key_in_order_and_add_each_tick_once);

const KILLS: usize = 20;
const KEYS: u32 = 40;
/// Long enough that a busy machine does not make a live consumer miss it.
const LEASE: Duration = Duration::from_secs(3);
/// Its first run lasts until its process is killed. Jobs are short, so kills at random times may all miss them.
const HANGING_JOB: Job = Job::Step { key: 0, number: 0 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Job {
    Step {
        key: u32,
        number: u32,
    },
    Loose(u32),
    /// The second in which it was made.
    Tick(u64),
}

/// A line of the journal, which all processes append to.
#[derive(Debug, Serialize, Deserialize)]
enum Event {
    Began { job: Job, id: String, process: u32 },
    Ended { job: Job, succeeded: bool },
    Killing { process: u32 },
}

#[derive(Serialize, Deserialize)]
pub struct Replica {
    store: String,
    journal: PathBuf,
    seed: u64,
}

fn note(mut journal: &File, event: &Event) {
    journal.write_all(format!("{}\n", serde_json::to_string(event).unwrap()).as_bytes()).unwrap();
}

fn this_second() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

impl Replica {
    /// Runs until its input ends.
    pub fn run(self) -> anyhow::Result<()> {
        let journal = File::options().append(true).open(&self.journal)?;
        let (pool, store) = (threads(4), Store::options().lease(LEASE).open(&self.store)?);
        let random = parking_lot::Mutex::new(fastrand::Rng::with_seed(self.seed));
        let queue = Queue::builder(&store)
            .max_attempts(1000)
            .backoff(Duration::from_millis(2), Duration::from_millis(20))
            .claim_ahead(if self.seed.is_multiple_of(2) { 8 } else { 0 })
            .recurring("each second", "* * * * * *", "UTC", || Job::Tick(this_second()))
            .start(&pool, move |job, delivery| {
                note(&journal, &Event::Began { job, id: delivery.id().to_string(), process: process::id() });
                if job == HANGING_JOB && delivery.attempt() == 1 {
                    thread::sleep(HOUR);
                }
                let luck = random.lock().u64(..20);
                thread::sleep(Duration::from_millis(luck));
                note(&journal, &Event::Ended { job, succeeded: luck >= 4 });
                match luck {
                    0 => Err(RetryAfter::new(Duration::from_millis(5)).into()),
                    1..4 => Err("bad luck".into()),
                    _ => Ok(()),
                }
            })?;
        println!("consuming");
        std::io::stdin().lines().count();
        Ok(queue.shutdown()?)
    }
}

/// Adds jobs until it is stopped, and returns them. Each is sent until it is acknowledged, with a unique key.
fn produce(store: &Store, stop: &AtomicBool) -> BTreeSet<Job> {
    let (producer, mut acknowledged) = (Producer::new(store), BTreeSet::new());
    for number in (0..4000).take_while(|_| !stop.load(SeqCst)) {
        let key = number % (KEYS + 5);
        let job = if key < KEYS { Job::Step { key, number } } else { Job::Loose(number) };
        until("the job is acknowledged", || {
            let request = producer.job(job).unique(number.to_string(), 10 * DEADLINE);
            if key < KEYS { request.key(key.to_string()) } else { request }.enqueue().is_ok()
        });
        acknowledged.insert(job);
        thread::sleep(Duration::from_millis(5));
    }
    acknowledged
}

fn kills_failures_and_a_restart_lose_no_job_keep_each_key_in_order_and_add_each_tick_once(place: &Place) {
    let (store, stop, mut random) = (place.open(), AtomicBool::new(false), fastrand::Rng::with_seed(16));
    let journal = File::options().append(true).create(true).open(place.file("journal")).unwrap();
    let events = || -> Vec<Event> {
        whole_lines(place.file("journal")).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let start = |seed| {
        let replica = Child::replica(Replica { store: place.location.clone(), journal: place.file("journal"), seed });
        replica.echoed.reach(1);
        replica
    };
    let mut replicas = [0, 1, 2].map(start);
    let acknowledged = thread::scope(|scope| {
        let producer = scope.spawn(|| produce(&store, &stop));
        let hanging_replica = || replicas.iter().position(|replica| has_begun(&events(), HANGING_JOB, replica));
        until("a job hangs", || hanging_replica().is_some());
        let mut first_victim = hanging_replica();
        for kill in 0..KILLS {
            thread::sleep(Duration::from_millis(random.u64(100..500)));
            let victim = &mut replicas[first_victim.take().unwrap_or_else(|| random.usize(..3))];
            note(&journal, &Event::Killing { process: victim.id() });
            victim.kill();
            *victim = start(3 + kill as u64);
            if kill == KILLS / 2
                && let Some(server) = place.server()
            {
                server.kill();
                server.revive();
            }
        }
        stop.store(true, SeqCst);
        producer.join().unwrap()
    });
    until("no job is left", || store.stats().is_ok_and(|stats| stats.backlog == 0));
    let calm_from = this_second();
    let has_later_tick = |event: &Event| matches!(event, Event::Began { job: Job::Tick(at), .. } if *at > calm_from);
    until("ticks go on", || events().iter().any(has_later_tick));
    assert!(replicas.iter_mut().all(|replica| replica.finish().success()));

    let events = events();
    // A job that was running at five kills in a row is a dead letter, which is no loss.
    let dead: BTreeSet<Job> =
        dead_letters(&store).iter().map(|it| serde_json::from_str(&it.payload).unwrap()).collect();
    let cut_short = check_keys(&events, &dead);
    let ticks = check_ticks(&events);
    let mut ended = dead;
    ended.extend(events.iter().filter_map(|event| match event {
        Event::Ended { job, succeeded: true } => Some(*job),
        _ => None,
    }));
    println!("{} jobs, {ticks} ticks, {cut_short} runs with a key cut short by a kill", acknowledged.len());
    assert_eq!(acknowledged.difference(&ended).collect::<Vec<_>>(), Vec::<&Job>::new());
    assert!(cut_short > 0, "no kill met a job in flight");
}

fn has_begun(events: &[Event], wanted: Job, replica: &Child) -> bool {
    let id = replica.id();
    events.iter().any(|event| matches!(event, Event::Began { job, process, .. } if *job == wanted && *process == id))
}

/// Returns how many runs a kill cut short.
fn check_keys(events: &[Event], dead: &BTreeSet<Job>) -> usize {
    let (mut running, mut latest) = (BTreeMap::new(), BTreeMap::new());
    let (mut killed, mut succeeded, mut cut_short) = (BTreeSet::new(), dead.clone(), 0);
    for event in events {
        match *event {
            Event::Killing { process } => drop(killed.insert(process)),
            Event::Began { job: Job::Step { key, number }, process, .. } => {
                if let Some(other) = running.insert(key, process) {
                    assert!(killed.contains(&other), "{event:?} overlaps a run in process {other}");
                    cut_short += 1;
                }
                assert!(latest.insert(key, number).is_none_or(|last| last <= number), "{event:?} is out of order");
                let before = number.checked_sub(KEYS + 5).map(|number| Job::Step { key, number });
                assert!(
                    before.is_none_or(|job| succeeded.contains(&job)),
                    "{event:?} began before {before:?} was done"
                );
            }
            Event::Ended { job: job @ Job::Step { key, .. }, succeeded: is_done } => {
                running.remove(&key);
                succeeded.extend(is_done.then_some(job));
            }
            _ => {}
        }
    }
    cut_short
}

/// Returns how many ticks there were. A job may be made a little after its tick, so no more jobs may have been made
/// from one second to another than there are ticks in that time and just before it.
fn check_ticks(events: &[Event]) -> usize {
    let jobs: BTreeSet<(u64, &str)> = events
        .iter()
        .filter_map(|event| match event {
            Event::Began { job: Job::Tick(second), id, .. } => Some((*second, id.as_str())),
            _ => None,
        })
        .collect();
    let seconds: Vec<u64> = jobs.iter().map(|(second, _)| *second).collect();
    for (index, first) in seconds.iter().enumerate() {
        for (further, last) in (0..).zip(&seconds[index..]) {
            assert!(further <= last - first + 1, "a tick was added twice: {seconds:?}");
        }
    }
    assert!(seconds.len() >= 3, "{seconds:?}");
    seconds.len()
}
