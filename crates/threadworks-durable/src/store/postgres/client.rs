//! One queue, over connections that it may share with others.

use std::sync::Arc;

use threadworks_connect::postgres::{Address, CallError, Client, Connection, Parameter, Row, SqlState, Type};

use crate::error::{Error, ErrorKind, from_connect};
use crate::store::parameters::store_name;

#[derive(Clone)]
pub(super) struct QueueClient {
    pub server: Arc<Client>,
    pub queue: Arc<str>,
    name: Arc<str>,
}

impl QueueClient {
    pub fn new(server: &Arc<Client>, queue: &str) -> Self {
        let name = store_name(server.address().name(), queue).into();
        Self { server: Arc::clone(server), queue: queue.into(), name }
    }

    /// For what concerns no single queue.
    pub fn without_queue(server: &Arc<Client>) -> Self {
        Self { server: Arc::clone(server), queue: "".into(), name: server.address().name().into() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs a statement whose first parameter is the queue's name. `parameters` follow.
    pub fn query(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>, CallError> {
        connection.query(sql, &[&[(&&*self.queue as _, Type::TEXT)], parameters].concat())
    }

    /// Runs such a statement at most once, and reads its rows.
    pub fn call<T>(
        &self,
        sql: &str,
        parameters: &[Parameter<'_>],
        read: impl FnOnce(Vec<Row>) -> Result<T, CallError>,
    ) -> Result<T, Error> {
        let rows = self.server.call(|connection| self.query(connection, sql, parameters));
        rows.and_then(read).map_err(|cause| self.explain(cause))
    }

    pub fn explain(&self, cause: CallError) -> Error {
        match cause.code() {
            Some(&SqlState::INVALID_SCHEMA_NAME | &SqlState::UNDEFINED_FUNCTION | &SqlState::UNDEFINED_TABLE) => {
                let store = self.name();
                let message = format!("the job store at {store} was dropped, or migrated by a newer release: {cause}");
                Error::new(ErrorKind::NotFound, message).caused_by(cause.into_source())
            }
            _ => from_connect(Address::explain_as(self.name(), cause)),
        }
    }
}

/// The row of a statement that always gives one.
pub(super) fn only(mut rows: Vec<Row>) -> Row {
    rows.pop().expect("a call of a plain function gives one row")
}
