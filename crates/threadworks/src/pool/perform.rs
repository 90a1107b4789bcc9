//! Running one job, the same way on a worker and on a guest.

use super::Shared;
use super::dispatch::Ended;
use super::hooks::TaskInfo;
use super::seat::Seat;
use crate::stats::Sample;
use crate::sync::Stamp;
use crate::task::{Body, Ending, Entered, Frame, Host, Job, Label, Panic, catch};

impl Shared {
    /// Runs the job and takes it out of `job`. A plain one runs where it lies: each move of a job costs a few
    /// nanoseconds, which is much on this path.
    ///
    /// `clock` is the time, if the caller has only just read it, and is left the same way. A worker that goes straight
    /// from one timed task to the next thus reads the clock once for both.
    #[inline(always)]
    pub(super) fn perform(&self, job: &mut Option<Job>, seat: Option<&Seat>, clock: &mut Stamp, ended: &mut Ended) {
        let Some(Job { body, label, queued_at }) = job else { return };
        let ending = if label.is_some() || self.is_timing() {
            ended.key = label.as_ref().and_then(|label| label.key());
            self.perform_watched(body, label.take(), *queued_at, seat, clock)
        } else {
            ended.key = None;
            *clock = Stamp::UNTIMED;
            seat.into_iter().for_each(Seat::start_untimed);
            self.call(body, &TaskInfo::default())
        };
        ended.ending = ending.unwrap_or(Ending::Cancelled);
        match body {
            Body::Tracked(_) => ended.cell = job.take().and_then(Job::into_cell).filter(|_| ending.is_some()),
            // Nothing is left in it to drop.
            Body::Bare(_) => std::mem::forget(job.take()),
        }
    }

    #[inline(never)]
    fn perform_watched(
        &self,
        body: &mut Body,
        mut label: Option<Box<Label>>,
        queued_at: Stamp,
        seat: Option<&Seat>,
        clock: &mut Stamp,
    ) -> Option<Ending> {
        let last_reading = std::mem::replace(clock, Stamp::UNTIMED);
        if label.as_ref().is_some_and(|label| label.expires.has_passed()) {
            return body.dispose(label, |panic| self.report(panic)).then_some(Ending::Expired);
        }
        // A reading from before the job was queued is not fresh enough.
        let started = self.is_timing().then(|| if last_reading > queued_at { last_reading } else { Stamp::now() });
        let name = label.as_ref().and_then(|label| label.name.clone());
        if let Some(seat) = seat {
            seat.set_started_at(started.unwrap_or(Stamp::UNTIMED));
        }
        let named = name.is_some();
        let own_name = match seat {
            Some(seat) if named => std::mem::replace(&mut seat.journal.lock().task, name),
            _ => name,
        };

        let ending = match &mut label {
            None => self.call(body, &TaskInfo::default()),
            Some(label) => {
                let _entered = Entered::new(std::mem::take(&mut label.context), |panic| self.report(panic));
                self.call(body, &TaskInfo::of(label))
            }
        };
        self.hooks().guarded(|| drop(label));

        let sample = started.map(|started| {
            *clock = Stamp::now();
            let wait = (queued_at != Stamp::UNTIMED).then(|| started.nanos_since(queued_at));
            Sample { wait, run: clock.nanos_since(started) }
        });
        match (seat, sample) {
            (Some(seat), Some(sample)) => {
                seat.set_started_at(Stamp::NEVER);
                let journal = &mut *seat.journal.lock();
                journal.recorder.record(journal.task.take().as_deref(), sample, &self.names);
            }
            (Some(seat), None) if named => seat.journal.lock().task = None,
            (None, Some(sample)) => self.guest_recorder.lock().record(own_name.as_deref(), sample, &self.names),
            (_, None) => {}
        }
        ending
    }

    /// The hooks and the closure, under the task's own cancel flag. `None` if a cancel took the closure first; that
    /// also ends the cell.
    #[inline(always)]
    fn call(&self, body: &mut Body, info: &TaskInfo<'_>) -> Option<Ending> {
        let hooks = self.hooks();
        match body {
            Body::Bare(closure) => Frame { task: None, host: Some(self) }.enter(|| {
                hooks.before(info);
                let result = catch(|| closure.call());
                hooks.after(info, result.as_ref().err());
                Some(conclude(result, |panic| hooks.report(panic)))
            }),
            Body::Tracked(cell) => Frame { task: Some(cell.header()), host: Some(self) }.enter(|| {
                hooks.before(info);
                let result = cell.run();
                hooks.after(info, result.as_ref().and_then(|result| result.as_ref().err()));
                Some(conclude(result?, |panic| cell.keep_panic(panic)))
            }),
        }
    }
}

#[inline]
fn conclude(result: Result<(), Panic>, keep: impl FnOnce(Panic)) -> Ending {
    result.map_err(keep).map_or(Ending::Panicked, |()| Ending::Completed)
}
