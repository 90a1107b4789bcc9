//! A pool's settings as keys and values, and the layers that they come in.

pub mod advice;
mod environment;
mod layers;
mod limits;
mod patch;
mod request;
mod steps;
mod table;

pub use environment::Environment;
pub use layers::{Layer, Resolved};
pub use limits::{Handler, Limits};
pub use patch::Patch;
pub use request::{BadRequest, ChangeRequest, Members};
pub use steps::Step;
pub use table::{Input, Key, THREADS, write_settings};
