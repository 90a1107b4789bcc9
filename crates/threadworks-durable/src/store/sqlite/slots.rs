//! Who is alive. Each consumer holds the operating system's lock on one numbered file beside the database.
//!
//! The lock ends when the process does and not before, even if it is frozen, which no lease can promise. The files
//! are reused and never deleted, since deleting one would race with locking it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use super::connection::beside;

const MOST_CONSUMERS: i64 = 1024;

/// A consumer's number, held until this is dropped.
pub(super) struct Slot {
    pub number: i64,
    /// `None` for a store in memory, whose consumers all end with it.
    lock: Option<File>,
}

impl Slot {
    pub fn in_memory() -> Self {
        static NEXT_NUMBER: AtomicI64 = AtomicI64::new(0);
        Self { number: NEXT_NUMBER.fetch_add(1, SeqCst), lock: None }
    }

    pub fn take_any(database: &Path) -> io::Result<Self> {
        let mut free = (0..MOST_CONSUMERS).filter_map(|number| Self::take(database, number).transpose());
        free.next().unwrap_or_else(|| Err(io::Error::other(format!("it has {MOST_CONSUMERS} consumers already"))))
    }

    /// `None` if a live consumer has this number.
    pub fn take(database: &Path, number: i64) -> io::Result<Option<Self>> {
        let directory = beside(database, "-locks");
        fs::create_dir_all(&directory)?;
        let path = directory.join(number.to_string());
        // Reading is enough to lock a file, and works on one that another user made.
        let lock = File::open(&path).or_else(|_| File::options().append(true).create(true).open(&path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { number, lock: Some(lock) })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

/// Whether the consumer with this number is known to be gone. It makes no file.
pub(super) fn is_vacant(database: &Path, number: i64) -> bool {
    match File::open(beside(database, "-locks").join(number.to_string())) {
        Ok(file) => {
            let is_free = file.try_lock_shared().is_ok();
            // If this fails, closing the file unlocks it.
            _ = file.unlock();
            is_free
        }
        Err(cause) => cause.kind() == io::ErrorKind::NotFound,
    }
}

/// Whether any consumer may be alive. It makes no file.
pub(super) fn is_any_taken(database: &Path) -> bool {
    let number = |file: io::Result<fs::DirEntry>| file.ok()?.file_name().to_str()?.parse().ok();
    match fs::read_dir(beside(database, "-locks")) {
        Ok(files) => files.filter_map(number).any(|number| !is_vacant(database, number)),
        Err(cause) => cause.kind() != io::ErrorKind::NotFound,
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Closing is not enough while a forked child shares the descriptor.
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
    }
}
