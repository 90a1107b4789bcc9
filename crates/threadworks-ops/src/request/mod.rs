//! A request to change a pool, and why one is not carried out.

mod body;
mod not_done;

pub use body::Request;
pub use not_done::NotDone;
