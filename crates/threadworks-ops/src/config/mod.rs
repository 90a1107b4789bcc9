//! The config document: where it comes from, reading it and checking it. Applying it is the reconciler's job.

mod check;
mod document;
mod file;
mod shape;
mod source;
mod syntax;
mod text;
#[cfg(feature = "config-url")]
mod url;

use std::path::Path;

pub use check::{CheckedFile, check_file};
pub use document::{Document, PoolTable};
pub use file::{ConfigFile, POLL_PERIOD};
pub use source::{ConfigStatus, FirstConfig, Source};
#[cfg(feature = "server")]
pub use text::LARGEST_DOCUMENT;
pub use text::{Ending, decode};
#[cfg(feature = "config-url")]
pub use url::{ConfigUrl, UrlReader};

use crate::error::FileError;

/// A document's text, or why there is none.
pub type Content = Result<String, Fault>;

/// A [`FileError`] that does not know its file yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub line: Option<usize>,
    pub message: String,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }

    fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    pub fn in_file(self, path: impl AsRef<Path>) -> FileError {
        FileError::new(path.as_ref(), self.line, self.message)
    }
}
