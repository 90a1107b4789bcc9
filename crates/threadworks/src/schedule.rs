//! Delayed and periodic tasks. A periodic task is a chain of delayed ones: each run schedules the next as it ends.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::pool::{PoolHandle, RunState, Scheduling, schedule};
use crate::run::TimeLimits;
use crate::sync::{Mutex, Stamp};
use crate::task::{Options, RejectReason, Rejected, TaskHandle};

/// The delay after a run that gave no answer, in a series that has had none yet.
const DELAY_WITHOUT_ANSWER: Duration = Duration::from_secs(1);

/// What a run of [`schedule_repeating`](PoolHandle::schedule_repeating) says about the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeat {
    /// The next run is due this long after this one ends.
    After(Duration),
    /// This run is the last.
    Stop,
}

/// The options of a delayed task, or of each run of a series.
type TimerOptions = (Options, TimeLimits);

fn for_run_at(due: Stamp, (options, limits): &TimerOptions) -> Options {
    let mut options = options.for_another_run();
    options.expires = limits.expire_after.map_or(Stamp::NEVER, |time| due.plus(time));
    options
}

/// A periodic task. Dropping the handle detaches it: it then runs until the pool shuts down.
pub struct PeriodicHandle {
    series: Arc<Mutex<Series>>,
    pool: PoolHandle,
}

struct Series {
    /// Runs scheduled so far. A run that is scheduled may end, and schedule the next, before its own handle is stored.
    scheduled: u64,
    state: SeriesState,
}

enum SeriesState {
    Live(Option<TaskHandle<()>>),
    Over,
}

#[derive(Clone, Copy)]
pub(crate) enum Repetition {
    FixedRate(Duration),
    FixedDelay(Duration),
}

impl Repetition {
    fn next(self, due: Stamp, now: Stamp) -> Stamp {
        match self {
            Self::FixedDelay(delay) => now.plus(delay),
            Self::FixedRate(period) => {
                let into_period = u128::from(now.nanos_since(due)) % period.as_nanos();
                now.plus(period - Duration::from_nanos(into_period as u64))
            }
        }
    }
}

/// Calls a series' task. A task that does not choose its next run gives `None`.
type Call<F> = fn(&mut F) -> Option<Repeat>;

struct NextRun<F> {
    task: F,
    call: Call<F>,
    options: Option<Box<TimerOptions>>,
    due: Stamp,
    repetition: Repetition,
    series: Arc<Mutex<Series>>,
    pool: PoolHandle,
}

/// One run. It schedules the next when dropped, so the series outlives a panic, and an eviction by `DiscardOldest`.
struct RunOnce<F: Send + 'static>(Arc<Mutex<Option<NextRun<F>>>>);

impl<F: Send + 'static> RunOnce<F> {
    fn run(self) {
        let Some(mut next) = self.0.lock().take() else { return };
        // A cancel cannot reach a run whose handle is not yet stored.
        if !next.is_live() {
            return;
        }
        let outcome = crate::task::catch(|| (next.call)(&mut next.task));
        match outcome {
            Ok(Some(Repeat::After(delay))) => next.repetition = Repetition::FixedDelay(delay),
            Ok(Some(Repeat::Stop)) => drop(Series::end(&next.series)),
            Ok(None) | Err(_) => {}
        }
        next.schedule_next();
        if let Err(panic) = outcome {
            std::panic::resume_unwind(panic.into_payload());
        }
    }
}

impl<F: Send + 'static> Drop for RunOnce<F> {
    fn drop(&mut self) {
        let next = self.0.lock().take();
        if let Some(next) = next {
            next.schedule_next();
        }
    }
}

