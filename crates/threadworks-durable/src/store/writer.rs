//! Group commit: one thread stores the jobs of every waiting producer in one write.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::access::Access;
use super::backend::{Fit, Listener, Room};
use crate::error::{Error, ErrorKind};
use crate::job::{Added, NewJob};

const BATCH_JOBS: usize = 1024;
const BATCH_BYTES: usize = 8 << 20;
const WAITING_JOBS: usize = 1_000_000;
const WAITING_BYTES: usize = 256 << 20;
const LONGEST_LINGER: Duration = Duration::from_millis(2);

/// What became of each job of one submission.
type Answer = Result<Vec<Added>, Error>;

/// The answer to a submission, once there is one.
pub(crate) enum Acknowledgement {
    Ready(Vec<Added>),
    Pending(oneshot::Receiver<Answer>),
}

impl Acknowledgement {
    pub fn wait(self) -> Answer {
        match self {
            Self::Ready(added) => Ok(added),
            Self::Pending(answer) => answer.recv().unwrap_or_else(writer_is_gone),
        }
    }

    pub async fn wait_async(self) -> Answer {
        match self {
            Self::Ready(added) => Ok(added),
            Self::Pending(answer) => answer.await.unwrap_or_else(writer_is_gone),
        }
    }
}

fn writer_is_gone(_: oneshot::RecvError) -> Answer {
    Err(Error::new(ErrorKind::Unavailable, "the thread that writes to the store has ended"))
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
    jobs: Vec<NewJob>,
    /// Each submission's number of jobs, and where its answer goes.
    replies: Vec<(usize, oneshot::Sender<Answer>)>,
    bytes: usize,
    /// The thread is woken when this many submissions wait.
    wake_at: usize,
    closed: bool,
}

impl Writer {
    pub fn start(access: Arc<Access>, max_jobs: u64) -> Result<Self, Error> {
        let inbox = Arc::new(Inbox::default());
        let thread = thread::Builder::new().name("durable-write".to_owned()).spawn({
            let inbox = Arc::clone(&inbox);
            move || inbox.serve(&access, max_jobs)
        });
        Ok(Self { inbox, thread: Some(thread.map_err(Error::no_thread)?) })
    }

    /// Puts jobs in line for the next commit, which stores all of them or none. It never waits for the store.
    pub fn submit(&self, jobs: Vec<NewJob>) -> Result<Acknowledgement, Error> {
        if jobs.is_empty() {
            return Ok(Acknowledgement::Ready(Vec::new()));
        }
        let (reply, answer) = oneshot::channel();
        let bytes: usize = jobs.iter().map(|new| new.job.payload.len()).sum();
        let mut waiting = self.inbox.waiting.lock();
        if waiting.jobs.len() + jobs.len() > WAITING_JOBS || waiting.bytes + bytes > WAITING_BYTES {
            let (jobs, bytes) = (waiting.jobs.len(), waiting.bytes);
            let message = format!("{jobs} jobs ({bytes} bytes) already wait to be written: await earlier enqueues");
            return Err(Error::new(ErrorKind::Full, message));
        }
        self.inbox.begun.fetch_add(1, SeqCst);
        waiting.bytes += bytes;
        waiting.replies.push((jobs.len(), reply));
        waiting.jobs.extend(jobs);
        let wake = waiting.replies.len() == waiting.wake_at;
        drop(waiting);
        if wake {
            self.inbox.filled.notify_one();
        }
        Ok(Acknowledgement::Pending(answer))
    }

    /// How many submissions there have been.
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

    /// Counts a change that did not go through this writer as one of its writes, so that this process's consumers look
    /// at the store again.
    pub fn note_other_change(&self) {
        self.inbox.begun.fetch_add(1, SeqCst);
        self.inbox.ended.fetch_add(1, SeqCst);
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
    fn serve(&self, access: &Access, max_jobs: u64) {
        let (mut expected, mut linger) = (1, Duration::ZERO);
        while let Some(Waiting { jobs, replies, .. }) = self.collect(expected, linger) {
            let started = Instant::now();
            let sizes: Vec<usize> = replies.iter().map(|(size, _)| *size).collect();
            let mut results = write(access, &jobs, &sizes, max_jobs).into_iter();
            linger = started.elapsed().min(LONGEST_LINGER);
            expected = (replies.len() + self.waiting.lock().replies.len()).min(BATCH_JOBS);
            self.ended.fetch_add(replies.len() as u64, SeqCst);
            self.announce();
            for (size, reply) in replies {
                let own: Vec<_> = results.by_ref().take(size).collect();
                let result = own.into_iter().collect();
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
        self.filled.wait_while_for(&mut waiting, |it| it.replies.len() < expected && !it.closed, linger);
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

/// Stores submissions of the given sizes, and returns a result for each job. Single jobs share commits of bounded size,
/// and a submission of several has a commit to itself.
fn write(access: &Access, jobs: &[NewJob], mut sizes: &[usize], max_jobs: u64) -> Vec<Result<Added, Error>> {
    let mut results = Vec::with_capacity(jobs.len());
    while let Some(&size) = sizes.first() {
        let rest = &jobs[results.len()..];
        let (submissions, count, fit) = if size > 1 {
            (1, size, Fit::AllOrNone)
        } else {
            let mut bytes = 0;
            let fits = |(new, size): &(&NewJob, &usize)| {
                bytes += new.job.payload.len();
                **size == 1 && bytes <= BATCH_BYTES
            };
            let count = rest.iter().zip(sizes).take(BATCH_JOBS).take_while(fits).count().max(1);
            (count, count, Fit::AsManyAsFit)
        };
        match access.to_add().and_then(|store| store.append(&rest[..count], Room { max_jobs, fit })) {
            Ok(appended) => results.extend(appended),
            Err(error) => {
                results.resize(jobs.len(), Err(error));
                break;
            }
        }
        sizes = &sizes[submissions..];
    }
    results
}
