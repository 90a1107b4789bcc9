//! What can go wrong while setting up.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why [`OpsBuilder::start`](crate::OpsBuilder::start) or a registration failed. It never holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, token, alarm, webhook or address cannot be used. The text says which, and why.
    #[error("{0}")]
    Invalid(String),
    /// The config cannot be read, or cannot be used.
    #[error(transparent)]
    Config(FileError),
    /// The address could not be resolved or bound.
    #[error(transparent)]
    Listen(io::Error),
    /// The change log's file could not be opened, or a thread could not be started.
    #[error(transparent)]
    Io(io::Error),
}

impl Error {
    pub(crate) fn io(action: impl fmt::Display, cause: &io::Error) -> Self {
        Self::Io(io::Error::new(cause.kind(), format!("cannot {action}: {cause}")))
    }
}

/// Why a config cannot be used. It displays as `pools.toml, line 3: ...`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {message}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct FileError {
    path: PathBuf,
    line: Option<usize>,
    message: String,
}

impl FileError {
    pub(crate) fn new(path: &Path, line: Option<usize>, message: String) -> Self {
        Self { path: path.to_owned(), line, message }
    }

    /// The file. For a config URL, that URL without its password and query.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line at fault, counted from 1. There is none if the config could not be read, or if no one line is.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// What is wrong, without the file and the line.
    pub fn message(&self) -> &str {
        &self.message
    }
}
