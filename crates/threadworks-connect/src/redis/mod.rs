//! Redis: its URLs, and a client that reconnects by itself.

mod address;
mod client;
mod connection;

pub use address::Address;
pub use client::Client;
/// The `redis` crate, in the version that [`Client`] uses.
pub use redis as driver;
