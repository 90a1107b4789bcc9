//! The ways in which SQLite's users name a database: a path, `:memory:`, and `sqlite:` and `file:` URLs.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use percent_encoding::percent_decode_str;

use crate::error::Error;
use crate::location::strip_sqlite_scheme;

/// The name of a database in memory.
pub const MEMORY: &str = ":memory:";

/// Where a SQLite database is, and how it is to be opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A file to read and write, which is made if it is missing.
    File(PathBuf),
    /// A file to read and write, which must exist.
    ExistingFile(PathBuf),
    /// A file that is only to be read.
    ReadOnlyFile(PathBuf),
    /// A private database in memory.
    Memory,
}

impl Address {
    /// Reads a path, `:memory:`, or a `sqlite:` or `file:` URL. A file that has the very name wins over any other
    /// meaning.
    ///
    /// # Errors
    ///
    /// If it is a URL that names no file, or has a password or an unknown parameter.
    pub fn parse(location: &OsStr) -> Result<Self, Error> {
        // A store that was made under such a name, taken literally, must go on opening.
        let is_taken = std::fs::metadata(location).is_ok_and(|file| file.is_file() && file.len() > 0);
        if let Some(text) = location.to_str().filter(|_| !is_taken) {
            if text.trim() == MEMORY {
                return Ok(Self::Memory);
            }
            if let Some(rest) = strip_sqlite_scheme(text) {
                return Self::parse_url(rest);
            }
        }
        Ok(Self::File(location.into()))
    }

    /// No refusal quotes the URL, which may be another database's with a password in it.
    fn parse_url(after_scheme: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Error::invalid(format!("the store's SQLite URL is not valid: {why}"));
        let (mut path, query) = after_scheme.split_once('?').unwrap_or((after_scheme, ""));
        if let Some(rest) = path.strip_prefix("//") {
            path = rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest);
        }
        if path.split('/').next().is_some_and(|first| first.contains(':') && first.contains('@')) {
            return Err(refuse("it takes no user or password"));
        }
        let mut mode = "rwc";
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("mode", value)) => mode = value,
                // It says how a program's connections share memory, and means nothing for what is stored.
                Some(("cache", _)) => {}
                _ => return Err(refuse("the only parameters it takes are `mode` and `cache`")),
            }
        }
        let path = percent_decode_str(path).decode_utf8().map_err(|_| refuse("its path is not UTF-8"))?;
        match (&*path, mode) {
            (MEMORY, _) | (_, "memory") => Ok(Self::Memory),
            ("", _) => Err(refuse("it names no file; write sqlite:jobs.db")),
            (path, "rwc") => Ok(Self::File(path.into())),
            (path, "rw") => Ok(Self::ExistingFile(path.into())),
            (path, "ro") => Ok(Self::ReadOnlyFile(path.into())),
            _ => Err(refuse("`mode` is one of rwc, rw, ro and memory")),
        }
    }
}

/// Makes an empty file that only its owner can read, unless there is a file. SQLite would let everyone read it, and
/// gives the files beside a database the database's own mode.
///
/// # Errors
///
/// If the file is missing and cannot be made.
pub fn create_private(path: &Path) -> io::Result<()> {
    // Closing a file drops the process's locks on it, so no other thread may go on to open this one meanwhile.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    if path.exists() {
        return Ok(());
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(location: &str) -> Result<Address, Error> {
        Address::parse(location.as_ref())
    }

    #[test]
    fn each_spelling_means_what_it_does_to_sqlite_users() {
        for (location, path) in [
            ("sqlite:jobs.db", "jobs.db"),
            ("sqlite://jobs.db", "jobs.db"),
            ("SQLite3://./data/jobs.db", "./data/jobs.db"),
            ("sqlite:///srv/jobs.db?cache=shared", "/srv/jobs.db"),
            ("file:jobs.db?mode=rwc", "jobs.db"),
            ("file://localhost/srv/my%20jobs.db", "/srv/my jobs.db"),
            ("./file:jobs.db", "./file:jobs.db"),
            ("my%20jobs.db?", "my%20jobs.db?"),
        ] {
            assert_eq!(parse(location).unwrap(), Address::File(path.into()));
        }
        for location in [":memory:", "sqlite::memory:", "sqlite://:memory:", "file::memory:", "file:a?mode=memory"] {
            assert_eq!(parse(location).unwrap(), Address::Memory, "{location}");
        }
    }

    #[test]
    fn a_refusal_names_the_cause_and_quotes_nothing() {
        for (location, words) in [
            ("sqlite://", "names no file"),
            ("sqlite://ann:s3cret@host/jobs", "no user or password"),
            ("file:jobs.db?key=s3cret", "only parameters"),
            ("file:jobs.db?mode=s3cret", "one of rwc"),
        ] {
            let message = parse(location).unwrap_err().to_string();
            assert!(message.contains(words) && !message.contains("s3cret"), "{message}");
        }
    }
}
