//! What can go wrong, and how a refused job gets back to its caller.

use std::fmt;
use std::sync::Arc;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, a location, a key or a job id is not valid.
    Invalid,
    /// The job cannot be written as JSON and read back.
    Unencodable,
    /// The job exceeds [`max_job_bytes`](crate::StoreOptions::max_job_bytes), or the jobs are too many for one commit.
    TooLarge,
    /// The store holds [`max_jobs`](crate::StoreOptions::max_jobs), or its disk or memory is full.
    Full,
    /// The store cannot be reached, read or written for now.
    Unavailable,
    /// There is no store at the location.
    NotFound,
    /// The location holds another program's data or a format that cannot be used, or its server can lose jobs. It was
    /// left untouched.
    Incompatible,
}

/// A failure of a store or a queue. Its message names the cause, and never a password.
///
/// Its `source` is the error of the system or of the store's driver, if it came from one.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    pub(crate) fn caused_by(self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { source: Some(source.into().into()), ..self }
    }

    /// The same error, with words before its message.
    pub(crate) fn introduced_by(self, words: &str) -> Self {
        Self { message: format!("{words}{}", self.message), ..self }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn no_thread(cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Unavailable, format!("cannot start a thread: {cause}")).caused_by(cause)
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

/// It is no `From`, which would make the other crate's error a part of this one's public interface.
pub(crate) fn from_connect(cause: threadworks_connect::Error) -> Error {
    let kind = match cause.kind() {
        threadworks_connect::ErrorKind::Invalid => ErrorKind::Invalid,
        threadworks_connect::ErrorKind::Full => ErrorKind::Full,
        _ => ErrorKind::Unavailable,
    };
    Error { kind, message: cause.to_string(), source: cause.into_source() }
}

/// A job that was not accepted, and why.
pub struct EnqueueError<J> {
    pub(crate) job: J,
    pub(crate) error: Error,
}

impl<J> EnqueueError<J> {
    /// The kind of failure. [`Full`](ErrorKind::Full) and [`Unavailable`](ErrorKind::Unavailable) can pass.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind
    }

    /// Hands the job back.
    pub fn into_job(self) -> J {
        self.job
    }
}

impl<J> fmt::Debug for EnqueueError<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnqueueError").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<J> fmt::Display for EnqueueError<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the job was not accepted: {}", self.error)
    }
}

impl<J> std::error::Error for EnqueueError<J> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.error)
    }
}

/// A shutdown that left work open: handlers were still running, or the store did not answer.
pub struct ShutdownError<J> {
    pub(crate) still_running: usize,
    pub(crate) store_error: Option<Error>,
    pub(crate) jobs: Vec<J>,
}

impl<J> ShutdownError<J> {
    /// How many handlers had not returned. Their results are still recorded if the process lives that long, and
    /// otherwise their jobs run again, with no failure counted.
    pub fn still_running(&self) -> usize {
        self.still_running
    }

    /// Why the last results could not be recorded. Stored jobs that they belong to will run again.
    pub fn store_error(&self) -> Option<&Error> {
        self.store_error.as_ref()
    }

    /// Hands back the jobs that [`Mode::Spill`](crate::Mode::Spill) held in memory and could not store.
    pub fn into_jobs(self) -> Vec<J> {
        self.jobs
    }
}

impl<J> fmt::Debug for ShutdownError<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShutdownError")
            .field("still_running", &self.still_running)
            .field("store_error", &self.store_error)
            .field("unstored_jobs", &self.jobs.len())
            .finish()
    }
}

impl<J> fmt::Display for ShutdownError<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the queue shut down with {} jobs running and {} not stored", self.still_running, self.jobs.len())?;
        self.store_error.as_ref().map_or(Ok(()), |error| write!(f, ": {error}"))
    }
}

impl<J> std::error::Error for ShutdownError<J> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.store_error.as_ref().map(|error| error as _)
    }
}

/// Refuses a setting that lies outside its limits.
pub(crate) fn check_range<T: PartialOrd + fmt::Debug>(
    name: &str,
    value: T,
    limits: std::ops::RangeInclusive<T>,
) -> Result<(), Error> {
    if limits.contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(format!("{name} ({value:?}) must be from {:?} to {:?}", limits.start(), limits.end())))
}
