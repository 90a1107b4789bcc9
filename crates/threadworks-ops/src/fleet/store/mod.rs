//! The three kinds of store, behind one small interface.
//!
//! A store holds *records*: values with a key and the time of their writing, on named *shelves*, apart for each
//! service. It knows nothing of what they mean. Every call is atomic and holds no lock between two round trips, so a
//! replica that freezes stops no other on a server.

mod backend;
#[cfg(feature = "fleet-postgres")]
mod postgres;
#[cfg(feature = "fleet-postgres")]
mod postgres_schema;
#[cfg(feature = "fleet-redis")]
mod redis;
#[cfg(feature = "fleet-sqlite")]
mod sqlite;

use std::ffi::OsStr;

#[cfg(feature = "server")]
pub use backend::Record;
pub use backend::{Backend, Condition, Found, Keys, LARGEST_VALUE, Put, Shelf, StoreError, Written};
use threadworks_connect::Location;

/// Checks the address, and makes no connection yet.
pub fn open(address: &OsStr, service: &str) -> Result<Box<dyn Backend>, StoreError> {
    let missing = |kind| StoreError(format!("this store needs the feature fleet-{kind} of threadworks-ops"));
    #[allow(unreachable_patterns, reason = "the last arms are for the features that are off")]
    match Location::parse(address)? {
        #[cfg(feature = "fleet-sqlite")]
        Location::Sqlite(path) => Ok(Box::new(sqlite::Sqlite::new(path, service)?)),
        #[cfg(feature = "fleet-redis")]
        Location::Redis(url) => Ok(Box::new(redis::Redis::new(&url, service)?)),
        #[cfg(feature = "fleet-postgres")]
        Location::Postgres(url) => Ok(Box::new(postgres::Postgres::new(&url, service)?)),
        Location::Sqlite(_) => Err(missing("sqlite")),
        Location::Redis(_) => Err(missing("redis")),
        Location::Postgres(_) => Err(missing("postgres")),
    }
}
