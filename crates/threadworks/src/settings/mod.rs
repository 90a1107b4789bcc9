//! The settings that can change while a pool runs.

#[cfg(feature = "serde")]
mod file;
mod sizes;

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

pub(crate) use sizes::GivenSizes;

use crate::rate::Rate;

/// A pool's limits and policies. Change them with [`reconfigure`](crate::PoolHandle::reconfigure).
///
/// With the `serde` feature, whatever a file leaves out is chosen as by the [`Builder`](crate::Builder).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Settings {
    /// Below this many workers, each task starts a new worker, and idle workers do not exit. Default: the number of
    /// CPUs.
    pub core_threads: usize,
    /// The maximum number of workers. Default: the number of CPUs.
    ///
    /// No worker starts once the pools of the process have 10,000 threads in total. Timer, helper and `on_cancel`
    /// threads can start until the total is 12,000.
    pub max_threads: usize,
    /// How long a spare worker stays idle before it exits. `Duration::MAX` means forever. Default: 60 s.
    ///
    /// A worker stays longer while `max_threads` others (at least four) are still exiting. That keeps the pool at about
    /// twice `max_threads` OS threads when hooks or destructors are slow. An exiting worker never waits for another
    /// worker's hook or destructors.
    pub keep_alive: Duration,
    /// Whether `keep_alive` also applies at and below `core_threads`. Default: no.
    pub core_timeout: bool,
    /// The maximum number of queued tasks. Zero is a direct hand-off and `usize::MAX` is unbounded. Default: 1,024.
    ///
    /// The queue can exceed this when a scheduled task falls due, when the capacity is lowered, when a thread that a
    /// task counted on fails to start, or when
    /// [tasks submit to their own full pool](Rejection#tasks-that-submit-tasks).
    pub queue_capacity: usize,
    /// Whether the queue or the threads fill first. Default: the threads, but see
    /// [`Builder::core_threads`](crate::Builder::core_threads).
    pub growth: Growth,
    /// What a full pool does with a new task. Default: [`Rejection::Abort`].
    pub rejection: Rejection,
    /// Whether tasks' waits and run times are recorded, for [`timings`](crate::PoolHandle::timings). Default: no.
    pub timing: bool,
    /// The most tasks of one [group](crate::TaskBuilder::group) that run at once. Default: `usize::MAX`, no limit.
    #[cfg_attr(feature = "serde", serde(serialize_with = "file::write_limit"))]
    pub group_threads: usize,
    /// The maximum number of queued tasks of one group. Beyond it, the rejection policy applies to that group alone.
    /// These tasks also count towards `queue_capacity`, so keep `queue_capacity` several times larger. Default:
    /// `usize::MAX`, no limit.
    ///
    /// Tasks that a worker is about to take do not count, so a group can briefly exceed this by up to `max_threads`.
    #[cfg_attr(feature = "serde", serde(serialize_with = "file::write_limit"))]
    pub group_queue_capacity: usize,
    /// How often tasks may start. A task that waits for its turn counts as queued and holds no thread. There is no
    /// burst after an idle period. Default: no limit.
    ///
    /// The limit applies when a worker takes a task. While tasks are waiting, the pool makes up for a start that is up
    /// to 1 ms late, so one second can have one start, or 0.1%, more than the limit.
    pub rate_limit: Option<Rate>,
    /// The most [weight](crate::TaskBuilder::weight) of accepted tasks that have not ended, running ones included.
    /// Default: `u64::MAX`, no limit.
    #[cfg_attr(feature = "serde", serde(serialize_with = "file::write_weight"))]
    pub weight_capacity: u64,
    /// The same for the tasks of one group. They also count towards `weight_capacity`. Default: `u64::MAX`, no limit.
    #[cfg_attr(feature = "serde", serde(serialize_with = "file::write_weight"))]
    pub group_weight_capacity: u64,
    /// Whether the pool sheds load when the callers of [`run`](crate::PoolHandle::run) time out. Default:
    /// [`Shedding::Adaptive`].
    pub shedding: Shedding,
}

impl Default for Settings {
    fn default() -> Self {
        let cpus = crate::sync::cpus();
        Self {
            core_threads: cpus,
            max_threads: cpus,
            keep_alive: Duration::from_secs(60),
            core_timeout: false,
            queue_capacity: 1024,
            growth: Growth::ThreadsFirst,
            rejection: Rejection::Abort,
            timing: false,
            group_threads: usize::MAX,
            group_queue_capacity: usize::MAX,
            rate_limit: None,
            weight_capacity: u64::MAX,
            group_weight_capacity: u64::MAX,
            shedding: Shedding::Adaptive,
        }
    }
}

