//! Every accepted job that has not started, and the times at which something is due. No capacities and no threads.
//!
//! Any thread may use the [`FastQueue`] and the [`Keys`]. The [`Backlog`] is under the pool's lock.
//!
//! A job has one owner at a time: its submitter, a worker, a guest, or one of these places.
//!
//! | Place | Holds | Lock |
//! | --- | --- | --- |
//! | The fast queue (`fast.rs`) | Ordinary jobs, in a lane for each priority (`lane.rs`) | None |
//! | The keys (`keys.rs`) | Jobs whose key is busy | One for each of 32 shards |
//! | The backlog (`backlog/`) | Other accepted jobs, in ordered maps | The pool's |
//! | The schedule (`scheduled.rs`) | Jobs that are not yet due | The pool's |
//! | The blocked line (`pool/dispatch/blocked/`) | Jobs that wait for room, and are not yet accepted | The pool's |
//!
//! How a cancel takes a job out depends on the place:
//!
//! - In the keys and the backlog, it finds the job by the place that is noted in the task's cell.
//! - In the fast queue, it claims the job from the cell and leaves an empty entry.
//! - In the schedule, it claims the job from the cell, and the job's due time says which entry to remove.
//! - In the blocked line, the submitter takes the job back.

mod ages;
mod backlog;
mod custom;
mod fast;
mod groups;
mod key_line;
mod keys;
mod lane;
mod line;
mod order;
mod pace;
mod scheduled;
mod shares;

pub(crate) use backlog::{Backlog, Placement};
pub use custom::{Ticket, WorkQueue};
pub(crate) use fast::FastQueue;
pub(crate) use groups::{GroupLoad, Standing, WaitingGroup};
pub(crate) use keys::{KeyState, Keys};
pub(crate) use line::first_victim;
pub use order::Order;
pub(crate) use order::OrderChoice;
