//! A task and its handle, apart from any pool.
//!
//! A [`Job`] is what a queue holds. Its body is either a closure, stored inline, or a share of a cell that a handle
//! also holds. The cell reaches its pool through [`Host`] alone.

mod callback;
mod cancel;
mod canceller;
mod carriers;
mod cell;
mod children;
mod closure;
mod context;
mod current;
mod error;
mod handle;
mod header;
mod job;
mod key;
mod label;
mod listeners;
mod loose;
mod on_cancel;
mod options;
mod panic;
mod place;
mod queued;
mod raw_handle;
mod reason;
mod rejected;
mod request;
mod role;
#[cfg_attr(not(feature = "tokio"), path = "runtime_off.rs")]
mod runtime;
mod span_use;
pub(crate) mod spare_options;
mod state;
mod state_use;
#[cfg_attr(not(feature = "tracing"), path = "trace_off.rs")]
mod trace;

pub(crate) use cancel::{CancelSignal, Timeout};
pub use canceller::Canceller;
pub(crate) use canceller::interrupt;
pub(crate) use carriers::{Carrier, Carriers};
pub(crate) use cell::NewCell;
pub(crate) use children::passing_requests_on;
pub(crate) use closure::InlineClosure;
pub(crate) use current::{Runner, RunningTask, UseNumber, report_to_own_pool};
pub use error::{RunError, TaskError};
pub use handle::TaskHandle;
pub(crate) use header::{AnyCell, Header, Host, RunHere, Wakeups};
pub(crate) use job::{Body, Job};
pub(crate) use key::{KeyId, KeyName, KeyTable};
pub(crate) use listeners::Notices;
pub use loose::Task;
pub use on_cancel::{CancelGuard, on_cancel};
pub(crate) use options::{Name, Needs, Options, WhenFull};
pub use panic::Panic;
pub(crate) use panic::catch;
pub(crate) use place::{Area, Place, Rank};
pub(crate) use queued::{QueuedJob, ScheduledJob};
pub(crate) use raw_handle::RawHandle;
pub use reason::RejectReason;
pub(crate) use rejected::Refusal;
pub use rejected::Rejected;
pub use request::{Cancelled, is_cancelled, sleep};
pub(crate) use request::{bring_timeout_forward, has_seen_request, park_unless_cancelled, watch_for_request};
pub(crate) use role::ThreadRole;
pub(crate) use span_use::SpanUse;
pub(crate) use state::{Captures, Ending, HeldFor};
pub(crate) use state_use::{broken_scopes, note_broken_scope, note_use_of_state};