impl Settings {
    /// Checks the settings against each other.
    ///
    /// # Errors
    /// `max_threads` is zero or less than `core_threads`, `group_threads` or a weight capacity is zero, or the rate is
    /// one that [`Rate::new`] rules out.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let Self { core_threads: core, max_threads: max, .. } = *self;
        let zeros = [
            ("max_threads", max == 0),
            ("group_threads", self.group_threads == 0),
            ("weight_capacity", self.weight_capacity == 0),
            ("group_weight_capacity", self.group_weight_capacity == 0),
        ];
        if let Some((field, _)) = zeros.into_iter().find(|&(_, is_zero)| is_zero) {
            Err(ConfigError::new(field, format!("{field} (0) must be at least 1")))
        } else if core > max {
            let message = format!("core_threads ({core}) exceeds max_threads ({max})");
            Err(ConfigError { field: "core_threads", contradicts: Some("max_threads"), message })
        } else {
            self.rate_limit.map_or(Ok(()), validate_rate)
        }
    }

    pub(crate) fn limits_groups(&self) -> bool {
        self.group_threads != usize::MAX || self.group_queue_capacity != usize::MAX
    }

    pub(crate) fn limits_weight(&self) -> bool {
        self.weight_capacity != u64::MAX || self.group_weight_capacity != u64::MAX
    }

    /// Whether a limit can hold a task back while a worker is free.
    pub(crate) fn holds_tasks_back(&self) -> bool {
        self.limit_that_holds_tasks_back().is_some()
    }

    /// The name of one such limit.
    pub(crate) fn limit_that_holds_tasks_back(&self) -> Option<&'static str> {
        let limits = [
            ("rate_limit", self.rate_limit.is_some()),
            ("group_threads", self.group_threads != usize::MAX),
            ("weight_capacity", self.weight_capacity != u64::MAX),
            ("group_weight_capacity", self.group_weight_capacity != u64::MAX),
        ];
        limits.into_iter().find(|&(_, is_set)| is_set).map(|(field, _)| field)
    }
}

fn validate_rate(rate: Rate) -> Result<(), ConfigError> {
    let fault = if rate.count() == 0 {
        "must allow at least 1 start"
    } else if rate.period().is_zero() {
        "must have a period longer than zero"
    } else if rate.period() > Rate::LONGEST_PERIOD {
        "must have a period of at most 366 days"
    } else {
        return Ok(());
    };
    Err(ConfigError::new("rate_limit", format!("rate_limit ({rate}) {fault}")))
}

/// Limits on a pool's settings. They are set when it is built, and no later change can pass them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ceilings {
    /// The highest [`Settings::max_threads`]; `usize::MAX` if there is no ceiling.
    pub max_threads: usize,
    /// The highest [`Settings::queue_capacity`]; `usize::MAX` if there is no ceiling.
    pub queue_capacity: usize,
}

impl Default for Ceilings {
    fn default() -> Self {
        Self { max_threads: usize::MAX, queue_capacity: usize::MAX }
    }
}

impl Ceilings {
    /// Checks settings against the ceilings.
    ///
    /// # Errors
    /// A setting is above its ceiling.
    pub fn check(&self, settings: &Settings) -> Result<(), ConfigError> {
        let limits = [
            ("max_threads", settings.max_threads, self.max_threads),
            ("queue_capacity", settings.queue_capacity, self.queue_capacity),
        ];
        for (field, value, ceiling) in limits {
            if value > ceiling {
                let value = if value == usize::MAX { "unbounded".to_owned() } else { value.to_string() };
                let message = format!("{field} ({value}) exceeds the ceiling ({ceiling}) that the program's code sets");
                return Err(ConfigError::new(field, message));
            }
        }
        Ok(())
    }
}

/// When a pool that has its core threads starts more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Growth {
    /// Only once the queue is full, as in Java. With a long queue, `max_threads` is then seldom reached.
    QueueFirst,
    /// As soon as no worker is idle. Tasks queue only at `max_threads`.
    #[default]
    ThreadsFirst,
}

/// What a full pool does with a new task.
///
/// The policy applies when the pool has `max_threads` busy workers and a full queue, when the task's group has
/// [`group_queue_capacity`](Settings::group_queue_capacity) tasks waiting, or when the task's weight would exceed a
/// capacity.
///
/// No policy bypasses a key, `group_threads` or the rate limit. For a task under one of these limits, `CallerRuns` acts
/// as `Block` and `Custom` acts as `Abort`.
///
/// # Tasks that submit tasks
///
/// A worker that waited for room in its own pool could deadlock. So where another thread would wait:
///
/// - A task under a key, `group_threads` or a rate limit is rejected. If it belongs to a `scope`, a `map` or an
///   `invoke_` call, it is queued beyond the capacity instead.
/// - If `max_threads` is 1, the task is queued beyond the capacity, which keeps tasks in order.
/// - Otherwise the worker runs the task itself, as under `CallerRuns`.
///
/// A task that its submitter runs can submit in turn. On any thread, such runs nest at most 16 deep, and less once they
/// have used 128 KiB of stack or a sixteenth of `stack_size`. A deeper task is queued beyond the capacity.
///
/// Once the queue is `max_threads` tasks over its capacity, a submitter at that depth waits for another worker to make
/// room. It does not wait if no worker could make room, or if no worker has finished a task for a second. The same
/// depth limit applies to submissions from a rejection handler or from the destructor of a discarded task, but those
/// are rejected instead of waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Rejection {
    /// Returns [`Rejected`](crate::Rejected), which holds the closure.
    #[default]
    Abort,
    /// Runs the task on the calling thread, with the same hooks, panic capture and counting as on a worker. The task
    /// takes no slot, but `wait_idle` and termination wait for it.
    CallerRuns,
    /// Returns `Ok`, and the task ends as `Discarded`.
    Discard,
    /// Ends the oldest queued task as `Discarded`, and queues the new task. With nothing queued, it acts as `Discard`.
    /// A task whose group is full evicts a task of that group. A task that is too heavy evicts as many weighted tasks
    /// as it needs to.
    DiscardOldest,
    /// Waits for room or for a shutdown. Tasks enter in order of arrival, but a task that its key, group or weight
    /// holds back can be overtaken. The pool's own workers [do not wait](Rejection#tasks-that-submit-tasks).
    Block,
    /// Asks the handler given to [`Builder::on_rejected`](crate::Builder::on_rejected).
    Custom,
}

