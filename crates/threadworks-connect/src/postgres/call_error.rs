//! Why a call to PostgreSQL failed.

use std::error::Error;
use std::{fmt, io};

use threadworks_tls::rustls;
use tokio_postgres::error::{DbError, SqlState};

/// A failed call. [`Address::explain`](super::Address::explain) says what to do about it.
#[derive(Debug)]
pub enum CallError {
    /// The server refused, or the connection broke.
    Driver(tokio_postgres::Error),
    /// The server could not be reached, hung up or did not answer in time.
    Io(io::Error),
    /// The server answered, but is not one that can be used now.
    Unsuitable(String),
}

impl CallError {
    pub(super) fn timeout() -> Self {
        Self::Io(io::ErrorKind::TimedOut.into())
    }

    pub(super) fn closed() -> Self {
        Self::Io(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection has ended"))
    }

    /// What the server said, if it refused.
    pub fn server_error(&self) -> Option<&DbError> {
        match self {
            Self::Driver(cause) => cause.as_db_error(),
            _ => None,
        }
    }

    /// The code with which the server refused, if it did.
    pub fn code(&self) -> Option<&SqlState> {
        self.server_error().map(DbError::code)
    }

    /// Whether the server gave up on a lock that another transaction holds. The connection is as good as before.
    pub fn is_lock_conflict(&self) -> bool {
        matches!(self.code(), Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED))
    }

    pub(super) fn is_timeout(&self) -> bool {
        matches!(self, Self::Io(cause) if cause.kind() == io::ErrorKind::TimedOut)
    }

    /// Whether the connection ended, as opposed to the server's refusing or being slow.
    pub(super) fn is_disconnection(&self) -> bool {
        let is_farewell = self.code().is_some_and(|code| code.code().starts_with("57P"));
        let is_closed = matches!(self, Self::Driver(cause) if cause.is_closed());
        is_farewell || is_closed || (self.io_error().is_some() && !self.is_timeout())
    }

    pub(super) fn tls_error(&self) -> Option<&rustls::Error> {
        self.io_error()?.get_ref()?.downcast_ref()
    }

    fn io_error(&self) -> Option<&io::Error> {
        match self {
            Self::Driver(cause) => cause.source()?.downcast_ref(),
            Self::Io(cause) => Some(cause),
            Self::Unsuitable(_) => None,
        }
    }

    /// The error of the driver or the system.
    pub fn into_source(self) -> Box<dyn Error + Send + Sync> {
        match self {
            Self::Driver(cause) => cause.into(),
            Self::Io(cause) => cause.into(),
            Self::Unsuitable(why) => why.into(),
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cause) = self.tls_error() {
            return f.write_str(&threadworks_tls::explain(cause));
        }
        match self {
            Self::Driver(cause) => match (cause.as_db_error(), cause.source()) {
                (Some(refusal), _) => f.write_str(refusal.message()),
                (None, Some(source)) => write!(f, "{cause}: {source}"),
                (None, None) => cause.fmt(f),
            },
            Self::Io(cause) => cause.fmt(f),
            Self::Unsuitable(why) => f.write_str(why),
        }
    }
}

impl From<tokio_postgres::Error> for CallError {
    fn from(cause: tokio_postgres::Error) -> Self {
        Self::Driver(cause)
    }
}

impl From<io::Error> for CallError {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}
