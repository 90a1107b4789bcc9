//! A web service with a slow and a fast blocking back end, each on its own pool.
//!
//! Start it with `cargo run --example web [ADDRESS]`, then fetch `/report/7` or `/price/7` from 127.0.0.1:3000.

use std::error::Error;
use std::io;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Router, routing::get};
use threadworks::{PoolHandle, RunError, TaskError, ThreadPool};
use tokio::net::TcpListener;
use tracing::{Instrument, info, info_span};

/// A blocking call, and the pool that bounds it.
#[derive(Clone)]
pub(crate) struct BackEnd {
    pub pool: PoolHandle,
    pub call: fn(u32) -> String,
}

/// If the client hangs up, axum drops this future, and that takes the task out of the queue.
async fn answer(State(BackEnd { pool, call }): State<BackEnd>, Path(id): Path<u32>) -> (StatusCode, String) {
    let work = pool.run(move || {
        info!("calling the back end");
        call(id)
    });
    match work.instrument(info_span!("request", pool = pool.name(), id)).await {
        Ok(body) => (StatusCode::OK, body),
        Err(RunError::Task(TaskError::Panicked(_))) => (StatusCode::INTERNAL_SERVER_ERROR, "it failed\n".to_owned()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}

/// Serves until `stop`, then gives the requests under way `grace` to finish and logs what is left.
pub(crate) async fn serve(
    listener: TcpListener,
    [reports, prices]: [BackEnd; 2],
    stop: impl Future<Output: Send> + Send + 'static,
    grace: Duration,
) -> io::Result<()> {
    let pools = [reports.pool.clone(), prices.pool.clone()];
    let routes = Router::new()
        .route("/report/{id}", get(answer).with_state(reports))
        .route("/price/{id}", get(answer).with_state(prices));
    let (close, closed) = tokio::sync::oneshot::channel();
    let server = axum::serve(listener, routes).with_graceful_shutdown(async { _ = closed.await });
    let server = tokio::spawn(server.into_future());

    stop.await;
    _ = close.send(());
    pools.iter().for_each(PoolHandle::shutdown);
    let drained = tokio::time::timeout(grace, async {
        for pool in &pools {
            pool.terminated().await;
        }
        server.await?
    });
    let outcome = drained.await.unwrap_or(Ok(()));
    for pool in &pools {
        let still_running = pool.stats().active;
        info!(pool = pool.name(), never_started = pool.shutdown_now().len(), still_running, "stopped");
    }
    outcome
}

fn render_report(id: u32) -> String {
    std::thread::sleep(Duration::from_secs(2));
    format!("report {id}\n")
}

fn look_up_price(id: u32) -> String {
    format!("item {id} costs {}\n", id % 90 + 10)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().init();
    let reports = ThreadPool::builder().name("reports").threads(4).queue_capacity(16).build()?;
    let prices = ThreadPool::builder().name("prices").threads(2).queue_capacity(256).build()?;
    let back_ends = [
        BackEnd { pool: reports.handle(), call: render_report },
        BackEnd { pool: prices.handle(), call: look_up_price },
    ];

    let listener = TcpListener::bind(std::env::args().nth(1).as_deref().unwrap_or("127.0.0.1:3000")).await?;
    info!("listening on http://{}", listener.local_addr()?);
    serve(listener, back_ends, tokio::signal::ctrl_c(), Duration::from_secs(5)).await?;

    // Dropping a pool would wait for the calls that outlasted the grace.
    reports.shutdown_background();
    prices.shutdown_background();
    Ok(())
}
