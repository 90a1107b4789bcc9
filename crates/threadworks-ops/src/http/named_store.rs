//! The durable store that a route's path names, for the holder of a token.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use threadworks_durable::Store;

use super::path::Parameters;
use super::refusal::Refusal;
use super::site::Site;
use crate::spelling::quoted;

pub struct NamedStore {
    pub name: String,
    pub store: Store,
}

impl FromRequestParts<Site> for NamedStore {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        site.access.authorize(&parts.headers)?;
        let name = Parameters::from_request_parts(parts, site).await?.get("queue");
        let problem = match site.status.registry.job_queue(&name).map(|queue| queue.store.clone()) {
            Some(Some(store)) => return Ok(Self { name, store }),
            Some(None) => {
                format!("job queue {} is only watched; this route is for one from register_store", quoted(&name))
            }
            None => format!("there is no job queue named {}", quoted(&name)),
        };
        Err(Refusal::new(StatusCode::NOT_FOUND, problem))
    }
}
