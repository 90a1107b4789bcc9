//! Operating all replicas of a service as one, through a store that they share. There is no server and no leader.
//!
//! - The store holds the fleet's *layer*, the overrides that are in force, as one value. That is replaced only if it is
//!   still as it was read. A change and its entry in the log are written together.
//! - Each replica makes a *round* twice a second: it reads the layer's stamp, and the layer if that is new. In every
//!   other round it writes its *snapshot*. So the store's load is the same for each replica, however many there are.
//! - Only a replica that is asked for the view, the log or a change reads all snapshots, which make the *roster*.
//!
//! Each module imports only from those listed after it: handle, membership, rounds, notices, member, log, publish,
//! timings, view, roster, layer_copy, connection, format, store.

mod connection;
mod format;
#[cfg(feature = "server")]
mod handle;
mod layer_copy;
#[cfg(feature = "server")]
mod log;
mod member;
mod membership;
mod notices;
mod publish;
#[cfg(feature = "server")]
mod roster;
mod rounds;
mod store;
#[cfg(feature = "server")]
mod timings;
#[cfg(feature = "server")]
mod view;

pub use membership::{FleetChoice, Membership};
