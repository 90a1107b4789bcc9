//! A replica's one connection to the store, which its rounds and its requests take in turns.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::store::{Backend, Condition, Found, Keys, Put, Shelf, StoreError, Written};
use crate::time::Clock;

const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(5);

pub struct Connection {
    backend: Mutex<Box<dyn Backend>>,
    clock: Arc<Clock>,
}

impl Connection {
    /// Each read sets `clock` to the store's time.
    pub fn new(backend: Box<dyn Backend>, clock: &Arc<Clock>) -> Self {
        Self { backend: Mutex::new(backend), clock: Arc::clone(clock) }
    }

    #[cfg(feature = "server")]
    pub fn now(&self) -> crate::time::Timestamp {
        self.clock.now()
    }

    pub fn turn(&self) -> Result<Turn<'_>, StoreError> {
        let backend = self.backend.try_lock_for(LONGEST_WAIT_FOR_TURN);
        let backend = backend.ok_or_else(|| StoreError("it has not answered an earlier call".to_owned()))?;
        Ok(Turn { backend, clock: &self.clock })
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

/// The sole use of the connection.
pub struct Turn<'a> {
    backend: MutexGuard<'a, Box<dyn Backend>>,
    clock: &'a Clock,
}

impl Turn<'_> {
    pub fn read(&mut self, shelves: &[Shelf], keys: Keys<'_>) -> Result<Found, StoreError> {
        let found = self.backend.read(shelves, keys)?;
        self.clock.set(found.now);
        Ok(found)
    }

    pub fn read_one(&mut self, shelf: Shelf, key: &str) -> Result<Found, StoreError> {
        self.read(&[shelf], Keys::Only(&[key]))
    }

    pub fn write(&mut self, records: &[Put]) -> Result<(), StoreError> {
        if !records.is_empty() {
            self.backend.write(Condition::Always, records)?;
        }
        Ok(())
    }

    /// Writes all records, unless the store has the first with another value than `seen`.
    pub fn replace(&mut self, seen: Option<&[u8]>, records: &[Put]) -> Result<Written, StoreError> {
        self.backend.write(Condition::FirstIsMissingOr(seen.unwrap_or_default()), records)
    }

    pub fn remove(&mut self, shelf: &Shelf, keys: Keys<'_>) -> Result<(), StoreError> {
        self.backend.remove(shelf, keys, None)
    }

    pub fn remove_older(&mut self, shelf: &Shelf, age: Duration) -> Result<(), StoreError> {
        self.backend.remove(shelf, Keys::All, Some(age))
    }
}
