//! The one allocation behind a handle: a header, and first the closure and then its result.
//!
//! Who may touch the stage:
//!
//! 1. The one caller that wins the closure from the state may, until it publishes a result.
//! 2. After that, the one caller that wins the result from the state may.
//!
//! A closure or a result is moved out of the stage before it is called or dropped.

use std::sync::Arc;

use super::state::{State, Take};
use super::{AnyCell, Captures, Ending, Header, Host, Panic, catch, watch_for_request};
use crate::sync::UnsafeCell;

struct TaskCell<F, T> {
    header: Header,
    stage: UnsafeCell<Stage<F, T>>,
}

enum Stage<F, T> {
    Closure(F),
    Result(Result<T, Panic>),
    Empty,
}

// SAFETY: by rules 1 and 2, the closure and the result pass from thread to thread and are never shared.
unsafe impl<F: Send, T: Send> Sync for TaskCell<F, T> {}

/// A cell as its handle sees it.
pub(super) trait ResultCell<T>: AnyCell {
    /// Takes the result of a task that has ended, if it ran.
    fn join(&self) -> Option<Result<T, Panic>>;
    /// Gives up the result, now or when it comes.
    fn detach(&self);
    /// The same cell, without the right to its result.
    fn into_any<'a>(self: Arc<Self>) -> Arc<dyn AnyCell + 'a>
    where
        Self: 'a;
}

/// A cell whose one handle has not been made yet.
pub(crate) struct NewCell<F, T>(Arc<TaskCell<F, T>>);

impl<F: FnOnce() -> T + Send, T: Send> NewCell<F, T> {
    pub fn new(closure: F, host: Option<Arc<dyn Host>>, captures: Captures) -> Self {
        let stage = UnsafeCell::new(Stage::Closure(closure));
        Self(Arc::new(TaskCell { header: Header::new(host, captures), stage }))
    }

    /// The share that a job holds.
    pub fn share<'a>(&self) -> Arc<dyn AnyCell + 'a>
    where
        Self: 'a,
    {
        self.0.clone()
    }

    /// Takes back the closure of a task that was refused, unless something has run it or dropped it.
    pub fn take_closure(&self) -> Option<F> {
        self.0.take_closure()
    }

    pub(super) fn into_result_cell<'a>(self) -> Arc<dyn ResultCell<T> + 'a>
    where
        Self: 'a,
    {
        self.0
    }
}

impl<F, T> TaskCell<F, T> {
    fn take_closure(&self) -> Option<F> {
        if self.header.state.take_closure() == Take::Lost {
            return None;
        }
        // SAFETY: this call won the closure (rule 1).
        match unsafe { self.stage.replace(Stage::Empty) } {
            Stage::Closure(closure) => Some(closure),
            _ => unreachable!("the stage holds the closure until that is won"),
        }
    }

    /// # Safety
    /// The stage holds a result, and rule 1 or 2 gives it to the caller.
    unsafe fn move_result_out(&self) -> Result<T, Panic> {
        // SAFETY: the caller may touch the stage.
        match unsafe { self.stage.replace(Stage::Empty) } {
            Stage::Result(result) => result,
            _ => unreachable!("the stage holds the result until that is won"),
        }
    }

    /// Makes one of the state's transitions that may win the result, and takes the result if it does.
    fn take_result(&self, transition: impl FnOnce(&State) -> Take) -> Option<Result<T, Panic>> {
        let take = transition(&self.header.state);
        // SAFETY: this call won the result (rule 2).
        (take == Take::Won).then(|| unsafe { self.move_result_out() })
    }

    /// Drops a value that nobody wants, or reports such a panic.
    fn discard(&self, result: Result<T, Panic>) {
        match result {
            Ok(value) => self.header.guarded(|| drop(value)),
            Err(panic) => self.header.report(panic),
        }
    }
}

impl<F: FnOnce() -> T + Send, T: Send> AnyCell for TaskCell<F, T> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn run(&self, on_panic: &dyn Fn(&Panic)) -> Option<Ending> {
        let closure = self.take_closure()?;
        let (result, has_seen_request) = watch_for_request(|| catch(closure));
        let ending = match &result {
            Ok(_) if has_seen_request && !self.header.state().is_acknowledged() => {
                self.discard(result);
                return Some(Ending::Interrupted);
            }
            Ok(_) => Ending::Completed,
            Err(panic) => {
                on_panic(panic);
                Ending::Panicked
            }
        };
        // SAFETY: this call won the closure, and has published nothing (rule 1).
        unsafe { self.stage.replace(Stage::Result(result)) };
        if self.header.state.publish_result(ending) == Take::Won {
            // SAFETY: the result was not published, so rule 1 still holds.
            self.discard(unsafe { self.move_result_out() });
        }
        Some(ending)
    }

    fn drop_closure(&self) -> bool {
        let Some(closure) = self.take_closure() else { return false };
        self.header.guarded(|| drop(closure));
        true
    }

    fn clear_result(&self) -> Option<Panic> {
        match self.take_result(State::take_result)? {
            Ok(value) => {
                self.header.guarded(|| drop(value));
                None
            }
            Err(panic) => Some(panic),
        }
    }
}

impl<F: FnOnce() -> T + Send, T: Send> ResultCell<T> for TaskCell<F, T> {
    fn join(&self) -> Option<Result<T, Panic>> {
        self.take_result(State::join)
    }

    fn detach(&self) {
        if let Some(result) = self.take_result(State::detach) {
            self.discard(result);
        }
    }

    fn into_any<'a>(self: Arc<Self>) -> Arc<dyn AnyCell + 'a>
    where
        Self: 'a,
    {
        self
    }
}
