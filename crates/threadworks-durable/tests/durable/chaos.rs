//! Replicas behind a network that delays, throttles, stalls and cuts, while others lock the store and keep transactions
//! open. Every setting is the default.
//!
//! `THREADWORKS_CHAOS_SEED` and `THREADWORKS_CHAOS_SECONDS` choose another run. The seed fixes the plan of each thread,
//! but not how they interleave.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use threadworks_durable::{Queue, Store};
use threadworks_test_servers::{Conditions, Fault, Proxy};

use crate::place::{Kind, Place, dead_letters, threads};
use crate::slow_store::{LONGEST_CALL, LONGEST_ENQUEUE};
use crate::waiting::{DEADLINE, Seen, until};

on_each_server!(a_bad_network_and_rude_neighbours_only_delay_jobs);

const REPLICAS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Job {
    /// Each source adds its steps in order, under a key of its own.
    Step { source: u32, number: u32 },
    /// Transactions race to add it under one unique key.
    Shared(u32),
}

#[derive(Clone, Copy)]
struct Plan {
    seed: u64,
    ends: Instant,
}

impl Plan {
    fn from_environment() -> Self {
        let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
        let ends = Instant::now() + Duration::from_secs(number("THREADWORKS_CHAOS_SECONDS", 25));
        Self { seed: number("THREADWORKS_CHAOS_SEED", 1), ends }
    }

    /// Repeats a thread's step, with pauses of up to `pause` milliseconds.
    fn repeat(self, thread_number: u32, pause: u64, mut step: impl FnMut(&mut Rng, u32)) {
        let mut random = Rng::with_seed(self.seed * 1000 + u64::from(thread_number));
        for number in (0..).take_while(|_| Instant::now() < self.ends) {
            step(&mut random, number);
            nap(&mut random, pause);
        }
    }
}

fn nap(random: &mut Rng, most_millis: u64) {
    thread::sleep(Duration::from_millis(random.u64(..=most_millis)));
}

/// What the threads have seen.
#[derive(Default)]
struct Books {
    promised: Mutex<BTreeSet<Job>>,
    slowest_call: Mutex<Duration>,
    slowest_enqueue: Mutex<Duration>,
    stalls: AtomicI64,
    most_connections: AtomicI64,
}

fn timed<T>(slowest: &Mutex<Duration>, call: impl FnOnce() -> T) -> T {
    let (began, result) = (Instant::now(), call());
    let mut slowest = slowest.lock();
    *slowest = began.elapsed().max(*slowest);
    result
}

fn start_replica(store: &Store, pool: &threadworks::ThreadPool, events: &Seen<Job>) -> Queue<Job> {
    let events = events.clone();
    let queue = Queue::builder(store).start(pool, move |job, delivery| {
        assert_eq!(delivery.attempt(), 1, "{job:?}");
        // Twice, so that runs of one key that overlap show.
        events.push(job);
        thread::sleep(Duration::from_millis(2));
        events.push(job);
        Ok(())
    });
    queue.unwrap()
}

/// Each job is sent until it is acknowledged, with a unique key.
fn produce(plan: Plan, source: u32, queue: &Queue<Job>, books: &Books) {
    plan.repeat(source, 20, |_, number| {
        let job = Job::Step { source, number };
        let add = || queue.job(job).key(source.to_string()).unique(format!("{job:?}"), 10 * DEADLINE).enqueue();
        until("the job is acknowledged", || timed(&books.slowest_enqueue, add).is_ok());
        books.promised.lock().insert(job);
        let _ = timed(&books.slowest_call, || queue.store().stats());
    });
}

fn disturb_network(plan: Plan, number: u32, proxy: &Proxy, books: &Books) {
    plan.repeat(number, 1500, |random, _| {
        let calm = Conditions::default();
        match random.u8(..6) {
            0 => proxy.set(Conditions { delay: Duration::from_millis(random.u64(..400)), ..calm }),
            1 => proxy.set(Conditions { bytes_per_second: Some(random.u32(5000..50_000)), ..calm }),
            2 => proxy.set(Conditions { is_black_hole: true, ..calm }),
            3 => proxy.break_connections(|| {
                let stalls = random.u8(..3) == 0;
                books.stalls.fetch_add(stalls.into(), SeqCst);
                stalls.then_some(Fault::Stall)
            }),
            _ => proxy.break_connections(|| random.bool().then_some(Fault::Cut)),
        }
        nap(random, 1500);
        proxy.set(calm);
    });
}

fn a_bad_network_and_rude_neighbours_only_delay_jobs(place: &Place) {
    let (store, events, books) = (place.open(), Seen::new(), Books::default());
    let replicas = [(); REPLICAS].map(|()| {
        let ((proxy, url), pool) = (place.proxy(), threads(4));
        (start_replica(&Store::open(url).unwrap(), &pool, &events), pool, proxy)
    });
    let plan = Plan::from_environment();
    thread::scope(|scope| {
        for (number, (queue, _, proxy)) in (0..).zip(&replicas) {
            let books = &books;
            scope.spawn(move || produce(plan, number, queue, books));
            scope.spawn(move || disturb_network(plan, 10 + number, proxy, books));
        }
        match &place.kind {
            #[cfg(feature = "postgres")]
            Kind::Postgres(_) => postgres_neighbours::run(plan, place, &books),
            #[cfg(feature = "redis")]
            Kind::Redis(server) => plan.repeat(20, 2000, |random, _| {
                let clients: String = server.run(&["CLIENT", "LIST"]);
                books.most_connections.fetch_max(clients.lines().count() as i64, SeqCst);
                server.run::<()>(&["CLIENT", "PAUSE", &random.u32(1..1000).to_string(), "WRITE"]);
            }),
            Kind::Sqlite => unreachable!("it has no network"),
        }
    });
    until("no job is left", || store.stats().unwrap().backlog == 0);
    assert_eq!((store.stats().unwrap(), dead_letters(&store)), Default::default());
    audit(place, &events.all(), &books);
}

