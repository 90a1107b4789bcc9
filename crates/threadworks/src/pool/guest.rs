//! What a guest does: a thread that runs or ends a task without a worker's slot.
//!
//! The dispatch lists a thread as a guest in the visit that gives it a job, and these functions end that.

use super::Shared;
use super::dispatch::Ended;
use super::perform::{Performer, perform};
use crate::task::{Area, CancelSignal, Ending, Job, Needs, Runner};

/// Keeps the guest's own span from the job while `work` deals with it.
fn in_own_context<'a, R>(pool: &Shared, job: &'a mut Job, work: impl FnOnce(&'a mut Job) -> R) -> R {
    let _hidden = pool.config.carriers.carries_spans.then(|| job.hide_thread_context(|panic| pool.report(panic)));
    work(job)
}

pub(super) fn run(pool: &Shared, mut job: Job, signal: &CancelSignal) {
    let runner = Runner { signal, report: &|panic| pool.report(panic) };
    let ended = in_own_context(pool, &mut job, |job| perform(&Performer { pool, worker: None, runner }, job));
    pool.visit(|dispatch| dispatch.dismiss_guest(ended));
}

/// The job has given up its key and its place in its group, and has only its weight left.
pub(super) fn end_unstarted(pool: &Shared, mut job: Job, ending: Ending) {
    let needs = job.needs();
    let is_ours_to_end = in_own_context(pool, &mut job, |job| job.dispose(|panic| pool.report(panic)));
    pool.visit(|dispatch| {
        dispatch.release_weight(needs);
        dispatch.dismiss_guest(Ended {
            ending,
            task: job.header().filter(|_| is_ours_to_end),
            needs: Needs::default(),
        });
    });
}

/// Ends the jobs in `Area::Expired` or `Area::GivenUp`. The pool keeps each until its turn, so that the destructor of
/// one can still cancel or join another.
pub(super) fn end_all(pool: &Shared, area: Area) {
    while let Some((job, ending)) = pool.visit(|dispatch| dispatch.take_to_drop(area)) {
        end_unstarted(pool, job, ending);
    }
}
