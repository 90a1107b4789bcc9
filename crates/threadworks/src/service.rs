//! A blocking function as a tower service.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::pool::PoolHandle;
use crate::run::Run;
use crate::task::RunError;

/// A [`tower_service::Service`] that answers each request on a pool. See [`PoolHandle::service`].
pub struct PoolService<F> {
    pool: PoolHandle,
    function: Arc<F>,
}

impl PoolHandle {
    /// Makes a tower service whose calls are [`run`](Self::run)s of `function`.
    ///
    /// It is always ready: the pool's policy applies when a call's future is first polled.
    pub fn service<F>(&self, function: F) -> PoolService<F> {
        PoolService { pool: self.clone(), function: Arc::new(function) }
    }
}

impl<F, Request, Response> tower_service::Service<Request> for PoolService<F>
where
    F: Fn(Request) -> Response + Send + Sync + 'static,
    Request: Send + 'static,
    Response: Send + 'static,
{
    type Response = Response;
    type Error = RunError;
    type Future = Run<Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), RunError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Run<Response> {
        let function = Arc::clone(&self.function);
        self.pool.run(move || function(request))
    }
}

impl<F> Clone for PoolService<F> {
    fn clone(&self) -> Self {
        Self { pool: self.pool.clone(), function: Arc::clone(&self.function) }
    }
}

impl<F> fmt::Debug for PoolService<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PoolService").field(&self.pool).finish()
    }
}
