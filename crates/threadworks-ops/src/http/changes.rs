//! The routes that make, revert and list changes. Those under `/api/fleet` answer with an entry of the log, and the
//! others also with its pool.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch};
use axum::{Json, Router};

use super::actor::Actor;
use super::body::read_request;
use super::path::Parameters;
use super::refusal::Refusal;
use super::site::{Lane, Site};
use crate::api::{Changed, LogEntry};
use crate::control::Page;

type Answer = Result<Response, Refusal>;
type Render = fn(&Site, LogEntry) -> Response;

pub fn routes() -> Router<Site> {
    let reverting =
        |render: Render| get(preview).post(move |site, actor, path, body| revert(render, site, actor, path, body));
    Router::new()
        .route("/api/pools/{threadworks_pool}", patch(set_here))
        .route("/api/changes", get(log))
        .route("/api/changes/{threadworks_change}/revert", reverting(with_pool))
        .route("/api/fleet/pools/{threadworks_pool}", patch(set_in_fleet))
        .route("/api/fleet/changes", get(shared_log))
        .route("/api/fleet/changes/{threadworks_change}/revert", reverting(|_, entry| Json(entry).into_response()))
}

async fn set_here(State(site): State<Site>, actor: Actor, path: Parameters, body: Body) -> Answer {
    let (pool, request) = (path.get("pool"), read_request(body).await?);
    let set = move |site: &Site| site.control.set_here(actor.author, pool, request).map(|entry| with_pool(site, entry));
    Ok(site.answer(set).await)
}

async fn set_in_fleet(State(site): State<Site>, actor: Actor, path: Parameters, body: Body) -> Answer {
    let (pool, request) = (path.get("pool"), read_request(body).await?);
    let set = move |site: &Site| site.control.set_in_fleet(actor.author, pool, request).map(Json);
    Ok(site.answer_in(Lane::FleetWrite, set).await)
}

async fn revert(render: Render, State(site): State<Site>, actor: Actor, path: Parameters, body: Body) -> Answer {
    let id = path.change_id()?;
    let (request, lane) = (read_request(body).await?, lane_for(&site, id, Lane::FleetWrite));
    let revert = move |site: &Site| site.control.revert(actor.author, id, request).map(|entry| render(site, entry));
    Ok(site.answer_in(lane, revert).await)
}

async fn preview(State(site): State<Site>, path: Parameters) -> Answer {
    let id = path.change_id()?;
    let lane = lane_for(&site, id, Lane::FleetRead);
    Ok(site.answer_in(lane, move |site| site.control.preview_revert(id).map(Json)).await)
}

/// A change of this process's own does not queue behind the requests that wait for the fleet's store.
fn lane_for(site: &Site, id: u64, otherwise: Lane) -> Lane {
    if site.control.may_have(id) { Lane::Process } else { otherwise }
}

fn with_pool(Site { status, .. }: &Site, change: LogEntry) -> Response {
    let mut pool = status.registry.pool(&change.pool).map(|entry| status.pool(&entry));
    if let Some(pool) = &mut pool {
        let advice = change.warnings.iter().flatten().filter(|warning| !pool.setup.warnings.contains(warning));
        let advice: Vec<_> = advice.cloned().collect();
        Arc::make_mut(&mut pool.setup).warnings.extend(advice);
    }
    Json(Changed { pool, change }).into_response()
}

async fn log(State(site): State<Site>, page: Result<Query<Page>, QueryRejection>) -> Answer {
    let Query(page) = page?;
    Ok(site.answer_in(Lane::FleetRead, move |site| Json(site.control.log(&page))).await)
}

async fn shared_log(State(site): State<Site>, page: Result<Query<Page>, QueryRejection>) -> Answer {
    let Query(page) = page?;
    Ok(site.answer_in(Lane::FleetRead, move |site| site.control.shared_log(&page).map(Json)).await)
}
