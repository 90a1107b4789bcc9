//! The choice that `trace.rs` and its stand-in are both given.

/// Whether a task runs in the span that it is submitted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpanUse {
    Enter,
    /// A periodic task would hold that span open for good.
    Leave,
}
