//! Tasks that borrow.
//!
//! A scoped job is given to the pool as if it were `'static`. That is sound by these rules:
//!
//! 1. The scope lists every cell before the pool sees it, and that list cannot be forgotten: it lives in
//!    `PoolHandle::scope`'s own frame, which catches the body's panic.
//! 2. A job with `Captures::Borrowed` never leaves the pool: the one way out is as a `Task`, whose one constructor
//!    rejects it.
//! 3. The pool ends a cell only after its closure has returned or been dropped, and stores no result after that.
//! 4. The scope removes a cell from the list only when it has ended and its result is taken or dropped, and returns
//!    only when the list is empty. What the pool may still hold then is an empty cell, with nothing borrowed to read or
//!    drop.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use crate::pool::{PoolHandle, Shared, submit};
use crate::sync::{Mutex, Stamp};
use crate::task::{
    AnyCell, Body, Captures, Header, Job, NewCell, Options, Panic, RawHandle, Refusal, Rejected, TaskError, WhenFull,
    catch, interrupt, is_cancelled, note_broken_scope, passing_requests_on,
};

/// Submits tasks that may borrow whatever outlives the scope. See [`PoolHandle::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    pool: &'env PoolHandle,
    tasks: Mutex<ScopedTasks>,
    /// Both lifetimes are invariant, so that neither can be shortened to let a task borrow something briefer.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

#[derive(Default)]
struct ScopedTasks {
    cells: VecDeque<Arc<dyn AnyCell>>,
    first_panic: Option<Panic>,
    /// Tasks that never ran, and those that were cut short, of which no handle has told.
    dropped: Failures,
    interrupted: Failures,
    /// Whether any task may have stopped half way, even if its handle has told of that.
    is_broken: bool,
    /// The task that opened the scope has been asked to cancel, and so is each task that is added.
    is_cancelled: bool,
}

#[derive(Default)]
struct Failures {
    count: usize,
    first: Option<TaskError>,
}

impl Failures {
    fn add(&mut self, error: TaskError) {
        self.count += 1;
        self.first.get_or_insert(error);
    }
}

/// Passes on a request to cancel. A task that has not started still runs, and finds the request waiting: it may have no
/// handle to say that it was dropped, and the code after the scope would take its work as done.
fn ask_to_cancel(cell: &Arc<dyn AnyCell>) {
    if cell.header().state().is_closure_taken() {
        interrupt(&**cell);
    } else {
        cell.header().request_cancel();
    }
}

/// Waits for the tasks to end, also those that have timed out.
fn wait_for_all(cells: &VecDeque<Arc<dyn AnyCell>>) {
    Header::finish_all(cells.iter().map(|cell| cell.header()));
    for cell in cells.iter().filter(|cell| !cell.header().has_ended()) {
        cell.header().park_until(Header::has_ended, Stamp::NEVER);
    }
}

/// The result of a scoped task. It is a [`TaskHandle`](crate::TaskHandle) that cannot outlive its scope.
pub struct ScopedHandle<'scope, T>(pub(crate) RawHandle<'scope, T>);

impl<'scope, 'env> Scope<'scope, 'env> {
    /// As [`PoolHandle::execute`], for a task that borrows.
    ///
    /// # Errors
    /// The task is rejected. It has been dropped, not handed back.
    pub fn execute(&'scope self, task: impl FnOnce() + Send + 'scope) -> Result<(), Rejected<()>> {
        self.submit(task).map(drop)
    }

    /// As [`PoolHandle::submit`], for a task that borrows.
    ///
    /// # Errors
    /// The task is rejected. It has been dropped, not handed back.
    pub fn submit<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedHandle<'scope, T>, Rejected<()>> {
        self.start(task, None, WhenFull::Scope).map(ScopedHandle).map_err(|refusal| refusal.of(()))
    }

    pub(crate) fn pool(&self) -> &'env PoolHandle {
        self.pool
    }

    pub(crate) fn start<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
        options: Option<Options>,
        when_full: WhenFull,
    ) -> Result<RawHandle<'scope, T>, Refusal> {
        self.prune();
        let pool = self.pool.shared();
        let cell = NewCell::new(task, Some(self.pool.host()), Captures::Borrowed);
        // SAFETY: only the lifetime changes, and by rules 1 to 4 nothing borrowed is used after 'scope.
        let share = unsafe { std::mem::transmute::<Arc<dyn AnyCell + 'scope>, Arc<dyn AnyCell>>(cell.share()) };
        let handle = RawHandle::new(cell);
        let mut tasks = self.tasks.lock();
        tasks.cells.push_back(Arc::clone(&share));
        if tasks.is_cancelled {
            handle.header().request_cancel();
        }
        drop(tasks);
        let mut job = Some(Job::new(Body::Cell(share), options.map(Options::boxed)));
        let Err(refusal) = submit(pool, &mut job, when_full) else { return Ok(handle) };
        // The caller is told, so the scope need not be.
        handle.header().acknowledge();
        if let Some(job) = job {
            job.discard(|panic| pool.report(panic));
        }
        Err(refusal)
    }

    /// Looks at two cells for each one added, so that a long-lived scope holds at most a few for each live task.
    fn prune(&self) {
        for _ in 0..2 {
            let mut tasks = self.tasks.lock();
            let Some(cell) = tasks.cells.pop_front() else { return };
            if cell.header().has_ended() && cell.header().state().is_handle_gone() {
                drop(tasks);
                self.remove(&*cell);
            } else {
                tasks.cells.push_back(cell);
            }
        }
    }

    fn remove(&self, cell: &dyn AnyCell) {
        let (panic, header) = (cell.clear_result(), cell.header());
        let mut tasks = self.tasks.lock();
        tasks.is_broken |= header.state().may_be_half_done();
        match header.unfinished_error().filter(|_| !header.state().is_acknowledged()) {
            Some(error @ (TaskError::Interrupted | TaskError::TimedOut)) => tasks.interrupted.add(error),
            Some(error) => tasks.dropped.add(error),
            None => {}
        }
        match panic {
            Some(panic) if tasks.first_panic.is_some() || header.state().is_acknowledged() => {
                drop(tasks);
                header.report(panic);
            }
            Some(panic) => tasks.first_panic = Some(panic),
            None => {}
        }
    }

    /// The task that opened the scope has been asked to cancel.
    fn cancel_tasks(&self) {
        let mut tasks = self.tasks.lock();
        tasks.is_cancelled = true;
        let cells = tasks.cells.clone();
        drop(tasks);
        cells.iter().rev().for_each(ask_to_cancel);
    }

    /// Waits for every task, and drops every result. Tasks and destructors may add tasks meanwhile.
    fn drain(&self) {
        let take = || Some(std::mem::take(&mut self.tasks.lock().cells)).filter(|cells| !cells.is_empty());
        let mut ended = Vec::new();
        loop {
            while let Some(cells) = take() {
                passing_requests_on(|| cells.iter().rev().for_each(ask_to_cancel), || wait_for_all(&cells));
                ended.extend(cells);
            }
            if ended.is_empty() {
                return;
            }
            // Only now, when no task is left that might still join one of them.
            ended.drain(..).for_each(|cell| self.remove(&*cell));
        }
    }
}

