//! The pool. `front` has what takes no pool-wide lock, and `dispatch` has all that is under that lock.
//!
//! `ARCHITECTURE.md` walks a task through these files, and lists the rules that a change must keep.

mod admission;
mod builder;
mod config;
mod dispatch;
mod factory;
mod front;
mod guest;
mod handle;
mod helper;
mod history;
mod hooks;
pub mod job_queues;
mod launch;
mod lifecycle;
mod link;
#[cfg(all(test, feature = "tracing", not(threadworks_loom)))]
#[path = "../../tests/unit/locks.rs"]
mod lock_tests;
mod nesting;
mod observe;
mod offer;
pub mod operators;
mod owner;
mod perform;
mod reconfigure;
mod run_state;
mod shared;
mod shedding;
#[cfg(all(test, not(threadworks_loom)))]
#[path = "../../tests/unit/simulated/mod.rs"]
mod simulated_tests;
mod status;
mod submit;
mod threads;
mod timer;
mod timings;
mod watching;
mod worker;
mod worker_local;
mod worker_states;

pub use builder::Builder;
pub(crate) use dispatch::Scheduling;
pub use factory::Worker;
pub use handle::PoolHandle;
pub use hooks::{TaskInfo, TaskOutcome};
pub use lifecycle::{Idle, Terminated};
pub(crate) use link::Link;
pub use offer::Offer;
pub use owner::{ShutdownReport, ThreadPool};
pub use run_state::RunState;
pub(crate) use shared::Shared;
pub(crate) use submit::{WaitingSubmission, submit, try_submit};
pub(crate) use timer::schedule;
#[cfg(feature = "tower")]
pub(crate) use watching::Watching;
pub use worker_local::WorkerLocal;
