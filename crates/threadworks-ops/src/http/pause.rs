//! The routes that pause and resume a durable store's queue, for all of its consumers.

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::post;

use super::actor::Acting;
use super::named_store::NamedStore;
use super::site::{Lane, Site};
use crate::api::Action;

pub fn routes() -> Router<Site> {
    let route = |is_paused| post(move |site, store, acting| set_paused(is_paused, site, store, acting));
    Router::new()
        .route("/api/job-queues/{threadworks_queue}/pause", route(true))
        .route("/api/job-queues/{threadworks_queue}/resume", route(false))
}

async fn set_paused(is_paused: bool, State(site): State<Site>, named: NamedStore, acting: Acting) -> Response {
    let NamedStore { name, store } = named;
    let answer = site.answer_in(Lane::JobStore, move |Site { status, .. }| {
        let outcome = if is_paused { store.pause() } else { store.resume() };
        let done = outcome.is_ok();
        if let Some(queue) = status.registry.job_queue(&name).filter(|_| done) {
            queue.note_paused(is_paused);
        }
        acting.log(
            status,
            &name,
            if is_paused { Action::Pause { done } } else { Action::Resume { done } },
            outcome.err(),
        )
    });
    answer.await
}
