//! Running one job, the same way on a worker and on a guest.

use super::Shared;
use super::dispatch::Ended;
use super::hooks::TaskInfo;
use super::status::WorkerStatus;
use crate::stats::Sample;
use crate::sync::Stamp;
use crate::task::{Body, Ending, Job, Options, Runner, RunningTask, catch};

/// The thread that runs a job.
pub(super) struct Performer<'a> {
    pub pool: &'a Shared,
    /// A guest has none.
    pub worker: Option<&'a WorkerStatus>,
    pub runner: Runner<'a>,
}

/// Runs the job, unless its deadline has passed, and drops all that the user gave with it.
pub(super) fn perform(performer: &Performer<'_>, mut job: Job) -> Ended {
    let (pool, needs) = (performer.pool, job.needs());
    if job.expires().has_passed() {
        return Ended { ending: Ending::Expired, cell: job.dispose(|panic| pool.report(panic)), needs };
    }
    let started_at = pool.timings.stamp();
    if let Some(worker) = performer.worker {
        worker.show(job.options.as_deref(), started_at);
    }
    let timeout = job.options.as_deref().and_then(Options::timeout);
    if let (Some(time), Some(signal)) = (timeout, performer.runner.own_signal) {
        pool.front.timeouts.arm(signal, Stamp::after(time));
    }
    let context = job.options.as_mut().and_then(|options| options.enter_context(|panic| pool.report(panic)));
    let info = job.options.as_deref().map_or_else(TaskInfo::default, TaskInfo::of);
    let ending = call(performer, &mut job.body, &info);
    drop(context);
    if started_at != Stamp::UNTIMED {
        record_times(performer, info.name(), job.queued_at, started_at);
    }
    if let Some(options) = job.options {
        pool.hooks().guarded(|| drop(options));
    }
    // Without an ending, a cancel took the closure first, and ends the cell itself.
    let cell = if let (Body::Cell(cell), Some(_)) = (job.body, ending) { Some(cell) } else { None };
    Ended { ending: ending.unwrap_or(Ending::Cancelled), cell, needs }
}

/// The hooks and the closure, under the task's own cancel flag.
fn call(performer: &Performer<'_>, body: &mut Body, info: &TaskInfo<'_>) -> Option<Ending> {
    let (hooks, runner) = (performer.pool.hooks(), Some(&performer.runner));
    match body {
        Body::Closure(closure) => RunningTask { header: None, runner }.enter(|| {
            hooks.before(info);
            let result = catch(|| closure.call());
            hooks.after(info, result.as_ref().err());
            match result {
                Ok(()) => Some(Ending::Completed),
                Err(panic) => {
                    hooks.report(panic);
                    Some(Ending::Panicked)
                }
            }
        }),
        Body::Cell(cell) => RunningTask { header: Some(cell.header()), runner }.enter(|| {
            hooks.before(info);
            let ending = cell.run(&|panic| hooks.after(info, Some(panic)));
            if ending != Some(Ending::Panicked) {
                hooks.after(info, None);
            }
            ending
        }),
    }
}

fn record_times(performer: &Performer<'_>, name: Option<&str>, queued_at: Stamp, started_at: Stamp) {
    let timings = &performer.pool.timings;
    let wait = (queued_at != Stamp::UNTIMED).then(|| started_at.nanos_since(queued_at));
    let sample = Sample { wait, run: Stamp::about_now().nanos_since(started_at) };
    match performer.worker {
        Some(worker) => worker.record.lock().recorder.record(name, sample, &timings.names),
        None => timings.record_for_guest(name, sample),
    }
}
