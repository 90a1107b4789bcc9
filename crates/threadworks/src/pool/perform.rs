//! Running one job, the same way on a worker and on a guest.

use super::Shared;
use super::dispatch::Ended;
use super::hooks::TaskInfo;
use super::seat::Seat;
use crate::stats::Sample;
use crate::sync::Stamp;
use crate::task::{Body, Ending, Entered, Frame, Host, Job, catch};

impl Shared {
    /// `clock` is the time, if the caller has only just read it, and is left the same way. A worker that goes straight
    /// from one timed task to the next thus reads the clock once for both.
    #[inline]
    pub(super) fn perform(&self, job: Job, seat: Option<&Seat>, clock: &mut Stamp) -> Ended {
        if job.label.is_some() || self.is_timing() {
            return self.perform_watched(job, seat, clock);
        }
        *clock = Stamp::UNTIMED;
        seat.into_iter().for_each(Seat::start_untimed);
        self.call(job.body, &TaskInfo::default())
    }

    #[inline(never)]
    fn perform_watched(&self, job: Job, seat: Option<&Seat>, clock: &mut Stamp) -> Ended {
        let key = job.key();
        let last_reading = std::mem::replace(clock, Stamp::UNTIMED);
        if job.expires().has_passed() {
            return Ended { key, ..self.dispose(job, Ending::Expired) };
        }
        let Job { body, mut label, queued_at } = job;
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

        let ended = match &mut label {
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
            (None, Some(sample)) => self.recorded.lock().record(own_name.as_deref(), sample, &self.names),
            (_, None) => {}
        }
        Ended { key, ..ended }
    }

    /// The hooks and the closure, under the task's own cancel flag.
    #[inline]
    fn call(&self, body: Body, info: &TaskInfo<'_>) -> Ended {
        let hooks = self.hooks();
        let ending_of = |result: &Result<(), _>| if result.is_ok() { Ending::Completed } else { Ending::Panicked };
        match body {
            Body::Bare(closure) => Frame { task: None, host: Some(self) }.enter(|| {
                hooks.before(info);
                let result = catch(|| closure.call());
                hooks.after(info, result.as_ref().err());
                let ending = ending_of(&result);
                result.unwrap_or_else(|panic| hooks.report(panic));
                Ended { ending, cell: None, key: None }
            }),
            Body::Tracked(cell) => {
                let ending = Frame { task: Some(cell.header()), host: Some(self) }.enter(|| {
                    hooks.before(info);
                    let result = cell.run();
                    hooks.after(info, result.as_ref().and_then(|result| result.as_ref().err()));
                    let ending = result.as_ref().map(ending_of);
                    result?.unwrap_or_else(|panic| cell.keep_panic(panic));
                    ending
                });
                // A cancel that took the closure first also ends the cell.
                Ended { ending: ending.unwrap_or(Ending::Cancelled), cell: ending.map(|_| cell), key: None }
            }
        }
    }
}
