//! Every accepted job that has not started, and the times at which something is due. No capacities and no threads.
//!
//! Any thread may use the [`FastQueue`] and the [`Keys`]. The [`Backlog`] is under the pool's lock.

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
