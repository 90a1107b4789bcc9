//! The service's pools, queues and console, in the order in which they start and stop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Parser;
use threadworks::{Rate, ThreadPool, ThreadPriority};
use threadworks_durable::{Queue, Store};
use threadworks_ops::Ops;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use crate::database::Database;
use crate::jobs;
use crate::outside::Outside;
use crate::routes::{self, App};

/// How long a killed replica keeps its jobs from the others.
const LEASE: Duration = Duration::from_secs(10);
/// A query that is being cancelled gets this long even past the grace.
const TIME_TO_CANCEL: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// An order service.
#[derive(Parser)]
struct Arguments {
    /// The database, as a postgres:// URL without parameters
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    database: String,
    /// The token for changes in the console
    #[arg(long, env = "THREADWORKS_TOKEN", hide_env_values = true)]
    token: String,
    /// This replica's name
    #[arg(long)]
    instance: String,
    #[arg(long, default_value = "127.0.0.1:3000")]
    listen: String,
    /// Where to post e-mails, webhooks and shipments; without it they are only logged
    #[arg(long, value_name = "URL")]
    outside: Option<String>,
    /// How long a request may use the database
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    query_timeout: Duration,
    #[arg(long, default_value = "7days", value_parser = humantime::parse_duration)]
    remind_after: Duration,
    /// When the sales report is made, in Berlin time
    #[arg(long, default_value = "0 3 * * *", value_name = "CRON")]
    report_at: String,
    /// How long a shutdown may take
    #[arg(long, default_value = "20s", value_parser = humantime::parse_duration)]
    grace: Duration,
}

pub fn run() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let arguments = Arguments::parse();

    // Each tenant may run two queries on a replica and have four waiting, so one tenant's flood fills nothing else.
    let pool = |name: &str| ThreadPool::builder().name(name).timing(true);
    let queries = pool("database").threads(6).group_threads(2).group_queue_capacity(4).build()?;
    // Pricing gives way to the threads that answer requests. One tenant's orders may need a quarter of its memory.
    let cpu = pool("cpu").thread_priority(ThreadPriority::Background).group_queue_capacity(64);
    let cpu = cpu.weight_capacity(256 << 20).group_weight_capacity(64 << 20).build()?;
    let background = pool("jobs").threads(8).build()?;
    // The partner allows 100 calls a second, and a deploy runs four replicas at most.
    let partner = pool("partner").threads(4).rate_limit(Rate::per_second(24)).build()?;

    let (database, outside) = (Database::new(&queries, &arguments.database), Outside::new(arguments.outside));
    database.with(|client| client.batch_execute(include_str!("schema.sql")))?;

    let app = App {
        queries: queries.handle(),
        cpu: cpu.handle(),
        database: database.clone(),
        query_timeout: arguments.query_timeout,
        remind_after: arguments.remind_after,
    };

    let open = |queue: &str| Store::options().lease(LEASE).open(format!("{}?queue={queue}", arguments.database));
    let (orders, shipping): (Store, Store) = (open(jobs::ORDERS)?, open(jobs::SHIPPING)?);
    let queue = |store| Queue::builder(store).backoff(FIRST_BACKOFF, LONGEST_BACKOFF);
    let handler = move |job, delivery: &_| jobs::handle(job, delivery, &database, &outside);
    let queues = [
        queue(&orders)
            .recurring("sales", arguments.report_at, "Europe/Berlin", jobs::report)
            .start(&background, handler.clone())?,
        queue(&shipping).start(&partner, handler)?,
    ];

    let pools = [queries, cpu, background, partner];
    let ops = pools.iter().fold(Ops::builder(), |ops, pool| ops.pool(pool));
    let ops = Arc::new(
        ops.fleet(&arguments.database, "orders")
            .instance(arguments.instance)
            .token("on-call", arguments.token)
            .start()?,
    );
    ops.register_store(jobs::ORDERS, &orders)?;
    ops.register_store(jobs::SHIPPING, &shipping)?;

    let runtime = tokio::runtime::Runtime::new()?;
    let deadline = runtime.block_on(serve(&arguments.listen, routes::router(app, &ops), arguments.grace))?;
    // This drops the requests that are still under way, which cancels their queries.
    drop(runtime);

    // The queues go before the pools that they run on, and `ops` last, so that the fleet sees it all drain.
    let time_left = || deadline.saturating_duration_since(Instant::now());
    for queue in queues {
        if let Err(unfinished) = queue.shutdown_timeout(time_left()) {
            warn!("another replica will repeat what is left: {unfinished}");
        }
    }
    for pool in pools {
        let (name, left) = (pool.name().to_owned(), pool.shutdown_timeout(time_left().max(TIME_TO_CANCEL)));
        info!(pool = name, never_started = left.never_started.len(), still_running = left.still_running, "stopped");
    }
    Ok(())
}

/// Serves until SIGTERM or Ctrl-C, and then finishes the requests under way. Returns when the shutdown must be over.
async fn serve(address: &str, router: axum::Router, grace: Duration) -> anyhow::Result<Instant> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = TcpListener::bind(address).await?;
    info!("listening on http://{}", listener.local_addr()?);
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let server =
        tokio::spawn(axum::serve(listener, router).with_graceful_shutdown(async { _ = stopped.await }).into_future());

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    info!("shutting down");
    let deadline = Instant::now() + grace;
    _ = stop.send(());
    if tokio::time::timeout_at(deadline.into(), server).await.is_err() {
        warn!("some requests have outlasted the grace");
    }
    Ok(deadline)
}
