//! What a pool was built with. Every task reads some of it, and nothing changes it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::factory::Factory;
use super::hooks::Hooks;
use crate::settings::{Ceilings, ConfigError, Rejection, Settings, ThreadPriority};
use crate::task::Carriers;

pub(super) struct Config {
    /// Unique in the process.
    pub id: u64,
    pub name: Arc<str>,
    pub hooks: Hooks,
    pub carriers: Carriers,
    pub factory: Option<Arc<Factory>>,
    pub stack_size: Option<usize>,
    pub thread_priority: ThreadPriority,
    pub ceilings: Ceilings,
    pub max_scheduled: usize,
    pub runs_delayed_after_shutdown: bool,
    pub was_told_timing: bool,
}

impl Config {
    pub fn new() -> Self {
        // Relaxed: only uniqueness matters.
        static POOLS: AtomicU64 = AtomicU64::new(0);
        Self {
            id: POOLS.fetch_add(1, Relaxed),
            name: "pool".into(),
            hooks: Hooks::default(),
            carriers: Carriers::default(),
            factory: None,
            stack_size: None,
            thread_priority: ThreadPriority::default(),
            ceilings: Ceilings::default(),
            max_scheduled: 4_000_000,
            runs_delayed_after_shutdown: false,
            was_told_timing: false,
        }
    }
}

/// What a pool asks of any settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The highest sizes.
    pub ceilings: Ceilings,
    /// Whether it has the handler that [`Rejection::Custom`] needs.
    pub has_handler: bool,
}

impl Limits {
    /// Checks that a pool with these limits can have these settings.
    ///
    /// # Errors
    /// They are impossible, need a handler that it lacks, or are above a ceiling.
    pub fn check(&self, settings: &Settings) -> Result<(), ConfigError> {
        settings.validate()?;
        if settings.rejection == Rejection::Custom && !self.has_handler {
            let message = "rejection (custom) needs a handler: build the pool with on_rejected";
            return Err(ConfigError::new("rejection", message));
        }
        self.ceilings.check(settings)
    }
}
