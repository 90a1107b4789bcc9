//! The values in the store.
//!
//! Each is JSON with a `version`; a snapshot is also compressed. Releases overlap in a deploy, so within a version a
//! field may be added if it has a default, and none may change. Unknown fields are ignored, and those of the layer are
//! kept when it is written back.

mod buckets;
mod layer;
mod snapshot;
mod timings;
mod value;
mod version_1;

pub use buckets::Buckets;
pub use layer::{FleetLayer, decode_change};
pub use snapshot::{Decoder, Handler, PoolSnapshot, Profile, Snapshot};
pub use timings::{PoolTimings, Timings};
pub use value::{Stored, decode, encode};
