//! The store addresses and connections that the threadworks crates share. A program has no need to depend on this
//! crate.
//!
//! [`Location`] tells which kind of store a user has named. The module of that kind takes the address apart, and for a
//! server gives a `Client`: a blocking connection that is made at first use and again after any failure. A call ends
//! after [`TIMEOUT`] unless data is flowing, and no name or error holds a password.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `sqlite` | The module `sqlite`, which reads addresses and makes files, and does not link SQLite |
//! | `redis` | The module `redis` |
//! | `postgres` | The module `postgres` |

#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(any(feature = "redis", feature = "postgres"))]
mod deadline;
mod error;
mod location;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "redis")]
pub mod redis;
#[cfg(feature = "sqlite")]
pub mod sqlite;
#[cfg(any(feature = "redis", feature = "postgres"))]
mod tls;

use std::time::Duration;

pub use error::{Error, ErrorKind};
pub use location::Location;

/// How long a call may take, with its wait for its turn and for a connection.
pub const TIMEOUT: Duration = Duration::from_secs(5);
