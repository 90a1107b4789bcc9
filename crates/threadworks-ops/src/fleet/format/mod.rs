//! The fleet's stored format, version 2.
//!
//! # Records
//!
//! A *record* has a service, a *shelf* (a named set of records), a key, a value, and the time at which it was written,
//! by the store's clock.
//!
//! | Store | Holds records in |
//! | --- | --- |
//! | SQLite | the table `threadworks_fleet` |
//! | PostgreSQL | `threadworks_fleet` for the first five shelves; the unlogged `threadworks_fleet_live` for the rest |
//! | Redis | a hash `threadworks-fleet:{SERVICE}:SHELF`; a value begins with its time, in 13 digits of milliseconds |
//!
//! | Shelf | Key | Value |
//! | --- | --- | --- |
//! | `layer` | `layer` | for each pool, the active overrides, each with its key, replicas, expiry and change |
//! | `layer` | `stamp` | a random stamp that changes with the layer, and that replicas poll |
//! | `log` | a change's id | that change |
//! | `process-log` | a change's id | a request or an action for one process |
//! | `code-log` | `REPLICA:POOL` | the latest change by code |
//! | `receipts:STAMP` | a replica | from version 1: what the replica did with the change that has that stamp |
//! | `instances` | a replica | its snapshot, written each second: lines of JSON, compressed with LZ4 |
//! | `timings` | a replica | its pools' histograms since it started, written every 5 s |
//! | `announced` | an alarm | the last notification that the fleet sent for the alarm |
//! | `firing:ALARM` | a replica | a mark while the alarm fires there: `1` if a notification covers it, or else `0` |
//! | `sweep` | `last` | a random stamp; the replica that replaces it removes old records |
//!
//! # Versions
//!
//! Apart from stamps and marks, each value is JSON with a `version`. The version is 2 for the layer and for changes,
//! and 1 for the rest.
//!
//! Releases overlap in a deploy, so within a version a field may be added if it has a default, and none may change.
//! Unknown fields are ignored, and those of the layer are kept when it is written back. A replica also ignores a
//! setting that its release does not have, and warns of it.
//!
//! Release 0.1 wrote version 1, in which the layer was a list of changes. Such a layer is read as it is, and the next
//! change writes version 2. `tests/fixtures` has an example of each version.
//!
//! # Bad values
//!
//! Settings from the store are validated like those of a request. An unreadable snapshot spoils only its own replica's
//! entry in the view.

mod buckets;
mod layer;
#[cfg(feature = "server")]
mod pruning;
mod snapshot;
mod timings;
mod value;
mod version_1;

pub use buckets::Buckets;
pub use layer::{FleetLayer, decode_change};
pub use snapshot::{Decoder, FORGOTTEN_AFTER, Handler, MOST_REPLICAS, PoolSnapshot, Profile, Snapshot};
pub use timings::{PoolTimings, Timings};
pub use value::{Stored, decode, encode};
