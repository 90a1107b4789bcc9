//! Why a store cannot be used.

use std::fmt;
use std::sync::Arc;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The address is not valid.
    Invalid,
    /// The server's disk or memory is full.
    Full,
    /// The server cannot be reached, or refuses.
    Unavailable,
}

/// A bad address, or a server's failure. Its message names the cause, and never a password.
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

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    #[cfg(any(feature = "postgres", feature = "redis"))]
    pub(crate) fn invalid_url(why: impl fmt::Display) -> Self {
        Self::invalid(format!("the store's URL is not valid: {why}"))
    }

    #[cfg(any(feature = "postgres", feature = "redis"))]
    pub(crate) fn caused_by(self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { source: Some(source.into().into()), ..self }
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Gives up the error of the system or the server's client that lies behind this one.
    pub fn into_source(self) -> Option<Arc<dyn std::error::Error + Send + Sync>> {
        self.source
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
