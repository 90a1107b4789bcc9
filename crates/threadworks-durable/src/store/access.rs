//! What must hold before a store is changed. Reading needs none of it, so a look at a store never migrates it.

use std::sync::OnceLock;

use super::backend::Backend;
use crate::error::Error;

pub(crate) struct Access {
    backend: Box<dyn Backend>,
    migrated: OnceLock<()>,
    found_durable: OnceLock<()>,
}

impl Access {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self { backend, migrated: OnceLock::new(), found_durable: OnceLock::new() }
    }

    pub fn to_read(&self) -> &dyn Backend {
        &*self.backend
    }

    /// The store in the newest format.
    pub fn to_change(&self) -> Result<&dyn Backend, Error> {
        until_it_succeeds(&self.migrated, || self.backend.migrate())?;
        Ok(&*self.backend)
    }

    /// The store in the newest format, on a server that keeps what it acknowledges.
    pub fn to_add(&self) -> Result<&dyn Backend, Error> {
        until_it_succeeds(&self.found_durable, || self.backend.check_durability())?;
        self.to_change()
    }
}

/// Threads that come together each run the step, which is safe to repeat.
fn until_it_succeeds(done: &OnceLock<()>, step: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
    if done.get().is_none() {
        step()?;
        done.get_or_init(|| ());
    }
    Ok(())
}
