//! The threads and callbacks that listen for a request to cancel.

use std::sync::{Arc, Weak};

use super::callback::Callback;
use crate::sync::{Parker, Parkers};

/// Those who want to know of a request to cancel.
#[derive(Default)]
pub(super) struct Listeners {
    pub threads: Parkers,
    /// Their guards own them, so dropping this list runs no user code.
    #[allow(clippy::box_collection, reason = "every task with a handle has this field, and few use it")]
    callbacks: Option<Box<Vec<Weak<Callback>>>>,
}

/// The listeners that a request has reached. Telling them runs user code only if no thread can be started for it.
#[derive(Default)]
#[must_use]
pub(crate) struct Notices {
    threads: Parkers,
    callbacks: Vec<Arc<Callback>>,
}

impl Listeners {
    pub fn add_callback(&mut self, callback: &Arc<Callback>) {
        let callbacks = self.callbacks.get_or_insert_default();
        // Only when the list would have to grow, so that the cost for each callback is constant.
        if callbacks.len() == callbacks.capacity() {
            callbacks.retain(|listed| listed.strong_count() > 0);
            callbacks.reserve(callbacks.len());
        }
        callbacks.push(Arc::downgrade(callback));
    }

    pub fn forget_callbacks(&mut self) {
        self.callbacks = None;
    }

    /// Makes the callbacks due. Call it before the request can be seen, so that a task which sees the request and
    /// drops its guard has still had its callback run.
    pub fn notices(&mut self) -> Notices {
        let listed = self.callbacks.take().unwrap_or_default();
        let callbacks: Vec<_> = listed.iter().filter_map(Weak::upgrade).collect();
        callbacks.iter().for_each(|callback| callback.make_due());
        Notices { threads: self.threads.clone(), callbacks }
    }
}

impl Notices {
    pub fn deliver(self) {
        self.threads.iter().for_each(Parker::unpark);
        self.callbacks.iter().for_each(Callback::set_off);
    }
}
