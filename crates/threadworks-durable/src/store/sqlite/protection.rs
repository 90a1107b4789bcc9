//! Keeping other processes aware that a store is open, whatever this one does with its files.
//!
//! SQLite shows that a database is in use with POSIX locks, and a process loses all of those on a file when it closes
//! *any* descriptor of that file, as it does when it copies it. The next process to close the database then believes
//! itself the last, and deletes the live log. So the two locks that mean "in use" are taken a second time, as Linux's
//! open-file-description locks, which conflict with POSIX locks but are lost only with their own descriptor.
//!
//! Closing that descriptor drops SQLite's locks like any other. So every `Store` of one file shares it, and it is
//! closed after the last of their connections.
//!
//! This protects the log from deletion, but not a write that is under way when the locks are dropped.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::{Arc, Weak};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_int, flock};
use parking_lot::Mutex;

use super::connection::beside;
use super::identity::Identity;

// The bytes that SQLite locks are part of its file format: see https://sqlite.org/walformat.html.
const DATABASE_IN_USE: Range<i64> = 0x4000_0002..0x4000_0200;
const INDEX_IN_USE: Range<i64> = 128..129;
const INDEX_WRITER: Range<i64> = 120..121;

static OPEN_STORES: Mutex<Vec<Weak<Descriptors>>> = Mutex::new(Vec::new());

struct Descriptors {
    identity: Identity,
    database: File,
    index: File,
}

impl Descriptors {
    fn set_locks(&self, kind: c_int) -> io::Result<()> {
        fcntl(&self.database, FcntlArg::F_OFD_SETLK(&lock(kind, DATABASE_IN_USE)))?;
        fcntl(&self.index, FcntlArg::F_OFD_SETLK(&lock(kind, INDEX_IN_USE)))?;
        Ok(())
    }
}

/// Connections to a store, and the locks that stand behind theirs. It is `None` only while it is dropped.
pub(super) struct Protected<T>(Option<(T, Arc<Descriptors>)>);

impl<T> Protected<T> {
    pub fn new(connections: T, path: &Path, identity: &Identity) -> io::Result<Self> {
        let mut open_stores = OPEN_STORES.lock();
        open_stores.retain(|store| store.strong_count() > 0);
        if let Some(shared) = open_stores.iter().filter_map(Weak::upgrade).find(|store| store.identity == *identity) {
            return Ok(Self(Some((connections, shared))));
        }
        let (database, index) = (File::open(path)?, File::open(beside(path, "-shm"))?);
        let descriptors = Arc::new(Descriptors { identity: identity.clone(), database, index });
        if let Err(cause) = descriptors.set_locks(F_RDLCK) {
            tracing::debug!("{} cannot be protected from this program's own reads of it: {cause}", path.display());
        }
        open_stores.push(Arc::downgrade(&descriptors));
        Ok(Self(Some((connections, descriptors))))
    }

    /// The id of the process that holds the write lock, if one does and the system says which.
    pub fn writing_process(&self) -> Option<i32> {
        let mut found = lock(F_WRLCK, INDEX_WRITER);
        fcntl(&self.0.as_ref()?.1.index, FcntlArg::F_OFD_GETLK(&mut found)).ok()?;
        (c_int::from(found.l_type) != F_UNLCK && found.l_pid > 0).then_some(found.l_pid)
    }
}

impl<T> Deref for Protected<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.as_ref().expect("the connections are taken only in `drop`").0
    }
}

impl<T> Drop for Protected<T> {
    fn drop(&mut self) {
        let _no_store_opens = OPEN_STORES.lock();
        let Some((connections, descriptors)) = self.0.take() else { return };
        // The locks would keep the last connection from folding the log into the database as it closes.
        if Arc::strong_count(&descriptors) == 1 {
            let _ = descriptors.set_locks(F_UNLCK);
        }
        drop(connections);
        drop(descriptors);
    }
}

fn lock(kind: c_int, bytes: Range<i64>) -> flock {
    flock { l_type: kind as _, l_whence: SEEK_SET as _, l_start: bytes.start, l_len: bytes.end - bytes.start, l_pid: 0 }
}
