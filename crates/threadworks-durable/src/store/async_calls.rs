//! A store's calls, for async code.

use super::records::{DeadLetter, JobStatus, StoreStats, StoredJob};
use super::{MOST_LISTED, Store};
use crate::error::{Error, check_range};
use crate::job::JobId;

/// These work on any runtime, and never block it. A call is put in line at once, and dropping its future withdraws it
/// unless it has begun.
///
/// # Errors
///
/// Each fails as its blocking twin does. It also gives [`Unavailable`](crate::ErrorKind::Unavailable) if it has not
/// begun after 5 s, or if 10,000 calls wait.
impl Store {
    /// [`stats`](Self::stats) for async code.
    pub fn stats_async(&self) -> impl Future<Output = Result<StoreStats, Error>> + use<> {
        self.call_async(Self::stats)
    }

    /// [`status`](Self::status) for async code.
    pub fn status_async(&self, id: JobId) -> impl Future<Output = Result<Option<JobStatus>, Error>> + use<> {
        self.call_async(move |store| store.status(id))
    }

    /// [`cancel`](Self::cancel) for async code.
    pub fn cancel_async(&self, id: JobId) -> impl Future<Output = Result<bool, Error>> + use<> {
        self.call_async(move |store| store.cancel(id))
    }

    /// [`jobs`](Self::jobs) for async code.
    pub fn jobs_async(
        &self,
        status: JobStatus,
        limit: usize,
    ) -> impl Future<Output = Result<Vec<StoredJob>, Error>> + use<> {
        self.call_async(move |store| store.jobs(status, limit))
    }

    /// [`pause`](Self::pause) for async code.
    pub fn pause_async(&self) -> impl Future<Output = Result<(), Error>> + use<> {
        self.call_async(Self::pause)
    }

    /// [`resume`](Self::resume) for async code.
    pub fn resume_async(&self) -> impl Future<Output = Result<(), Error>> + use<> {
        self.call_async(Self::resume)
    }

    /// [`dead_letter`](Self::dead_letter) for async code.
    pub fn dead_letter_async(&self, id: JobId) -> impl Future<Output = Result<Option<DeadLetter>, Error>> + use<> {
        self.call_async(move |store| store.dead_letter(id))
    }

    /// The oldest `limit` of the [`dead_letters`](Self::dead_letters), for async code. The limit is at most 1,000.
    pub fn dead_letters_async(&self, limit: usize) -> impl Future<Output = Result<Vec<DeadLetter>, Error>> + use<> {
        self.call_async(move |store| {
            check_range("the number of dead letters to list", limit, 0..=MOST_LISTED)?;
            store.dead_letters().take(limit).collect()
        })
    }

    /// [`retry_dead_letter`](Self::retry_dead_letter) for async code.
    pub fn retry_dead_letter_async(&self, id: JobId) -> impl Future<Output = Result<bool, Error>> + use<> {
        self.call_async(move |store| store.retry_dead_letter(id))
    }

    /// [`retry_all_dead_letters`](Self::retry_all_dead_letters) for async code.
    pub fn retry_all_dead_letters_async(&self) -> impl Future<Output = Result<u64, Error>> + use<> {
        self.call_async(Self::retry_all_dead_letters)
    }

    /// [`purge_dead_letter`](Self::purge_dead_letter) for async code.
    pub fn purge_dead_letter_async(&self, id: JobId) -> impl Future<Output = Result<bool, Error>> + use<> {
        self.call_async(move |store| store.purge_dead_letter(id))
    }

    /// [`purge_all_dead_letters`](Self::purge_all_dead_letters) for async code.
    pub fn purge_all_dead_letters_async(&self) -> impl Future<Output = Result<u64, Error>> + use<> {
        self.call_async(Self::purge_all_dead_letters)
    }

    fn call_async<T: Send + 'static, F: FnOnce(&Self) -> Result<T, Error> + Send + 'static>(
        &self,
        call: F,
    ) -> impl Future<Output = Result<T, Error>> + use<T, F> {
        let store = self.clone();
        self.0.family.callers.call(move || call(&store))
    }
}
