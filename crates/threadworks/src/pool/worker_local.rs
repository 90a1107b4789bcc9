//! State that each worker keeps from task to task.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::PoolHandle;
use super::front::Front;
use super::worker_states::{self, Owner, Slot};
use crate::task::{ThreadRole, broken_scopes, catch, note_use_of_state, report_to_own_pool, watch_for_request};

type Build<S, E> = dyn Fn() -> Result<S, E> + Send + Sync;
type IsBroken<S> = dyn Fn(&S) -> bool + Send + Sync;

/// One value for each of a pool's workers, such as a connection. See [`PoolHandle::worker_local`].
///
/// Its clones are cheap, and share the values. Once the last is dropped, each worker drops its value: at once if it is
/// idle, and otherwise after its task.
pub struct WorkerLocal<S, E>(Arc<Recipe<S, E>>);

struct Recipe<S, E> {
    pool_id: u64,
    build: Arc<Build<S, E>>,
    is_broken: Option<Box<IsBroken<S>>>,
    front: Weak<Front>,
    /// Whether any worker has built a state. Relaxed: it is read only by the last owner.
    has_states: AtomicBool,
}

impl<S, E> Drop for Recipe<S, E> {
    fn drop(&mut self) {
        if let (true, Some(front)) = (self.has_states.load(Relaxed), self.front.upgrade()) {
            front.announce_orphaned_states();
        }
    }
}

impl PoolHandle {
    /// Gives each worker a state of its own, which need not be `Send`.
    ///
    /// A worker builds its state at first use, and drops it as it retires: before `on_thread_stop`, and before any
    /// thread-local is destroyed. So the state's destructor may use thread-locals, as those of database clients do.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::fixed(4);
    /// let scratch = pool.worker_local(tempfile::tempfile);
    /// let length = pool.submit(move || scratch.with(|file| file.metadata().map(|about| about.len())))?;
    /// assert_eq!(length.join()???, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn worker_local<S: 'static, E: 'static>(
        &self,
        build: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> WorkerLocal<S, E> {
        let (pool_id, front) = (self.shared().config.id, Arc::downgrade(&self.shared().front));
        let has_states = AtomicBool::new(false);
        WorkerLocal(Arc::new(Recipe { pool_id, build: Arc::new(build), is_broken: None, front, has_states }))
    }
}

impl<S: 'static, E: 'static> WorkerLocal<S, E> {
    /// Checks the state with `is_broken` before each use, and rebuilds it if the check returns true, as for a closed
    /// connection.
    ///
    /// Call it before cloning: the result shares no values with earlier clones.
    #[must_use]
    pub fn discard_if(self, is_broken: impl Fn(&S) -> bool + Send + Sync + 'static) -> Self {
        let (pool_id, build, front) = (self.0.pool_id, Arc::clone(&self.0.build), self.0.front.clone());
        let has_states = AtomicBool::new(false);
        Self(Arc::new(Recipe { pool_id, build, is_broken: Some(Box::new(is_broken)), front, has_states }))
    }

    /// Calls `code` with this worker's state.
    ///
    /// The state is dropped if it may have been left inconsistent, and the next call builds a new one. That happens if
    /// `code` panics, if the task sees a request to cancel at any time, or if a task of a [scope](PoolHandle::scope)
    /// inside `code` stops early.
    ///
    /// On a thread that is not one of the pool's workers, or inside another `with` on the same state, a fresh state is
    /// built for this call alone.
    ///
    /// # Errors
    /// The state had to be built, and that failed. The next call tries again.
    pub fn with<R>(&self, code: impl FnOnce(&mut S) -> R) -> Result<R, E> {
        if ThreadRole::get() != ThreadRole::Worker(self.0.pool_id) {
            return Ok(code(&mut (self.0.build)()?));
        }
        let owner: Owner = Arc::<Recipe<S, E>>::downgrade(&self.0);
        let mut state = match worker_states::replace(&owner, Slot::InUse) {
            Slot::InUse => return Ok(code(&mut (self.0.build)()?)),
            Slot::Kept(state, _) => state.downcast::<S>().ok(),
            Slot::Empty => {
                self.0.has_states.store(true, Relaxed);
                worker_states::drop_orphans(report_to_own_pool);
                None
            }
        };
        let (this_use, broken_before) = (note_use_of_state(), broken_scopes());
        let (result, has_seen_request) = watch_for_request(|| catch(|| self.make_ready(&mut state).map(code)));
        let is_sound = result.is_ok() && !has_seen_request && broken_scopes() == broken_before;
        let (kept, unsound) = if is_sound { (state, None) } else { (None, state) };
        worker_states::replace(&owner, kept.map_or(Slot::Empty, |state| Slot::Kept(state, this_use)));
        // Not while unwinding, where a second panic would abort the process.
        catch(|| drop(unsound)).unwrap_or_else(report_to_own_pool);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_payload()))
    }

    fn make_ready<'a>(&self, slot: &'a mut Option<Box<S>>) -> Result<&'a mut S, E> {
        let is_broken = |state: &S| self.0.is_broken.as_ref().is_some_and(|is_broken| is_broken(state));
        if slot.as_deref().is_some_and(is_broken) {
            drop(slot.take());
        }
        let state = match slot.take() {
            Some(state) => state,
            None => Box::new((self.0.build)()?),
        };
        Ok(slot.insert(state))
    }
}

impl<S, E> Clone for WorkerLocal<S, E> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S, E> fmt::Debug for WorkerLocal<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerLocal").finish_non_exhaustive()
    }
}
