//! A store of each kind, and its records as an outsider reads and writes them.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::{Value, json};
use tempfile::TempDir;
use threadworks::Histogram;
use threadworks_connect::postgres::{self, Type};
use threadworks_connect::redis::{self, driver::Cmd, driver::FromRedisValue};
use threadworks_test_servers::{PostgresServer, RedisServer, Server};

pub const SERVICE: &str = "shop";

pub type Start = fn() -> Place;

#[allow(clippy::large_enum_variant, reason = "a test has one")]
pub enum Place {
    /// With the connection that holds the file's lock during an outage.
    Sqlite(TempDir, RefCell<Option<Connection>>),
    Redis(RedisServer, redis::Client),
    Postgres(PostgresServer, postgres::Client),
}

impl Place {
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap(), RefCell::default())
    }

    pub fn redis() -> Self {
        let server = RedisServer::start();
        let client = redis::Client::new(&Arc::new(redis::Address::parse(&server.url(), &[]).unwrap()));
        Self::Redis(server, client)
    }

    pub fn postgres() -> Self {
        Self::on_postgres(PostgresServer::start())
    }

    pub fn on_postgres(server: PostgresServer) -> Self {
        let client = postgres::Client::new(&Arc::new(postgres::Address::parse(&server.url(), &[]).unwrap()));
        Self::Postgres(server, client)
    }

    pub fn address(&self) -> String {
        match self {
            Self::Sqlite(directory, _) => directory.path().join("fleet.db").to_str().unwrap().to_owned(),
            Self::Redis(server, _) => server.url(),
            Self::Postgres(server, _) => server.url(),
        }
    }

    pub fn server(&self) -> Option<&Server> {
        match self {
            Self::Sqlite(..) => None,
            Self::Redis(server, _) => Some(server),
            Self::Postgres(server, _) => Some(server),
        }
    }

    /// Crashes a server. A file cannot crash, so it is locked instead.
    pub fn go_away(&self) {
        if let Self::Sqlite(_, holder) = self {
            holder.borrow_mut().insert(self.file()).execute_batch("BEGIN IMMEDIATE").unwrap();
        } else if let Some(server) = self.server() {
            server.kill();
        }
    }

    pub fn come_back(&self) {
        if let Self::Sqlite(_, holder) = self {
            holder.take();
        } else if let Some(server) = self.server() {
            server.revive();
        }
    }

    /// Loses everything, at one stroke.
    pub fn wipe(&self) {
        match self {
            Self::Sqlite(..) => _ = self.file().execute("DELETE FROM threadworks_fleet", []).unwrap(),
            Self::Redis(server, _) => server.run(&["FLUSHALL"]),
            Self::Postgres(server, _) => _ = server.sql("DROP SCHEMA threadworks_fleet CASCADE"),
        }
    }

    fn file(&self) -> Connection {
        let connection = Connection::open(self.address()).unwrap();
        connection.busy_timeout(Duration::from_secs(30)).unwrap();
        connection
    }

    /// Writes a record, as if that had been done `age` ago.
    pub fn put(&self, shelf: &str, key: &str, value: &[u8], age: Duration) {
        let at = (SystemTime::now() - age).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis() as i64;
        match self {
            Self::Sqlite(..) => {
                let statement = "REPLACE INTO threadworks_fleet VALUES (?, ?, ?, ?, ?)";
                self.file().execute(statement, params![SERVICE, shelf, key, at, value]).unwrap();
            }
            Self::Redis(_, client) => {
                let stored = [format!("{at:013}").as_bytes(), value].concat();
                run::<()>(client, Cmd::new().arg("HSET").arg(hash(shelf)).arg(key).arg(stored));
            }
            Self::Postgres(_, client) => {
                let statement = format!(
                    "INSERT INTO {} VALUES ('{SERVICE}', $1, $2, $3, $4)
                     ON CONFLICT (service, shelf, key) DO UPDATE SET written_at = $3, value = $4",
                    table(shelf)
                );
                let parameters: [postgres::Parameter<'_>; 4] =
                    [(&shelf, Type::TEXT), (&key, Type::TEXT), (&at, Type::INT8), (&value, Type::BYTEA)];
                client.call_or_repeat(|connection| connection.query(&statement, &parameters)).unwrap();
            }
        }
    }

    pub fn get(&self, shelf: &str, key: &str) -> Option<Vec<u8>> {
        match self {
            Self::Sqlite(..) => {
                let statement = "SELECT value FROM threadworks_fleet WHERE (service, shelf, key) = (?, ?, ?)";
                self.file().query_row(statement, [SERVICE, shelf, key], |row| row.get(0)).optional().unwrap()
            }
            Self::Redis(_, client) => {
                let stored: Option<Vec<u8>> = run(client, Cmd::new().arg("HGET").arg(hash(shelf)).arg(key));
                stored.map(|stored| stored[13..].to_vec())
            }
            Self::Postgres(_, client) => {
                let table = table(shelf);
                let statement =
                    format!("SELECT value FROM {table} WHERE (service, shelf, key) = ('{SERVICE}', $1, $2)");
                let parameters: [postgres::Parameter<'_>; 2] = [(&shelf, Type::TEXT), (&key, Type::TEXT)];
                let rows = client.call_or_repeat(|connection| connection.query(&statement, &parameters));
                rows.ok()?.first().map(|row| row.get(0))
            }
        }
    }
}

fn run<T: FromRedisValue>(client: &redis::Client, command: &Cmd) -> T {
    client.call_or_repeat(|connection| command.query(connection)).unwrap()
}

fn hash(shelf: &str) -> String {
    format!("threadworks-fleet:{{{SERVICE}}}:{shelf}")
}

fn table(shelf: &str) -> &'static str {
    let is_lasting = matches!(shelf, "layer" | "log" | "process-log" | "code-log") || shelf.starts_with("receipts:");
    if is_lasting { "threadworks_fleet.threadworks_fleet" } else { "threadworks_fleet.threadworks_fleet_live" }
}