impl<F: Send + 'static> NextRun<F> {
    fn is_live(&self) -> bool {
        matches!(self.series.lock().state, SeriesState::Live(_))
    }

    fn schedule_next(mut self) {
        if self.is_live() {
            self.due = self.repetition.next(self.due, Stamp::now());
            drop(self.schedule(Scheduling::LaterRun));
        }
    }

    fn schedule(self, scheduling: Scheduling) -> Result<(), Rejected<F>> {
        let (pool, series, due) = (self.pool.clone(), Arc::clone(&self.series), self.due);
        let number = {
            let mut series = series.lock();
            series.scheduled += 1;
            series.scheduled
        };
        let mut options = self.options.as_ref().map(|options| for_run_at(due, options));
        // Each run is accepted before the last has ended, so a task that waits for their weight would wait for ever.
        if let (Some(options), Scheduling::LaterRun) = (&mut options, scheduling) {
            options.needs.weight = 0;
        }
        let slot = Arc::new(Mutex::new(Some(self)));
        let run = RunOnce(Arc::clone(&slot));
        match pool.with_handle(move || run.run(), |cell| schedule(pool.shared(), cell, options, due, scheduling)) {
            Ok(run) => {
                Series::note(&series, number, run);
                Ok(())
            }
            Err(rejected) => {
                let next = slot.lock().take().expect("a refused run keeps its task");
                Series::end(&series);
                Err(rejected.into_parts().0.of(next.task))
            }
        }
    }
}

impl Series {
    /// Keeps the handle of run `number`. Handles are dropped and cancelled unlocked, as that runs user code.
    fn note(this: &Mutex<Self>, number: u64, run: TaskHandle<()>) {
        let mut series = this.lock();
        let latest = series.scheduled == number;
        let unwanted = match &mut series.state {
            SeriesState::Live(current) if latest => current.replace(run),
            SeriesState::Live(_) => Some(run),
            SeriesState::Over => {
                drop(series);
                run.cancel();
                return;
            }
        };
        drop(series);
        drop(unwanted);
    }

    fn end(this: &Mutex<Self>) -> Option<TaskHandle<()>> {
        let former = std::mem::replace(&mut this.lock().state, SeriesState::Over);
        if let SeriesState::Live(current) = former { current } else { None }
    }
}

impl PeriodicHandle {
    /// Stops the periodic task.
    ///
    /// Returns `true` if no run was in progress; the closure has then been dropped. Returns `false` if the task had
    /// already stopped or a run is in progress. That run is asked to cancel, and is the last. A run that is cancelled
    /// just as it starts counts as `completed` without calling the closure.
    pub fn cancel(&self) -> bool {
        Series::end(&self.series).is_some_and(|run| run.cancel())
    }

    /// Whether the series is over, because it was cancelled, a run said `Stop` or the pool has shut down. Its last run
    /// may still be going.
    pub fn is_finished(&self) -> bool {
        self.pool.state() != RunState::Running || matches!(self.series.lock().state, SeriesState::Over)
    }
}

impl fmt::Debug for PeriodicHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PeriodicHandle").field("finished", &self.is_finished()).finish()
    }
}

impl PoolHandle {
    /// Runs `task` once `delay` has passed.
    ///
    /// Until it is due, the task counts as `scheduled` and takes no room in the queue. Cancelling it frees it at once.
    /// A shutdown ends it as `Shutdown`, unless the pool was built to
    /// [run it](crate::Builder::run_delayed_after_shutdown).
    ///
    /// From its due time the task counts as queued, even if that exceeds the queue's capacity or the timer thread has
    /// not woken yet. The pool's first scheduled or expiring task starts the timer thread.
    ///
    /// # Errors
    /// The pool is shut down, holds [`max_scheduled`](crate::Builder::max_scheduled) such tasks already, or cannot
    /// start its timer thread.
    pub fn schedule<F, T>(&self, delay: Duration, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.schedule_with(delay, task, None)
    }

