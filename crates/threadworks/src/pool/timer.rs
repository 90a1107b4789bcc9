//! The timer thread, which starts with the first due time, deadline or timeout, or with a limit that holds tasks back.
//! It leaves user code to helpers, so that nothing can make it late. Only as the pool ends may it drop tasks and run
//! `on_terminated`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Shared;
use super::dispatch::{Dispatch, Scheduling, TimerStep};
use super::helper::start_helper;
use super::threads::thread_name;
use crate::settings::{ConfigError, Settings};
use crate::sync::{Stamp, park_until};
use crate::task::{AnyCell, Body, Job, Options, Refusal, RejectReason, SpanUse, ThreadRole};

/// Starts the timer thread unless it runs, or the pool is shut down and will refuse the task anyway.
pub(super) fn need_timer(pool: &Arc<Shared>) -> Result<(), Refusal> {
    if pool.timer.started.load(Acquire) {
        return Ok(());
    }
    start_timer(pool).map_err(|cause| {
        pool.visit(|dispatch| {
            dispatch.count_rejected();
            dispatch.roster.auxiliary_gone();
        });
        pool.refusal(RejectReason::SpawnFailed, Some(cause))
    })
}

/// Starts the timer thread if these settings need it. Call it before they take effect.
pub(super) fn need_timer_for(pool: &Arc<Shared>, settings: &Settings) -> Result<(), ConfigError> {
    let Some(field) = settings.limit_that_holds_tasks_back() else { return Ok(()) };
    start_timer(pool).map_err(|cause| {
        pool.visit(|dispatch| dispatch.roster.auxiliary_gone());
        ConfigError::new(field, format!("{field} needs the pool's timer thread, which could not be started: {cause}"))
    })
}

fn start_timer(pool: &Arc<Shared>) -> io::Result<()> {
    let _starting = pool.timer.starting.lock();
    if !pool.timer.started.load(Acquire) && pool.visit(Dispatch::count_timer_thread) {
        let shared = Arc::clone(pool);
        pool.threads.spawn(thread_name(&pool.config.name, "timer"), move || keep_time(&shared))?;
        pool.timer.started.store(true, Release);
    }
    Ok(())
}

fn keep_time(pool: &Arc<Shared>) {
    ThreadRole::Auxiliary(pool.config.id).set();
    pool.front.timeouts.attach_timer();
    loop {
        let now = Stamp::now();
        match pool.visit(|dispatch| dispatch.timer_step(now)) {
            TimerStep::Sleep(until) => park_until(until),
            TimerStep::StartHelper => start_helper(pool),
            TimerStep::Exit => return pool.visit(|dispatch| dispatch.roster.auxiliary_gone()),
        }
    }
}

/// Gives the pool a task, to be admitted at `due`.
pub(crate) fn schedule(
    pool: &Arc<Shared>,
    cell: Arc<dyn AnyCell>,
    options: Option<Options>,
    due: Stamp,
    scheduling: Scheduling,
) -> Result<(), Refusal> {
    need_timer(pool)?;
    if scheduling != Scheduling::Once {
        cell.header().mark_periodic();
    }
    let mut job = Job { queued_at: due, ..Job::new(Body::Cell(cell), options.map(Options::boxed)) };
    job.announce_timeout();
    let span_use = if scheduling == Scheduling::Once { SpanUse::Enter } else { SpanUse::Leave };
    pool.config.carriers.capture(&mut job, span_use, |panic| pool.report(panic));
    // A refused job is dropped here, after the visit.
    let mut job = Some(job);
    let scheduled = pool.visit(|dispatch| dispatch.schedule(&mut job, scheduling, &pool.config));
    scheduled.map_err(|reason| pool.refusal(reason, None))
}
