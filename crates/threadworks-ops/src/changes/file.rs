//! Copies the log to a file, a line of JSON for each record.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::change::Change;
use super::log::{ChangeLog, gap};
use crate::error::Error;

const FORMAT_VERSION: u8 = 1;
/// Each line is about this process, and says what was so when it was written.
const LEFT_OUT: [&str; 8] = ["scope", "instances", "released", "revertible", "state", "applied", "refused", "pending"];

/// Dropping it appends what the file still lacks.
#[derive(Debug)]
pub struct ChangeFile {
    path: PathBuf,
    log: Arc<ChangeLog>,
    /// The last id in the file.
    written: u64,
    failure: Option<io::ErrorKind>,
}

impl ChangeFile {
    pub fn open(path: &Path, log: Arc<ChangeLog>) -> Result<Self, Error> {
        let opened = end_last_line(path).and_then(|()| std::path::absolute(path));
        let path = opened.map_err(|cause| Error::io(format_args!("open the change log {}", path.display()), &cause))?;
        Ok(Self { path, written: log.base, log, failure: None })
    }

    /// Appends what the file lacks. What fails is tried again on the next call.
    pub fn catch_up(&mut self) {
        let failure = self.append_new_records().err();
        if let Some(cause) = failure.as_ref().filter(|cause| Some(cause.kind()) != self.failure) {
            tracing::error!("cannot append to the change log {}: {cause}", self.path.display());
        }
        self.failure = failure.map(|cause| cause.kind());
    }

    fn append_new_records(&mut self) -> io::Result<()> {
        let records = self.log.after(self.written);
        let Some(first) = records.first() else { return Ok(()) };
        // Opened afresh each time, so that the file can be rotated.
        let mut file = open_to_append(&self.path)?;
        let last_forgotten = first.id - first.width();
        if last_forgotten > self.written {
            let blank = Change { id: last_forgotten, at: first.at, ..Change::default() };
            self.append(&mut file, &gap(last_forgotten - self.written, blank))?;
        }
        records.iter().try_for_each(|record| self.append(&mut file, record))
    }

    fn append(&mut self, file: &mut File, record: &Change) -> io::Result<()> {
        let mut line = json!(record.new_entry());
        if let Value::Object(fields) = &mut line {
            fields.retain(|name, value| !value.is_null() && !LEFT_OUT.contains(&name.as_str()));
        }
        line["version"] = FORMAT_VERSION.into();
        let length = file.metadata()?.len();
        if let Err(cause) = file.write_all(format!("{line}\n").as_bytes()) {
            // A full disk must not leave half a line for the retry to run into.
            let _ = file.set_len(length);
            return Err(cause);
        }
        self.written = record.id;
        Ok(())
    }
}

impl Drop for ChangeFile {
    fn drop(&mut self) {
        self.catch_up();
    }
}

fn open_to_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
}

/// Creates the file. If a crash or an editor left its last line without a newline, adds one.
fn end_last_line(path: &Path) -> io::Result<()> {
    let mut file = open_to_append(path)?;
    let mut last = [0];
    // An empty file has no last byte, and one that may only be written does not show it.
    let read = File::open(path).and_then(|mut file| file.seek(SeekFrom::End(-1)).and_then(|_| file.read(&mut last)));
    if matches!(read, Ok(1)) && last != *b"\n" {
        file.write_all(b"\n")?;
    }
    Ok(())
}
