//! An app that nests the console under a prefix, and whose answers a test can hold back or replace.

use std::sync::Arc;
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::any_service;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::Value;
use threadworks_ops::Ops;

use crate::fixture::*;

const PREFIX: &str = "/admin/pools";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weather {
    Clear,
    SlowPolls,
    /// A change is made at once, and its answer is held.
    SlowChanges,
    /// A change is made, and a gateway's error page takes the place of its answer.
    GatewayTimeout,
}

/// A route, and what to do to its answers.
type Rewrite = (&'static str, fn(&mut Value));

struct Conditions {
    program: Router,
    weather: Weather,
    rewrite: Option<Rewrite>,
}

pub struct Network {
    pub url: String,
    conditions: Arc<Mutex<Conditions>>,
    _app: App,
}

impl Network {
    pub fn before(ops: &Ops) -> Self {
        let conditions = Conditions { program: nested(ops), weather: Weather::Clear, rewrite: None };
        let conditions = Arc::new(Mutex::new(conditions));
        let app = App::serve(Router::new().fallback(forward).with_state(Arc::clone(&conditions)));
        Self { url: format!("{}{PREFIX}", app.url), conditions, _app: app }
    }

    pub fn set(&self, weather: Weather) {
        self.conditions.lock().weather = weather;
    }

    /// Puts another program at the same address, as a restart does.
    pub fn switch_to(&self, ops: &Ops) {
        self.conditions.lock().program = nested(ops);
    }

    /// Edits each answer of a route, to show a state that would take long to come about.
    pub fn rewrite(&self, route: &'static str, edit: fn(&mut Value)) {
        self.conditions.lock().rewrite = Some((route, edit));
    }
}

fn nested(ops: &Ops) -> Router {
    Router::new().nest(PREFIX, ops.router())
}

async fn forward(State(conditions): State<Arc<Mutex<Conditions>>>, request: Request) -> Response {
    let is_change = request.method() != Method::GET;
    let slow = if is_change { Weather::SlowChanges } else { Weather::SlowPolls };
    let (program, rewrite) = {
        let conditions = conditions.lock();
        (conditions.program.clone(), conditions.rewrite.filter(|(route, _)| request.uri().path().ends_with(route)))
    };
    let response = Handler::call(any_service(program), request, ()).await;
    while conditions.lock().weather == slow {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    if is_change && conditions.lock().weather == Weather::GatewayTimeout {
        return (StatusCode::GATEWAY_TIMEOUT, Html("<h1>504 Gateway Time-out</h1>")).into_response();
    }
    let Some((_, edit)) = rewrite else { return response };
    let mut answer = serde_json::from_slice(&to_bytes(response.into_body(), usize::MAX).await.unwrap()).unwrap();
    edit(&mut answer);
    Json(answer).into_response()
}
