//! Stands in for `trace.rs` without the `tracing` feature: no task has a trace.

use super::SpanUse;

pub(super) enum Trace {}

pub(super) enum EnteredTrace {}

pub(super) enum HiddenTrace {}

impl Trace {
    pub fn is_anyone_subscribed() -> bool {
        false
    }

    pub fn capture(_: SpanUse) -> Option<Self> {
        None
    }

    pub fn enter(self) -> EnteredTrace {
        match self {}
    }

    pub fn hide_current(_: Option<&Self>) -> Option<HiddenTrace> {
        None
    }
}
