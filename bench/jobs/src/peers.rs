//! threadworks beside other queues, on one server that flushes every commit.

use threadworks_test_servers::{PostgresServer, RedisServer};

use crate::graphile::Graphile;
use crate::river::River;
use crate::rounds::{self, Row};
use crate::workload::AHEAD;
use crate::{bullmq, ours};

const JOBS: usize = 5000;
/// For the rows that claim ahead, which would otherwise be over in a moment.
const MORE_JOBS: usize = 30_000;
const SINGLE_JOBS: usize = 60;

/// Automatic vacuums run as usual. The memory is PostgreSQL's own default, and more than the tests' servers have.
pub fn start_postgres() -> PostgresServer {
    PostgresServer::with_settings(&["shared_buffers=128MB"])
}

/// Replaces the last one, and returns its URL.
fn new_database(server: &PostgresServer) -> String {
    server.sql("DROP DATABASE IF EXISTS postgres_bench WITH (FORCE)");
    server.sql("CREATE DATABASE postgres_bench");
    format!("{}_bench", server.url())
}

/// Gives the planner true statistics of a filled queue.
fn analyse(server: &PostgresServer, url: &str) -> anyhow::Result<()> {
    anyhow::ensure!(server.client("psql").args(["-Xq", "--dbname", url, "-c", "VACUUM ANALYZE"]).status()?.success());
    Ok(())
}

pub fn drain_postgres(rounds: u32) -> anyhow::Result<()> {
    let server = &start_postgres();
    let ours = |jobs, ahead| {
        let url = new_database(server);
        let store = ours::open(&url)?;
        ours::fill(&store, jobs)?;
        analyse(server, &url)?;
        ours::drain(&store, jobs, ahead)
    };
    let graphile = |jobs, ahead| {
        let url = new_database(server);
        let queue = Graphile::for_draining(&url, ahead)?;
        queue.fill(jobs)?;
        analyse(server, &url)?;
        queue.drain(jobs)
    };
    let river = || {
        let url = new_database(server);
        let queue = River::open(&url)?;
        queue.fill(JOBS)?;
        analyse(server, &url)?;
        queue.drain(JOBS)
    };
    rounds::run(
        "Jobs a second",
        rounds,
        vec![
            Row::new("threadworks", 0, || ours(JOBS, 0)),
            Row::new("graphile_worker", 0, || graphile(JOBS, 0)),
            Row::new("riverqueue", 0, river),
            Row::new(format!("threadworks, {AHEAD} ahead"), 3, || ours(MORE_JOBS, AHEAD)),
            Row::new(format!("graphile_worker, {AHEAD} ahead"), 3, || graphile(MORE_JOBS, AHEAD)),
        ],
    )
}

pub fn latency(rounds: u32) -> anyhow::Result<()> {
    let server = &start_postgres();
    rounds::run(
        "Milliseconds from enqueue to start",
        rounds,
        vec![
            Row::new("threadworks", 0, || ours::latency(&new_database(server), SINGLE_JOBS)),
            Row::new("graphile_worker", 0, || Graphile::with_defaults(&new_database(server))?.latency(SINGLE_JOBS)),
            Row::new("riverqueue", 0, || River::open(&new_database(server))?.latency(SINGLE_JOBS)),
        ],
    )
}

pub fn drain_redis(rounds: u32) -> anyhow::Result<()> {
    let server = RedisServer::start();
    let store = ours::open(&server.url())?;
    let ours = |jobs, ahead| ours::fill(&store, jobs).and_then(|()| ours::drain(&store, jobs, ahead));
    rounds::run(
        "Jobs a second",
        rounds,
        vec![
            Row::new("BullMQ", 0, || bullmq::fill_and_drain(&server.url(), JOBS)),
            Row::new("threadworks", 0, || ours(2 * JOBS, 0)),
            Row::new(format!("threadworks, {AHEAD} ahead"), 0, || ours(MORE_JOBS, AHEAD)),
        ],
    )
}
