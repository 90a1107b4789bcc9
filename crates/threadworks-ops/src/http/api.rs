//! `/metrics` and `/api`.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::refusal::Refusal;
use super::{Site, views};
use crate::patch::Patch;
use crate::registry::Entry;
use crate::spelling::{expected, quoted};

const LARGEST_BODY: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_REASON: usize = 500;

/// The pool that the path names.
pub struct Named(Arc<Entry>);

impl FromRequestParts<Site> for Named {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Parameters {
            threadworks_pool: String,
        }
        let name = Path::<Parameters>::from_request_parts(parts, site).await?.0.threadworks_pool;
        let unknown = || Refusal::new(StatusCode::NOT_FOUND, format!("there is no pool named {}", quoted(&name)));
        site.hub.registry.pool(&name).map(Self).ok_or_else(unknown)
    }
}

pub async fn metrics(State(site): State<Site>) -> Response {
    let content_type = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    site.answer(|site| (content_type, crate::metrics::render(&site.hub))).await
}

pub async fn pools(State(site): State<Site>) -> Response {
    site.answer(|Site { hub, .. }| Json(Value::from_iter(hub.registry.pools().iter().map(|it| views::pool(hub, it)))))
        .await
}

pub async fn pool(State(site): State<Site>, Named(entry): Named) -> Response {
    site.answer(move |site| Json(views::pool(&site.hub, &entry))).await
}

pub async fn workers(State(site): State<Site>, Named(entry): Named) -> Response {
    site.answer(move |_| Json(Value::from_iter(entry.pool.workers().iter().map(views::worker)))).await
}

pub async fn timings(State(site): State<Site>, Named(entry): Named) -> Response {
    site.answer(move |_| Json(views::timings(&entry.pool))).await
}

pub async fn alarms(State(site): State<Site>) -> Response {
    site.answer(|site| Json(views::alarms(&site.hub))).await
}

pub async fn job_queues(State(site): State<Site>) -> Response {
    site.answer(|site| Json(views::job_queues(&site.hub))).await
}

pub async fn config(State(site): State<Site>) -> Response {
    site.answer(|site| Json(views::config(&site.hub))).await
}

#[derive(Deserialize)]
pub struct ChangeFilter {
    #[serde(default)]
    after: u64,
}

pub async fn changes(
    State(site): State<Site>,
    filter: Result<Query<ChangeFilter>, QueryRejection>,
) -> Result<Response, Refusal> {
    let after = filter?.after;
    let changes = site.answer(move |Site { hub, .. }| {
        hub.gather_changes(&hub.registry.pools());
        Json(Value::from_iter(hub.changes.after(after).iter().map(|logged| logged.to_json())))
    });
    Ok(changes.await)
}

pub async fn patch_pool(
    State(site): State<Site>,
    named: Result<Named, Refusal>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let author = format!("api:{}", site.access.authorize(&headers)?);
    let Named(entry) = named?;
    let (patch, reason) = read_patch(&read_body(body).await?)?;
    let changed = site.answer(move |site| {
        let editing = site.hub.editing.lock();
        let outcome = entry.pool.reconfigure_as(&author, &reason, |settings| patch.apply_to(settings));
        drop(editing);
        outcome.map(|_| Json(views::pool(&site.hub, &entry))).map_err(|error| Refusal::invalid(error.to_string()))
    });
    Ok(changed.await)
}

async fn read_body(body: Body) -> Result<Bytes, Refusal> {
    let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 64 KiB");
    if body.size_hint().lower() > LARGEST_BODY as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, LARGEST_BODY).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Refusal::new(StatusCode::BAD_REQUEST, "the body broke off")),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in 10 s")),
    }
}

fn read_patch(body: &[u8]) -> Result<(Patch, String), Refusal> {
    let text = encoding_rs::UTF_8.decode(body).0;
    let Members(members) = serde_json::from_str(&text).map_err(|error| {
        let status = if error.is_data() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::BAD_REQUEST };
        Refusal::new(status, format!("the body is not a JSON object: {error}"))
    })?;
    let (mut patch, mut reason) = (Patch::default(), String::new());
    for (key, value) in members {
        match (key.as_str(), value) {
            ("reason", Value::String(text)) if text.chars().count() <= LONGEST_REASON => reason = text,
            ("reason", other) => {
                let problem = expected(&format!("text of at most {LONGEST_REASON} characters"), &other);
                return Err(Refusal::invalid(format!("reason: {problem}")));
            }
            (key, value) => patch.set(key, &value).map_err(Refusal::invalid)?,
        }
    }
    Ok((patch, reason))
}

/// An object's members with their repeats, of which a map would silently keep one.
struct Members(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"one such as {"max_threads": 32}"#)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
