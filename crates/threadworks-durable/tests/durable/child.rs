//! Real processes to kill. Each is this test binary run again, so there is no other program to find or build.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{self, ChildStdin, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use clap::Parser;
use serde::{Deserialize, Serialize};
use threadworks_durable::Store;

use crate::place::{Place, fill};
use crate::relay;
use crate::waiting::{Seen, until};
use crate::worker::{Chore, Run, Worker};

const ROLE: &str = "THREADWORKS_TEST_ROLE";
const HOST_TEST: &str = "child::relay_echoes_and_appends_each_line";
/// Ends the test harness's own output.
const MARK: &str = "child begins";

#[derive(Serialize, Deserialize)]
enum Role {
    Relay {
        arguments: Vec<String>,
    },
    Worker(Worker),
    #[cfg(feature = "recurring")]
    Replica(crate::kills::Replica),
    /// Adds 50 jobs and copies the store's files. After a line of input it adds 50 more.
    Copier {
        store: String,
    },
    /// Opens the store, and prints why if it cannot.
    Opener {
        store: String,
    },
}

pub struct Child {
    process: process::Child,
    reader: Option<JoinHandle<()>>,
    /// Its whole lines of output.
    pub echoed: Seen<String>,
}

impl Child {
    pub fn relay(place: &Place, lease: &str) -> Self {
        Self::spawn(&relay_role(place, lease), None)
    }

    #[cfg(feature = "redis")]
    pub fn relay_trusting(place: &Place, ca: &Path) -> Self {
        Self::spawn(&relay_role(place, "2s"), Some(ca))
    }

    #[cfg(feature = "redis")]
    pub fn refusal_to_open(store: &str, ca: &Path) -> String {
        let mut child = Self::spawn(&Role::Opener { store: store.to_owned() }, Some(ca));
        assert!(child.finish().success());
        child.echoed.all().concat()
    }

    pub fn opener(store: &str) -> Self {
        Self::spawn(&Role::Opener { store: store.to_owned() }, None)
    }

    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    pub fn copier(place: &Place) -> Self {
        Self::spawn(&Role::Copier { store: place.location.clone() }, None)
    }

    /// Runs chores until none is left.
    pub fn worker(place: &Place, lease: Duration, max_attempts: u32) -> Self {
        Self::start(Worker::new(place, lease, max_attempts))
    }

    pub fn start(worker: Worker) -> Self {
        Self::spawn(&Role::Worker(worker), None)
    }

    #[cfg(feature = "recurring")]
    pub fn replica(replica: crate::kills::Replica) -> Self {
        Self::spawn(&Role::Replica(replica), None)
    }

    fn spawn(role: &Role, trusted_ca: Option<&Path>) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([HOST_TEST, "--exact", "--nocapture"])
            .env(ROLE, serde_json::to_string(role).unwrap())
            .envs(trusted_ca.map(|file| ("SSL_CERT_FILE", file)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut output, echoed) = (BufReader::new(process.stdout.take().unwrap()), Seen::new());
        let lines = echoed.clone();
        let reader = thread::spawn(move || {
            let whole_lines = std::iter::from_fn(|| {
                let mut line = String::new();
                output.read_line(&mut line).unwrap();
                line.strip_suffix('\n').map(str::to_owned)
            });
            whole_lines.skip_while(|line| !line.ends_with(MARK)).skip(1).for_each(|line| lines.push(line));
        });
        Self { process, reader: Some(reader), echoed }
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn input(&mut self) -> ChildStdin {
        self.process.stdin.take().unwrap()
    }

    /// Ends its input, and waits for it to exit.
    pub fn finish(&mut self) -> ExitStatus {
        self.process.stdin = None;
        until("the child has exited", || self.process.try_wait().unwrap().is_some());
        if let Some(reader) = self.reader.take() {
            reader.join().unwrap();
        }
        self.process.wait().unwrap()
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    /// Sends SIGTERM, and waits for a clean exit.
    #[cfg(unix)]
    pub fn terminate(&mut self) {
        self.signal("TERM");
        assert!(self.finish().success());
    }

    /// Ends it with SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        assert!(!self.finish().success(), "the child had already finished");
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn relay_role(place: &Place, lease: &str) -> Role {
    let out = place.file("out");
    let arguments = ["relay", "--store", &place.location, "--out", out.to_str().unwrap(), "--lease", lease];
    Role::Relay { arguments: arguments.map(str::to_owned).to_vec() }
}

pub fn whole_lines(path: PathBuf) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(str::to_owned).collect()
}

pub fn relayed(place: &Place) -> Vec<String> {
    whole_lines(place.file("out"))
}

pub fn journal(place: &Place) -> Vec<Run> {
    whole_lines(place.file("journal")).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The attempt number of each run of a chore.
pub fn attempts_of(place: &Place, chore: &Chore) -> Vec<u32> {
    journal(place).iter().filter(|run| run.chore == *chore).map(|run| run.attempt).collect()
}

/// What the workers have logged.
pub fn child_log(place: &Place) -> String {
    whole_lines(place.file("log")).join("\n")
}

fn play(role: Role) -> anyhow::Result<()> {
    println!("{MARK}");
    match role {
        Role::Relay { arguments } => relay::relay(&relay::Arguments::parse_from(arguments))?,
        Role::Worker(worker) => worker.run()?,
        #[cfg(feature = "recurring")]
        Role::Replica(replica) => replica.run()?,
        Role::Opener { store } => {
            if let Err(error) = Store::open(store) {
                println!("{error}");
            }
        }
        Role::Copier { store: path } => {
            let (store, mut input) = (Store::open(&path)?, std::io::stdin().lines());
            fill(&store, 0..50);
            for suffix in ["", "-wal", "-shm"] {
                fs::copy(format!("{path}{suffix}"), format!("{path}.copy{suffix}"))?;
            }
            println!("copied");
            input.next();
            fill(&store, 50..100);
            println!("added");
            input.next();
        }
    }
    Ok(())
}

/// A child process enters through this test, and plays its role instead.
#[test]
fn relay_echoes_and_appends_each_line() {
    if let Ok(role) = std::env::var(ROLE) {
        let outcome = play(serde_json::from_str(&role).unwrap()).inspect_err(|error| eprintln!("child: {error:#}"));
        process::exit(outcome.is_err().into());
    }
    let place = Place::sqlite();
    let mut relay = Child::relay(&place, "2s");
    relay.input().write_all("plain\r\n\nsame\nsame\n\"naïve\" \\ \t 雪\nno newline".as_bytes()).unwrap();
    assert!(relay.finish().success());

    let mut expected = ["plain", "", "same", "same", "\"naïve\" \\ \t 雪", "no newline"];
    assert_eq!(relay.echoed.all(), expected);
    let mut delivered = relayed(&place);
    delivered.sort();
    expected.sort();
    assert_eq!(delivered, expected);
}

#[test]
fn relay_refuses_a_bad_line_and_delivers_the_rest() {
    let place = Place::sqlite();
    let mut relay = Child::relay(&place, "2s");
    relay.input().write_all(&[b"first\n\xFF\n", &vec![b'x'; 1 << 20][..], b"\nlast\n"].concat()).unwrap();
    assert_eq!(relay.finish().code(), Some(1));
    assert_eq!(relay.echoed.all(), ["first", "last"]);
    assert_eq!(relayed(&place).len(), 2);
}
