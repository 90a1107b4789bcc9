//! Starting a worker's thread.
//!
//! The launcher keeps the first task until it knows that the thread has started, so that a failure can hand the
//! closure back. The new thread waits for the launcher's word before it touches the pool.

use std::sync::Arc;
use std::{fmt, io};

use super::config::Factory;
use super::dispatch::{Dispatch, Reservation};
use super::status::WorkerStatus;
use super::threads::ThreadPermit;
use super::{Shared, guest, worker};
use crate::sync::{
    JoinHandle, Mutex, Parker, ProcessThread, Stamp, Starter, ThreadId, drop_at_thread_exit, park_until, thread,
};
use crate::task::{Area, Job, catch};

/// A worker that needs a thread: what a [thread factory](crate::Builder::thread_factory) is given.
pub struct Worker {
    pool: Arc<Shared>,
    status: Arc<WorkerStatus>,
    handshake: Arc<Handshake>,
    /// The thread takes this when it begins to work.
    permit: Option<ThreadPermit>,
}

/// What the launcher and the new thread tell each other. Each says one thing, once.
struct Handshake {
    launcher: Parker,
    /// The thread that is in the factory, which is the launcher or one that stands in for it.
    factory_thread: Mutex<Option<ThreadId>>,
    arrival: Mutex<Option<Arrival>>,
    instruction: Mutex<Option<Instruction>>,
}

#[derive(Clone)]
enum Arrival {
    Arrived(Parker),
    Abandoned,
}

enum Instruction {
    Work(Option<Job>),
    Leave,
}

impl Handshake {
    fn arrive(&self, arrival: Arrival) {
        if self.arrival.lock().is_none() {
            *self.arrival.lock() = Some(arrival);
            self.launcher.unpark();
        }
    }
}

fn wait_for<T>(look: impl Fn() -> Option<T>) -> T {
    loop {
        match look() {
            Some(found) => return found,
            None => park_until(Stamp::NEVER),
        }
    }
}

impl Worker {
    /// A name for the thread, such as `reports-3`: at most 15 bytes, and distinct among the pool's live workers.
    pub fn name(&self) -> &str {
        &self.status.name
    }

    /// The size given to [`Builder::stack_size`](crate::Builder::stack_size), for the factory to apply.
    pub fn stack_size(&self) -> Option<usize> {
        self.pool.config.stack_size
    }