    /// Runs `task` after `first_delay`, and then at each multiple of `period` after that.
    ///
    /// Runs never overlap, and ticks that pass during a run or a wait for a worker are skipped. A panic goes to
    /// `on_panic` and the series goes on. Each run is counted as a task of its own, and passes its
    /// [context](crate::Builder::context) on to the next. The runs are in no `tracing` span of the caller's.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = threadworks::ThreadPool::single();
    /// let (beat, beats) = std::sync::mpsc::channel();
    /// let heart = pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_millis(5), move || _ = beat.send(()))?;
    /// assert_eq!(beats.iter().take(3).count(), 3);
    /// heart.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The period is zero, or as for [`schedule`](Self::schedule).
    pub fn schedule_at_fixed_rate<F>(
        &self,
        first_delay: Duration,
        period: Duration,
        task: F,
    ) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.repeat_evenly(first_delay, Repetition::FixedRate(period), task, None)
    }

    /// As [`schedule_at_fixed_rate`](Self::schedule_at_fixed_rate), but each run is due `delay` after the last ended.
    ///
    /// # Errors
    /// `delay` is zero, or as for [`schedule`](Self::schedule).
    pub fn schedule_with_fixed_delay<F>(
        &self,
        first_delay: Duration,
        delay: Duration,
        task: F,
    ) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.repeat_evenly(first_delay, Repetition::FixedDelay(delay), task, None)
    }

    /// Runs `task` after `first_delay`. Each run returns the delay before the next run, or [`Repeat::Stop`].
    ///
    /// After a run that panics or is dropped, the previous delay is used again, or one second if there has been none.
    /// In other respects it is like [`schedule_with_fixed_delay`](Self::schedule_with_fixed_delay).
    ///
    /// ```
    /// # use std::time::Duration;
    /// use threadworks::Repeat;
    ///
    /// let pool = threadworks::ThreadPool::single();
    /// let (tried, tries) = std::sync::mpsc::channel();
    /// let mut delay = Duration::from_millis(1);
    /// pool.schedule_repeating(Duration::ZERO, move || {
    ///     _ = tried.send(());
    ///     delay *= 2;
    ///     if delay < Duration::from_millis(10) { Repeat::After(delay) } else { Repeat::Stop }
    /// })?;
    /// assert_eq!(tries.iter().count(), 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`schedule`](Self::schedule).
    pub fn schedule_repeating<F>(&self, first_delay: Duration, task: F) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() -> Repeat + Send + 'static,
    {
        self.repeat_as_told(first_delay, task, None)
    }
}

/// The code that all ways of scheduling share.
impl PoolHandle {
    pub(crate) fn schedule_with<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        &self,
        delay: Duration,
        task: F,
        options: Option<TimerOptions>,
    ) -> Result<TaskHandle<T>, Rejected<F>> {
        let due = Stamp::after(delay);
        let options = options.map(|options| for_run_at(due, &options));
        self.with_handle(task, |cell| schedule(self.shared(), cell, options, due, Scheduling::Once))
    }

    pub(crate) fn repeat_evenly<F: FnMut() + Send + 'static>(
        &self,
        first_delay: Duration,
        repetition: Repetition,
        task: F,
        options: Option<TimerOptions>,
    ) -> Result<PeriodicHandle, Rejected<F>> {
        if let Repetition::FixedRate(Duration::ZERO) | Repetition::FixedDelay(Duration::ZERO) = repetition {
            return Err(self.shared().refuse(RejectReason::ZeroPeriod).of(task));
        }
        let call = |task: &mut F| {
            task();
            None
        };
        self.begin_series(first_delay, repetition, task, call, options)
    }

    pub(crate) fn repeat_as_told<F: FnMut() -> Repeat + Send + 'static>(
        &self,
        first_delay: Duration,
        task: F,
        options: Option<TimerOptions>,
    ) -> Result<PeriodicHandle, Rejected<F>> {
        self.begin_series(first_delay, Repetition::FixedDelay(DELAY_WITHOUT_ANSWER), task, |task| Some(task()), options)
    }

    fn begin_series<F: Send + 'static>(
        &self,
        first_delay: Duration,
        repetition: Repetition,
        task: F,
        call: Call<F>,
        options: Option<TimerOptions>,
    ) -> Result<PeriodicHandle, Rejected<F>> {
        let series = Arc::new(Mutex::new(Series { scheduled: 0, state: SeriesState::Live(None) }));
        let (due, pool, options) = (Stamp::after(first_delay), self.clone(), options.map(Box::new));
        let first_run = NextRun { task, call, options, due, repetition, series: Arc::clone(&series), pool };
        first_run.schedule(Scheduling::FirstRun)?;
        Ok(PeriodicHandle { series, pool: self.clone() })
    }
}
