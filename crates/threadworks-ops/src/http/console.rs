//! The state that the console asks for each second.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::refusal::Refusal;
use super::site::Site;
use super::views;
use crate::api::Worker;
use crate::describe::running_workers;
use crate::entry::Entry;
use crate::settings::Key;
use crate::status::Status;
use crate::time::Timestamp;

const TREND_SAMPLES: usize = 60;
/// A pool runs late while a task has expired or timed out in so many of its latest samples.
const LATE_SAMPLES: usize = 10;
const MOST_ROWS: usize = 100;
const MOST_GROUPS: usize = 20;

#[derive(Deserialize)]
pub struct Selection {
    pool: Option<String>,
}

pub async fn state(
    State(site): State<Site>,
    headers: HeaderMap,
    selection: Result<Query<Selection>, QueryRejection>,
) -> Result<Response, Refusal> {
    site.access.admit_reader(&headers, site.exposure).map_err(Refusal::for_the_console)?;
    let selected = selection?.0.pool;
    let state = site.answer(move |Site { status, access, .. }| {
        let changes = status.own_changes();
        // A pool that is changed all the time must not push the selected one's changes out of the list.
        let of_selected = changes.iter().rev().skip(MOST_ROWS).filter(|it| Some(&it.pool) == selected.as_ref());
        let changes = changes.iter().rev().take(MOST_ROWS).chain(of_selected.take(MOST_ROWS));
        Json(json!({
            "read_only": access.is_read_only(),
            "token_name": access.authorize(&headers).ok(),
            "instance": status.instance(),
            "form": Vec::from_iter(Key::all().map(Key::field)),
            "pools": status.registry.pools().iter().map(|entry| overview(status, entry)).collect::<Value>(),
            "selected": selected.as_ref().and_then(|name| status.registry.pool(name)).map(|it| detail(status, &it)),
            "alarms": views::alarms(status),
            "changes": Vec::from_iter(changes.map(|change| status.entry(change))),
            "job_queues": views::job_queues(status),
            "config": views::config(status),
            // Last, so that nothing above is later than it.
            "now": Timestamp::of_this_host(),
        }))
    });
    Ok(state.await)
}

fn overview(status: &Status, entry: &Entry) -> Value {
    let mut pool = json!(status.pool(entry));
    // Half of a pool's text, and needed only for the one that is selected.
    pool["provenance"].take();
    let history = entry.history.lock();
    let latest = |count| history.samples().iter().rev().take(count).rev().map(|sample| &sample.recent);
    let is_some = |rate: Option<f64>| rate > Some(0.0);
    pool["trend"] = latest(TREND_SAMPLES).map(|it| it.finished_per_second.unwrap_or(0.0).ceil() as u64).collect();
    pool["running_late"] =
        latest(LATE_SAMPLES).any(|it| is_some(it.expired_per_second) || is_some(it.timed_out_per_second)).into();
    pool
}

fn detail(status: &Status, entry: &Entry) -> Value {
    let running = running_workers(&entry.pool);
    let history = entry.history.lock().samples().clone();
    json!({
        "pool": status.pool(entry),
        "history": history,
        "timings": views::timings(&entry.pool),
        "running_count": running.len(),
        "running": Vec::from_iter(running.into_iter().take(MOST_ROWS).map(Worker::of)),
        "groups": views::groups(&entry.pool, MOST_GROUPS),
    })
}