/// A snapshot as it is stored, from one whose pools each hold their `basis`.
pub fn packed(snapshot: &Value) -> Vec<u8> {
    let mut snapshot = snapshot.clone();
    let pools = snapshot["pools"].as_object_mut().unwrap().values_mut();
    let bases: String =
        pools.map(|pool| format!("\n{}", pool.as_object_mut().unwrap().remove("basis").unwrap())).collect();
    lz4_flex::compress_prepend_size(&[versioned(snapshot), bases.into_bytes()].concat())
}

pub fn unpacked(stored: &[u8]) -> Value {
    let text = String::from_utf8(lz4_flex::decompress_size_prepended(stored).unwrap()).unwrap();
    let mut lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut snapshot = lines.next().unwrap();
    for (pool, basis) in snapshot["pools"].as_object_mut().unwrap().values_mut().zip(lines) {
        pool["basis"] = basis;
    }
    snapshot
}

/// JSON with its `version` first, as replicas write it.
pub fn versioned(mut value: Value) -> Vec<u8> {
    let version = value.as_object_mut().unwrap().remove("version").unwrap();
    format!("{{\"version\":{version},{}", &value.to_string()[1..]).into_bytes()
}

/// A histogram as it is stored, with each count multiplied by `weight`.
pub fn buckets(histogram: &Histogram, weight: u64) -> Value {
    let (lowest, counts) = histogram.buckets();
    let digits = |count: &u64| {
        let mut rest = count * weight;
        let mut text = String::from(char::from(b'0' + (rest % 32) as u8));
        while rest >= 32 {
            rest /= 32;
            text.insert(0, char::from(b']' + (rest % 32) as u8));
        }
        text
    };
    let counts: String = counts.iter().map(digits).collect();
    json!({ "lowest": lowest, "counts": counts, "sum": histogram.sum(), "max": histogram.max() })
}
