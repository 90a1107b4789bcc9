//! When a new job is due, what makes it a duplicate, and what it stays in order with.

use std::time::{Duration, SystemTime};

use super::Job;
use crate::error::{Error, check_range};

/// The longest delay, and the longest window of a unique key.
pub(crate) const LONGEST_TIME: Duration = Duration::from_secs(3650 * 86_400);
const LONGEST_KEY: usize = 512;

/// A job on its way into a store.
#[derive(Clone, Debug)]
pub(crate) struct NewJob {
    pub job: Job,
    pub options: JobOptions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct JobOptions {
    pub due: Option<Due>,
    pub once: Option<Once>,
    /// Jobs with equal keys run one at a time, in order.
    pub key: Option<String>,
}

/// Both are read against the store's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Due {
    After(Duration),
    At(SystemTime),
}

/// What keeps a job from being added twice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Once {
    /// It is a duplicate if another job has this unique key. It keeps the key for its `window`, or with none until it
    /// has ended.
    Unique { key: String, window: Option<Duration> },
    /// It is a duplicate if this tick of the recurring job, or a later one, has been offered, or if the job of an
    /// earlier tick still waits.
    #[cfg_attr(not(feature = "recurring"), expect(dead_code))]
    Tick { name: String, at: SystemTime },
}

impl JobOptions {
    /// Those of a recurring job's tick. Its key keeps its runs from overlapping, and `moves.lua` knows the key's
    /// prefix.
    #[cfg(feature = "recurring")]
    pub fn for_tick(name: &str, at: SystemTime) -> Self {
        let once = Once::Tick { name: name.to_owned(), at };
        Self { due: None, once: Some(once), key: Some(format!("threadworks:recurring:{name}")) }
    }

    /// The unique key that the job keeps until it has ended.
    #[cfg(feature = "sqlite")]
    pub fn held_key(&self) -> Option<&str> {
        match &self.once {
            Some(Once::Unique { key, window: None }) => Some(key),
            _ => None,
        }
    }

    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    pub fn validate(&self) -> Result<(), Error> {
        let delay = match self.due {
            Some(Due::After(delay)) => delay,
            Some(Due::At(time)) => time.duration_since(SystemTime::now()).unwrap_or_default(),
            None => Duration::ZERO,
        };
        check_range("the job's delay", delay, Duration::ZERO..=LONGEST_TIME)?;
        if let Some(Once::Unique { key, window }) = &self.once {
            check_key("the unique key", key)?;
            if let Some(window) = window {
                check_range("the unique key's window", *window, Duration::from_millis(1)..=LONGEST_TIME)?;
            }
        }
        self.key.as_ref().map_or(Ok(()), |key| check_key("the job's key", key))
    }
}

/// PostgreSQL's text cannot hold a NUL, and the stores take the same keys.
pub(crate) fn check_key(name: &str, key: &str) -> Result<(), Error> {
    if key.contains('\0') {
        return Err(Error::invalid(format!("{name} holds a NUL character")));
    }
    check_range(&format!("the length in bytes of {name}"), key.len(), 1..=LONGEST_KEY)
}
