//! A store's location for one test, and the queues that most tests start.

use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use threadworks::{PoolHandle, ThreadPool};
use threadworks_durable::{DeadLetter, Mode, Producer, Queue, QueueBuilder, Store};

use crate::waiting::{Gate, Seen};

pub struct Place {
    pub location: String,
    pub kind: Kind,
    directory: TempDir,
}

pub enum Kind {
    Sqlite,
    #[cfg(feature = "redis")]
    Redis(threadworks_test_servers::RedisServer),
    #[cfg(feature = "postgres")]
    Postgres(threadworks_test_servers::PostgresServer),
}

impl Place {
    fn new(kind: Kind, url: Option<String>) -> Self {
        crate::logs::record();
        let directory = tempfile::tempdir().unwrap();
        let url = url.map(|url| format!("{url}?queue=default"));
        let location = url.unwrap_or_else(|| directory.path().join("jobs.db").to_str().unwrap().to_owned());
        Self { location, kind, directory }
    }

    pub fn sqlite() -> Self {
        Self::new(Kind::Sqlite, None)
    }

    #[cfg(feature = "redis")]
    pub fn redis() -> Self {
        Self::redis_with(threadworks_test_servers::RedisServer::start())
    }

    #[cfg(feature = "redis")]
    pub fn redis_with(server: threadworks_test_servers::RedisServer) -> Self {
        let url = server.url();
        Self::new(Kind::Redis(server), Some(url))
    }

    #[cfg(feature = "postgres")]
    pub fn postgres() -> Self {
        Self::postgres_with(threadworks_test_servers::PostgresServer::start())
    }

    #[cfg(feature = "postgres")]
    pub fn postgres_with(server: threadworks_test_servers::PostgresServer) -> Self {
        let url = server.url();
        Self::new(Kind::Postgres(server), Some(url))
    }

    #[cfg(feature = "redis")]
    pub fn redis_server(&self) -> &threadworks_test_servers::RedisServer {
        let Kind::Redis(server) = &self.kind else { panic!("the store is not in Redis") };
        server
    }

    #[cfg(feature = "postgres")]
    pub fn postgres_server(&self) -> &threadworks_test_servers::PostgresServer {
        let Kind::Postgres(server) = &self.kind else { panic!("the store is not in PostgreSQL") };
        server
    }

    #[cfg(any(feature = "postgres", feature = "recurring", feature = "redis"))]
    pub fn server(&self) -> Option<&threadworks_test_servers::Server> {
        match &self.kind {
            Kind::Sqlite => None,
            #[cfg(feature = "redis")]
            Kind::Redis(server) => Some(server),
            #[cfg(feature = "postgres")]
            Kind::Postgres(server) => Some(server),
        }
    }

    pub fn open(&self) -> Store {
        Store::open(&self.location).unwrap()
    }

    /// Another queue beside `store`. On SQLite that is another file.
    pub fn sibling(&self, store: &Store, name: &str) -> Store {
        if matches!(self.kind, Kind::Sqlite) { Store::open(self.file(name)) } else { store.queue(name) }.unwrap()
    }

    /// The URL of another queue on the same server.
    #[cfg(any(feature = "postgres", feature = "redis"))]
    pub fn url_of(&self, queue: &str) -> String {
        self.location.replace("queue=default", &format!("queue={queue}"))
    }

    /// A proxy before the store's server, and the store's URL through it.
    #[cfg(any(feature = "postgres", feature = "redis"))]
    pub fn proxy(&self) -> (threadworks_test_servers::Proxy, String) {
        let proxy = threadworks_test_servers::Proxy::before(self.server().unwrap().port());
        let url = proxy.reroute(&self.location);
        (proxy, url)
    }

