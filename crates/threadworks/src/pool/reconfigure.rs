//! Changing a running pool's settings.

use std::sync::Arc;

use super::launch::launch_up_to;
use super::timer::need_timer_for;
use super::{PoolHandle, Shared};
use crate::settings::{Ceilings, Change, ConfigError, Growth, Maker, Settings};

/// Returns the settings before and after.
fn change_settings(
    pool: &Arc<Shared>,
    maker: Maker,
    author: &str,
    reason: &str,
    edit: impl FnOnce(&mut Settings),
) -> Result<[Settings; 2], ConfigError> {
    let _edit = pool.history.begin_edit()?;
    let before = pool.visit(|dispatch| dispatch.settings().clone());
    let mut after = before.clone();
    edit(&mut after);
    pool.limits().check(&after)?;
    if after != before {
        need_timer_for(pool, &after)?;
        // Listed first, so that whoever sees the new settings can also learn who made them.
        pool.history.add(maker, author, reason, before.clone(), after.clone());
        pool.visit(|dispatch| {
            dispatch.apply(after.clone());
            // After the dispatch has noted the time, so that no task's reading is earlier than that.
            pool.timings.set_enabled(after.timing);
        });
    }
    Ok([before, after])
}

impl PoolHandle {
    /// The settings now in force.
    pub fn settings(&self) -> Settings {
        self.shared().visit(|dispatch| dispatch.settings().clone())
    }

    /// The limits that no change of settings can pass. See [`Builder::thread_ceiling`](crate::Builder::thread_ceiling).
    pub fn ceilings(&self) -> Ceilings {
        self.shared().config.ceilings
    }

    /// Changes any number of settings at once, and returns the result. Calls are serialised.
    ///
    /// The new settings apply from the next admission, including to submitters that already wait for room.
    ///
    /// - Raising `core_threads` or `max_threads` starts a worker for each waiting task, up to the new value.
    /// - Lowering `max_threads` retires idle workers at once, and busy workers after their task. After lowering
    ///   `core_threads`, spare workers exit at their `keep_alive`.
    /// - Lowering `queue_capacity` or a group's limits drops no queued task and stops no running task. A task that a
    ///   worker is taking at that moment may escape the new limit.
    /// - A new rate limit counts from the last start.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::fixed(2);
    /// pool.reconfigure(|s| {
    ///     s.core_threads = 8;
    ///     s.max_threads = 16;
    /// })?;
    /// assert!(pool.reconfigure(|s| s.max_threads = 4).is_err());
    /// assert_eq!(pool.settings().max_threads, 16);
    /// # Ok::<(), threadworks::ConfigError>(())
    /// ```
    ///
    /// # Errors
    /// The result would be impossible, or above a [ceiling](Self::ceilings). Nothing has changed.
    pub fn reconfigure(&self, edit: impl FnOnce(&mut Settings)) -> Result<Settings, ConfigError> {
        self.reconfigure_as("code", "", edit)
    }

    /// As [`reconfigure`](Self::reconfigure), saying who makes the change and why, each cut to 1,024 bytes.
    ///
    /// # Errors
    /// The result would be impossible, or above a [ceiling](Self::ceilings). Nothing has changed.
    pub fn reconfigure_as(
        &self,
        author: &str,
        reason: &str,
        edit: impl FnOnce(&mut Settings),
    ) -> Result<Settings, ConfigError> {
        self.reconfigure_by(Maker::Code, author, reason, edit)
    }

    pub(super) fn reconfigure_by(
        &self,
        maker: Maker,
        author: &str,
        reason: &str,
        edit: impl FnOnce(&mut Settings),
    ) -> Result<Settings, ConfigError> {
        let [before, after] = change_settings(self.shared(), maker, author, reason, edit)?;
        let threads_first = after.growth == Growth::ThreadsFirst && before.growth != after.growth;
        let limit = if after.max_threads > before.max_threads || threads_first {
            after.max_threads
        } else if after.core_threads > before.core_threads {
            after.core_threads
        } else {
            return Ok(after);
        };
        launch_up_to(self.shared(), limit, |dispatch| dispatch.reserve_for_backlog(limit));
        Ok(after)
    }

    /// The changes with a [`version`](Change::version) above this one, oldest first. Pass 0 for all of them.
    ///
    /// The last 1,024 are kept. An edit that left the settings as they were is not a change.
    pub fn changes_since(&self, version: u64) -> Vec<Change> {
        self.shared().history.since(version)
    }
}
