//! A connection that mends itself, and the scripts that run over it.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use redis::{Connection, FromRedisValue, RedisResult, Script, ScriptInvocation};

use super::address::Address;
use crate::error::{Error, ErrorKind};
use crate::store::backend::{Position, STORE_TIMEOUT};

/// The flags let Redis refuse a script before it starts, never halfway. Only adding jobs is refused for lack of
/// memory: consumers must go on, since they are what frees it.
macro_rules! script {
    ($flags:literal, $($body:tt)+) => {
        LazyLock::new(|| Script::new(concat!("#!lua", $flags, "\n", include_str!("scripts/prelude.lua"), $($body)+)))
    };
}

pub(super) static CREATE: LazyLock<Script> = script!(" flags=allow-oom", "create()");
pub(super) static APPEND: LazyLock<Script> = script!("", include_str!("scripts/append.lua"));
pub(super) static EXCHANGE: LazyLock<Script> = script!(" flags=allow-oom", include_str!("scripts/exchange.lua"));
pub(super) static DISPOSE: LazyLock<Script> = script!(" flags=allow-oom", include_str!("scripts/dispose.lua"));
pub(super) static STATS: LazyLock<Script> = script!(" flags=no-writes", include_str!("scripts/stats.lua"));
pub(super) static DEAD_LETTERS: LazyLock<Script> =
    script!(" flags=no-writes", include_str!("scripts/dead_letters.lua"));

/// In the order in which `prelude.lua` names them.
const KEYS: [&str; 7] = ["meta", "ready", "delayed", "due", "ages", "dead", "dead-ids"];

pub(super) struct Link {
    pub address: Arc<Address>,
    connection: Option<(Connection, Instant)>,
}

impl Link {
    pub fn new(address: &Arc<Address>) -> Self {
        Self { address: Arc::clone(address), connection: None }
    }

    /// When the present connection was made.
    pub fn connected_at(&self) -> Option<Instant> {
        self.connection.as_ref().map(|(_, since)| *since)
    }

    /// A call of `script` with the queue's keys.
    pub fn prepare(&self, script: &'static Script) -> ScriptInvocation<'static> {
        let mut call = script.prepare_invoke();
        for key in KEYS {
            call.key(format!("{}{key}", self.address.prefix));
        }
        call
    }

    /// Runs a call that is safe to repeat. A connection that was closed while it lay idle, as by a restart of the
    /// server, is replaced at once.
    pub fn run<T: FromRedisValue>(&mut self, call: &ScriptInvocation<'_>) -> Result<T, Error> {
        let was_connected = self.connection.is_some();
        let mut result = self.attempt(|connection| call.invoke(connection));
        if was_connected && result.as_ref().is_err_and(|cause| cause.is_io_error() && !cause.is_timeout()) {
            result = self.attempt(|connection| call.invoke(connection));
        }
        result.map_err(|cause| self.address.translate(&cause))
    }

    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Connection) -> RedisResult<T>) -> RedisResult<T> {
        let (mut connection, since) = match self.connection.take() {
            Some(open) => open,
            None => {
                let connection = self.address.client.get_connection_with_timeout(STORE_TIMEOUT)?;
                connection.set_read_timeout(Some(STORE_TIMEOUT))?;
                connection.set_write_timeout(Some(STORE_TIMEOUT))?;
                (connection, Instant::now())
            }
        };
        // Any error drops the connection: a late reply may be on its way, or a failover may have moved the address.
        let value = work(&mut connection)?;
        self.connection = Some((connection, since));
        Ok(value)
    }
}

pub(super) fn entry_id(Position(millis, sequence): Position) -> String {
    format!("{millis}-{sequence}")
}

pub(super) fn position(entry_id: &str) -> Result<Position, Error> {
    let parsed = entry_id.split_once('-').and_then(|(a, b)| Some(Position(a.parse().ok()?, b.parse().ok()?)));
    parsed.ok_or_else(|| Error::new(ErrorKind::Unavailable, format!("Redis sent {entry_id:?} as an entry's id")))
}