impl PoolHandle {
    /// Runs `body` with a [`Scope`], whose tasks may borrow local data.
    ///
    /// The call returns or unwinds only when every task has ended, and every closure and unjoined result has been
    /// dropped. A worker of this pool that calls it runs the tasks that are still queued. If the pool is full, the
    /// scope waits for room under any policy. `shutdown_now` never returns a scope's tasks.
    ///
    /// If the calling task is asked to cancel, the scope's tasks are asked too, but each of them still runs.
    /// Afterwards, [`is_cancelled`] tells the caller whether any may have stopped early.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::fixed(4);
    /// let mut rows = [[1, 2], [3, 4]];
    /// pool.scope(|s| rows.iter_mut().try_for_each(|row| s.execute(|| row.reverse())))?;
    /// assert_eq!(rows, [[2, 1], [4, 3]]);
    /// # Ok::<(), threadworks::Rejected<()>>(())
    /// ```
    ///
    /// # Panics
    /// If `body` panics, or if a task whose handle was not joined did not finish: it panicked, was dropped before it
    /// ran, or saw a request to cancel while the caller had none. The first panic is resumed, and any others go to
    /// `on_panic`.
    pub fn scope<'env, R>(&'env self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
        let scope = Scope { pool: self, tasks: Mutex::default(), lifetimes: PhantomData };
        let run = || {
            let outcome = catch(|| body(&scope));
            // Only a fault in the pool could unwind here, and borrowers might then outlive their data.
            catch(|| scope.drain()).unwrap_or_else(|_| std::process::abort());
            outcome
        };
        let outcome = passing_requests_on(|| scope.cancel_tasks(), run);
        let tasks = std::mem::take(&mut *scope.tasks.lock());
        if tasks.is_broken {
            note_broken_scope();
        }
        conclude(self.shared(), outcome, tasks)
    }
}

fn conclude<R>(pool: &Shared, outcome: Result<R, Panic>, tasks: ScopedTasks) -> R {
    let ScopedTasks { first_panic, dropped, interrupted, .. } = tasks;
    let panic = match (outcome, first_panic) {
        (Ok(value), None) => match (dropped.first, interrupted.first) {
            (Some(error), _) => panic!("{} of a scope's tasks never ran; the first: {error}", dropped.count),
            // A caller that has a request of its own sees it here, and then does not look whole either.
            (None, Some(error)) if !is_cancelled() => {
                panic!("{} of a scope's tasks stopped early; the first: {error}", interrupted.count)
            }
            (None, _) => return value,
        },
        (Ok(_), Some(panic)) => panic,
        (Err(panic), unseen) => {
            if let Some(unseen) = unseen {
                pool.report(unseen);
            }
            panic
        }
    };
    std::panic::resume_unwind(panic.into_payload())
}

impl<T> ScopedHandle<'_, T> {
    /// See [`TaskHandle::join`](crate::TaskHandle::join). A failure seen here does not make the scope panic.
    ///
    /// # Errors
    /// The task panicked, timed out, was interrupted or never ran.
    pub fn join(self) -> Result<T, TaskError> {
        self.0.join()
    }

    /// See [`TaskHandle::wait_timeout`](crate::TaskHandle::wait_timeout).
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.0.wait_timeout(timeout)
    }

    /// See [`TaskHandle::is_finished`](crate::TaskHandle::is_finished).
    pub fn is_finished(&self) -> bool {
        self.0.header().is_resolved()
    }

    /// See [`TaskHandle::cancel`](crate::TaskHandle::cancel). A task cancelled this way does not make the scope panic.
    pub fn cancel(&self) -> bool {
        self.0.cancel()
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(self.pool).finish()
    }
}

impl<T> fmt::Debug for ScopedHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedHandle").field("finished", &self.is_finished()).finish()
    }
}
