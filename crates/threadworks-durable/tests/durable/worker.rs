//! The consumer that a child process runs, and its jobs.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{process, thread};

use serde::{Deserialize, Deserializer, Serialize};
use threadworks_durable::{Queue, Store};

use crate::place::{Place, threads};
use crate::waiting::{DEADLINE, Seen, until};

pub const POISONED: i32 = 86;

/// The release that this process plays. The tests themselves know every job.
static RELEASE: AtomicU32 = AtomicU32::new(u32::MAX);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Chore {
    Quick(u32),
    /// Returns once the file exists.
    Await(PathBuf),
    /// Returns once the file exists, or fails when it is asked to cancel.
    AwaitOrCancel(PathBuf),
    /// Ends the process, as soon as the journal shows this many runs in it.
    Poison {
        among: usize,
    },
    /// Outlasts any poison beside it.
    Bystander(u32),
    /// A kind of job that earlier releases cannot decode.
    NewIn {
        #[serde(deserialize_with = "known_release")]
        release: u32,
        number: u32,
    },
}

fn known_release<'de, D: Deserializer<'de>>(json: D) -> Result<u32, D::Error> {
    let release = u32::deserialize(json)?;
    if release > RELEASE.load(SeqCst) { Err(serde::de::Error::custom("unknown variant")) } else { Ok(release) }
}

/// A line of the journal, which a worker writes as a run begins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub chore: Chore,
    pub attempt: u32,
    pub process: u32,
}

/// Runs chores on four threads, and logs through `env_logger`.
#[derive(Serialize, Deserialize)]
pub struct Worker {
    store: String,
    journal: PathBuf,
    log: PathBuf,
    lease: Duration,
    max_attempts: u32,
    release: u32,
    ending: Ending,
}

#[derive(Serialize, Deserialize)]
enum Ending {
    WhenNoJobIsLeft,
    OnSignal { timeout: Duration },
}

impl Worker {
    pub fn new(place: &Place, lease: Duration, max_attempts: u32) -> Self {
        let (store, journal, log) = (place.location.clone(), place.file("journal"), place.file("log"));
        Self { store, journal, log, lease, max_attempts, release: u32::MAX, ending: Ending::WhenNoJobIsLeft }
    }

    /// Makes it a service, which runs until SIGTERM and then gives its handlers this long.
    #[cfg(unix)]
    pub fn until_signal(self, timeout: Duration) -> Self {
        Self { ending: Ending::OnSignal { timeout }, ..self }
    }

    #[cfg(any(feature = "postgres", feature = "redis"))]
    pub fn reaching_store_at(self, url: &str) -> Self {
        Self { store: url.to_owned(), ..self }
    }

    #[cfg(unix)]
    pub fn of_release(self, release: u32) -> Self {
        Self { release, ..self }
    }

    pub fn run(self) -> anyhow::Result<()> {
        let append = |path| File::options().append(true).create(true).open(path);
        let log = env_logger::Target::Pipe(Box::new(append(&self.log)?));
        env_logger::Builder::new().parse_filters("info").target(log).init();
        RELEASE.store(self.release, SeqCst);
        let (signal, signalled) = mpsc::channel();
        ctrlc::set_handler(move || signal.send(()).unwrap())?;

        let (pool, store) = (threads(4), Store::options().lease(self.lease).open(&self.store)?);
        let (journal, begun) = (append(&self.journal)?, Seen::new());
        let queue =
            Queue::builder(&store).max_attempts(self.max_attempts).start(&pool, move |chore: Chore, delivery| {
                let run = Run { chore: chore.clone(), attempt: delivery.attempt(), process: process::id() };
                (&journal).write_all(format!("{}\n", serde_json::to_string(&run)?).as_bytes())?;
                begun.push(chore.clone());
                Ok(perform(&run, &begun)?)
            })?;
        println!("consuming");

        let Ending::OnSignal { timeout } = self.ending else {
            anyhow::ensure!(queue.wait_empty(DEADLINE), "jobs are left");
            return Ok(queue.shutdown()?);
        };
        signalled.recv_timeout(2 * DEADLINE)?;
        let outcome = queue.shutdown_timeout(timeout);
        println!("{} left running", outcome.map_or_else(|error| error.still_running(), |()| 0));
        pool.shutdown_timeout(Duration::ZERO);
        Ok(())
    }
}

fn perform(run: &Run, begun: &Seen<Chore>) -> Result<(), threadworks::Cancelled> {
    match &run.chore {
        Chore::Quick(_) | Chore::NewIn { .. } => thread::sleep(Duration::from_millis(2)),
        Chore::Await(file) => until("the chore is released", || file.exists()),
        Chore::AwaitOrCancel(file) => {
            while !file.exists() {
                threadworks::sleep(Duration::from_millis(3))?;
            }
        }
        Chore::Poison { among } => {
            begun.reach(if run.attempt == 1 { *among } else { 1 });
            process::exit(POISONED);
        }
        Chore::Bystander(_) if run.attempt == 1 => thread::sleep(DEADLINE),
        Chore::Bystander(_) => thread::sleep(Duration::from_millis(100)),
    }
    Ok(())
}
