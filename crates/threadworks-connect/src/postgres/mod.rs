//! PostgreSQL: its URLs, and a client that reconnects by itself and leaves nothing running on the server.
//!
//! Statements are unnamed and take one round trip, and nothing is set for the session, so all but `LISTEN` works behind
//! PgBouncer in transaction mode. Every call blocks, and may be made from any thread, also one of an async runtime.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use threadworks_connect::postgres::{Address, Client, Type};
//!
//! let address = Arc::new(Address::parse("postgres://app@db/shop", &[])?);
//! let rows = Client::new(&address).call(|connection| connection.query("SELECT $1 + 1", &[(&2_i64, Type::INT8)]));
//! let sum: i64 = rows.map_err(|cause| address.explain(cause))?[0].get(0);
//! # Ok::<(), threadworks_connect::Error>(())
//! ```

mod address;
mod call_error;
mod client;
mod connection;
mod files;
mod hosts;
mod keywords;
mod runtime;
mod socket;
mod startup;
mod tls;
mod turns;
mod url;

pub use address::Address;
pub use call_error::CallError;
pub use client::Client;
pub use connection::{Connection, Parameter};
pub use tokio_postgres::error::{DbError, SqlState};
pub use tokio_postgres::types::{FromSql, ToSql, Type};
pub use tokio_postgres::{Notification, Row};