    /// Works for the pool until it lets the worker go. Call it on the new thread: on the factory's own thread it
    /// returns at once, and the start counts as failed.
    pub fn run(mut self) {
        let own = Parker::current();
        if *self.handshake.factory_thread.lock() == Some(own.thread()) {
            return;
        }
        self.handshake.arrive(Arrival::Arrived(own));
        if let Instruction::Work(first_job) = wait_for(|| self.handshake.instruction.lock().take()) {
            let _permit = drop_at_thread_exit(self.permit.take());
            worker::live(&self.pool, &self.status, first_job);
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.handshake.arrive(Arrival::Abandoned);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("name", &self.name()).finish_non_exhaustive()
    }
}

fn plain_thread(pool: &Shared, worker: Worker) -> io::Result<JoinHandle<()>> {
    let mut builder = thread::Builder::new().name(worker.name().to_owned());
    if let Some(bytes) = worker.stack_size() {
        builder = builder.stack_size(bytes);
    }
    pool.threads.start(builder, move || worker.run())
}

fn call_factory(pool: &Shared, factory: &Factory, worker: Worker) -> io::Result<JoinHandle<()>> {
    *worker.handshake.factory_thread.lock() = Some(thread::current().id());
    catch(|| factory(worker)).unwrap_or_else(|panic| {
        let error = io::Error::other(format!("the thread factory panicked: {panic}"));
        pool.report(panic);
        Err(error)
    })
}

/// Calls the factory on a thread that has the pool's priority and CPUs, since the worker's will inherit them.
fn thread_from_factory(pool: &Arc<Shared>, factory: &Arc<Factory>, worker: Worker) -> io::Result<JoinHandle<()>> {
    let Some(starter) = pool.threads.needed_starter() else { return call_factory(pool, &**factory, worker) };
    let (pool, factory, _counted) = (Arc::clone(pool), Arc::clone(factory), ProcessThread::auxiliary()?);
    let stand_in = Starter::spawn(Some(starter), thread::Builder::new(), move || {
        pool.visit(|dispatch| dispatch.roster.add_launcher());
        let thread = call_factory(&pool, &*factory, worker);
        pool.visit(|dispatch| dispatch.roster.remove_launcher());
        thread
    })?;
    stand_in.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Starts the reserved worker. If that works, `first_job` may give it a job, under the lock.
pub(super) fn launch(
    pool: &Arc<Shared>,
    reservation: Reservation,
    first_job: impl FnOnce(&mut Dispatch) -> Option<Job>,
) -> io::Result<()> {
    let (factory_thread, arrival, instruction) = Default::default();
    let handshake = Arc::new(Handshake { launcher: Parker::current(), factory_thread, arrival, instruction });
    let status = Arc::new(WorkerStatus::new(&pool.config.name, reservation.number));
    pool.visit(|dispatch| dispatch.roster.begin_launch(&reservation, &status));
    let started = start_thread(pool, Arc::clone(&status), &handshake);
    // The instruction is given within the visit: its chores may run user code, which must not hold the worker up.
    pool.visit(|dispatch| {
        let instruction = if started.is_ok() {
            dispatch.launched(reservation);
            let job = first_job(dispatch);
            if let Some(job) = &job {
                status.begin_task(job);
            }
            Instruction::Work(job)
        } else {
            dispatch.launch_failed(reservation);
            Instruction::Leave
        };
        *handshake.instruction.lock() = Some(instruction);
        if let Some(Arrival::Arrived(worker)) = handshake.arrival.lock().clone() {
            dispatch.chores.unpark(worker);
        }
    });
    started
}

fn start_thread(pool: &Arc<Shared>, status: Arc<WorkerStatus>, handshake: &Arc<Handshake>) -> io::Result<()> {
    let permit = pool.threads.permit_worker()?;
    let permit_id = permit.id;
    let worker = Worker { pool: Arc::clone(pool), status, handshake: Arc::clone(handshake), permit: Some(permit) };
    let Some(factory) = &pool.config.factory else {
        // A plain thread is sure to call `run`, so there is no need to wait for it.
        pool.threads.add(permit_id, plain_thread(pool, worker)?);
        return Ok(());
    };

    let thread = thread_from_factory(pool, factory, worker)?;
    if let Arrival::Abandoned = wait_for(|| handshake.arrival.lock().clone()) {
        pool.report_all(pool.threads.abandon(thread));
        return Err(io::Error::other("the thread factory dropped the worker without running it on a new thread"));
    }
    pool.threads.add(permit_id, thread);
    Ok(())
}

/// Starts at most `most` workers without a first job, while `reserve` wants them and they start. Returns how many.
pub(super) fn launch_up_to(
    pool: &Arc<Shared>,
    most: usize,
    reserve: impl Fn(&mut Dispatch) -> Option<Reservation>,
) -> usize {
    std::iter::from_fn(|| launch(pool, pool.visit(&reserve)?, |_| None).ok()).take(most).count()
}

/// Starts a worker for jobs that have no submitter at hand. If a pool that is shut down is left without any worker,
/// it gives them up, and does not try for ever.
pub(super) fn launch_for_queued_jobs(pool: &Arc<Shared>, reservation: Reservation) {
    if launch(pool, reservation, |_| None).is_err() && pool.visit(Dispatch::give_up_stranded_jobs) {
        guest::end_all(pool, Area::GivenUp);
    }
}
