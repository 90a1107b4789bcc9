//! What a guest does: a thread that runs or ends a task without a worker's slot.
//!
//! The dispatch lists a thread as a guest in the visit that gives it a job, and these functions end that.

use super::Shared;
use super::dispatch::Ended;
use super::perform::{Performer, perform};
use crate::task::{Area, CancelSignal, Ending, Job, Needs, Runner};

/// Keeps the guest's own span from the job while `work` deals with it.
fn in_own_context(pool: &Shared, mut job: Job, work: impl FnOnce(&mut Job) -> Ended<'_>) {
    let report = |panic| pool.report(panic);
    let hidden = pool.config.carriers.carries_spans.then(|| job.hide_thread_context(report));
    let ended = work(&mut job);
    drop(hidden);
    pool.visit(|dispatch| dispatch.dismiss_guest(ended));
}

pub(super) fn run(pool: &Shared, job: Job, signal: &CancelSignal) {
    let runner = Runner { signal, report: &|panic| pool.report(panic) };
    in_own_context(pool, job, |job| perform(&Performer { pool, worker: None, runner }, job));
}

pub(super) fn end_unstarted(pool: &Shared, job: Job, ending: Ending) {
    in_own_context(pool, job, |job| {
        let is_ours_to_end = job.dispose(|panic| pool.report(panic));
        Ended { ending, task: job.header().filter(|_| is_ours_to_end), needs: Needs::default() }
    });
}

/// Ends the jobs in `Area::Expired` or `Area::GivenUp`. The pool keeps each until its turn, so that the destructor of
/// one can still cancel or join another.
pub(super) fn end_all(pool: &Shared, area: Area) {
    while let Some((job, ending)) = pool.visit(|dispatch| dispatch.take_to_drop(area)) {
        end_unstarted(pool, job, ending);
    }
}
