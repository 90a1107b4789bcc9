//! What a request's path and query name.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;

use super::refusal::Refusal;
use super::site::Site;
use crate::entry::Entry;

/// The parameters in a route's path. Each has `threadworks_` before its name there, so that it differs from any in the
/// prefix that an app nests the routes under.
pub struct Parameters(HashMap<String, String>);

impl FromRequestParts<Site> for Parameters {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        Ok(Self(Path::from_request_parts(parts, site).await?.0))
    }
}

impl Parameters {
    /// It is empty if the route has no such parameter.
    pub fn get(&self, name: &str) -> String {
        self.0.get(&format!("threadworks_{name}")).cloned().unwrap_or_default()
    }

    pub fn change_id(&self) -> Result<u64, Refusal> {
        self.get("change").parse().map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "a change's id is a whole number"))
    }
}

/// The pool of this process that the path names.
pub struct Named(pub Arc<Entry>);

impl FromRequestParts<Site> for Named {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        Ok(Self(site.control.pool(&Parameters::from_request_parts(parts, site).await?.get("pool"))?))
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
