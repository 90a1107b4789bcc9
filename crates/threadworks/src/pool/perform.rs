//! Running one job, the same way on a worker and on a guest.

use std::time::Duration;

use super::dispatch::Ended;
use super::hooks::TaskInfo;
use super::status::WorkerStatus;
use super::{Shared, worker_states};
use crate::stats::Sample;
use crate::sync::Stamp;
use crate::task::{Body, Ending, Header, Job, Options, Runner, RunningTask, catch};

/// The thread that runs a job.
pub(super) struct Performer<'a> {
    pub pool: &'a Shared,
    /// A guest has none.
    pub worker: Option<&'a WorkerStatus>,
    pub runner: Runner<'a>,
}

/// Runs the job, unless its deadline has passed, and drops all that the user gave with it. The job stays where it lies:
/// to move it would take longer than all the rest.
#[inline(always)]
pub(super) fn perform<'a>(performer: &Performer<'_>, job: &'a mut Job) -> Ended<'a> {
    let needs = job.needs();
    let ending = if job.expires().has_passed() {
        job.dispose(|panic| performer.pool.report(panic)).then_some(Ending::Expired)
    } else if let Some(options) = job.options.take() {
        call_with_options(performer, job, options)
    } else {
        time(performer, job, None)
    };
    Ended { ending: ending.unwrap_or(Ending::Cancelled), task: ending.and(job.header()), needs }
}

#[inline(never)]
fn call_with_options(performer: &Performer<'_>, job: &mut Job, mut options: Box<Options>) -> Option<Ending> {
    let pool = performer.pool;
    if let Some(worker) = performer.worker {
        worker.show(&options);
    }
    let ending = options.in_context(|panic| pool.report(panic), |options| time(performer, job, Some(options)));
    pool.hooks().guarded(|| options.recycle());
    ending
}

/// Runs a task, and records its times if timing is on.
#[inline(always)]
fn time(performer: &Performer<'_>, job: &mut Job, options: Option<&Options>) -> Option<Ending> {
    let (pool, queued_at, started_at) = (performer.pool, job.queued_at, performer.pool.timings.start_stamp());
    if let Some(worker) = performer.worker {
        worker.set_started_at(started_at);
    }
    let info = move || TaskInfo::new(options, &pool.keys, queued_at, started_at);
    let ending = call(performer, &mut job.body, info, options.and_then(Options::timeout));
    if started_at != Stamp::UNTIMED && pool.timings.is_enabled() {
        record_times(performer, options.and_then(|options| options.name.as_deref()), queued_at, started_at);
    }
    ending
}

/// Runs `code` as the thread's current task, which requests to cancel and the timeout then apply to.
#[inline(always)]
fn as_current_task<R>(
    Performer { pool, runner, .. }: &Performer<'_>,
    header: Option<&Header>,
    timeout: Option<Duration>,
    code: impl FnOnce() -> R,
) -> R {
    let task = RunningTask::new(header, Some(runner));
    let result = task.enter(|| match timeout {
        Some(time) => pool.front.timeouts.run(runner.signal, Stamp::after(time), header, code),
        None => code(),
    });
    if let Some(first) = task.first_unsound_use() {
        worker_states::drop_used_since(first, runner.report);
    }
    result
}

/// The hooks and the closure. `info` is called only for a hook.
#[inline(always)]
fn call<'a>(
    performer: &Performer<'_>,
    body: &mut Body,
    info: impl Fn() -> TaskInfo<'a> + Copy,
    timeout: Option<Duration>,
) -> Option<Ending> {
    let hooks = performer.pool.hooks();
    match body {
        Body::Closure(closure) => as_current_task(performer, None, timeout, || {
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
        Body::Cell(cell) => as_current_task(performer, Some(cell.header()), timeout, || {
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
