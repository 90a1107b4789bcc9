//! The routes that show which tasks are stuck, and ask one to cancel.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use threadworks::TaskId;

use super::actor::Acting;
use super::path::{Limit, Named, Parameters};
use super::refusal::Refusal;
use super::site::Site;
use super::views;
use crate::api::{Action, Worker};
use crate::spelling::quoted;

pub async fn workers(State(site): State<Site>, Named(entry): Named) -> Response {
    site.answer(move |_| Json(Vec::from_iter(entry.pool.workers().into_iter().map(Worker::of)))).await
}

pub async fn groups(
    State(site): State<Site>,
    Named(entry): Named,
    limit: Result<Query<Limit>, QueryRejection>,
) -> Result<Response, Refusal> {
    let most = limit?.rows()?;
    Ok(site.answer(move |_| Json(views::groups(&entry.pool, most))).await)
}

pub async fn cancel(
    State(site): State<Site>,
    Named(entry): Named,
    path: Parameters,
    acting: Acting,
) -> Result<Response, Refusal> {
    let text = path.get("task");
    let id: TaskId = text.parse().map_err(|_| {
        Refusal::new(StatusCode::BAD_REQUEST, format!("{} is not a worker's task_id, such as 3-17", quoted(&text)))
    })?;
    let asked = site.answer(move |Site { status, .. }| {
        let pool = &entry.pool;
        let task = pool.workers().into_iter().find(|worker| worker.task_id == Some(id)).and_then(|worker| worker.task);
        if !pool.cancel_running(id) {
            let message = format!("task {id} is not running in pool {}; it may have ended", quoted(pool.name()));
            return Err(Refusal::new(StatusCode::NOT_FOUND, message));
        }
        let action = Action::Cancel { task_id: id.to_string(), task };
        Ok(acting.log(status, pool.name(), action, None::<&str>))
    });
    Ok(asked.await)
}
