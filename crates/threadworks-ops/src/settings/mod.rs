//! A pool's settings as keys and values, and the layers and changes that they come from.

pub mod advice;
mod environment;
mod layers;
mod overrides;
mod patch;
mod problem;
mod table;
mod tuning;

pub use environment::Environment;
pub use layers::Layers;
#[cfg(any(feature = "server", feature = "fleet"))]
pub use overrides::released;
#[cfg(feature = "server")]
pub use overrides::{Expected, unhidden};
pub use overrides::{Override, Scope};
pub use patch::Patch;
pub use problem::Problem;
pub use table::Key;
pub use tuning::{Tuning, Uptake};
