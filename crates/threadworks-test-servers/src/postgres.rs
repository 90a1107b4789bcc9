//! PostgreSQL.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::PASSWORD;
use crate::account::{command_in, hand_over, output_of};
use crate::certificates::Certificates;
use crate::server::{Program, Server, find_program};

/// An empty cluster, which is much quicker to copy than to make. It is kept beside the test program, for later runs.
static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let version = output_of(Command::new(program("initdb")).arg("--version"));
    let beside = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let template = beside.join(version.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    if !template.exists() {
        let (made, staged) = (tempfile::tempdir().unwrap(), tempfile::tempdir_in(&beside).unwrap());
        fs::write(made.path().join("password"), PASSWORD).unwrap();
        hand_over(made.path());
        // SCRAM takes tens of milliseconds for each connection in a debug build.
        let arguments = "-D data -U postgres --pwfile password --auth md5 -E UTF8 --locale C --no-sync";
        output_of(command_in(made.path(), &program("initdb")).args(arguments.split(' ')));
        copy_directory(&made.path().join("data"), &staged.path().join("data"));
        // This fails if another process has got there first.
        let _ = fs::rename(staged.path().join("data"), &template);
    }
    template
});

/// A PostgreSQL with the default durability. Its superuser and its database are `postgres`, with [`PASSWORD`].
#[derive(Debug)]
pub struct PostgresServer(Server);

impl PostgresServer {
    /// Starts an empty one.
    pub fn start() -> Self {
        Self::with_settings(&[])
    }

    /// Starts one with settings of the form `name=value`.
    pub fn with_settings(settings: &[&str]) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), settings)
    }

    /// Starts one whose clock [can be set](Server::set_clock_ahead). It needs a C compiler.
    pub fn with_own_clock() -> Self {
        let directory = tempfile::tempdir().unwrap();
        crate::clock::install(directory.path());
        Self::start_in(directory, &[])
    }

    /// Starts one that also speaks TLS.
    pub fn with_tls(certificates: &Certificates) -> Self {
        let directory = tempfile::tempdir().unwrap();
        certificates.install(directory.path());
        Self::start_in(directory, &["ssl=on", "ssl_cert_file=../server.pem", "ssl_key_file=../server.key"])
    }

    fn start_in(directory: TempDir, settings: &[&str]) -> Self {
        copy_directory(&TEMPLATE, &directory.path().join("data"));
        let usual = ["listen_addresses=127.0.0.1", "port=PORT", "unix_socket_directories=", "shared_buffers=16MB"];
        let settings = usual.iter().chain(settings).flat_map(|setting| ["-c", setting]);
        let program = Program {
            path: program("postgres"),
            arguments: ["-D", "data"].into_iter().chain(settings).map(str::to_owned).collect(),
            config: None,
            ready_words: "database system is ready to accept connections",
            // It saves nothing, so the next start recovers from the log. Unlike KILL it also ends the backends.
            kill_signal: "QUIT",
        };
        Self(Server::start(program, directory))
    }

    /// Its URL, with the password and no parameters.
    pub fn url(&self) -> String {
        url_at(self.port())
    }

    /// Runs statements with `psql`, and returns their rows: one on each line, with `|` between columns.
    pub fn sql(&self, statements: &str) -> String {
        output_of(self.client("psql").args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statements]))
    }

    /// One of PostgreSQL's client programs, such as `pg_dump`, set to connect to this server.
    pub fn client(&self, name: &str) -> Command {
        let mut command = Self::program(name);
        command.args(["--dbname", &self.url()]);
        command
    }

    /// One of PostgreSQL's programs, with no arguments.
    pub fn program(name: &str) -> Command {
        Command::new(program(name))
    }
}

impl Deref for PostgresServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

pub(crate) fn url_at(port: u16) -> String {
    format!("postgres://postgres:{PASSWORD}@127.0.0.1:{port}/postgres")
}

/// The programs lie together. Debian keeps them off the PATH, in a directory for each version.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut directories: Vec<PathBuf> = versions.map(|version| version.path().join("bin")).collect();
    directories.sort();
    find_program("initdb", directories.into_iter().rev()).canonicalize().unwrap().with_file_name(name)
}

fn copy_directory(from: &Path, to: &Path) {
    output_of(Command::new("cp").arg("-R").arg(from).arg(to));
}
