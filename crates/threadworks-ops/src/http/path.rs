//! What a request's path and query name.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;

use super::refusal::Refusal;
use super::site::Site;
use crate::entry::Entry;

/// The name of a pool, which this process need not have.
pub struct PoolName(pub String);

impl FromRequestParts<Site> for PoolName {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Parameters {
            threadworks_pool: String,
        }
        Ok(Self(Path::<Parameters>::from_request_parts(parts, site).await?.0.threadworks_pool))
    }
}

/// The pool of this process that the path names.
pub struct Named(pub Arc<Entry>);

impl FromRequestParts<Site> for Named {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        Ok(Self(site.control.pool(&PoolName::from_request_parts(parts, site).await?.0)?))
    }
}

/// The id of the change that the path names.
pub struct ChangeId(pub u64);

impl FromRequestParts<Site> for ChangeId {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Parameters {
            threadworks_change: u64,
        }
        match Path::<Parameters>::from_request_parts(parts, site).await {
            Ok(path) => Ok(Self(path.threadworks_change)),
            Err(_) => Err(Refusal::new(StatusCode::BAD_REQUEST, "a change's id is a whole number")),
        }
    }
}

/// The `limit` in the query of a route that lists.
#[derive(Deserialize)]
pub struct Limit {
    limit: Option<usize>,
}

impl Limit {
    const DEFAULT: usize = 100;
    const MOST: usize = 1000;

    pub fn rows(&self) -> Result<usize, Refusal> {
        match self.limit.unwrap_or(Self::DEFAULT) {
            rows @ ..=Self::MOST => Ok(rows),
            rows => Err(Refusal::new(StatusCode::BAD_REQUEST, format!("limit ({rows}) exceeds {}", Self::MOST))),
        }
    }
}
