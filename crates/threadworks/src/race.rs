//! A set of tasks whose results are taken as they finish.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::sync::{Mutex, Parker, Stamp, park_until};
use crate::task::{Claim, Home};

/// Dropping it cancels the tasks that are left.
pub(crate) struct Race<'a, T> {
    claims: BTreeMap<u64, Claim<'a, T>>,
    entered: u64,
    finish: Arc<Mutex<Finish>>,
}

#[derive(Default)]
struct Finish {
    arrived: VecDeque<u64>,
    judge: Option<Parker>,
}

struct Runner {
    number: u64,
    finish: Arc<Mutex<Finish>>,
}

impl Wake for Runner {
    fn wake(self: Arc<Self>) {
        let judge = {
            let mut finish = self.finish.lock();
            finish.arrived.push_back(self.number);
            finish.judge.take()
        };
        judge.iter().for_each(Parker::unpark);
    }
}

impl<'a, T> Race<'a, T> {
    pub fn new() -> Self {
        Self { claims: BTreeMap::new(), entered: 0, finish: Arc::default() }
    }

    pub fn len(&self) -> usize {
        self.claims.len()
    }

    pub fn enter(&mut self, claim: Claim<'a, T>) {
        self.entered += 1;
        let waker = Waker::from(Arc::new(Runner { number: self.entered, finish: Arc::clone(&self.finish) }));
        if claim.header().register(waker.clone()) {
            waker.wake();
        }
        self.claims.insert(self.entered, claim);
    }

    pub fn has_finished(&self) -> bool {
        !self.finish.lock().arrived.is_empty()
    }

    /// The next task to finish; `None` if none is left or `deadline` passes. Without a deadline, a worker runs the
    /// tasks that are still queued in its own pool itself.
    pub fn next(&mut self, deadline: Stamp) -> Option<Claim<'a, T>> {
        while !self.claims.is_empty() {
            let arrived = {
                let mut finish = self.finish.lock();
                let arrived = finish.arrived.pop_front();
                finish.judge = arrived.is_none().then(Parker::current);
                arrived
            };
            match arrived {
                Some(number) => {
                    if let Some(claim) = self.claims.remove(&number) {
                        return Some(claim);
                    }
                }
                None if deadline.has_passed() => break,
                None if deadline == Stamp::NEVER && self.help() => {}
                None => park_until(deadline),
            }
        }
        None
    }

    fn help(&self) -> bool {
        Home::is_any_worker() && self.claims.values().any(|claim| claim.header().help())
    }
}

impl<T> Drop for Race<'_, T> {
    fn drop(&mut self) {
        cancel_all(self.claims.values());
    }
}

/// From the last to the first, so that a worker freed by one cancel does not start the next task.
pub(crate) fn cancel_all<'c, 'a: 'c, T: 'c>(claims: impl DoubleEndedIterator<Item = &'c Claim<'a, T>>) {
    claims.rev().for_each(|claim| _ = claim.cancel());
}
