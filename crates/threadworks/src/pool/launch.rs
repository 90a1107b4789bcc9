//! Starting a worker's thread.
//!
//! The launcher keeps the first task until it knows that the thread has started, so that a failure can hand the
//! closure back. The new thread waits for the launcher's word before it touches the pool.

use std::sync::Arc;
use std::{fmt, io};

use super::Shared;
use super::dispatch::{Dispatch, Reservation};
use super::seat::Seat;
use crate::sync::{JoinHandle, Mutex, Parker, Stamp, park_until, thread};
use crate::task::{Host, Job, catch};

/// Linux's default limit on memory maps aborts a process at about 16,000 threads, which must not be reached.
const MAX_LIVE_THREADS: usize = 10_000;

pub(super) type Factory = dyn Fn(Worker) -> io::Result<JoinHandle<()>> + Send + Sync;

/// A worker that needs a thread: what a [thread factory](crate::Builder::thread_factory) is given.
pub struct Worker {
    pool: Arc<Shared>,
    seat: Arc<Seat>,
    meeting: Arc<Meeting>,
}

struct Meeting {
    launcher: Parker,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    arrival: Arrival,
    verdict: Option<Verdict>,
}

#[derive(Default)]
enum Arrival {
    #[default]
    Awaited,
    Arrived(Parker),
    Abandoned,
}

enum Verdict {
    Work { first: Option<Job>, thread: JoinHandle<()> },
    Leave,
}

impl Meeting {
    fn arrive(&self, arrival: Arrival) {
        let mut progress = self.progress.lock();
        if matches!(progress.arrival, Arrival::Awaited) {
            progress.arrival = arrival;
            drop(progress);
            self.launcher.unpark();
        }
    }

    fn wait_for<R>(&self, look: impl Fn(&mut Progress) -> Option<R>) -> R {
        loop {
            let found = look(&mut self.progress.lock());
            match found {
                Some(found) => return found,
                None => park_until(Stamp::NEVER),
            }
        }
    }

    /// Returns the worker to unpark, if it is waiting already.
    fn pronounce(&self, verdict: Verdict) -> Option<Parker> {
        let mut progress = self.progress.lock();
        progress.verdict = Some(verdict);
        if let Arrival::Arrived(worker) = &progress.arrival { Some(worker.clone()) } else { None }
    }
}

impl Worker {
    /// A name for the thread, such as `reports-3`: at most 15 bytes, and distinct among the pool's live workers.
    pub fn name(&self) -> &str {
        &self.seat.name
    }

    /// The size given to [`Builder::stack_size`](crate::Builder::stack_size), for the factory to apply.
    pub fn stack_size(&self) -> Option<usize> {
        self.pool.fixed().stack_size
    }

    /// Works for the pool until it lets the worker go. Call it on the new thread: on the factory's own thread it
    /// returns at once, and the start counts as failed.
    pub fn run(self) {
        let own = Parker::current();
        if own.thread() == self.meeting.launcher.thread() {
            return;
        }
        self.meeting.arrive(Arrival::Arrived(own));
        if let Verdict::Work { first, thread } = self.meeting.wait_for(|progress| progress.verdict.take()) {
            self.pool.live(Arc::clone(&self.seat), first, thread);
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.meeting.arrive(Arrival::Abandoned);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("name", &self.name()).finish_non_exhaustive()
    }
}

fn plain_thread(worker: Worker) -> io::Result<JoinHandle<()>> {
    let mut builder = thread::Builder::new().name(worker.name().to_owned());
    if let Some(bytes) = worker.stack_size() {
        builder = builder.stack_size(bytes);
    }
    builder.spawn(move || worker.run())
}

impl Shared {
    /// Starts the reserved worker. If that works, `first` chooses its first job, under the lock.
    pub(super) fn launch(
        self: &Arc<Self>,
        reservation: Reservation,
        first: impl FnOnce(&mut Dispatch) -> Option<Job>,
    ) -> io::Result<()> {
        let meeting = Arc::new(Meeting { launcher: Parker::current(), progress: Mutex::default() });
        let started = self.start_thread(reservation.number, &meeting);
        // The verdict is given within the visit: its chores may run user code, which must not hold the worker up.
        self.with(|dispatch| {
            let (verdict, result) = match started {
                Ok(thread) => (Verdict::Work { first: dispatch.launched(reservation, first), thread }, Ok(())),
                Err(error) => {
                    dispatch.launch_failed(reservation);
                    (Verdict::Leave, Err(error))
                }
            };
            meeting.pronounce(verdict).into_iter().for_each(|worker| dispatch.unpark(worker));
            result
        })
    }

    fn start_thread(self: &Arc<Self>, number: usize, meeting: &Arc<Meeting>) -> io::Result<JoinHandle<()>> {
        if number > MAX_LIVE_THREADS {
            return Err(io::Error::other(format!("a pool may have at most {MAX_LIVE_THREADS} threads at once")));
        }
        let seat = Arc::new(Seat::new(&self.fixed().name, number));
        self.with(|dispatch| dispatch.add_seat(&seat));
        let worker = Worker { pool: Arc::clone(self), seat, meeting: Arc::clone(meeting) };
        // A plain thread is sure to call `run`, so there is no need to wait for it.
        let Some(factory) = &self.fixed().factory else { return plain_thread(worker) };

        let thread = catch(|| factory(worker)).unwrap_or_else(|panic| {
            let error = io::Error::other(format!("the thread factory panicked: {panic}"));
            self.report(panic);
            Err(error)
        })?;
        let arrived = meeting.wait_for(|progress| match progress.arrival {
            Arrival::Awaited => None,
            Arrival::Arrived(_) => Some(true),
            Arrival::Abandoned => Some(false),
        });
        if arrived {
            return Ok(thread);
        }
        self.join_all(self.with(|dispatch| dispatch.abandon_thread(thread)));
        Err(io::Error::other("the thread factory dropped the worker without running it on a new thread"))
    }

    /// Starts at most `most` workers without a first job, while `reserve` wants them and they start. Returns how many.
    pub(super) fn launch_up_to(
        self: &Arc<Self>,
        most: usize,
        reserve: impl Fn(&mut Dispatch) -> Option<Reservation>,
    ) -> usize {
        std::iter::from_fn(|| self.launch(self.with(&reserve)?, |_| None).ok()).take(most).count()
    }
}
