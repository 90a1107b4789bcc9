//! The routes that pause and resume a durable store's queue, for all of its consumers.

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};

use super::actor::{Actor, read_reason};
use super::named_store::NamedStore;
use super::refusal::Refusal;
use super::site::Site;
use crate::changes::{Action, Record};

pub fn routes() -> Router<Site> {
    let route = |is_paused| post(move |site, actor, store, body| set_paused(is_paused, site, actor, store, body));
    Router::new()
        .route("/api/job-queues/{threadworks_queue}/pause", route(true))
        .route("/api/job-queues/{threadworks_queue}/resume", route(false))
}

async fn set_paused(
    is_paused: bool,
    State(site): State<Site>,
    actor: Actor,
    NamedStore { name, store }: NamedStore,
    body: Body,
) -> Result<Response, Refusal> {
    let (reason, hub) = (read_reason(body).await?, site.hub.clone());
    let answer = site.answer_on(&site.store_handlers, move || {
        let outcome = if is_paused { store.pause() } else { store.resume() };
        // A failure is logged too, as the store may have done it.
        let done = outcome.is_ok();
        let action = if is_paused { Action::Pause { done } } else { Action::Resume { done } };
        let record = hub.add_action(Record::acted(&name, actor.author, reason, action));
        outcome.map_err(|error| Refusal::new(StatusCode::GATEWAY_TIMEOUT, error.to_string()))?;
        if let Some(queue) = hub.registry.job_queue(&name) {
            queue.note_paused(is_paused);
        }
        Ok::<_, Refusal>(Json(record.to_json()))
    });
    Ok(answer.await)
}
