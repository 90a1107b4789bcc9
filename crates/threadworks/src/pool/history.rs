//! The record of a pool's changes of settings, and the lock that serialises them.

use std::collections::VecDeque;
use std::sync::Weak;
use std::time::SystemTime;

use crate::settings::{Change, ConfigError, Maker, Settings};
use crate::sync::{Mutex, MutexGuard, ThreadId, thread};
use crate::text::clip;

const CHANGES_KEPT: usize = 1024;
const MAX_NOTE_BYTES: usize = 1024;

/// A pool's changes of settings, which are made one at a time.
#[derive(Default)]
pub(super) struct History {
    /// Held for the whole of a `reconfigure`.
    editing: Mutex<()>,
    /// The thread that holds `editing`.
    editor: Mutex<Option<ThreadId>>,
    changes: Mutex<VecDeque<Change>>,
    /// What is imposed on the changes of the pool's sizers, oldest first.
    pub bounds: Mutex<Vec<Weak<Bounds>>>,
}

/// Thread counts that take the place of an automatic sizer's own.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The fewest threads.
    pub least: Option<usize>,
    /// The most threads.
    pub most: Option<usize>,
}

pub(super) struct Edit<'a> {
    history: &'a History,
    _serialised: MutexGuard<'a, ()>,
}

impl Drop for Edit<'_> {
    fn drop(&mut self) {
        *self.history.editor.lock() = None;
    }
}

impl History {
    pub fn begin_edit(&self) -> Result<Edit<'_>, ConfigError> {
        let this_thread = Some(thread::current().id());
        if *self.editor.lock() == this_thread {
            let message = "reconfigure was called from inside reconfigure on the same pool";
            return Err(ConfigError::new("reconfigure", message));
        }
        let edit = Edit { history: self, _serialised: self.editing.lock() };
        *self.editor.lock() = this_thread;
        Ok(edit)
    }

    pub fn add(&self, maker: Maker, author: &str, reason: &str, before: Settings, after: Settings) {
        let [author, reason] = [author, reason].map(|text| clip(text, MAX_NOTE_BYTES).to_owned());
        let mut changes = self.changes.lock();
        let version = changes.back().map_or(1, |last| last.version + 1);
        if changes.len() == CHANGES_KEPT {
            changes.pop_front();
        }
        changes.push_back(Change { version, at: SystemTime::now(), maker, author, reason, before, after });
    }

    pub fn since(&self, version: u64) -> Vec<Change> {
        let changes = self.changes.lock();
        changes.range(changes.partition_point(|change| change.version <= version)..).cloned().collect()
    }
}
