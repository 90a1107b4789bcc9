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
    /// Up to this many workers, each task starts a new one, and idle ones stay. Default: the CPUs available.
    pub core_threads: usize,
    /// The most workers. Default: the CPUs available. Whatever it says, no worker starts once the pools of the
    /// process have 10,000 threads between them.
    pub max_threads: usize,
    /// How long a spare worker stays idle before it exits. `Duration::MAX` is for ever. Default: 60 s.
    pub keep_alive: Duration,
    /// Whether `keep_alive` also applies at and below `core_threads`. Default: no.
    pub core_timeout: bool,
    /// The most tasks that wait. Zero is a direct hand-off and `usize::MAX` is unbounded. Default: 1,024.
    pub queue_capacity: usize,
    /// Whether the queue or the threads fill first. Default: the threads, but see
    /// [`Builder::core_threads`](crate::Builder::core_threads).
    pub growth: Growth,
    /// What a saturated pool does with one more task. Default: refuse it.
    pub rejection: Rejection,
    /// Whether tasks' waits and run times are recorded, for [`timings`](crate::PoolHandle::timings). Default: no.
    pub timing: bool,
    /// The most tasks of one [group](crate::TaskBuilder::group) that run at once. Default: `usize::MAX`, no limit.
    #[cfg_attr(feature = "serde", serde(serialize_with = "file::write_limit"))]
    pub group_threads: usize,
    /// The most tasks of one group that wait. A group that has this many is saturated, and the others are not. These
    /// tasks also count towards `queue_capacity`, so keep that several times larger. Default: `usize::MAX`, no limit.
    #[cfg_attr(feature = "serde", serde(serialize_with = "file::write_limit"))]
    pub group_queue_capacity: usize,
    /// How often tasks may start. One that must wait counts as queued, and holds no thread. Idle time earns no burst.
    /// Default: no limit.
    pub rate_limit: Option<Rate>,
    /// The most [weight](crate::TaskBuilder::weight) of accepted tasks that have not ended, running ones included.
    /// Default: `u64::MAX`, no limit.
    #[cfg_attr(feature = "serde", serde(serialize_with = "file::write_weight"))]
    pub weight_capacity: u64,
    /// The same for the tasks of one group. They also count towards `weight_capacity`. Default: `u64::MAX`, no limit.
    #[cfg_attr(feature = "serde", serde(serialize_with = "file::write_weight"))]
    pub group_weight_capacity: u64,
    /// Whether [`run`](crate::PoolHandle::run) is refused early while callers give up on a standing queue. Default: yes.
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

/// What a pool does with a task when it has `max_threads` busy workers and a full queue, when the task's group has
/// [`group_queue_capacity`](Settings::group_queue_capacity) tasks waiting, or when its weight would pass a capacity.
///
/// No policy gets round a key, `group_threads` or the rate. For a task that one of those applies to, `CallerRuns` is
/// `Block`, `Custom` is `Abort`, and one of the pool's own workers is refused where others would wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Rejection {
    /// Returns [`Rejected`](crate::Rejected), which holds the closure.
    #[default]
    Abort,
    /// Runs it on the calling thread, with hooks, panic capture and counting as on a worker. It takes no slot, but
    /// `wait_idle` and termination wait for it. Such runs nest at most 16 deep; a deeper task is queued instead.
    CallerRuns,
    /// Returns `Ok`, and the task ends as `Discarded`.
    Discard,
    /// The oldest queued task ends as `Discarded` and this one is queued. With none queued, as `Discard`. A task whose
    /// group is full evicts one of that group, and one that is too heavy evicts as many weighted tasks as it takes.
    DiscardOldest,
    /// Waits for room or for shutdown; no waiter starves. One of the pool's own workers does not wait, but runs the
    /// task as under `CallerRuns`. If `max_threads` is 1, it queues the task past the capacity, which keeps the order.
    Block,
    /// Asks the handler given to [`Builder::on_rejected`](crate::Builder::on_rejected).
    Custom,
}

/// What a pool does when the callers of [`run`](crate::PoolHandle::run) give up because of a standing queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Shedding {
    /// Nothing. Under overload, each task may then start just as its caller leaves.
    Off,
    /// It learns how long they wait, and refuses at once as [`Saturated`](crate::RejectReason::Saturated) the `run`
    /// tasks that would not finish in time, so that the rest do. That ends by itself when the overload does.
    ///
    /// It never drops an accepted task, and never refuses `execute`, `submit` or a task that would wait for room.
    /// [`Stats::patience`](crate::Stats::patience) shows whether a pool is shedding.
    #[default]
    Adaptive,
}

/// How a pool's workers are scheduled beside the program's other threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum ThreadPriority {
    /// As the thread that built the pool is.
    #[default]
    Normal,
    /// They give way to the others, and use all the CPU time that those leave. On Linux this adds 10 to the nice
    /// value. It is the utility class on macOS, and the lowest priority on Windows. It needs no privilege. Where the system refuses, the pool runs
    /// on, and [`WorkerInfo::priority`](crate::WorkerInfo::priority) says `Normal`.
    ///
    /// No other pool of this crate inherits the priority, even one that a task builds. On Linux, a thread that a task
    /// starts in any other way does.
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
