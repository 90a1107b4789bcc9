//! The handles of a queue's tasks in the pool, kept so that a shutdown can ask them to cancel.

use std::collections::HashMap;

use parking_lot::Mutex;
use threadworks::TaskHandle;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct TaskNumber(u64);

/// Dropping or cancelling a handle can run user code, so neither is done under the lock.
#[derive(Default)]
pub(super) struct Tasks(Mutex<Handles>);

#[derive(Default)]
struct Handles {
    last_number: TaskNumber,
    /// A task can start, and even end, before its submitter has its handle. Until then its entry is `None`.
    by_number: HashMap<TaskNumber, Option<TaskHandle<()>>>,
    cancelled: bool,
}

impl Tasks {
    /// Lists a task that is about to be submitted.
    pub fn add(&self) -> TaskNumber {
        let mut handles = self.0.lock();
        handles.last_number.0 += 1;
        let number = handles.last_number;
        handles.by_number.insert(number, None);
        number
    }

    pub fn set_handle(&self, number: TaskNumber, handle: TaskHandle<()>) {
        let mut handles = self.0.lock();
        if handles.cancelled {
            drop(handles);
            handle.cancel();
        } else if let Some(entry) = handles.by_number.get_mut(&number) {
            *entry = Some(handle);
        }
    }

    pub fn remove(&self, number: TaskNumber) {
        let handle = self.0.lock().by_number.remove(&number);
        drop(handle);
    }

    /// Asks every task to cancel, including any whose handle comes later.
    pub fn cancel_all(&self) {
        let mut handles = self.0.lock();
        handles.cancelled = true;
        let listed = std::mem::take(&mut handles.by_number);
        drop(handles);
        for handle in listed.into_values().flatten() {
            handle.cancel();
        }
    }
}
