//! What every handler is given.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use super::access::{Access, Exposure};
use super::handlers::Handlers;
use super::refusal::Refusal;
use super::unsent::Unsent;
use crate::control::Control;
use crate::status::Status;

#[derive(Clone, Debug)]
pub struct Site {
    pub status: Arc<Status>,
    pub control: Arc<Control>,
    pub access: Arc<Access>,
    pub exposure: Exposure,
    /// Checking a config takes memory, so one is checked at a time.
    pub config_checks: Arc<Semaphore>,
    threads: Arc<Threads>,
    unsent: Arc<Unsent>,
}

/// What a request may have to wait for. Each has threads of its own, so that a slow store keeps no other request
/// waiting, and reads never keep a change waiting.
#[derive(Clone, Copy, Debug)]
pub enum Lane {
    Process,
    FleetRead,
    FleetWrite,
    #[cfg_attr(not(feature = "durable"), expect(dead_code, reason = "only a job store's routes use it"))]
    JobStore,
}

#[derive(Debug)]
struct Threads {
    process: Handlers,
    fleet_read: Option<Handlers>,
    fleet_write: Option<Handlers>,
    job_store: Option<Handlers>,
}

impl Site {
    pub fn start(control: &Arc<Control>, access: &Arc<Access>) -> Self {
        let is_in_fleet = control.replicas.is_some();
        let threads = Threads {
            process: Handlers::start(4),
            fleet_read: is_in_fleet.then(|| Handlers::start(2)),
            fleet_write: is_in_fleet.then(|| Handlers::start(1)),
            job_store: cfg!(feature = "durable").then(|| Handlers::start(2)),
        };
        Self {
            status: Arc::clone(&control.status),
            control: Arc::clone(control),
            access: Arc::clone(access),
            exposure: Exposure::Network,
            config_checks: Arc::new(Semaphore::new(1)),
            threads: Arc::new(threads),
            unsent: Arc::default(),
        }
    }

    /// Reads or edits pools away from the async threads, which may be an app's own.
    pub async fn answer<T: IntoResponse>(self, work: impl FnOnce(&Self) -> T + Send + 'static) -> Response {
        self.answer_in(Lane::Process, work).await
    }

    pub async fn answer_in<T: IntoResponse>(
        self,
        lane: Lane,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Response {
        let own = match lane {
            Lane::Process => &None,
            Lane::FleetRead => &self.threads.fleet_read,
            Lane::FleetWrite => &self.threads.fleet_write,
            Lane::JobStore => &self.threads.job_store,
        };
        let (handlers, site) = (own.as_ref().unwrap_or(&self.threads.process), self.clone());
        let (head, body) = handlers.run(move || work(&site).into_response()).await.into_response().into_parts();
        match axum::body::to_bytes(body, usize::MAX).await {
            Ok(bytes) => Response::from_parts(head, self.unsent.body(bytes)),
            Err(error) => Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        }
    }
}
