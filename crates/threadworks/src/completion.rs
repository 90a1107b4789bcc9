//! A set of tasks whose results are taken as they finish.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use crate::sync::{Mutex, Parker, Parkers, Stamp, park_until, unlist_this_thread};
use crate::task::{RawHandle, RunHere, ThreadRole, Wakeups, passing_requests_on};

/// Dropping it cancels the tasks that are left.
pub(crate) struct CompletionQueue<'a, T> {
    handles: BTreeMap<u64, RawHandle<'a, T>>,
    pushed: u64,
    finished: Arc<Mutex<Finished>>,
    offers: Offers,
}

#[derive(Default)]
struct Finished {
    numbers: VecDeque<u64>,
    threads: Parkers,
    future: Option<Waker>,
}

/// The tasks that a waiting worker has offered to run itself. It offers again only for those that were held.
#[derive(Default)]
struct Offers {
    by: ThreadRole,
    last_offered: u64,
    held: BTreeSet<u64>,
}

struct Notifier {
    number: u64,
    finished: Arc<Mutex<Finished>>,
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        let mut finished = self.finished.lock();
        finished.numbers.push_back(self.number);
        let wakeups = Wakeups { threads: std::mem::take(&mut finished.threads), future: finished.future.take() };
        drop(finished);
        wakeups.wake();
    }
}

impl<'a, T> CompletionQueue<'a, T> {
    pub fn new() -> Self {
        Self { handles: BTreeMap::new(), pushed: 0, finished: Arc::default(), offers: Offers::default() }
    }

    pub fn len(&self) -> usize {
        self.handles.len()
    }

    pub fn push(&mut self, mut handle: RawHandle<'a, T>) {
        self.pushed += 1;
        let waker = Waker::from(Arc::new(Notifier { number: self.pushed, finished: Arc::clone(&self.finished) }));
        if handle.set_waker(&waker).is_ready() {
            waker.wake();
        }
        self.handles.insert(self.pushed, handle);
    }

    pub fn has_finished(&self) -> bool {
        !self.finished.lock().numbers.is_empty()
    }

    /// Waits until a task has finished or `deadline` passes, and says whether one has.
    pub fn wait(&self, deadline: Stamp) -> bool {
        loop {
            let mut finished = self.finished.lock();
            unlist_this_thread(&mut finished.threads);
            if !finished.numbers.is_empty() || self.handles.is_empty() || deadline.has_passed() {
                return !finished.numbers.is_empty();
            }
            finished.threads.push(Parker::current());
            drop(finished);
            park_until(deadline);
        }
    }

    fn take_finished(&mut self) -> Option<RawHandle<'a, T>> {
        let number = self.finished.lock().numbers.pop_front()?;
        self.offers.held.remove(&number);
        self.handles.remove(&number)
    }

    /// The next task to finish; `None` if none is left or `deadline` passes. Without a deadline, a worker runs the
    /// tasks that are still queued in its own pool itself.
    pub fn next(&mut self, deadline: Stamp) -> Option<RawHandle<'a, T>> {
        if !self.has_finished() && !self.handles.is_empty() && !deadline.has_passed() {
            let mut offers = std::mem::take(&mut self.offers);
            passing_requests_on(|| self.interrupt(), || self.wait_and_help(&mut offers, deadline));
            self.offers = offers;
        }
        self.take_finished()
    }

    fn wait_and_help(&self, offers: &mut Offers, deadline: Stamp) {
        if deadline != Stamp::NEVER || !ThreadRole::is_any_worker() {
            self.wait(deadline);
            return;
        }
        while !self.has_finished() {
            if let Some(retry_at) = self.run_one_here(offers) {
                self.wait(retry_at);
            }
        }
    }

    pub fn interrupt(&self) {
        interrupt_all(self.handles.values());
    }

    pub fn poll_next(&mut self, waker: &Waker) -> Poll<Option<RawHandle<'a, T>>> {
        if !self.handles.is_empty() && !self.has_finished() {
            // A waker is cloned and dropped unlocked, since that runs user code.
            let waker = waker.clone();
            let former = self.finished.lock().future.replace(waker);
            drop(former);
        }
        match self.take_finished() {
            None if !self.handles.is_empty() => Poll::Pending,
            finished => Poll::Ready(finished),
        }
    }

    /// Runs one task on this worker. If there is none that it can, it returns when to look again.
    fn run_one_here(&self, offers: &mut Offers) -> Option<Stamp> {
        if offers.by != ThreadRole::get() {
            *offers = Offers { by: ThreadRole::get(), ..Offers::default() };
        }
        let mut look_again = Stamp::NEVER;
        for (&number, handle) in self.handles.range(offers.last_offered + 1..) {
            offers.last_offered = number;
            match handle.header().run_here() {
                RunHere::Ran => return None,
                RunHere::NotYet { retry_at } => {
                    offers.held.insert(number);
                    look_again = look_again.min(retry_at);
                }
                RunHere::Elsewhere => {}
            }
        }
        for number in &offers.held {
            match self.handles[number].header().run_here() {
                RunHere::Ran => return None,
                _ if self.has_finished() => return None,
                RunHere::NotYet { retry_at } => look_again = look_again.min(retry_at),
                RunHere::Elsewhere => {}
            }
        }
        Some(look_again)
    }
}

impl<T> Drop for CompletionQueue<'_, T> {
    fn drop(&mut self) {
        cancel_all(self.handles.values());
    }
}

/// From the last to the first, so that a worker freed by one cancel does not start the next task.
pub(crate) fn cancel_all<'c, 'a: 'c, T: 'c>(handles: impl DoubleEndedIterator<Item = &'c RawHandle<'a, T>>) {
    handles.rev().for_each(|handle| _ = handle.cancel());
}

/// As [`cancel_all`], along with the task that waits for them.
pub(crate) fn interrupt_all<'c, 'a: 'c, T: 'c>(handles: impl DoubleEndedIterator<Item = &'c RawHandle<'a, T>>) {
    handles.rev().for_each(RawHandle::interrupt);
}
