//! A request that is not carried out.

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::api::Failure;
use crate::request::NotDone;

#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    body: Box<Failure>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, body: Box::new(Failure { error: message.into(), ..Failure::default() }) }
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    /// A 401 would make a browser forget the password of a proxy in front.
    pub fn for_the_console(mut self) -> Self {
        self.body.needs_token = self.status == StatusCode::UNAUTHORIZED;
        Self { status: StatusCode::FORBIDDEN, ..self }
    }
}

impl From<NotDone> for Refusal {
    fn from(not_done: NotDone) -> Self {
        let mut body = Failure::default();
        let (status, error) = match not_done {
            NotDone::Malformed(message) => (StatusCode::BAD_REQUEST, message),
            NotDone::NotFound(message) => (StatusCode::NOT_FOUND, message),
            #[cfg(feature = "fleet")]
            NotDone::Unavailable(message) => (StatusCode::SERVICE_UNAVAILABLE, message),
            #[cfg(feature = "fleet")]
            NotDone::Unconfirmed(message) => (StatusCode::GATEWAY_TIMEOUT, message),
            NotDone::Refused { message, fields } => {
                body.fields = fields;
                (StatusCode::UNPROCESSABLE_ENTITY, message)
            }
            NotDone::Unexpected { message, current } => {
                body.current = current.values().rev().flat_map(Clone::clone).collect();
                body.current_on = current;
                (StatusCode::CONFLICT, message)
            }
            NotDone::Outdated(preview) => {
                body.preview = Some(preview);
                (StatusCode::CONFLICT, "the settings have changed since the preview, so nothing was done".to_owned())
            }
        };
        Self { status, body: Box::new(Failure { error, ..body }) }
    }
}

impl IntoResponse for NotDone {
    fn into_response(self) -> Response {
        Refusal::from(self).into_response()
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
