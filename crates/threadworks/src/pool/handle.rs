//! The shared handle, and submitting through it.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::dispatch::Dispatch;
use super::launch::launch_up_to;
use super::link::{Link, Links};
use super::submit::submit_if_room;
use super::{Shared, submit};
use crate::task::{
    AnyCell, Body, Captures, Host, InlineClosure, Job, NewCell, Options, RawHandle, Refusal, Rejected, Task,
    TaskHandle, WhenFull,
};

/// A way to use a pool without owning it. It is cheap to clone, and dropping it does nothing to the pool.
///
/// [`ThreadPool`](crate::ThreadPool) derefs to this, so all these methods are its methods too.
///
/// # Contention
///
/// On a pool with room, most tasks take no pool-wide lock except to wake a worker or put it to sleep. Tasks with a
/// group, a weight, `expire_after` or a priority outside -10 to 10 take the pool's mutex, and so do the workers while
/// such a task waits. All tasks take the mutex while the pool is full or shedding, or if it has a rate limit or a
/// custom queue.
///
/// A thread that is preempted while it pushes to the queue delays the worker that is to take that task. Once in 63
/// pushes or pops, it delays that whole end of the queue. The delayed threads yield their CPUs meanwhile.
#[derive(Clone)]
pub struct PoolHandle {
    links: Arc<Links>,
}

impl PoolHandle {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { links: Arc::new(Links::new(shared)) }
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.links.pool
    }

    #[inline]
    pub(crate) fn link(&self) -> Arc<Link> {
        Arc::clone(self.links.of_this_thread())
    }

    #[inline]
    pub(crate) fn host(&self) -> Arc<dyn Host> {
        self.link()
    }

    /// Another handle to the same pool.
    pub fn handle(&self) -> PoolHandle {
        self.clone()
    }

    /// The name given to the builder.
    pub fn name(&self) -> &str {
        &self.shared().config.name
    }

    /// Runs `task` on the pool, without a handle. A closure of up to 40 bytes needs no allocation. A panic goes to
    /// `on_panic`.
    ///
    /// # Errors
    /// The pool is shut down, cannot start a thread that it needs, or is full and its policy rejects the task.
    pub fn execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_with(task, None, WhenFull::Policy)
    }

    /// Runs `task` on the pool, and returns a handle to its result. It costs one allocation.
    ///
    /// # Errors
    /// As for [`execute`](Self::execute).
    pub fn submit<F, T>(&self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_with(task, None, WhenFull::Policy)
    }

    /// Like [`execute`](Self::execute), but a full pool rejects the task under every policy.
    ///
    /// The call still waits for a thread to start if the pool has no other worker, or has a custom
    /// [thread factory](crate::Builder::thread_factory).
    ///
    /// # Errors
    /// The pool is shut down or full, or cannot start a thread that it needs.
    pub fn try_execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_with(task, None, WhenFull::Refuse)
    }

    /// Like [`submit`](Self::submit), but a full pool rejects the task under every policy.
    ///
    /// # Errors
    /// As for [`try_execute`](Self::try_execute).
    pub fn try_submit<F, T>(&self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_with(task, None, WhenFull::Refuse)
    }

    /// Starts workers up to `core_threads` without waiting for tasks. Stops at the first failure, and returns how many
    /// workers it started.
    pub fn prestart_core_threads(&self) -> usize {
        // Under a short enough keep-alive they expire as fast as they start, so the number of tries is fixed first.
        let (settings, stats) = self.shared().visit(|dispatch| (dispatch.settings().clone(), dispatch.stats()));
        launch_up_to(self.shared(), settings.core_threads.saturating_sub(stats.workers), Dispatch::reserve_core)
    }
}

/// The code that all ways of submitting share.
impl PoolHandle {
    pub(crate) fn execute_with<F: FnOnce() + Send + 'static>(
        &self,
        closure: F,
        options: Option<Options>,
        when_full: WhenFull,
    ) -> Result<(), Rejected<F>> {
        let options = options.map(Options::boxed);
        let mut job = Some(Job::new(Body::Closure(InlineClosure::new(closure)), options));
        submit(self.shared(), &mut job, when_full).map_err(|refusal| refusal.of(closure_of(job)))
    }

    pub(crate) fn submit_with<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        &self,
        closure: F,
        options: Option<Options>,
        when_full: WhenFull,
    ) -> Result<TaskHandle<T>, Rejected<F>> {
        self.with_handle(closure, |cell| {
            submit(self.shared(), &mut Some(Job::new(Body::Cell(cell), options.map(Options::boxed))), when_full)
        })
    }

    pub(crate) fn capture_user_context(&self, options: &mut Options) {
        let pool = self.shared();
        pool.config.carriers.capture_user_context(options, &|panic| pool.report(panic));
    }

    pub(crate) fn submit_if_room(
        &self,
        closure: impl FnOnce() + Send + 'static,
        options: Options,
    ) -> Option<TaskHandle<()>> {
        let job = |cell| Some(Job::new(Body::Cell(cell), Some(Options::boxed(options))));
        self.with_handle(closure, |cell| submit_if_room(self.shared(), &mut job(cell))).ok()
    }

    /// Makes a task with a handle, and has `give_to_pool` submit or schedule it.
    pub(crate) fn with_handle<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        &self,
        closure: F,
        give_to_pool: impl FnOnce(Arc<dyn AnyCell>) -> Result<(), Refusal>,
    ) -> Result<TaskHandle<T>, Rejected<F>> {
        let cell = NewCell::new(closure, Some(self.host()), Captures::Owned);
        match give_to_pool(cell.share()) {
            Ok(()) => Ok(TaskHandle(RawHandle::new(cell))),
            Err(refusal) => Err(refusal.of(cell.take_closure().expect("a refused job stays with its caller"))),
        }
    }

    /// Submits a task that was made elsewhere. Its handle, if it has one, now deals with this pool.
    pub(crate) fn adopt(&self, task: Task) -> Result<(), Rejected<Task>> {
        task.submit_with(|slot, when_full| {
            if let Some(job) = slot {
                if let Some(header) = job.header() {
                    header.set_host(self.host());
                }
                if let Some(options) = &mut job.options {
                    options.move_to(&self.shared().keys);
                }
            }
            submit(self.shared(), slot, when_full)
        })
    }
}

fn closure_of<F: 'static>(refused: Option<Job>) -> F {
    let closure = match refused.map(|job| job.body) {
        Some(Body::Closure(closure)) => closure.downcast(),
        _ => None,
    };
    closure.expect("a refused job stays with its caller")
}

impl UnwindSafe for PoolHandle {}
impl RefUnwindSafe for PoolHandle {}

impl fmt::Debug for PoolHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (state, workers) = self.shared().published.load();
        f.debug_struct("PoolHandle")
            .field("name", &self.name())
            .field("state", &state)
            .field("workers", &workers)
            .finish()
    }
}
