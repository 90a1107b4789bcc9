//! A connection to one queue, and the scripts that run over it.

use std::sync::{Arc, LazyLock};

use redis::{FromRedisValue, RedisError, Script, ScriptInvocation};
use threadworks_connect::redis::{Address, Client};
use uuid::Uuid;

use crate::error::{Error, ErrorKind, from_connect};
use crate::store::backend::{Position, foreign, other_version};
use crate::store::parameters::store_name;

/// The flags let Redis refuse a script before it starts, never halfway. Only adding jobs is refused for lack of
/// memory: consumers must go on, since they are what frees it.
macro_rules! script {
    ($flags:literal, $($file:literal),+ $(; $last_line:literal)?) => {
        LazyLock::new(|| {
            let body = concat!($(include_str!(concat!("scripts/", $file, ".lua"))),+ $(, $last_line)?);
            Script::new(&format!("#!lua{}\n{body}", $flags))
        })
    };
}

pub(super) static CHECK_PERMISSIONS: LazyLock<Script> =
    script!(" flags=no-writes", "names", "permissions"; "return refusal(TO_READ, TO_ADD, TO_MOVE, TO_DISPOSE)");
pub(super) static MIGRATE: LazyLock<Script> =
    script!(" flags=allow-oom", "names", "permissions", "prelude", "moves", "migrate");
pub(super) static APPEND: LazyLock<Script> = script!("", "names", "permissions", "prelude", "moves", "append");
pub(super) static EXCHANGE: LazyLock<Script> =
    script!(" flags=allow-oom", "names", "permissions", "prelude", "moves", "exchange");
pub(super) static DISPOSE: LazyLock<Script> =
    script!(" flags=allow-oom", "names", "permissions", "prelude", "moves", "dispose");
pub(super) static FIND: LazyLock<Script> =
    script!(" flags=allow-oom", "names", "permissions", "prelude", "moves", "find");
pub(super) static ADOPT_SCHEDULE: LazyLock<Script> = script!(" flags=allow-oom", "names", "prelude", "adopt_schedule");
pub(super) static SET_PAUSED: LazyLock<Script> =
    script!(" flags=allow-oom", "names", "permissions", "prelude", "set_paused");
pub(super) static JOBS: LazyLock<Script> = script!(" flags=no-writes", "names", "prelude", "jobs");
#[cfg_attr(not(feature = "recurring"), allow(dead_code))]
pub(super) static NOW: LazyLock<Script> = script!(" flags=no-writes", "names", "prelude"; "return now");
pub(super) static IS_UP_TO_DATE: LazyLock<Script> = script!(
    " flags=no-writes", "names", "prelude";
    "return exists and version == VERSION and not redis.call('HMGET', meta, 'migration_step')[1]"
);
pub(super) static STATS: LazyLock<Script> = script!(" flags=no-writes", "names", "prelude", "stats");
pub(super) static DEAD_LETTERS: LazyLock<Script> = script!(" flags=no-writes", "names", "prelude", "dead_letters");

/// In the order in which `names.lua` names them. The caller's receipt follows.
const KEYS: [&str; 21] = [
    "meta",
    "ready",
    "delayed",
    "due",
    "ages",
    "dead",
    "dead-ids",
    "backoffs",
    "behind",
    "lines",
    "heads",
    "unique",
    "unique-until",
    "unique-of",
    "ticks",
    "schedules",
    "adopted",
    "ids",
    "released",
    "earlier-runs",
    "late-successes",
];
/// As `VERSION` in `names.lua`.
const NEWEST_VERSION: i64 = 4;

/// What stands before a queue's name in each of its keys, and after it. The braces would keep a queue's keys in one
/// slot of a cluster.
pub(super) const AROUND_QUEUE: (&str, &str) = ("threadworks:{", "}:");

pub(super) struct QueueClient {
    pub server: Arc<Client>,
    pub queue: String,
    name: String,
    prefix: String,
}

impl QueueClient {
    pub fn new(server: &Arc<Client>, queue: &str) -> Self {
        let (name, (before, after)) = (store_name(server.address().name(), queue), AROUND_QUEUE);
        Self { server: Arc::clone(server), queue: queue.to_owned(), name, prefix: format!("{before}{queue}{after}") }
    }

    /// A client of the same queue, with a connection of its own.
    pub fn another(&self) -> Self {
        Self::new(&Arc::new(Client::new(self.server.address())), &self.queue)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A call of `script` with the queue's keys, and the key under which `caller`'s last writes are noted.
    pub fn prepare(&self, script: &'static Script, caller: Uuid) -> ScriptInvocation<'static> {
        let (mut call, prefix) = (script.prepare_invoke(), &self.prefix);
        for key in KEYS {
            call.key(format!("{prefix}{key}"));
        }
        call.key(format!("{prefix}receipt:{caller}"));
        call
    }

    /// Runs a call at most once.
    pub fn call<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T, Error> {
        self.server.call(|connection| call.invoke(connection)).map_err(|cause| self.explain(cause))
    }

    /// Runs a call that is safe to repeat.
    pub fn call_or_repeat<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T, Error> {
        self.server.call_or_repeat(|connection| call.invoke(connection)).map_err(|cause| self.explain(cause))
    }

    pub fn explain(&self, cause: RedisError) -> Error {
        let (name, detail) = (self.name(), cause.detail().unwrap_or_default());
        let unavailable = |message| Error::new(ErrorKind::Unavailable, message);
        let error = match cause.code() {
            Some("FOREIGN" | "WRONGTYPE") => foreign(name),
            Some("VERSION") => other_version(name, detail, NEWEST_VERSION),
            Some("LACKS") => {
                unavailable(format!("the user of {name} may not run {detail}: allow it in the user's ACL"))
            }
            Some("NOPERM") => unavailable(format!(
                "the user of {name} needs more rights, to commands or to the keys {}*: {cause}",
                self.prefix
            )),
            _ => return from_connect(Address::explain_as(name, cause)),
        };
        error.caused_by(cause)
    }
}

pub(super) fn entry_id(Position(millis, sequence): Position) -> String {
    format!("{millis}-{sequence}")
}

pub(super) fn position(entry_id: &str) -> Result<Position, Error> {
    let parsed = entry_id.split_once('-').and_then(|(a, b)| Some(Position(a.parse().ok()?, b.parse().ok()?)));
    parsed.ok_or_else(|| Error::new(ErrorKind::Unavailable, format!("Redis sent {entry_id:?} as an entry's id")))
}
