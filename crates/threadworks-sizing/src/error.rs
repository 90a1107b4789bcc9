//! What can go wrong, and the range check that every argument goes through.

use std::fmt::{self, Debug, Display};
use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

/// Why a size could not be worked out, measured or managed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// An argument is out of range.
    #[non_exhaustive]
    Invalid {
        /// The argument, as the method that took it names it.
        argument: &'static str,
        /// What is wrong with it, as the rest of a sentence that starts with its name.
        problem: String,
    },
    /// A thread or a program did not start.
    #[non_exhaustive]
    CannotStart {
        /// What was to be started.
        what: String,
        /// The reason given.
        cause: io::Error,
    },
    /// The task failed every time that it ran alone, so there is nothing to measure.
    #[non_exhaustive]
    AllFailed {
        /// How often it ran.
        tasks: u64,
        /// The most frequent cause.
        cause: String,
    },
    /// The task, running alone, did not finish once in half the budget.
    #[non_exhaustive]
    NeverFinished {
        /// How long it was given.
        waited: Duration,
    },
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid { argument, problem } => write!(f, "{argument} {problem}"),
            Self::CannotStart { what, cause } => write!(f, "cannot start {what}: {cause}"),
            Self::AllFailed { tasks, cause } => write!(f, "every task failed ({tasks} of {tasks}): {cause}"),
            Self::NeverFinished { waited } => {
                write!(f, "no task finished in {waited:.1?}, half the budget: it hangs, or needs a larger budget")
            }
        }
    }
}

impl std::error::Error for Error {}

/// Refuses a value outside `range`, and NaN.
pub(crate) fn check<T: PartialOrd + Debug>(
    argument: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T, Error> {
    if range.contains(&value) {
        return Ok(value);
    }
    let problem = format!("must be from {:?} to {:?}, not {value:?}", range.start(), range.end());
    Err(Error::Invalid { argument, problem })
}

/// The limit on a task's times and on a wait for one.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// The least time that is more than none.
pub(crate) const NANOSECOND: Duration = Duration::from_nanos(1);
