//! Connections that are made at first use, and again after any failure.
//!
//! A connection never has two backends at work. When a call is given up on its statement is cancelled, and the next
//! connection in its place ends the former backend before anything else. So however long the server hangs, its
//! connections are not used up.

use std::fmt;
use std::sync::Arc;

use super::address::Address;
use super::call_error::CallError;
use super::connection::{Backend, Connection};
use super::startup;
use super::turns::Turns;
use crate::TIMEOUT;
use crate::deadline::Deadline;

/// Connections to PostgreSQL, which threads take in turns. [`Address::explain`] puts its failures into words.
pub struct Client {
    address: Arc<Address>,
    states: Turns<State>,
}

#[derive(Default)]
struct State {
    connection: Option<Connection>,
    /// Those of the connections so far that are not known to have ended. A backend can outlive its connection.
    backends: Vec<Backend>,
}

impl Client {
    /// A client of one connection, which it does not make yet.
    pub fn new(address: &Arc<Address>) -> Self {
        Self::with_connections(address, 1)
    }

    /// A client of up to `most` connections. It makes another only while all that it has are in use.
    pub fn with_connections(address: &Arc<Address>, most: usize) -> Self {
        Self { address: Arc::clone(address), states: Turns::new(most) }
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
    pub fn call<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, CallError>) -> Result<T, CallError> {
        self.call_by(Deadline::after(TIMEOUT), work)
    }

    /// As [`call`](Self::call), for work that is safe to repeat. It is run once more if its connection breaks.
    ///
    /// # Errors
    ///
    /// As `call`.
    pub fn call_or_repeat<T>(
        &self,
        mut work: impl FnMut(&mut Connection) -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let deadline = Deadline::after(TIMEOUT);
        match self.call_by(deadline, &mut work) {
            Err(cause) if cause.is_disconnection() && deadline.remaining().is_ok() => self.call_by(deadline, work),
            result => result,
        }
    }

    fn call_by<T>(
        &self,
        mut deadline: Deadline,
        work: impl FnOnce(&mut Connection) -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let mut state = self.states.take_by(deadline.at()).ok_or_else(CallError::timeout)?;
        let mut connection = state.take_or_connect(&self.address, &mut deadline)?;
        connection.set_deadline(deadline);
        let result = work(&mut connection);
        match &result {
            Err(cause) if cause.code().is_none() => connection.cancel(),
            // After such a refusal the address may lead to a better server, as it does after a failover.
            Err(cause) if !cause.is_lock_conflict() => {}
            _ => state.connection = Some(connection),
        }
        result
    }
}

impl State {
    fn take_or_connect(&mut self, address: &Address, deadline: &mut Deadline) -> Result<Connection, CallError> {
        if let Some(mut kept) = self.connection.take()
            && kept.is_open()
        {
            return Ok(kept);
        }
        let mut connection = startup::connect(address, deadline)?;
        connection.set_deadline(*deadline);
        let former = self.backends.len();
        self.backends.extend(connection.server.backend);
        for _ in 0..former {
            connection.terminate(self.backends[0])?;
            self.backends.remove(0);
        }
        Ok(connection)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("address", &self.address).finish_non_exhaustive()
    }
}
