//! What the queues of one server share: six connections at most, however many queues there are.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use threadworks_connect::postgres::{Address, Client, Row};

use super::client::{QueueClient, only};
use super::housekeeping::{Housekeeping, Listen};
use super::schema::{self, Found};
use crate::error::{Error, ErrorKind, from_connect};
use crate::store::backend::{IfMissing, MOST_QUEUES, missing};
use crate::store::parameters::{self, ServerParameters};

/// PostgreSQL 13 brought the functions for transaction ids and random UUIDs that the schema uses.
const OLDEST_SERVER: i32 = 130_000;
const CONNECTIONS_FOR_ROUNDS: usize = 3;

pub(super) struct Server {
    pub parameters: ServerParameters,
    pub appends: Arc<Client>,
    pub queries: Arc<Client>,
    /// These close with the last consumer, as does the connection for housekeeping.
    rounds: Mutex<Weak<Client>>,
    pub housekeeping: Arc<Housekeeping>,
}

impl Server {
    /// It makes no connection yet.
    pub fn at(url: &str) -> Result<Self, Error> {
        let own = [&parameters::NAMES[..], &["listen", "pgbouncer"]].concat();
        let address = Arc::new(Address::parse(url, &own).map_err(from_connect)?);
        let flag = |name| parameters::flag(name, address.parameter(name));
        let listen = match (flag("listen")?, flag("pgbouncer")?) {
            (Some(false), _) | (_, Some(true)) => Listen::Never,
            (Some(true), _) => Listen::Always,
            (None, _) => Listen::UnlessPooled,
        };
        Ok(Self {
            parameters: ServerParameters::read(|name| address.parameter(name))?,
            appends: Arc::new(Client::new(&address)),
            queries: Arc::new(Client::new(&address)),
            rounds: Mutex::default(),
            housekeeping: Arc::new(Housekeeping::new(&address, listen)),
        })
    }

    /// The connections that consumers take in turns.
    pub fn rounds(&self) -> Arc<Client> {
        let mut rounds = self.rounds.lock();
        let new = || Arc::new(Client::with_connections(self.queries.address(), CONNECTIONS_FOR_ROUNDS));
        let client = rounds.upgrade().unwrap_or_else(new);
        *rounds = Arc::downgrade(&client);
        client
    }
}

/// Refuses a server that cannot hold a store, or that has none and is to get none.
pub(super) fn check(client: &QueueClient, if_missing: IfMissing) -> Result<(), Error> {
    let sql = "SELECT current_setting('server_version_num')::integer, current_setting('server_encoding')";
    let read = |rows| {
        let row = only(rows);
        Ok((row.try_get(0)?, row.try_get(1)?))
    };
    let why = match client.call::<(i32, String)>(sql, &[], read)? {
        (version, _) if version < OLDEST_SERVER => {
            format!("it runs PostgreSQL {}, and 13 or later is needed", version / 10_000)
        }
        (_, encoding) if !matches!(&*encoding, "UTF8" | "SQL_ASCII") => {
            format!("its encoding is {encoding}, and UTF8 is needed")
        }
        _ if schema::find(client)? == Found::Nothing && if_missing == IfMissing::Fail => {
            return Err(missing(client.name()));
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Incompatible, format!("{} cannot hold jobs: {why}", client.name())))
}

/// It steps through an index from each name to the next, in the tables that every format has.
pub(super) fn queue_names(client: &QueueClient) -> Result<Vec<String>, Error> {
    let next_in = |table| format!("(SELECT min(queue) FROM threadworks.{table} WHERE queue > name)");
    let sql = format!(
        "WITH RECURSIVE names (name) AS (
             SELECT ''::text COLLATE \"C\" UNION ALL SELECT least({}) FROM names WHERE name IS NOT NULL
         ) SELECT name FROM names WHERE name <> '' LIMIT {MOST_QUEUES} + 1",
        ["jobs", "dead_letters", "job_tallies"].map(next_in).join(", ")
    );
    let names: Vec<String> =
        client.call(&sql, &[], |rows| rows.iter().map(|row: &Row| Ok(row.try_get(0)?)).collect())?;
    parameters::check_number_of_queues(client.name(), names.len())?;
    Ok(names)
}
