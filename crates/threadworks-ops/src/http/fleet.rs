//! The routes that show all replicas.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::Response;
use serde::Deserialize;

use super::path::Parameters;
use super::refusal::Refusal;
use super::site::{Lane, Site};
use crate::control::Replicas;
use crate::request::NotDone;

/// Which pools are given in full under `instances`. The sums are always of all.
#[derive(Deserialize)]
pub struct Focus {
    pool: Option<String>,
    instance: Option<String>,
}

fn fleet(site: &Site) -> Result<&dyn Replicas, NotDone> {
    let absent = || NotDone::NotFound("this program is not in a fleet; see OpsBuilder::fleet".to_owned());
    site.control.replicas.as_deref().ok_or_else(absent)
}

pub async fn view(State(site): State<Site>, focus: Result<Query<Focus>, QueryRejection>) -> Result<Response, Refusal> {
    let Query(Focus { pool, instance }) = focus?;
    let view = move |site: &Site| fleet(site).map(|fleet| Json(fleet.view(pool.as_deref(), instance.as_deref())));
    Ok(site.answer_in(Lane::FleetRead, view).await)
}

pub async fn timings(State(site): State<Site>, path: Parameters) -> Response {
    site.answer_in(Lane::FleetRead, move |site| fleet(site)?.timings(&path.get("pool")).map(Json)).await
}
