//! Starting a worker's thread.
//!
//! The launcher keeps the first task until it knows that the thread has started, so that a failure can hand the
//! closure back. The new thread waits for the launcher's word before it touches the pool.

use std::io;
use std::sync::Arc;

use super::dispatch::{Dispatch, Reservation};
use super::factory::{Arrival, Factory, Handshake, Instruction, Worker, wait_for};
use super::status::WorkerStatus;
use super::{Shared, guest, worker};
use crate::sync::{JoinHandle, Parker, ProcessThread, Starter, thread};
use crate::task::{Area, Job, catch};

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
    let shared = Arc::clone(pool);
    let worker = Worker {
        live: Box::new(move |status, first_job| worker::live(&shared, status, first_job)),
        stack_size: pool.config.stack_size,
        status,
        handshake: Arc::clone(handshake),
        permit: Some(permit),
    };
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
