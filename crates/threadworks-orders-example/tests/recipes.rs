//! What the guide says of a pool beside PostgreSQL and beside tokio's paused clock.
#![cfg(unix)]

use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::{Duration, Instant};

use postgres::{Client, NoTls};
use threadworks::{TaskError, TaskSet, ThreadPool, WorkerLocal};
use threadworks_test_servers::PostgresServer;

const WORKERS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(60);

type Database = WorkerLocal<Client, postgres::Error>;

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The server's process for each worker's connection. The barrier puts one task on each worker.
fn backends(pool: &ThreadPool, database: &Database) -> Vec<i32> {
    let all_have_a_task = Arc::new(Barrier::new(WORKERS));
    let ask = |_| {
        let (database, all_have_a_task) = (database.clone(), Arc::clone(&all_have_a_task));
        move || {
            all_have_a_task.wait();
            database.with(|client| client.query_one("SELECT pg_backend_pid()", &[]).unwrap().get(0)).unwrap()
        }
    };
    let mut backends: Vec<i32> =
        pool.invoke_all((0..WORKERS).map(ask)).unwrap().into_iter().map(Result::unwrap).collect();
    backends.sort_unstable();
    backends
}

#[test]
#[ignore = "needs PostgreSQL"]
fn workers_that_hang_in_the_database_come_back_with_their_connections_and_retire_cleanly() {
    let (server, panics) = (PostgresServer::start(), Arc::new(Mutex::new(Vec::new())));
    let reported = Arc::clone(&panics);
    let builder = ThreadPool::builder().threads(WORKERS);
    let pool = builder.on_panic(move |panic| reported.lock().unwrap().push(panic.to_string())).build().unwrap();
    let url = format!("{}?application_name=worker", server.url());
    let database = pool.worker_local(move || Client::connect(&url, NoTls));
    let connections = |condition: &str| {
        let count = format!("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'worker' AND {condition}");
        server.sql(&count).trim().parse::<usize>().unwrap()
    };
    let before = backends(&pool, &database);
    assert_eq!(connections("true"), WORKERS);

    let mut hung = TaskSet::new();
    for _ in 0..WORKERS {
        let database = database.clone();
        let task = pool.task().timeout(Duration::from_secs(3)).submit(move || {
            database.with(|client| {
                let token = client.cancel_token();
                let _guard = threadworks::on_cancel(move || token.cancel_query(NoTls));
                client.batch_execute("SELECT pg_sleep(3600)")
            })?
        });
        hung.push(task.unwrap());
    }
    while hung.wait_timeout(PATIENCE) {
        assert!(matches!(hung.join_next(), Some(Err(TaskError::TimedOut))));
    }
    assert!(hung.is_empty() && pool.wait_idle_timeout(PATIENCE), "a worker is still stuck");
    assert_eq!((pool.stats().timed_out, connections("wait_event = 'PgSleep'")), (WORKERS as u64, 0));
    // A request to cancel a query may reach the server late, so no later task gets one of those connections.
    assert!(backends(&pool, &database).iter().all(|backend| !before.contains(backend)));
    eventually("the former connections are closed", || connections("true") == WORKERS);

    pool.reconfigure(|s| (s.core_timeout, s.keep_alive) = (true, Duration::ZERO)).unwrap();
    eventually("the workers have closed their connections", || connections("true") == 0);
    drop(pool);
    assert_eq!(*panics.lock().unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn under_a_paused_clock_tokios_timeout_fires_at_once_and_the_pools_own_does_not() {
    let (pool, hour) = (ThreadPool::single(), Duration::from_secs(3600));
    let (release, held) = mpsc::channel::<()>();
    assert!(tokio::time::timeout(hour, pool.run(move || held.recv())).await.is_err());
    drop(release);
    assert!(pool.task().timeout(hour).run(|| threadworks::sleep(Duration::from_millis(10))).await.unwrap().is_ok());
}
