//! Redis.

use std::ops::Deref;
use std::path::Path;

use redis::FromRedisValue;
use tempfile::TempDir;

use crate::PASSWORD;
use crate::certificates::Certificates;
use crate::server::{Program, Server, find_program};

/// A Redis that flushes every write, and asks for [`PASSWORD`].
#[derive(Debug)]
pub struct RedisServer(Server);

impl RedisServer {
    /// Starts an empty one.
    pub fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), "")
    }

    /// Starts one with settings of the form `--name value`, in place of the usual ones.
    pub fn with_settings(settings: &str) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), settings)
    }

    /// Starts one whose clock [can be set](Server::set_clock_ahead). It needs a C compiler.
    pub fn with_own_clock() -> Self {
        let directory = tempfile::tempdir().unwrap();
        crate::clock::install(directory.path());
        Self::start_in(directory, "")
    }

    /// Starts one that loads a snapshot, and keeps nothing of what follows.
    pub fn from_snapshot(snapshot: &Path) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::copy(snapshot, directory.path().join("dump.rdb")).unwrap();
        Self::start_in(directory, "--appendonly no")
    }

    /// Starts one that speaks only TLS, so [`url`](Self::url) needs `rediss` and `localhost` put in.
    pub fn with_tls(certificates: &Certificates) -> Self {
        let directory = tempfile::tempdir().unwrap();
        certificates.install(directory.path());
        let settings =
            "--port 0 --tls-port PORT --tls-cert-file server.pem --tls-key-file server.key --tls-auth-clients no";
        Self::start_in(directory, settings)
    }

    fn start_in(directory: TempDir, settings: &str) -> Self {
        let usual =
            format!("--bind 127.0.0.1 --port PORT --requirepass {PASSWORD} --appendonly yes --appendfsync always");
        let words = usual.split(' ').chain(["--save", ""]).chain(settings.split_whitespace());
        let program = Program {
            path: find_program("redis-server", []),
            arguments: words.map(str::to_owned).collect(),
            config: None,
            ready_words: "Ready to accept connections",
            kill_signal: "KILL",
        };
        Self(Server::start(program, directory))
    }

    /// Its URL, with the password.
    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port())
    }

    /// Runs one command on a new connection.
    pub fn run<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
    }
}

impl Deref for RedisServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}
