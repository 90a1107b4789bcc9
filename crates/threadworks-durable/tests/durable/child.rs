//! Real processes to kill. Each is this test binary run again, so there is no other program to find or build.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{self, ChildStdin, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use clap::Parser;
use serde::{Deserialize, Serialize};
use threadworks_durable::{Queue, Store};

use crate::place::{Place, threads};
use crate::relay;
use crate::waiting::{DEADLINE, Seen, until};

const ROLE: &str = "THREADWORKS_TEST_ROLE";
const HOST_TEST: &str = "child::relay_echoes_and_appends_each_line";
/// Ends the test harness's own output.
const MARK: &str = "child begins";
pub const POISONED: i32 = 86;

#[derive(Serialize, Deserialize)]
enum Role {
    Relay { arguments: Vec<String> },
    Worker { store: String, journal: PathBuf, lease: Duration, max_attempts: u32 },
}

/// The jobs of a worker process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Chore {
    Quick(u32),
    /// Returns once the file exists.
    Await(PathBuf),
    /// Ends the process, as soon as the journal shows this many runs in it.
    Poison {
        among: usize,
    },
    /// Outlasts any poison beside it.
    Bystander(u32),
}

/// A line of the journal, which a worker writes as a run begins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub chore: Chore,
    pub attempt: u32,
    pub process: u32,
}

pub struct Child {
    process: process::Child,
    reader: Option<JoinHandle<()>>,
    /// Its whole lines of output.
    pub echoed: Seen<String>,
}

impl Child {
    pub fn relay(place: &Place, lease: &str) -> Self {
        let out = place.file("out");
        let arguments = ["relay", "--store", &place.location, "--out", out.to_str().unwrap(), "--lease", lease];
        Self::spawn(&Role::Relay { arguments: arguments.map(str::to_owned).to_vec() })
    }

    /// Runs chores on four threads until none is left.
    pub fn worker(place: &Place, lease: Duration, max_attempts: u32) -> Self {
        Self::spawn(&Role::Worker {
            store: place.location.clone(),
            journal: place.file("journal"),
            lease,
            max_attempts,
        })
    }

    fn spawn(role: &Role) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([HOST_TEST, "--exact", "--nocapture"])
            .env(ROLE, serde_json::to_string(role).unwrap())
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

fn whole_lines(path: PathBuf) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(str::to_owned).collect()
}

pub fn relayed(place: &Place) -> Vec<String> {
    whole_lines(place.file("out"))
}

pub fn journal(place: &Place) -> Vec<Run> {
    whole_lines(place.file("journal")).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn play(role: Role) -> anyhow::Result<()> {
    println!("{MARK}");
    let (store, journal, lease, max_attempts) = match role {
        Role::Relay { arguments } => return relay::relay(&relay::Arguments::parse_from(arguments)),
        Role::Worker { store, journal, lease, max_attempts } => (store, journal, lease, max_attempts),
    };
    let (pool, store) = (threads(4), Store::options().lease(lease).open(store)?);
    let (journal, begun) = (File::options().append(true).create(true).open(journal)?, Seen::new());
    let queue = Queue::builder(&store).max_attempts(max_attempts).start(&pool, move |chore: Chore, delivery| {
        let run = Run { chore: chore.clone(), attempt: delivery.attempt(), process: process::id() };
        (&journal).write_all(format!("{}\n", serde_json::to_string(&run)?).as_bytes())?;
        begun.push(chore.clone());
        match chore {
            Chore::Quick(_) => thread::sleep(Duration::from_millis(2)),
            Chore::Await(file) => until("the chore is released", || file.exists()),
            Chore::Poison { among } => {
                begun.reach(if delivery.attempt() == 1 { among } else { 1 });
                process::exit(POISONED);
            }
            Chore::Bystander(_) if delivery.attempt() == 1 => thread::sleep(DEADLINE),
            Chore::Bystander(_) => thread::sleep(Duration::from_millis(100)),
        }
        Ok(())
    })?;
    println!("consuming");
    anyhow::ensure!(queue.wait_empty(DEADLINE), "jobs are left");
    Ok(queue.shutdown()?)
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
