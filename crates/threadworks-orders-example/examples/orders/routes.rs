//! The HTTP routes.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use threadworks::{RejectReason, RunError, TaskError};
use threadworks_durable::JobId;
use threadworks_ops::Ops;
use tracing::{Instrument, info, info_span};

use crate::app::App;
use crate::jobs;
use crate::order::{Order, bytes_to_price, cheapest_price};

pub fn router(app: App, ops: &Arc<Ops>) -> Router {
    let own_metrics =
        concat!("# TYPE orders_build_info gauge\norders_build_info{program=\"", env!("CARGO_CRATE_NAME"), "\"} 1\n");
    let metrics = move |State(ops): State<Arc<Ops>>| async move { own_metrics.to_owned() + &ops.metrics() };
    Router::new()
        .route("/orders", post(place_order))
        .route("/jobs/{id}", get(job_status))
        .with_state(app)
        .route("/metrics", get(metrics).with_state(Arc::clone(ops)))
        .nest("/admin", ops.router())
}

async fn place_order(State(app): State<App>, Json(order): Json<Order>) -> Result<Json<Value>, Failure> {
    order.check().map_err(|fault| Failure(StatusCode::UNPROCESSABLE_ENTITY, fault))?;
    let span = info_span!("order", tenant = order.tenant, request = order.request);
    price_and_store(app, order).instrument(span).await
}

/// If the client hangs up, axum drops this future. That takes a task out of its queue, or cancels its query,
/// and tells the pool how long its callers will wait.
async fn price_and_store(app: App, order: Order) -> Result<Json<Value>, Failure> {
    let App { queries, cpu, query_timeout, .. } = app.clone();
    let (tenant, items) = (order.tenant.clone(), order.items);
    let pricing = cpu.task().name("price").group(tenant.clone()).weight(bytes_to_price(items));
    let cents = pricing.run(move || cheapest_price(items)).await?;

    let store = move || {
        app.database.with(|client| {
            let mut transaction = client.transaction()?;
            let id = order.insert(&mut transaction, cents)?;
            let confirmation = jobs::add_for(&mut transaction, &app, &order, id)?;
            order.note_for_customer(&mut transaction, id)?;
            transaction.commit()?;
            info!(id, "stored");
            anyhow::Ok(json!({ "id": id, "cents": cents, "confirmation": confirmation }))
        })
    };
    Ok(Json(queries.task().name("store-order").group(tenant).timeout(query_timeout).run(store).await??))
}

/// Tells a client whether the confirmation of its order has been sent.
async fn job_status(State(app): State<App>, Path(id): Path<JobId>) -> Result<Json<Value>, Failure> {
    match app.urgent.status_async(id).await.map_err(anyhow::Error::new)? {
        Some(status) => Ok(Json(json!({ "status": status }))),
        None => Err(Failure(StatusCode::NOT_FOUND, "there is no such job".to_owned())),
    }
}

struct Failure(StatusCode, String);

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Rejected(RejectReason::GroupFull) => Self(StatusCode::TOO_MANY_REQUESTS, error.to_string()),
            _ if error.is_overload() => Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
            RunError::Task(TaskError::TimedOut) => Self(StatusCode::GATEWAY_TIMEOUT, error.to_string()),
            _ => Self(StatusCode::INTERNAL_SERVER_ERROR, "it failed".to_owned()),
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        tracing::warn!(?error, "a query has failed");
        Self(StatusCode::BAD_GATEWAY, "the database cannot be used".to_owned())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
