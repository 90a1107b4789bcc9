//! One log of every pool's changes, gathered from the pools themselves so that none can bypass it.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use threadworks::Change;

use crate::error::Error;
use crate::patch::write_settings;
use crate::registry::Entry;
use crate::spelling::write_time;

const KEPT: usize = 4096;

#[derive(Debug)]
pub struct Logged {
    /// Counts from 1 in each process.
    pub id: u64,
    pub pool: String,
    pub change: Change,
}

impl Logged {
    /// `{"max_threads": {"from": 4, "to": 32}}`
    pub fn differences(&self) -> Value {
        let pairs = write_settings(&self.change.before).into_iter().zip(write_settings(&self.change.after));
        let changed = pairs.filter(|((_, from), (_, to))| from != to);
        changed.map(|((key, from), (_, to))| (key, json!({ "from": from, "to": to }))).collect::<Map<_, _>>().into()
    }

    pub fn to_json(&self) -> Value {
        json!({
            "id": self.id,
            "at": write_time(self.change.at),
            "pool": self.pool,
            "author": self.change.author,
            "reason": self.change.reason,
            "changes": self.differences(),
        })
    }
}

#[derive(Debug, Default)]
pub struct ChangeLog {
    kept: Mutex<VecDeque<Arc<Logged>>>,
}

impl ChangeLog {
    /// Takes in what the pools have recorded since the last call, and returns that.
    pub fn gather(&self, entries: &[Arc<Entry>]) -> Vec<Arc<Logged>> {
        let mut kept = self.kept.lock();
        let mut by_pool = Vec::new();
        for entry in entries {
            let mut version = entry.logged_version.lock();
            let changes = entry.pool.changes_since(*version);
            if let Some(last) = changes.last() {
                *version = last.version;
                by_pool.push((entry.pool.name(), VecDeque::from(changes)));
            }
        }
        // A merge by time rather than a sort, so that a clock set back cannot reorder one pool's changes.
        let mut gathered = Vec::new();
        while let Some((pool, changes)) =
            by_pool.iter_mut().filter(|(_, changes)| !changes.is_empty()).min_by_key(|(_, changes)| changes[0].at)
            && let Some(change) = changes.pop_front()
        {
            let id = kept.back().map_or(1, |last| last.id + 1);
            let logged = Arc::new(Logged { id, pool: (*pool).to_owned(), change });
            if kept.len() == KEPT {
                kept.pop_front();
            }
            kept.push_back(Arc::clone(&logged));
            gathered.push(logged);
        }
        gathered
    }

    /// Oldest first.
    pub fn after(&self, id: u64) -> Vec<Arc<Logged>> {
        let kept = self.kept.lock();
        kept.range(kept.partition_point(|logged| logged.id <= id)..).cloned().collect()
    }
}

/// Copies the log to a file, a line of JSON for each change.
#[derive(Debug)]
pub struct ChangeFile {
    path: PathBuf,
    written: u64,
    failure: Option<io::ErrorKind>,
}

impl ChangeFile {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let opened = open_to_append(path).and_then(|_| std::path::absolute(path));
        let path = opened.map_err(|cause| Error::io(format_args!("open the change log {}", path.display()), &cause))?;
        Ok(Self { path, written: 0, failure: None })
    }

    /// Appends what the file lacks. What fails is tried again on the next call.
    pub fn catch_up(&mut self, log: &ChangeLog) {
        let outcome = log.after(self.written).iter().try_for_each(|logged| self.append(logged));
        let failure = outcome.err();
        if let Some(cause) = failure.as_ref().filter(|cause| Some(cause.kind()) != self.failure) {
            tracing::error!("cannot append to the change log {}: {cause}", self.path.display());
        }
        self.failure = failure.map(|cause| cause.kind());
    }

    fn append(&mut self, logged: &Logged) -> io::Result<()> {
        let mut line = logged.to_json();
        line["version"] = 1.into();
        // Opened afresh each time, so that the file can be rotated.
        let mut file = open_to_append(&self.path)?;
        let length = file.metadata()?.len();
        file.write_all(format!("{line}\n").as_bytes()).inspect_err(|_| {
            // A full disk must not leave half a line for the retry to run into.
            let _ = file.set_len(length);
        })?;
        self.written = logged.id;
        Ok(())
    }
}

fn open_to_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
}
