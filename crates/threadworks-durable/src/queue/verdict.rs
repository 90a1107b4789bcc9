//! Errors with which a handler says what is to become of its job.
//!
//! `anyhow` hides the type of the error that it wraps, but not that error's source. So each of these has a private
//! source, by which it is known anywhere in a chain.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use crate::job::LONGEST_TIME;

/// The most errors of one chain that are looked at.
const LONGEST_CHAIN: usize = 16;

/// Any error that a handler returns. `?` converts to it, and so does `"text".into()`.
pub type HandlerError = Box<dyn Error + Send + Sync>;

/// A failure that no retry can mend. Its job becomes a dead letter at once.
///
/// ```
/// # use threadworks_durable::{Delivery, HandlerError, Permanent};
/// fn send(address: String, _: &Delivery) -> Result<(), HandlerError> {
///     if !address.contains('@') {
///         return Err(Permanent::new("that is no mail address").into());
///     }
///     Ok(())
/// }
/// assert!(send("nobody".to_owned(), &Delivery::new(1)).unwrap_err().is::<Permanent>());
/// ```
#[derive(Debug)]
pub struct Permanent(Verdict);

impl Permanent {
    /// Wraps an error or a message, which the dead letter keeps.
    pub fn new(error: impl Into<HandlerError>) -> Self {
        Self(Verdict::GiveUp(error.into()))
    }
}

/// Asks for the job to run again later, as when a service has answered "too many requests". It counts no failure, and
/// the job stays the first of its key.
#[derive(Debug)]
pub struct RetryAfter(Verdict);

impl RetryAfter {
    /// Runs the job again after `wait`, or after 10 years if that is less.
    pub fn new(wait: Duration) -> Self {
        Self(Verdict::Postpone(wait.min(LONGEST_TIME)))
    }
}

#[derive(Debug)]
pub(super) enum Verdict {
    GiveUp(HandlerError),
    Postpone(Duration),
}

impl Verdict {
    pub fn find<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a Self> {
        chain(error).find_map(|error| error.downcast_ref())
    }

    /// What the public error prints.
    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GiveUp(error) => write!(f, "{error}"),
            Self::Postpone(wait) => write!(f, "the job is to run again in {wait:?}"),
        }
    }
}

/// The error's message, followed by those of its sources that it does not already quote.
pub(super) fn with_sources(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for source in chain(error).skip(1).filter(|source| !source.is::<Verdict>()).map(ToString::to_string) {
        if !text.contains(&source) {
            text = format!("{text}: {source}");
        }
    }
    text
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source()).take(LONGEST_CHAIN)
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GiveUp(_) => "no retry can mend this",
            Self::Postpone(_) => "this is no failure",
        })
    }
}

impl Error for Verdict {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::GiveUp(error) => error.source(),
            Self::Postpone(_) => None,
        }
    }
}

impl fmt::Display for Permanent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(f)
    }
}

impl Error for Permanent {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

impl fmt::Display for RetryAfter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(f)
    }
}

impl Error for RetryAfter {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}
