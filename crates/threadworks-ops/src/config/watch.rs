//! Following the file.
//!
//! It is read by path and compared by content, which sees an edit, a rename and a symlink swap alike, on any file
//! system, whatever became of the timestamps.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::apply::Applied;
use super::document::Document;
use super::text::Ending;
use super::{Fault, text};
use crate::error::FileError;
use crate::hub::{FileStatus, Hub};

pub const POLL_PERIOD: Duration = Duration::from_millis(200);

/// How long new content must stay the same before its writer is taken to have finished.
const SETTLE: Duration = Duration::from_millis(900);

#[derive(Debug)]
pub struct ConfigFile {
    path: PathBuf,
    content: Result<String, Fault>,
    /// When `content` first read this way, until it has been applied or refused.
    unsettled_since: Option<Instant>,
    /// Of the last version that was applied.
    ending: Ending,
    applied: Applied,
}

impl ConfigFile {
    pub fn load(path: &Path, hub: &Hub) -> Result<Self, FileError> {
        let mut file = Self {
            // Symlinks stay unresolved, to be followed afresh on each read.
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            content: text::read(path),
            unsettled_since: None,
            ending: Ending::Digit,
            applied: Applied::default(),
        };
        file.apply(hub).map_err(|fault| fault.in_file(path))?;
        Ok(file)
    }

    pub fn poll(&mut self, hub: &Hub) {
        let content = text::read(&self.path);
        if content != self.content {
            self.content = content;
            self.unsettled_since = Some(Instant::now());
        } else if self.unsettled_since.take_if(|since| since.elapsed() >= SETTLE).is_some()
            && let Err(fault) = self.apply(hub)
        {
            let error = fault.in_file(&self.path);
            tracing::error!("{error}; the last good settings stay in force");
            if let Some(status) = hub.file.lock().as_mut() {
                status.error = Some(error);
            }
        }
    }

    fn apply(&mut self, hub: &Hub) -> Result<(), Fault> {
        let text = self.content.as_ref().map_err(Fault::clone)?;
        let document = Document::parse(text)?;
        self.ending.require_of(text)?;
        self.applied.apply(hub, &document, &self.path.file_name().unwrap_or_default().to_string_lossy())?;
        self.ending = Ending::of(text);
        *hub.file.lock() = Some(FileStatus { path: self.path.clone(), loaded_at: SystemTime::now(), error: None });
        Ok(())
    }
}
