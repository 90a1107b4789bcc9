//! The routes that list, retry and purge the dead letters of a durable store. All need a token, as a job's payload
//! and its error may hold personal data.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use threadworks_durable::{DeadLetter, Error, JobId, Store};

use super::actor::{Acting, Actor};
use super::named_store::NamedStore;
use super::path::Limit;
use super::refusal::Refusal;
use super::site::{Lane, Site};
use crate::api::{Action, Letters};
use crate::spelling::{quoted, write_time};

/// The bytes of a payload that a list holds.
const LONGEST_PAYLOAD: usize = 4096;

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/api/job-queues/{threadworks_queue}/dead-letters", get(list))
        .route("/api/job-queues/{threadworks_queue}/dead-letters/{threadworks_disposal}", post(dispose))
        .route(
            "/api/job-queues/{threadworks_queue}/dead-letters/{threadworks_job}/{threadworks_disposal}",
            post(dispose),
        )
}

async fn list(
    State(site): State<Site>,
    actor: Actor,
    NamedStore { name, store }: NamedStore,
    limit: Result<Query<Limit>, QueryRejection>,
) -> Result<Response, Refusal> {
    let most = limit?.rows()?;
    tracing::info!(job_queue = ?name, author = ?actor.author, "dead letters are read");
    let read = move || {
        let letters: Vec<_> =
            store.dead_letters().take(most).map(|letter| letter.map(view)).collect::<Result<_, _>>()?;
        let total = store.stats()?.dead_letters.max(letters.len() as u64);
        Ok(Json(json!({ "total": total, "letters": letters })))
    };
    let unavailable = |error: Error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string());
    Ok(site.answer_in(Lane::JobStore, move |_| read().map_err(unavailable)).await)
}

fn view(DeadLetter { id, payload, attempts, cause, error, died_at, .. }: DeadLetter) -> Value {
    json!({
        "id": id.to_string(),
        "cause": cause.to_string(),
        "error": error,
        "attempts": attempts,
        "died_at": write_time(died_at),
        "payload": payload[..payload.floor_char_boundary(LONGEST_PAYLOAD)],
        "payload_bytes": payload.len(),
        "payload_cut": payload.len() > LONGEST_PAYLOAD,
    })
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Disposal {
    Retry,
    Purge,
}

impl Disposal {
    /// Of one job, or else of all. Returns how many there were.
    fn carry_out(self, store: &Store, job: Option<JobId>) -> Result<u64, Error> {
        match (self, job) {
            (Self::Retry, Some(job)) => store.retry_dead_letter(job).map(u64::from),
            (Self::Purge, Some(job)) => store.purge_dead_letter(job).map(u64::from),
            (Self::Retry, None) => store.retry_all_dead_letters(),
            (Self::Purge, None) => store.purge_all_dead_letters(),
        }
    }

    fn action(self, letters: Letters) -> Action {
        match self {
            Self::Retry => Action::Retry(letters),
            Self::Purge => Action::Purge(letters),
        }
    }
}

#[derive(Deserialize)]
struct DisposalPath {
    threadworks_job: Option<String>,
    threadworks_disposal: Disposal,
}

async fn dispose(
    State(site): State<Site>,
    NamedStore { name, store }: NamedStore,
    path: Result<Path<DisposalPath>, PathRejection>,
    acting: Acting,
) -> Result<Response, Refusal> {
    let Path(DisposalPath { threadworks_job: job, threadworks_disposal: disposal }) =
        path.map_err(|_| Refusal::new(StatusCode::NOT_FOUND, "there is no such route; it ends in retry or purge"))?;
    let job = job.map(|text| text.parse::<JobId>()).transpose();
    let job = job.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.to_string()))?;
    let disposed = site.answer_in(Lane::JobStore, move |Site { status, .. }| {
        let outcome = disposal.carry_out(&store, job);
        if let (Some(job), Ok(0)) = (job, &outcome) {
            let message =
                format!("job {job} is not a dead letter of {}; it may have been retried or purged", quoted(&name));
            return Err(Refusal::new(StatusCode::NOT_FOUND, message));
        }
        let letters = Letters { job: job.map(|job| job.to_string()), count: outcome.as_ref().ok().copied() };
        Ok(acting.log(status, &name, disposal.action(letters), outcome.err()))
    });
    Ok(disposed.await)
}
