//! The service's pools, queues and console, in the order in which they start and stop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Parser;
use threadworks::{Rate, ThreadPool, ThreadPriority};
use threadworks_durable::{Queue, Shutdown, Store};
use threadworks_ops::Ops;
use tokio::net::TcpListener;
use tracing::{info, warn};

use crate::app::App;
use crate::database::Database;
use crate::outside::Outside;
use crate::{jobs, routes};

/// How long a killed replica keeps its jobs from the others.
const LEASE: Duration = Duration::from_secs(10);
/// How long a client can still learn that its job has succeeded.
const KEEP_OUTCOMES: Duration = Duration::from_secs(86_400);
/// The queues and the pools get this long even if the requests have used up the grace.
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

#[tokio::main]
pub async fn run() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let arguments = Arguments::parse();

    // Each tenant may run two queries on a replica and have four waiting, so one tenant's flood fills nothing else.
    let pool = |name: &str| ThreadPool::builder().name(name);
    let queries = pool("database").threads(6).group_threads(2).group_queue_capacity(4).build()?;
    // Pricing gives way to the threads that answer requests. One tenant's orders may need a quarter of its memory.
    let cpu = pool("cpu").thread_priority(ThreadPriority::Background).group_queue_capacity(64);
    let cpu = cpu.weight_capacity(256 << 20).group_weight_capacity(64 << 20).build()?;
    let background = pool("jobs").threads(8).build()?;
    // The partner allows 100 calls a second, and a deploy runs four replicas at most.
    let partner = pool("partner").threads(4).rate_limit(Rate::per_second(24)).build()?;

    let database = Database::new(&queries, &arguments.database);
    let to_set_up = database.clone();
    queries.run(move || to_set_up.with(|client| client.batch_execute(include_str!("schema.sql")))).await??;

    let options = Store::options().lease(LEASE).keep_outcomes(KEEP_OUTCOMES);
    let store = options.open(format!("{}?queue=urgent", arguments.database))?;
    let app = App {
        queries: queries.handle(),
        cpu: cpu.handle(),
        database,
        outside: Outside::new(arguments.outside),
        bulk: store.queue("bulk")?,
        shipping: store.queue("shipping")?,
        urgent: store,
        query_timeout: arguments.query_timeout,
        remind_after: arguments.remind_after,
    };

    let queue = |store| Queue::builder(store).backoff(FIRST_BACKOFF, LONGEST_BACKOFF);
    let for_jobs = app.clone();
    let handler = move |job, delivery| jobs::handle(for_jobs.clone(), job, delivery);
    // Urgent jobs go first, and bulk jobs leave them half of the pool.
    let urgent = queue(&app.urgent).priority(9).start_async(&background, handler.clone())?;
    let bulk = queue(&app.bulk).max_running(4).recurring("sales", arguments.report_at, "Europe/Berlin", jobs::report);
    let bulk = bulk.start_async(&background, handler.clone())?;
    let shipping = queue(&app.shipping).start_async(&partner, handler)?;

    let ops = Ops::builder().pool(&queries).pool(&cpu).pool(&background).pool(&partner);
    let ops = ops.fleet(&arguments.database, "orders").instance(arguments.instance).token("on-call", arguments.token);
    let ops = Arc::new(ops.start()?);
    for (name, store) in [("urgent", &app.urgent), ("bulk", &app.bulk), ("shipping", &app.shipping)] {
        ops.register_store(name, store)?;
    }

    let time_left = serve(&arguments.listen, routes::router(app, &ops), arguments.grace).await?;
    let shutdown = Shutdown::new().queue(urgent).queue(bulk).queue(shipping);
    let shutdown = shutdown.pool(background).pool(partner).pool(cpu).pool(queries);
    match shutdown.within(time_left.max(TIME_TO_CANCEL)).await {
        Ok(()) => info!("stopped"),
        Err(unfinished) => warn!("{unfinished}"),
    }
    // `ops` goes last, so that the fleet sees it all drain.
    Ok(())
}

/// Serves until SIGTERM or Ctrl-C, and then finishes the requests under way. Returns what is left of the grace.
async fn serve(address: &str, router: axum::Router, grace: Duration) -> anyhow::Result<Duration> {
    #[cfg(unix)]
    let (mut terminate, mut interrupt) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    #[cfg(windows)]
    let (mut terminate, mut interrupt) = (tokio::signal::windows::ctrl_close()?, tokio::signal::windows::ctrl_c()?);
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
    Ok(deadline.saturating_duration_since(Instant::now()))
}