fn audit(place: &Place, events: &[Job], books: &Books) {
    let (promised, call, enqueue) = (books.promised.lock(), *books.slowest_call.lock(), *books.slowest_enqueue.lock());
    let (connections, stalls) = (books.most_connections.load(SeqCst), books.stalls.load(SeqCst));
    println!(
        "{} jobs, {stalls} stalls, at most {connections} connections; \
         the slowest call took {call:.1?}, and enqueue {enqueue:.1?}",
        promised.len()
    );
    let mut ran = events.to_vec();
    ran.sort();
    assert!(
        ran.into_iter().eq(promised.iter().flat_map(|job| [*job; 2])),
        "a job was lost, repeated or never promised"
    );
    let mut last_steps = BTreeMap::new();
    for job in events {
        if let Job::Step { source, number } = *job {
            assert!(last_steps.insert(source, number) <= Some(number), "{job:?} ran out of order, or beside the next");
        }
    }
    assert!(call < LONGEST_CALL && enqueue < LONGEST_ENQUEUE);
    // The test has two of its own. Redis cannot be told to close a connection, so each that has stalled stays.
    let allowed = match place.kind {
        #[cfg(feature = "postgres")]
        Kind::Postgres(_) => REPLICAS as i64 * crate::postgres_guest::CONNECTIONS,
        _ => REPLICAS as i64 * 3 + stalls,
    };
    assert!(connections <= allowed + 2);
}

#[cfg(feature = "postgres")]
mod postgres_neighbours {
    use super::*;

    const LEVELS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];

    pub(super) fn run(plan: Plan, place: &Place, books: &Books) {
        place.postgres_server().sql(
            "CREATE TABLE customers AS SELECT generate_series(0, 2) AS id; ALTER TABLE customers ADD PRIMARY KEY (id);
             CREATE TABLE orders (customer integer REFERENCES customers DEFERRABLE INITIALLY DEFERRED)",
        );
        thread::scope(|scope| {
            for (source, level) in (100..).zip(LEVELS.iter().chain(&LEVELS)) {
                scope.spawn(move || sell(plan, source, level, place, books));
            }
            scope.spawn(|| lock_tables(plan, place));
            scope.spawn(|| {
                let mut client = place.connect();
                plan.repeat(21, 500, |random, _| {
                    client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()").unwrap();
                    nap(random, 4000);
                    client.batch_execute("COMMIT").unwrap();
                });
            });
            let mut watcher = place.connect();
            plan.repeat(22, 50, |_, _| {
                books.most_connections.fetch_max(crate::postgres_guest::our_connections(&mut watcher), SeqCst);
            });
        });
    }

    /// Without their enqueues these transactions cannot fail: each locks at most its own customer, and changes no row
    /// that another reads. So with them, none may.
    fn sell(plan: Plan, source: u32, level: &str, place: &Place, books: &Books) {
        let mut client = place.connect();
        plan.repeat(source, 40, |random, number| {
            let (customer, shared) = (random.u8(..3), random.u32(number / 4..number / 4 + 2));
            let jobs = [Job::Step { source, number }, Job::Shared(shared), Job::Shared(shared + 1)];
            let [step, shared, next] = jobs.map(|job| serde_json::to_string(&job).unwrap());
            let once = |job: &str| {
                format!("SELECT threadworks.enqueue('default', '{job}', NULL, '{job}', '1 hour', 'k{customer}')")
            };
            let mut statements = vec![
                format!("INSERT INTO orders VALUES ({customer})"),
                format!("SELECT threadworks.enqueue('default', '{step}', NULL, '{step}', '1 hour', '{source}')"),
                once(&shared),
                once(&next),
            ];
            if random.bool() {
                statements.push(format!("SELECT FROM customers WHERE id = {customer} FOR UPDATE"));
            }
            random.shuffle(&mut statements);
            client.batch_execute(&format!("BEGIN ISOLATION LEVEL {level}")).unwrap();
            for statement in statements {
                client.batch_execute(&statement).unwrap();
                nap(random, 3);
            }
            if random.u8(..5) == 0 {
                return client.batch_execute("ROLLBACK").unwrap();
            }
            client.batch_execute("COMMIT").unwrap();
            books.promised.lock().extend(jobs);
        });
    }

    fn lock_tables(plan: Plan, place: &Place) {
        let mut client = place.connect();
        plan.repeat(20, 3000, |random, number| {
            let tables = ["jobs", "jobs", "unique_keys", "job_tallies", "consumers", "dead_letters", "keys_to_advance"];
            let lock = match random.u8(..4) {
                0 => "SELECT FROM threadworks.jobs LIMIT 20 FOR UPDATE SKIP LOCKED".to_owned(),
                _ => format!("LOCK threadworks.{}", random.choice(tables).unwrap()),
            };
            client.batch_execute(&format!("BEGIN; {lock}")).unwrap();
            // One lock outlasts the time of a call.
            if number == 1 {
                thread::sleep(Duration::from_secs(6))
            } else {
                nap(random, 1500)
            }
            client.batch_execute("COMMIT").unwrap();
        });
    }
}
