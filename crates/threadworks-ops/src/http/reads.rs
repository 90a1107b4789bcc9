//! The routes that read this process, and change nothing.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::Response;

use super::body::read_body;
use super::path::Named;
use super::refusal::Refusal;
use super::site::Site;
use super::views;
use crate::api::Verdict;
use crate::config::LARGEST_DOCUMENT;
use crate::metrics::{self, Format};

pub async fn metrics(State(site): State<Site>) -> Response {
    let content_type = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    site.answer(|site| (content_type, metrics::render(&site.status, Format::Prometheus))).await
}

pub async fn pools(State(site): State<Site>) -> Response {
    site.answer(|Site { status, .. }| Json(Vec::from_iter(status.registry.pools().iter().map(|it| status.pool(it)))))
        .await
}

pub async fn pool(State(site): State<Site>, Named(entry): Named) -> Response {
    site.answer(move |site| Json(site.status.pool(&entry))).await
}

pub async fn timings(State(site): State<Site>, Named(entry): Named) -> Response {
    site.answer(move |_| Json(views::timings(&entry.pool))).await
}

pub async fn alarms(State(site): State<Site>) -> Response {
    site.answer(|site| Json(views::alarms(&site.status))).await
}

pub async fn job_queues(State(site): State<Site>) -> Response {
    site.answer(|site| Json(views::job_queues(&site.status))).await
}

pub async fn config(State(site): State<Site>) -> Response {
    site.answer(|site| Json(views::config(&site.status))).await
}

pub async fn instance(State(site): State<Site>) -> Response {
    site.answer(|site| Json(site.status.instance())).await
}

pub async fn check_config(State(site): State<Site>, body: Body) -> Result<Response, Refusal> {
    // The body comes before the turn, so that a slow client keeps no other waiting.
    let text = read_body(body, LARGEST_DOCUMENT).await?;
    // The semaphore is never closed, so this always holds a permit.
    let turn = site.config_checks.clone().acquire_owned().await;
    let checked = site.answer(move |site| {
        let _turn = turn;
        Json(Verdict::from(site.status.reconciler.check(&text)))
    });
    Ok(checked.await)
}
