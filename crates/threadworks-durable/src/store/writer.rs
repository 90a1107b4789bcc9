//! Group commit: one thread stores the jobs of every waiting producer in one write.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::backend::Backend;
use crate::error::{Error, ErrorKind};
use crate::job::Job;

const BATCH_JOBS: usize = 1024;
const BATCH_BYTES: usize = 8 << 20;
const WAITING_JOBS: usize = 1_000_000;
const WAITING_BYTES: usize = 256 << 20;
const LONGEST_LINGER: Duration = Duration::from_millis(2);

pub(crate) type Acknowledgement = oneshot::Receiver<Result<(), Error>>;

/// Is told when this process has added jobs, which spares it the wait for its next look at the store.
pub(crate) trait Listener: Send + Sync {
    fn jobs_added(&self);
}

pub(crate) struct Writer {
    inbox: Arc<Inbox>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Inbox {
    waiting: Mutex<Waiting>,
    filled: Condvar,
    begun: AtomicU64,
    ended: AtomicU64,
    listeners: Mutex<Vec<Weak<dyn Listener>>>,
}

#[derive(Default)]
struct Waiting {
    jobs: Vec<Job>,
    replies: Vec<oneshot::Sender<Result<(), Error>>>,
    bytes: usize,
    /// The thread is woken when this many jobs wait.
    wake_at: usize,
    closed: bool,
}

impl Writer {
    pub fn start(backend: Arc<dyn Backend>, max_jobs: u64) -> Result<Self, Error> {
        let inbox = Arc::new(Inbox::default());
        let thread = thread::Builder::new().name("durable-write".to_owned()).spawn({
            let inbox = Arc::clone(&inbox);
            move || inbox.serve(&*backend, max_jobs)
        });
        Ok(Self { inbox, thread: Some(thread.map_err(Error::no_thread)?) })
    }

    /// Puts a job in line for the next commit. It never waits for the store.
    pub fn submit(&self, job: Job) -> Result<Acknowledgement, Error> {
        let (reply, acknowledgement) = oneshot::channel();
        let mut waiting = self.inbox.waiting.lock();
        if waiting.jobs.len() >= WAITING_JOBS || waiting.bytes + job.payload.len() > WAITING_BYTES {
            let (jobs, bytes) = (waiting.jobs.len(), waiting.bytes);
            let message = format!("{jobs} jobs ({bytes} bytes) already wait to be written: await earlier enqueues");
            return Err(Error::new(ErrorKind::Full, message));
        }
        self.inbox.begun.fetch_add(1, SeqCst);
        waiting.bytes += job.payload.len();
        waiting.jobs.push(job);
        waiting.replies.push(reply);
        let wake = waiting.jobs.len() == waiting.wake_at;
        drop(waiting);
        if wake {
            self.inbox.filled.notify_one();
        }
        Ok(acknowledgement)
    }

    /// How many jobs have been submitted.
    pub fn begun(&self) -> u64 {
        self.inbox.begun.load(SeqCst)
    }

    /// How many of those have been stored or refused.
    pub fn ended(&self) -> u64 {
        self.inbox.ended.load(SeqCst)
    }

    pub fn listen(&self, listener: Weak<dyn Listener>) {
        let mut listeners = self.inbox.listeners.lock();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(listener);
    }

    pub fn announce(&self) {
        self.inbox.announce();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.inbox.waiting.lock().closed = true;
        self.inbox.filled.notify_one();
        // A waker that owns the last handle to the store drops it on the writer's own thread.
        if let Some(thread) = self.thread.take().filter(|it| it.thread().id() != thread::current().id()) {
            let _ = thread.join();
        }
    }
}

impl Inbox {
    fn serve(&self, backend: &dyn Backend, max_jobs: u64) {
        let (mut expected, mut linger) = (1, Duration::ZERO);
        while let Some(Waiting { jobs, replies, .. }) = self.collect(expected, linger) {
            let started = Instant::now();
            let (stored, refusal) = write(backend, &jobs, max_jobs);
            linger = started.elapsed().min(LONGEST_LINGER);
            expected = (jobs.len() + self.waiting.lock().jobs.len()).min(BATCH_JOBS);
            self.ended.fetch_add(jobs.len() as u64, SeqCst);
            self.announce();
            for (index, reply) in replies.into_iter().enumerate() {
                let result = refusal.as_ref().filter(|_| index >= stored).cloned().map_or(Ok(()), Err);
                // Sending runs the caller's waker.
                let _ = catch_unwind(AssertUnwindSafe(|| reply.send(result)));
            }
        }
    }

    /// Takes the next batch, or `None` once closed and empty.
    ///
    /// Producers that were just answered tend to come straight back. Without a short wait for the `expected` number,
    /// they split into two groups that take turns, and each commit carries half as many jobs.
    fn collect(&self, expected: usize, linger: Duration) -> Option<Waiting> {
        let mut waiting = self.waiting.lock();
        waiting.wake_at = expected;
        self.filled.wait_while_for(&mut waiting, |it| it.jobs.len() < expected && !it.closed, linger);
        waiting.wake_at = 1;
        self.filled.wait_while(&mut waiting, |it| it.jobs.is_empty() && !it.closed);
        let next = Waiting { closed: waiting.closed, ..Waiting::default() };
        Some(std::mem::replace(&mut *waiting, next)).filter(|batch| !batch.jobs.is_empty())
    }

    fn announce(&self) {
        let listeners: Vec<_> = self.listeners.lock().iter().filter_map(Weak::upgrade).collect();
        listeners.iter().for_each(|listener| listener.jobs_added());
    }
}

/// Stores `jobs` in commits of bounded size. Returns how many were stored, and why the rest were not.
fn write(backend: &dyn Backend, jobs: &[Job], max_jobs: u64) -> (usize, Option<Error>) {
    let mut stored = 0;
    while stored < jobs.len() {
        let mut bytes = 0;
        let fits = |job: &&Job| {
            bytes += job.payload.len();
            bytes <= BATCH_BYTES
        };
        let count = jobs[stored..].iter().take(BATCH_JOBS).take_while(fits).count().max(1);
        match backend.append(&jobs[stored..stored + count], max_jobs) {
            Ok(taken) if taken == count => stored += count,
            Ok(taken) => {
                let message = format!("the backlog of {} has reached max_jobs ({max_jobs})", backend.name());
                return (stored + taken, Some(Error::new(ErrorKind::Full, message)));
            }
            Err(error) => return (stored, Some(error)),
        }
    }
    (stored, None)
}
