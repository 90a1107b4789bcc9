//! A task and its handle, apart from any pool.
//!
//! A [`Job`] is what a queue holds. Its body is either a bare closure, stored inline, or a share of a cell that a
//! handle also holds. The cell reaches its pool through [`Host`] alone.

mod cell;
mod claim;
mod context;
mod current;
mod erased;
mod error;
mod handle;
mod header;
mod job;
mod key;
mod label;
mod loose;
mod panic;
mod rejected;

pub(crate) use cell::{Cell, Tracked};
pub(crate) use claim::Claim;
pub(crate) use context::{Carrier, Entered};
pub use current::{Cancelled, is_cancelled, sleep};
pub(crate) use current::{Frame, Home, Naps};
pub(crate) use erased::Erased;
pub use error::{RunError, TaskError};
pub use handle::TaskHandle;
pub(crate) use header::{Custody, Ending, Header, Host, Place, Watchers};
pub(crate) use job::{Body, Job};
pub(crate) use key::{KeyId, KeyLease};
pub(crate) use label::{Label, Name, Patience};
pub use loose::Task;
pub use panic::Panic;
pub(crate) use panic::catch;
pub(crate) use rejected::Refusal;
pub use rejected::{RejectReason, Rejected};
