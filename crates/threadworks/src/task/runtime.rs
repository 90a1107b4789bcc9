//! The submitter's tokio runtime, whose context the task runs in.

use tokio::runtime::{EnterGuard, Handle};

pub(super) struct Runtime(Handle);

pub(super) type EnteredRuntime<'a> = EnterGuard<'a>;

impl Runtime {
    pub fn current() -> Option<Self> {
        Handle::try_current().ok().map(Self)
    }

    pub fn enter(&self) -> EnteredRuntime<'_> {
        self.0.enter()
    }
}
