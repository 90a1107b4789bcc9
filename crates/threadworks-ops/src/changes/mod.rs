//! Changes: the request for one, what it would do, and the log of them all.

mod change;
mod draft;
mod file;
mod log;
mod not_done;
mod request;

pub use change::{Change, InForce, Kind};
pub use draft::{Draft, Holder, Intent, Order, commonest, released};
pub use file::ChangeFile;
pub use log::{ChangeLog, Page};
pub use not_done::NotDone;
pub use request::Request;