    /// A connection such as the application has.
    #[cfg(feature = "postgres")]
    pub fn connect(&self) -> postgres::Client {
        postgres::Client::connect(&self.postgres_server().url(), postgres::NoTls).unwrap()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// The number that a query on a SQLite store gives.
    pub fn sql(&self, query: &str) -> i64 {
        rusqlite::Connection::open(&self.location).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
    }

    /// Makes the store one that can be read but not changed, as a full disk does.
    pub fn refuse_writes(&self) {
        self.administer(
            "CREATE TRIGGER full BEFORE UPDATE ON jobs BEGIN SELECT RAISE(ABORT, 'the disk is full'); END",
            &["CONFIG", "SET", "min-replicas-to-write", "1"],
            "ALTER TABLE threadworks.jobs ADD CONSTRAINT is_full CHECK (false) NOT VALID",
        );
    }

    pub fn allow_writes(&self) {
        self.administer(
            "DROP TRIGGER full",
            &["CONFIG", "SET", "min-replicas-to-write", "0"],
            "ALTER TABLE threadworks.jobs DROP CONSTRAINT is_full",
        );
    }

    #[cfg_attr(not(all(feature = "postgres", feature = "redis")), expect(unused_variables))]
    fn administer(&self, on_sqlite: &str, on_redis: &[&str], on_postgres: &str) {
        match &self.kind {
            Kind::Sqlite => rusqlite::Connection::open(&self.location).unwrap().execute_batch(on_sqlite).unwrap(),
            #[cfg(feature = "redis")]
            Kind::Redis(server) => server.run(on_redis),
            #[cfg(feature = "postgres")]
            Kind::Postgres(server) => drop(server.sql(on_postgres)),
        }
    }

    #[cfg(unix)]
    pub fn has_job_of_leaving_consumer(&self) -> bool {
        match &self.kind {
            Kind::Sqlite => self.sql("SELECT count(*) FROM jobs WHERE state = 'running' AND is_leaving") > 0,
            #[cfg(feature = "redis")]
            Kind::Redis(server) => {
                let command = ["XPENDING", "threadworks:{default}:ready", "consumers", "-", "+", "10"];
                let pending: Vec<(String, String, u64, u64)> = server.run(&command);
                pending.iter().any(|(_, consumer, ..)| consumer.contains(":leaving:"))
            }
            #[cfg(feature = "postgres")]
            Kind::Postgres(server) => {
                let sql =
                    "SELECT 1 FROM threadworks.jobs JOIN threadworks.consumers AS c ON c.id = holder WHERE is_leaving";
                !server.sql(sql).is_empty()
            }
        }
    }

    pub fn stored_outcomes(&self) -> i64 {
        match &self.kind {
            Kind::Sqlite => self.sql("SELECT count(*) FROM outcomes"),
            #[cfg(feature = "redis")]
            Kind::Redis(server) => server.run::<Vec<String>>(&["KEYS", "*outcome*"]).len() as i64,
            #[cfg(feature = "postgres")]
            Kind::Postgres(server) => server.sql("SELECT count(*) FROM threadworks.outcomes").parse().unwrap(),
        }
    }

    pub fn stored_unique_keys(&self) -> i64 {
        match &self.kind {
            Kind::Sqlite => self.sql("SELECT count(*) FROM unique_keys"),
            #[cfg(feature = "redis")]
            Kind::Redis(server) => {
                let in_hash: i64 = server.run(&["HLEN", "threadworks:{default}:unique"]);
                in_hash.max(server.run(&["ZCARD", "threadworks:{default}:unique-until"]))
            }
            #[cfg(feature = "postgres")]
            Kind::Postgres(server) => server.sql("SELECT count(*) FROM threadworks.unique_keys").parse().unwrap(),
        }
    }
}

pub fn threads(count: usize) -> ThreadPool {
    ThreadPool::builder().threads(count).build().unwrap()
}

pub fn fill<J: serde::Serialize + serde::de::DeserializeOwned>(store: &Store, jobs: impl IntoIterator<Item = J>) {
    let producer = Producer::new(store);
    for acknowledgement in jobs.into_iter().map(|job| producer.enqueue_async(job)).collect::<Vec<_>>() {
        pollster::block_on(acknowledgement).unwrap();
    }
}

pub fn dead_letters(store: &Store) -> Vec<DeadLetter> {
    store.dead_letters().collect::<Result<_, _>>().unwrap()
}

/// A queue with the default settings.
pub fn builder(store: &Store) -> QueueBuilder<u32> {
    Queue::builder(store)
}

/// For tests of failures: it retries at once, and no more than this.
pub fn impatient(store: &Store, max_attempts: u32) -> QueueBuilder<u32> {
    Queue::builder(store).max_attempts(max_attempts).backoff(Duration::ZERO, Duration::ZERO)
}

/// A queue whose handler notes each job and its attempt, then waits at the gate.
pub fn gated(store: &Store, pool: &PoolHandle, mode: Mode) -> (Queue<u32>, Seen<(u32, u32)>, Gate) {
    gated_with(builder(store).mode(mode), pool)
}

pub fn gated_with(builder: QueueBuilder<u32>, pool: &PoolHandle) -> (Queue<u32>, Seen<(u32, u32)>, Gate) {
    let (seen, gate) = (Seen::new(), Gate::default());
    let (noted, barrier) = (seen.clone(), gate.clone());
    let queue = builder.start(pool, move |job, delivery| {
        noted.push((job, delivery.attempt()));
        barrier.pass();
        Ok(())
    });
    (queue.unwrap(), seen, gate)
}

/// Runs whatever the store holds, on one thread, and returns each job with its attempt.
pub fn drain(store: &Store) -> Vec<(u32, u32)> {
    drain_with(builder(store))
}

pub fn drain_with(builder: QueueBuilder<u32>) -> Vec<(u32, u32)> {
    let pool = threads(1);
    let (queue, seen, gate) = gated_with(builder, &pool);
    gate.open();
    assert!(queue.wait_empty(crate::waiting::DEADLINE));
    seen.all()
}

pub fn first_attempts(jobs: std::ops::Range<u32>) -> Vec<(u32, u32)> {
    jobs.map(|job| (job, 1)).collect()
}
