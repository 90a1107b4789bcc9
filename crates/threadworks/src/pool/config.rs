//! What a pool was built with. Every task reads some of it, and nothing changes it.

use std::io;
use std::sync::Arc;

use super::hooks::Hooks;
use super::{Offer, PoolHandle, Worker};
use crate::settings::{Ceilings, ConfigError, Rejection, Settings};
use crate::sync::JoinHandle;
use crate::task::Carriers;

pub(super) type Factory = dyn Fn(Worker) -> io::Result<JoinHandle<()>> + Send + Sync;
pub(super) type RejectionHandler = dyn Fn(&PoolHandle, Offer<'_>) + Send + Sync;

/// What `shutdown` does with a delayed task that is not yet due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DelayedTasks {
    GiveUp,
    Run,
}

#[repr(align(128))]
pub(super) struct Config {
    /// Unique in the process.
    pub id: u64,
    pub name: Arc<str>,
    pub hooks: Hooks,
    pub carriers: Carriers,
    pub factory: Option<Box<Factory>>,
    pub stack_size: Option<usize>,
    pub rejection_handler: Option<Box<RejectionHandler>>,
    pub ceilings: Ceilings,
    pub max_scheduled: usize,
    pub delayed_at_shutdown: DelayedTasks,
}

impl Config {
    /// Checks that this pool can have these settings.
    pub fn check(&self, settings: &Settings) -> Result<(), ConfigError> {
        settings.validate()?;
        if settings.rejection == Rejection::Custom && self.rejection_handler.is_none() {
            let message = "rejection (custom) needs a handler: build the pool with on_rejected";
            return Err(ConfigError::new("rejection", message));
        }
        self.ceilings.check(settings)
    }
}
