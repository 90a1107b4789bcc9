//! A connection that is made at first use, and again after any failure.

use std::fmt;
use std::io;
use std::sync::Arc;

use parking_lot::FairMutex;
use redis::{ConnectionLike, RedisResult};

use super::address::Address;
use super::connection::Connection;
use crate::TIMEOUT;
use crate::deadline::Deadline;

/// One connection to Redis, which threads take in turns. [`Address::explain`] puts its failures into words.
pub struct Client {
    address: Arc<Address>,
    connection: FairMutex<Option<Connection>>,
}

impl Client {
    /// Makes no connection yet.
    pub fn new(address: &Arc<Address>) -> Self {
        Self { address: Arc::clone(address), connection: FairMutex::new(None) }
    }

    /// Where it connects to.
    pub fn address(&self) -> &Arc<Address> {
        &self.address
    }

    /// Runs `work` at most once. A connection that the server is known to have closed is replaced first.
    ///
    /// # Errors
    ///
    /// If no connection can be made, `work` fails, or all of that takes longer than [`TIMEOUT`].
    pub fn call<T>(&self, work: impl FnOnce(&mut dyn ConnectionLike) -> RedisResult<T>) -> RedisResult<T> {
        self.call_by(Deadline::after(TIMEOUT), work)
    }

    /// As [`call`](Self::call), for work that is safe to repeat. It is run once more if its connection breaks.
    ///
    /// # Errors
    ///
    /// As `call`.
    pub fn call_or_repeat<T>(&self, mut work: impl FnMut(&mut dyn ConnectionLike) -> RedisResult<T>) -> RedisResult<T> {
        let deadline = Deadline::after(TIMEOUT);
        match self.call_by(deadline, &mut work) {
            Err(cause) if cause.is_io_error() && deadline.remaining().is_ok() => self.call_by(deadline, work),
            result => result,
        }
    }

    fn call_by<T>(
        &self,
        mut deadline: Deadline,
        work: impl FnOnce(&mut dyn ConnectionLike) -> RedisResult<T>,
    ) -> RedisResult<T> {
        let mut kept = self.connection.try_lock_until(deadline.at()).ok_or(io::Error::from(io::ErrorKind::TimedOut))?;
        let mut connection = match kept.take().filter(Connection::is_open) {
            Some(open) => open,
            None => Connection::open(&self.address, &mut deadline)?,
        };
        connection.set_deadline(deadline);
        // Any error drops the connection: a late reply may be on its way, or a failover may have moved the address.
        let value = work(&mut connection)?;
        *kept = Some(connection);
        Ok(value)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("address", &self.address).finish_non_exhaustive()
    }
}
