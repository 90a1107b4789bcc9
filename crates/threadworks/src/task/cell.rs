//! The one allocation behind a handle: first the closure, then its result.
//!
//! Both move in and out under the cell's own lock, and are called or dropped only after it is released.

use super::{Custody, Header, Panic, catch};
use crate::sync::Mutex;

pub(crate) struct Cell<F, T> {
    header: Header,
    slot: Mutex<Slot<F, T>>,
}

struct Slot<F, T> {
    stage: Stage<F, T>,
    handle: Handle,
}

enum Stage<F, T> {
    Closure(F),
    Result(Result<T, Panic>),
    Empty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Handle {
    Held,
    Gone,
}

/// A cell as its runner sees it.
pub(crate) trait Tracked: Send + Sync {
    fn header(&self) -> &Header;
    /// Calls the closure and keeps its value for the handle. `None` if a cancel took the closure first.
    fn run(&self) -> Option<Result<(), Panic>>;
    /// Keeps the closure's panic for the handle, or reports it if there is none.
    fn keep_panic(&self, panic: Panic);
    /// Drops the closure unrun, and says whether it was still there.
    fn drop_closure(&self) -> bool;
    fn is_detached(&self) -> bool;
    /// Drops a value that nobody took, or returns the panic that nobody took.
    fn clear_result(&self) -> Option<Panic>;
}

/// A cell as its handle sees it.
pub(crate) trait Yields<T>: Tracked {
    /// Takes the result, if there is one. None is kept after this.
    fn detach(&self) -> Option<Result<T, Panic>>;
    /// As `detach`, for a handle that is dropped unread: a panic stays for the scope, if there is one.
    fn abandon(&self) -> Option<Result<T, Panic>>;
}

impl<F, T> Cell<F, T> {
    #[inline]
    pub fn new(header: Header, closure: F) -> Self {
        Self { header, slot: Mutex::new(Slot { stage: Stage::Closure(closure), handle: Handle::Held }) }
    }

    pub fn take_closure(&self) -> Option<F> {
        let mut slot = self.slot.lock();
        match std::mem::replace(&mut slot.stage, Stage::Empty) {
            Stage::Closure(closure) => Some(closure),
            other => {
                slot.stage = other;
                None
            }
        }
    }

    /// Stores the result, or gives it back if nobody will take it.
    fn keep(&self, result: Result<T, Panic>) -> Option<Result<T, Panic>> {
        let mut slot = self.slot.lock();
        // A task returned by `shutdown_now` runs after its handle has resolved.
        let for_handle = slot.handle == Handle::Held && !self.header.has_ended();
        let for_scope = result.is_err() && self.header.custody == Custody::Scope;
        if !for_handle && !for_scope {
            return Some(result);
        }
        slot.stage = Stage::Result(result);
        None
    }
}

impl<F, T> Slot<F, T> {
    fn take_result(&mut self) -> Option<Result<T, Panic>> {
        match std::mem::replace(&mut self.stage, Stage::Empty) {
            Stage::Result(result) => Some(result),
            other => {
                self.stage = other;
                None
            }
        }
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Tracked for Cell<F, T> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn run(&self) -> Option<Result<(), Panic>> {
        let closure = self.take_closure()?;
        Some(catch(closure).map(|value| {
            if let Some(unwanted) = self.keep(Ok(value)) {
                self.header.guarded(|| drop(unwanted));
            }
        }))
    }

    fn keep_panic(&self, panic: Panic) {
        if let Some(Err(unseen)) = self.keep(Err(panic)) {
            self.header.report(unseen);
        }
    }

    fn drop_closure(&self) -> bool {
        self.take_closure().map(|closure| self.header.guarded(|| drop(closure))).is_some()
    }

    fn is_detached(&self) -> bool {
        self.slot.lock().handle == Handle::Gone
    }

    fn clear_result(&self) -> Option<Panic> {
        let result = self.slot.lock().take_result()?;
        result.map(|value| self.header.guarded(|| drop(value))).err()
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Yields<T> for Cell<F, T> {
    fn detach(&self) -> Option<Result<T, Panic>> {
        let mut slot = self.slot.lock();
        slot.handle = Handle::Gone;
        slot.take_result()
    }

    fn abandon(&self) -> Option<Result<T, Panic>> {
        let mut slot = self.slot.lock();
        slot.handle = Handle::Gone;
        match (&slot.stage, self.header.custody) {
            (Stage::Result(Err(_)), Custody::Scope) => None,
            _ => slot.take_result(),
        }
    }
}
