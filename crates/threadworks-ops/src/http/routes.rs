//! The table of routes, and the guard in front of them.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::refusal::Refusal;
use super::site::Site;
use super::{api, assets, console, edit, tasks};

/// The hash is that of the one script inside `index.html`.
const CONTENT_POLICY: &str = "default-src 'none'; \
                              script-src 'self' 'sha256-fqXLMT6oLKLu0vD76qGRfc1nj6VAUjU/eW5yc/MQgpY='; \
                              style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
                              form-action 'none'; frame-ancestors 'none'";

/// The routes without a fallback, which is for the app that nests them to choose.
pub fn to_nest<S: Clone + Send + Sync + 'static>(site: Site) -> Router<S> {
    guarded(site, routes())
}

pub fn to_serve(site: Site) -> Router {
    guarded(site, routes().fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route")))
}

fn guarded<S>(site: Site, routes: Router<Site>) -> Router<S> {
    routes.route_layer(middleware::from_fn_with_state(site.clone(), guard)).with_state(site)
}

fn routes() -> Router<Site> {
    let router = Router::new();
    #[cfg(feature = "fleet")]
    let router = router.merge(super::fleet::routes());
    #[cfg(feature = "durable")]
    let router = router.merge(super::dead_letters::routes()).merge(super::pause::routes());
    router
        .route("/console/state", get(console::state))
        .route("/console/token", get(console::token))
        .merge(assets::routes())
        .route("/metrics", get(api::metrics))
        .route("/api/pools", get(api::pools))
        // The parameter's name must differ from any in the prefix that an app nests these under.
        .route("/api/pools/{threadworks_pool}", get(api::pool).patch(edit::patch_pool))
        .route("/api/pools/{threadworks_pool}/workers", get(tasks::workers))
        .route("/api/pools/{threadworks_pool}/groups", get(tasks::groups))
        .route("/api/pools/{threadworks_pool}/tasks/{threadworks_task}/cancel", post(tasks::cancel))
        .route("/api/pools/{threadworks_pool}/timings", get(api::timings))
        .route("/api/changes", get(api::changes))
        .route("/api/changes/{threadworks_change}/revert", post(edit::revert))
        .route("/api/alarms", get(api::alarms))
        .route("/api/job-queues", get(api::job_queues))
        .route("/api/config", get(api::config))
        .route("/api/config/check", post(edit::check_config))
        .route("/api/instance", get(api::instance))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
}

async fn guard(State(site): State<Site>, request: Request, next: Next) -> Response {
    let mut response = match site.access.admit(&request, site.host_check) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
