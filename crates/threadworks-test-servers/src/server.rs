//! The life of a server's process.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::account::{command_in, hand_over};
use crate::clock;

const DEADLINE: Duration = Duration::from_secs(120);

/// Waits for its input to end, which it also does when the test dies, and then ends the server `$1` with signal `$2`.
const WATCHDOG: &str = r#"read _; kill -s CONT "$1" $(pgrep -P "$1"); kill -s "$2" "$1""#;

/// How to run one kind of server.
#[derive(Debug)]
pub(crate) struct Program {
    pub path: PathBuf,
    /// `PORT` stands for the port in these, and in the text of `config`.
    pub arguments: Vec<String>,
    /// A file to write before each start: its name and its text.
    pub config: Option<(&'static str, String)>,
    /// What its log says once it takes clients.
    pub ready_words: &'static str,
    /// The signal that ends it and its children at once, with nothing saved.
    pub kill_signal: &'static str,
}

/// A server's process, port and directory.
#[derive(Debug)]
pub struct Server {
    program: Program,
    port: u16,
    running: Mutex<Option<Running>>,
    directory: TempDir,
}

#[derive(Debug)]
struct Running {
    process: Child,
    watchdog: Child,
}

impl Server {
    pub(crate) fn start(program: Program, directory: TempDir) -> Self {
        hand_over(directory.path());
        let mut server = Self { program, port: 0, running: Mutex::new(None), directory };
        for _ in 0..20 {
            // Below the range that the system hands out, so that nothing else takes it during a restart.
            server.port = fastrand::Rng::new().u16(10_000..32_000);
            if TcpListener::bind(("127.0.0.1", server.port)).is_ok() && server.try_launch() {
                return server;
            }
        }
        panic!("{} does not start: {}", server.program.path.display(), server.log());
    }

    /// Its port on 127.0.0.1, which stays the same through restarts.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The directory that it runs in.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// What it has logged since it last started.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.directory().join("log")).unwrap_or_default()).into_owned()
    }

    /// Ends it as a crash would, and waits until it is gone.
    pub fn kill(&self) {
        if let Some(Running { mut process, mut watchdog }) = self.running().take() {
            // Waiting closes the watchdog's input.
            watchdog.wait().unwrap();
            process.wait().unwrap();
        }
    }

    /// Starts it again after [`kill`](Self::kill), with the same port and data, and waits until it takes clients.
    pub fn revive(&self) {
        let started = Instant::now();
        while !self.try_launch() {
            assert!(started.elapsed() < DEADLINE, "the server does not start again: {}", self.log());
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Stops its processes where they are. Connections stay open, and get no answer.
    pub fn freeze(&self) {
        self.signal("STOP");
    }

    /// Lets it go on after [`freeze`](Self::freeze).
    pub fn thaw(&self) {
        self.signal("CONT");
    }

    /// Sets the wall clock of a server that was started `with_own_clock` this many seconds ahead of the machine's.
    pub fn set_clock_ahead(&self, seconds: i64) {
        clock::set_offset(self.directory(), seconds);
    }

    fn signal(&self, signal: &str) {
        let running = self.running();
        let id = running.as_ref().expect("the server is not running").process.id().to_string();
        // The parent comes first, so that it starts no child that the list would lack.
        let script = r#"kill -s "$2" "$1"; for child in $(pgrep -P "$1"); do kill -s "$2" "$child"; done"#;
        Command::new("sh").args(["-c", script, "sh", &id, signal]).status().unwrap();
    }

    fn running(&self) -> MutexGuard<'_, Option<Running>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether it came up. It does not if its port was taken meanwhile.
    fn try_launch(&self) -> bool {
        let Program { path, arguments, config, ready_words, kill_signal } = &self.program;
        let with_port = |text: &String| text.replace("PORT", &self.port.to_string());
        if let Some((name, text)) = config {
            fs::write(self.directory().join(name), with_port(text)).unwrap();
        }
        let log = File::create(self.directory().join("log")).unwrap();
        let mut command = command_in(self.directory(), path);
        clock::preload_if_installed(self.directory(), &mut command);
        command.args(arguments.iter().map(with_port)).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let mut process = command.spawn().unwrap_or_else(|cause| panic!("cannot run {}: {cause}", path.display()));
        let mut command = Command::new("sh");
        command.args(["-c", WATCHDOG, "sh", &process.id().to_string(), kill_signal]);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut watchdog = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

        let started = Instant::now();
        while !self.log().contains(ready_words) {
            if process.try_wait().unwrap().is_some() {
                watchdog.kill().unwrap();
                watchdog.wait().unwrap();
                return false;
            }
            assert!(started.elapsed() < DEADLINE, "{} is not ready: {}", path.display(), self.log());
            thread::sleep(Duration::from_millis(5));
        }
        *self.running() = Some(Running { process, watchdog });
        true
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Finds a program on the PATH, or else in the first of `elsewhere` that has it.
pub(crate) fn find_program(name: &str, elsewhere: impl IntoIterator<Item = PathBuf>) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&path).chain(elsewhere).map(|directory| directory.join(name));
    candidates.find(|candidate| candidate.is_file()).unwrap_or_else(|| panic!("{name} is not installed"))
}
