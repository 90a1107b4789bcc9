//! The size of each store while it keeps the outcomes of a steady load.

use std::thread;
use std::time::{Duration, Instant};

use threadworks::ThreadPool;
use threadworks_durable::{Queue, Store};
use threadworks_test_servers::RedisServer;

use crate::peers::start_postgres;
use crate::workload::{AHEAD, Order, WORKERS};

const KEEP_FOR: Duration = Duration::from_secs(30);
const JOBS_PER_SECOND: usize = 1000;
const MINUTES: u32 = 10;

pub fn sizes() -> anyhow::Result<()> {
    let (directory, redis, postgres) = (tempfile::tempdir()?, RedisServer::start(), start_postgres());
    let (file, pool) = (directory.path().join("jobs.db"), ThreadPool::builder().threads(WORKERS).build()?);
    let mut queues = Vec::new();
    for location in [file.display().to_string(), redis.url() + "?queue=orders", postgres.url() + "?queue=orders"] {
        let store = Store::options().keep_outcomes(KEEP_FOR).open(location)?;
        queues.push(Queue::builder(&store).claim_ahead(AHEAD).start(&pool, |_: Order, _| Ok(()))?);
    }

    println!("MiB, with {JOBS_PER_SECOND} jobs a second whose outcomes are kept for {KEEP_FOR:?}");
    println!("{:>7}{:>12}{:>12}{:>12}", "Minute", "SQLite", "Redis", "PostgreSQL");
    let began = Instant::now();
    for second in 1..=60 * MINUTES {
        for queue in &queues {
            queue.enqueue_many((0..JOBS_PER_SECOND).map(Order::new))?;
        }
        thread::sleep((Duration::from_secs(1) * second).saturating_sub(began.elapsed()));
        if second % 60 == 0 {
            let memory: String = redis.run(&["INFO", "memory"]);
            let in_redis = memory.lines().find_map(|line| line.strip_prefix("used_memory:")).unwrap_or_default();
            let in_postgres = postgres.sql(
                "SELECT sum(pg_total_relation_size(oid)) FROM pg_class
                 WHERE relnamespace = 'threadworks'::regnamespace AND relkind = 'r'",
            );
            let bytes: [u64; 3] = [file.metadata()?.len(), in_redis.parse()?, in_postgres.parse()?];
            let [sqlite, redis, postgres] = bytes.map(|bytes| bytes as f64 / f64::from(1 << 20));
            println!("{:>7}{sqlite:>12.1}{redis:>12.1}{postgres:>12.1}", second / 60);
        }
    }
    Ok(())
}
