//! The pool. Read `admission` and then `worker` first; `dispatch` holds all that is under the lock.

mod admission;
mod builder;
mod ctl;
mod dispatch;
mod handle;
mod hooks;
mod idle;
mod launch;
mod lifecycle;
mod owner;
mod perform;
mod reconfigure;
mod seat;
mod shared;
mod submit;
mod timer;
mod worker;

pub use builder::Builder;
pub use ctl::RunState;
pub(crate) use dispatch::Booking;
pub use handle::PoolHandle;
pub use hooks::{TaskInfo, TaskOutcome};
pub use launch::Worker;
pub use lifecycle::Terminated;
pub use owner::{ShutdownReport, ThreadPool};
pub(crate) use seat::clip;
pub(crate) use shared::Shared;
pub(crate) use submit::Entrant;
pub use submit::Offer;
