//! Changes: what a request for one would do, and the log of them all.

mod change;
#[cfg(feature = "server")]
mod draft;
mod file;
mod log;

pub use change::{Change, InForce, Kind};
#[cfg(all(feature = "server", feature = "fleet"))]
pub use draft::commonest;
#[cfg(feature = "server")]
pub use draft::{Draft, Holder, Intent, Order};
pub use file::ChangeFile;
pub use log::ChangeLog;
