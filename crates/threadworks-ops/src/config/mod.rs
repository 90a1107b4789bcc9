//! The config file: reading it, applying it whole, and noticing when it changes.

mod apply;
mod check;
mod document;
mod text;
mod watch;

use std::path::Path;

pub use check::{CheckedFile, check_file};
pub use watch::{ConfigFile, POLL_PERIOD};

use crate::error::FileError;

/// A [`FileError`] that does not know its file yet.
#[derive(Clone, Debug, PartialEq)]
struct Fault {
    line: Option<usize>,
    message: String,
}

impl Fault {
    fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    fn in_file(self, path: &Path) -> FileError {
        FileError::new(path, self.line, self.message)
    }
}
