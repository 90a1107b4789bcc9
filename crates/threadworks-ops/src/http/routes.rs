//! The table of routes, and the guard in front of them.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::refusal::Refusal;
use super::site::Site;
use super::{assets, changes, console, fleet, reads, tasks};

/// The hash is that of the one script inside `index.html`.
const CONTENT_POLICY: &str = "default-src 'none'; \
                              script-src 'self' 'sha256-fqXLMT6oLKLu0vD76qGRfc1nj6VAUjU/eW5yc/MQgpY='; \
                              style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
                              form-action 'none'; frame-ancestors 'none'";

/// The routes without a fallback, which is for the app that nests them to choose.
pub fn to_nest<S: Clone + Send + Sync + 'static>(site: Site) -> Router<S> {
    guarded(routes(&site), site)
}

pub fn to_serve(site: Site) -> Router {
    guarded(routes(&site).fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route")), site)
}

fn guarded<S>(routes: Router<Site>, site: Site) -> Router<S> {
    routes.route_layer(middleware::from_fn_with_state(site.clone(), guard)).with_state(site)
}

/// A route is private unless it is named here.
fn routes(site: &Site) -> Router<Site> {
    private_routes()
        .route_layer(middleware::from_fn_with_state(site.clone(), admit_reader))
        .merge(assets::routes())
        .route("/metrics", get(reads::metrics))
        // It checks its reader itself, in order to refuse one in its own way.
        .route("/console/state", get(console::state))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
}

fn private_routes() -> Router<Site> {
    let router = Router::new();
    #[cfg(feature = "durable")]
    let router = router.merge(super::dead_letters::routes()).merge(super::pause::routes());
    router
        .merge(changes::routes())
        .route("/api/pools", get(reads::pools))
        .route("/api/pools/{threadworks_pool}", get(reads::pool))
        .route("/api/pools/{threadworks_pool}/workers", get(tasks::workers))
        .route("/api/pools/{threadworks_pool}/groups", get(tasks::groups))
        .route("/api/pools/{threadworks_pool}/tasks/{threadworks_task}/cancel", post(tasks::cancel))
        .route("/api/pools/{threadworks_pool}/timings", get(reads::timings))
        .route("/api/alarms", get(reads::alarms))
        .route("/api/job-queues", get(reads::job_queues))
        .route("/api/config", get(reads::config))
        .route("/api/config/check", post(reads::check_config))
        .route("/api/instance", get(reads::instance))
        .route("/api/fleet", get(fleet::view))
        .route("/api/fleet/pools/{threadworks_pool}/timings", get(fleet::timings))
}

async fn admit_reader(State(site): State<Site>, request: Request, next: Next) -> Result<Response, Refusal> {
    site.access.admit_reader(request.headers(), site.exposure)?;
    Ok(next.run(request).await)
}

async fn guard(State(site): State<Site>, request: Request, next: Next) -> Response {
    let mut response = match site.access.admit(&request, site.exposure) {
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