/// What a pool does when a long queue makes the callers of [`run`](crate::PoolHandle::run) time out or disconnect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Shedding {
    /// No load shedding. Under overload, each task may start just as its caller times out.
    Off,
    /// The pool learns how long callers wait. It at once rejects, as [`Saturated`](crate::RejectReason::Saturated), the
    /// `run` tasks that would not finish in time, so that the other tasks do. Shedding stops when the overload ends.
    ///
    /// Shedding never drops an accepted task, and never rejects `execute`, `submit` or a task that would wait for room.
    /// Under `Discard`, `DiscardOldest` and `Custom`, a shed task is rejected as under `Abort`.
    /// [`Stats::patience`](crate::Stats::patience) shows whether a pool is shedding.
    #[default]
    Adaptive,
}

/// How a pool's workers are scheduled beside the program's other threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum ThreadPriority {
    /// The priority of the thread that built the pool.
    #[default]
    Normal,
    /// Workers give way to other threads, and use all the CPU time that is left. This adds 10 to the nice value on
    /// Linux, and selects the utility class on macOS and the lowest priority on Windows. It needs no privilege. If the
    /// system denies the change, the pool still runs, and [`WorkerInfo::priority`](crate::WorkerInfo::priority) is
    /// `Normal`.
    ///
    /// On Linux, threads that a task starts inherit the priority. The threads of other threadworks pools do not, even
    /// if a task builds the pool.
    Background,
}

/// Gives an enum one spelling for `Display` and `FromStr`.
macro_rules! spelled {
    ($type:ident, $field:literal, { $($variant:ident => $text:literal),+ }) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $text),+ })
            }
        }

        /// Reads the kebab-case name, in any letter case.
        impl FromStr for $type {
            type Err = ConfigError;

            fn from_str(text: &str) -> Result<Self, ConfigError> {
                $(if text.eq_ignore_ascii_case($text) { return Ok(Self::$variant); })+
                Err(ConfigError::new($field, format!("{} ({text:?}) must be one of {}", $field, [$($text),+].join(", "))))
            }
        }
    };
}

spelled!(Growth, "growth", { QueueFirst => "queue-first", ThreadsFirst => "threads-first" });
spelled!(Shedding, "shedding", { Off => "off", Adaptive => "adaptive" });
spelled!(ThreadPriority, "thread_priority", { Normal => "normal", Background => "background" });
spelled!(Rejection, "rejection", {
    Abort => "abort", CallerRuns => "caller-runs", Discard => "discard", DiscardOldest => "discard-oldest",
    Block => "block", Custom => "custom"
});

/// One change to a pool's settings, from [`changes_since`](crate::PoolHandle::changes_since).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// 1 for the pool's first change, and one more for each after it.
    pub version: u64,
    /// When it took effect.
    pub at: SystemTime,
    /// Who made it; `"code"` for a plain `reconfigure`.
    pub author: String,
    /// Why; empty if no reason was given.
    pub reason: String,
    /// The settings before it.
    pub before: Settings,
    /// The settings after it.
    pub after: Settings,
    pub(crate) maker: Maker,
}

/// What kind of thing has made a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maker {
    /// The program, under any author's name.
    Code,
    /// An automatic sizer.
    Sizer,
    /// A request to the admin API of this process.
    Request,
    /// The config or the environment, or the end of a request's time.
    Layer,
    /// The defaults of a pool that is watched.
    Default,
    /// The fleet.
    Fleet,
}

/// Settings that cannot work. The message names the field and the values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    field: &'static str,
    contradicts: Option<&'static str>,
    message: String,
}

impl ConfigError {
    pub(crate) fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, contradicts: None, message: message.into() }
    }

    /// The field or builder method at fault, such as `"core_threads"`.
    pub fn field(&self) -> &'static str {
        self.field
    }

    /// Every field that it concerns: the one at fault, and then any that this one contradicts.
    pub fn fields(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.field).chain(self.contradicts)
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ConfigError {}
