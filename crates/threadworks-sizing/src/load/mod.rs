//! The load test. It times the task `alone`, then a `sweep` makes one `run` after another at the sizes that the
//! `search` picks.

mod alone;
mod children;
mod program;
mod report;
mod rig;
mod run;
mod search;
mod sweep;
mod tally;
mod workload;

use std::fmt::{self, Display};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use threadworks::{Builder, ThreadPool};

pub use report::{Ending, Goal, Measurement, Progress, Recommendation, Report, Verdict};

use crate::MAX_THREADS;
use crate::error::{Error, HOUR, NANOSECOND, check};
use crate::formula::queue_capacity;
use crate::system::available_cores;
use program::Program;
use rig::Rig;
use search::Search;
use sweep::Sweep;
use tally::{Failures, Timetable};
use workload::{Closure, Workload};

/// The end of the budget that is kept for stopping tasks.
const WIND_DOWN: Duration = Duration::from_millis(150);
const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(1);
/// A goal's rate can outrun the pool for a whole run, so the queue that is tried must fit in memory.
const LONGEST_QUEUE: usize = 1_000_000;

/// Finds a pool's size by running a task on pools of several sizes.
///
/// It times the task alone, starts from the formula's answer, and runs each size several times after a warm-up. It
/// recommends the smallest size within 5% of the best throughput or, given a [`goal`](Self::goal), the smallest that
/// meets it. The task runs thousands of times, many at once: point it at nothing that this could harm.
///
/// ```no_run
/// use threadworks_sizing::LoadTest;
///
/// let report = LoadTest::new().run(|| std::fs::read("report.csv"))?;
/// if let Some(size) = report.recommended {
///     println!("{} threads and a queue of {}", size.max_threads, size.queue_capacity);
/// }
/// # Ok::<(), threadworks_sizing::Error>(())
/// ```
#[must_use]
pub struct LoadTest {
    budget: Duration,
    goal: Option<Goal>,
    max_threads: usize,
    max_wait: Option<Duration>,
    builder: Box<dyn Fn() -> Builder + Send>,
    stop: Arc<AtomicBool>,
    on_progress: Box<dyn FnMut(Progress) + Send>,
}

impl Default for LoadTest {
    fn default() -> Self {
        Self {
            budget: Duration::from_secs(30),
            goal: None,
            max_threads: 512,
            max_wait: None,
            builder: Box::new(|| ThreadPool::builder().name("tune")),
            stop: Arc::default(),
            on_progress: Box::new(|_| {}),
        }
    }
}

impl fmt::Debug for LoadTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadTest").field("budget", &self.budget).field("goal", &self.goal).finish_non_exhaustive()
    }
}

