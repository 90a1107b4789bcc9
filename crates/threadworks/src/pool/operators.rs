//! What `threadworks-ops` and `threadworks-sizing` need of a pool, in order to change its settings side by side.
//!
//! This is no part of the public interface, and may change in any release.

use std::sync::Arc;

use super::PoolHandle;
pub use super::config::Limits;
pub use super::history::Bounds;
pub use crate::settings::Maker;
use crate::settings::{Change, ConfigError, Settings};

/// As [`PoolHandle::reconfigure_as`], for any kind of maker.
///
/// # Errors
/// As there.
pub fn reconfigure(
    pool: &PoolHandle,
    maker: Maker,
    author: &str,
    reason: &str,
    edit: impl FnOnce(&mut Settings),
) -> Result<Settings, ConfigError> {
    pool.reconfigure_by(maker, author, reason, edit)
}

/// What kind of maker a change is from. Its author is free text, and says nothing of that.
pub fn maker(change: &Change) -> Maker {
    change.maker
}

/// What the pool asks of any settings.
pub fn limits(pool: &PoolHandle) -> Limits {
    pool.shared().limits()
}

/// Whether the pool's builder was told to time tasks, or not to.
pub fn was_told_timing(pool: &PoolHandle) -> bool {
    pool.shared().config.was_told_timing
}

/// The newest of the bounds that are imposed on the pool's sizers.
pub fn imposed_bounds(pool: &PoolHandle) -> Option<Bounds> {
    pool.shared().history.bounds.lock().iter().rev().find_map(|bounds| bounds.upgrade()).map(|bounds| *bounds)
}

/// Takes the place of one or both bounds of every automatic sizer of a pool, until it is dropped.
///
/// It holds for sizers that start later too. A fleet of `threadworks-ops` uses it for the thread counts that it sets.
#[derive(Debug)]
#[must_use = "dropping it gives the sizers their own bounds again"]
pub struct ImposedBounds {
    _in_force: Arc<Bounds>,
}

impl ImposedBounds {
    /// Puts the bounds in force, from each sizer's next sample. Of several for one pool, the newest counts.
    pub fn new(pool: &PoolHandle, least: Option<usize>, most: Option<usize>) -> Self {
        let bounds = Arc::new(Bounds { least, most });
        let mut imposed = pool.shared().history.bounds.lock();
        imposed.retain(|earlier| earlier.strong_count() > 0);
        imposed.push(Arc::downgrade(&bounds));
        Self { _in_force: bounds }
    }
}
