//! Stands in for `runtime.rs` without the `tokio` feature: no task has a runtime.

pub(super) enum Runtime {}

pub(super) type EnteredRuntime<'a> = &'a Runtime;

impl Runtime {
    pub fn current() -> Option<Self> {
        None
    }

    pub fn enter(&self) -> EnteredRuntime<'_> {
        match *self {}
    }
}