impl LoadTest {
    /// A test for the best throughput, with the defaults below.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most time that the test takes: 30 s unless set, and from a second to a day. Runs lengthen to fill it.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.budget = budget;
        self
    }

    /// Offers `rate` tasks a second, from 0.01 to a million, and looks for the smallest size that keeps up while 99% of
    /// them succeed within `p99` of being due. A task that fails or is rejected misses the goal.
    ///
    /// Tasks are evenly spaced, whatever the pool does. A size keeps up if its throughput is within 3% of `rate` and
    /// its threads are not all busy all the time. The search starts from `rate` times the duration of one task.
    pub fn goal(mut self, rate: f64, p99: Duration) -> Self {
        self.goal = Some(Goal { rate, p99 });
        self
    }

    /// The largest size to try: 512 unless set, and at most [`MAX_THREADS`].
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.max_threads = threads;
        self
    }

    /// The longest acceptable wait in the queue, up to an hour, from which its capacity follows. Unless set it is a
    /// second or, under a goal, what `p99` leaves after the task's own time.
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.max_wait = Some(wait);
        self
    }

    /// Builds each run's pool from `builder`, for tasks that rely on hooks, a thread factory or a stack size. The test
    /// sets the sizes.
    pub fn pool(mut self, builder: impl Fn() -> Builder + Send + 'static) -> Self {
        self.builder = Box::new(builder);
        self
    }

    /// Ends the test as soon as `stop` is set, with a report of the runs that were complete.
    pub fn stop_flag(mut self, stop: Arc<AtomicBool>) -> Self {
        self.stop = stop;
        self
    }

    /// Calls `on_progress` before each run, on the thread that runs the test.
    pub fn on_progress(mut self, on_progress: impl FnMut(Progress) + Send + 'static) -> Self {
        self.on_progress = Box::new(on_progress);
        self
    }

    /// Tests `task`. An `Err` or a panic is a failure, which is counted and is no part of throughput.
    ///
    /// A task that hangs is a failure too, with the cause `did not finish`. After each run, the remaining tasks count
    /// as hung once none has ended for a second, or for ten times a task's duration if that is longer. A hung task is
    /// asked to cancel and, if it goes on, its thread is left behind.
    ///
    /// # Errors
    ///
    /// If an option is out of range, no thread starts, or the task never succeeds when it runs alone.
    pub fn run<T, E: Display>(self, task: impl Fn() -> Result<T, E> + Send + Sync + 'static) -> Result<Report, Error> {
        self.test(Arc::new(Closure(task)))
    }

    /// Tests a program: each task runs `command()` and succeeds if it exits with 0. Its CPU time counts as the task's.
    ///
    /// Its input is empty and its output is dropped. One that hangs is killed. On Unix each runs in its own process
    /// group, which is killed when the task ends, so a terminal's Ctrl-C does not reach it: catch that and set the
    /// [`stop_flag`](Self::stop_flag). On Windows the processes that it starts are neither timed nor killed.
    /// On Linux, time spent waiting for a CPU is left out for the program's first thread only.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if the program cannot be started.
    pub fn run_command(self, command: impl Fn() -> Command + Send + Sync + 'static) -> Result<Report, Error> {
        let what = format!("{:?}", command().get_program());
        let cannot_start = |cause| Error::CannotStart { what: what.clone(), cause };
        let program = Arc::new(Program::new(Box::new(command)).map_err(cannot_start)?);
        let outcome = self.test(program.clone());
        let last_stderr = program.finish();
        match outcome {
            Ok(report) if report.failures.is_empty() => Ok(report),
            Ok(report) => Ok(Report { last_stderr, ..report }),
            Err(Error::AllFailed { tasks, cause }) => Err(match (program.take_start_error(), last_stderr) {
                (Some(error), _) => cannot_start(error),
                (None, Some(line)) => Error::AllFailed { tasks, cause: format!("{cause}, after writing {line:?}") },
                (None, None) => Error::AllFailed { tasks, cause },
            }),
            Err(error) => Err(error),
        }
    }

    fn validate(&self) -> Result<(), Error> {
        check("budget", self.budget, Duration::from_secs(1)..=24 * HOUR)?;
        check("max_threads", self.max_threads, 1..=MAX_THREADS)?;
        check("max_wait", self.max_wait.unwrap_or_default(), Duration::ZERO..=HOUR)?;
        if let Some(goal) = self.goal {
            check("rate", goal.rate, 0.01..=1e6)?;
            check("p99", goal.p99, NANOSECOND..=HOUR)?;
        }
        Ok(())
    }

    fn test(self, workload: Arc<dyn Workload>) -> Result<Report, Error> {
        self.validate()?;
        let Self { budget, goal, max_threads, max_wait, builder, stop, mut on_progress } = self;
        let started = Instant::now();
        let rig = Rig { workload, builder, deadline: started + budget - WIND_DOWN, stop };
        let mut announce = |threads, run| on_progress(Progress { elapsed: started.elapsed(), threads, run });
        let mut failures = Failures::default();

        announce(None, 1);
        let cores = available_cores();
        let times = alone::time(&rig, budget, &mut failures)?;
        let formula_threads = times.map(|times| times.threads(cores)).transpose()?;
        let task = times.map_or(Duration::ZERO, |times| times.total());
        let max_wait = max_wait.unwrap_or(goal.map_or(DEFAULT_MAX_WAIT, |goal| goal.p99.saturating_sub(task)));
        let queue_for = |throughput| {
            let capacity = queue_capacity(goal.map_or(throughput, |goal| goal.rate), max_wait)?;
            // A slow pool would otherwise be told to refuse whatever finds it busy, which nobody asked for.
            Ok::<_, Error>(capacity.clamp(usize::from(!max_wait.is_zero()), LONGEST_QUEUE))
        };

        // A goal needs as many threads as it has tasks under way, which may be far fewer than the CPUs could feed.
        let under_way = goal.map(|goal| (goal.rate * task.as_secs_f64()).ceil() as usize);
        let sweep = Sweep {
            search: Search { first: under_way.or(formula_threads).unwrap_or(1), most: max_threads, task },
            timetable: Timetable::new(budget, task, goal),
            goal,
            queue_capacity: goal.map_or(Ok(usize::MAX), |goal| queue_for(goal.rate))?,
        };
        let (measurements, ending) = match times {
            Some(_) => sweep.run(&rig, &mut failures, |threads, run| announce(Some(threads), run))?,
            None => (Vec::new(), Ending::Interrupted),
        };

        let recommend = |&Measurement { threads, throughput, .. }: &Measurement| {
            Ok(Recommendation { core_threads: threads, max_threads: threads, queue_capacity: queue_for(throughput)? })
        };
        Ok(Report {
            recommended: search::smallest_good(&measurements).map(|at| recommend(&measurements[at])).transpose()?,
            measurements,
            times,
            cores,
            formula_threads,
            goal,
            max_wait,
            failures: failures.0,
            last_stderr: None,
            ending,
            elapsed: started.elapsed(),
        })
    }
}
