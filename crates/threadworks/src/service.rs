//! A blocking function as a tower service.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::pool::{PoolHandle, Watching};
use crate::run::Run;
use crate::task::RunError;
use crate::task_builder::TaskBuilder;

/// A [`tower_service::Service`] that answers each request on a pool. See [`PoolHandle::service`].
pub struct PoolService<F, Options = ()> {
    room: Watching,
    function: Arc<F>,
    options: Options,
    /// Where the service was made, which its tasks show as where they were submitted.
    location: &'static Location<'static>,
}

impl PoolHandle {
    /// Makes a tower service whose calls are [`run`](Self::run)s of `function`.
    ///
    /// The service is not ready while the pool is full or tasks wait for weight, so `load_shed` and load balancers see
    /// the backpressure. It fails once the pool is shut down. Readiness reserves nothing: a call submits its task at
    /// once, and the rejection policy applies. A pool that is [shedding](crate::Shedding) stays ready, and rejects some
    /// calls.
    #[track_caller]
    pub fn service<F>(&self, function: F) -> PoolService<F> {
        PoolService {
            room: Watching::for_room(self),
            function: Arc::new(function),
            options: (),
            location: Location::caller(),
        }
    }
}

impl<F> PoolService<F> {
    /// Gives each request's task the options that `choose` sets.
    ///
    /// ```
    /// # use tower_service::Service;
    /// struct Query {
    ///     tenant: u32,
    /// }
    ///
    /// let pool = threadworks::ThreadPool::fixed(2);
    /// let mut service = pool
    ///     .service(|query: Query| query.tenant + 1)
    ///     .with_options(|query: &Query, task| task.name("query").group(query.tenant));
    /// assert_eq!(pollster::block_on(service.call(Query { tenant: 7 }))?, 8);
    /// # Ok::<(), threadworks::RunError>(())
    /// ```
    pub fn with_options<Request, Choose>(self, choose: Choose) -> PoolService<F, Arc<Choose>>
    where
        Choose: for<'a> Fn(&Request, TaskBuilder<'a>) -> TaskBuilder<'a>,
    {
        PoolService { room: self.room, function: self.function, options: Arc::new(choose), location: self.location }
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

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), RunError>> {
        self.room.poll_room(context).map_err(|refusal| RunError::Rejected(refusal.into()))
    }

    fn call(&mut self, request: Request) -> Run<Response> {
        let function = Arc::clone(&self.function);
        self.room.pool.run(move || function(request)).start()
    }
}

impl<F, Choose, Request, Response> tower_service::Service<Request> for PoolService<F, Arc<Choose>>
where
    F: Fn(Request) -> Response + Send + Sync + 'static,
    Choose: for<'a> Fn(&Request, TaskBuilder<'a>) -> TaskBuilder<'a>,
    Request: Send + 'static,
    Response: Send + 'static,
{
    type Response = Response;
    type Error = RunError;
    type Future = Run<Response>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), RunError>> {
        self.room.poll_room(context).map_err(|refusal| RunError::Rejected(refusal.into()))
    }

    fn call(&mut self, request: Request) -> Run<Response> {
        let function = Arc::clone(&self.function);
        let task = (self.options)(&request, TaskBuilder::new(&self.room.pool, (), self.location));
        task.run(move || function(request)).start()
    }
}

impl<F, Options: Clone> Clone for PoolService<F, Options> {
    fn clone(&self) -> Self {
        let (room, function) = (Watching::for_room(&self.room.pool), Arc::clone(&self.function));
        Self { room, function, options: self.options.clone(), location: self.location }
    }
}

impl<F, Options> fmt::Debug for PoolService<F, Options> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PoolService").field(&self.room).finish()
    }
}
