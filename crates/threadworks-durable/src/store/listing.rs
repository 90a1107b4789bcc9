//! The queues of a server.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use threadworks_connect::Location;

use super::backend::Backend;
use super::records::StoreStats;
use crate::error::{Error, from_connect};

/// Reads every queue of a Redis or PostgreSQL server that has jobs, dead letters, a pause or a consumer, by name.
///
/// It gives `None`, and connects to nothing, unless `location` is a server's URL without `?queue=`.
///
/// # Errors
///
/// As [`StoreOptions::open_existing`](crate::StoreOptions::open_existing), and if there are over 10,000 queues.
pub fn list_queues(location: impl AsRef<OsStr>) -> Result<Option<BTreeMap<String, StoreStats>>, Error> {
    let queues: Option<Vec<Box<dyn Backend>>> = match Location::parse(location.as_ref()).map_err(from_connect)? {
        #[cfg(feature = "redis")]
        Location::Redis(url) => super::redis::Redis::all_queues(&url)?,
        #[cfg(feature = "postgres")]
        Location::Postgres(url) => super::postgres::Postgres::all_queues(&url)?,
        _ => None,
    };
    let Some(queues) = queues else { return Ok(None) };
    let mut in_use = BTreeMap::new();
    for queue in queues {
        let reading = queue.read()?;
        if reading.is_in_use() {
            in_use.insert(queue.queue().unwrap_or_default().to_owned(), reading.into_stats());
        }
    }
    Ok(Some(in_use))
}
