//! Who makes a request that needs a token, and why.

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::body::read_request;
use super::refusal::Refusal;
use super::site::Site;
use crate::api::Action;
use crate::changes::{Change, Kind};
use crate::spelling::quoted;
use crate::status::Status;

/// The holder of a valid token, whose request has come to the process that it was meant for.
pub struct Actor {
    /// As the change log names it.
    pub author: String,
}

impl FromRequestParts<Site> for Actor {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Parameters {
            instance: Option<String>,
            process: Option<String>,
        }
        let author = format!("api:{}", site.access.authorize(&parts.headers)?);
        // The id of a task means something else on another replica, which a load balancer may pick, and after a
        // restart.
        let (own, meant) = (&site.status.identity, Query::<Parameters>::try_from_uri(&parts.uri)?.0);
        let message = if let Some(meant) = meant.instance.filter(|meant| *meant != own.instance) {
            let (meant, own) = (quoted(&meant), quoted(&own.instance));
            format!("this is for the replica {meant}, but it has reached {own}; use that one's own address")
        } else if meant.process.is_some_and(|meant| meant != own.run.to_string()) {
            "this is for another process than the one that it has reached; the program may have restarted".to_owned()
        } else {
            return Ok(Self { author });
        };
        Err(Refusal::new(StatusCode::PRECONDITION_FAILED, message))
    }
}

/// An actor with the reason for an action, from a body that is empty or holds only `reason`.
pub struct Acting {
    author: String,
    reason: String,
}

impl FromRequest<Site> for Acting {
    type Rejection = Refusal;

    async fn from_request(request: Request, site: &Site) -> Result<Self, Refusal> {
        let (mut parts, body) = request.into_parts();
        let Actor { author } = Actor::from_request_parts(&mut parts, site).await?;
        let request = read_request(body).await?;
        if request.assigns() || request.has_conditions() {
            return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "this route takes only reason"));
        }
        Ok(Self { author, reason: request.reason })
    }
}

impl Acting {
    /// Logs the action, and answers with its entry. A failure is logged too, as a store may have done some or all of
    /// it.
    pub fn log(self, status: &Status, subject: &str, action: Action, failure: Option<impl ToString>) -> Response {
        let (Self { author, reason }, pool) = (self, subject.to_owned());
        let change = status.log.add(Change { kind: Kind::Action(action), pool, author, reason, ..Change::default() });
        match failure {
            None => Json(status.entry(&change)).into_response(),
            Some(failure) => Refusal::new(StatusCode::GATEWAY_TIMEOUT, failure.to_string()).into_response(),
        }
    }
}
