//! The state that the background threads write and the routes read.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Mutex, RwLock};
use threadworks::{PoolHandle, Settings};

use crate::advice;
use crate::alarm::{Outlets, Rules};
use crate::changes::ChangeLog;
use crate::error::FileError;
use crate::registry::{Entry, Registry};

#[derive(Clone, Debug)]
pub struct FileStatus {
    pub path: PathBuf,
    pub loaded_at: SystemTime,
    /// Why the file as it is now has not been applied.
    pub error: Option<FileError>,
}

#[derive(Debug)]
pub struct Hub {
    pub registry: Registry,
    pub rules: RwLock<Rules>,
    pub outlets: Outlets,
    pub changes: ChangeLog,
    pub file: Mutex<Option<FileStatus>>,
    /// Held while the file, the API or a registration edits pools, so that what one has checked still holds when it
    /// applies.
    pub editing: Mutex<()>,
}

impl Hub {
    pub fn new(rules: Rules, outlets: Outlets) -> Self {
        Self {
            registry: Registry::default(),
            rules: RwLock::new(rules),
            outlets,
            changes: ChangeLog::default(),
            file: Mutex::new(None),
            editing: Mutex::new(()),
        }
    }

    pub fn warnings(&self, pool: &str, settings: &Settings) -> Vec<String> {
        let mut warnings = advice::warnings(settings);
        warnings.extend(self.rules.read().warnings(pool, settings));
        warnings
    }

    pub fn log_warnings(&self, pool: &PoolHandle) {
        for warning in self.warnings(pool.name(), &pool.settings()) {
            tracing::warn!(pool = ?pool.name(), "{warning}");
        }
    }

    /// Brings the change log up to date with these pools.
    pub fn gather_changes(&self, entries: &[Arc<Entry>]) {
        for logged in self.changes.gather(entries) {
            let (pool, change) = (&logged.pool, &logged.change);
            tracing::info!(?pool, author = ?change.author, reason = ?change.reason, "changed {}", logged.differences());
            let known = self.warnings(pool, &change.before);
            for warning in self.warnings(pool, &change.after).iter().filter(|warning| !known.contains(warning)) {
                tracing::warn!(?pool, "{warning}");
            }
        }
    }
}
