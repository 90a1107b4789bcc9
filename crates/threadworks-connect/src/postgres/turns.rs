//! A few things that threads take in turns, in the order in which they asked.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::thread::{self, ThreadId};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

pub(super) struct Turns<T> {
    line: Mutex<Line<T>>,
    changed: Condvar,
}

struct Line<T> {
    /// The last that came back is lent first, so the others are used only when it is not enough.
    free: Vec<T>,
    waiting: VecDeque<ThreadId>,
}

/// It gives the thing back when it is dropped.
pub(super) struct Turn<'a, T: Default> {
    turns: &'a Turns<T>,
    thing: T,
}

impl<T: Default> Turns<T> {
    pub fn new(count: usize) -> Self {
        let line = Line { free: std::iter::repeat_with(T::default).take(count).collect(), waiting: VecDeque::new() };
        Self { line: Mutex::new(line), changed: Condvar::new() }
    }

    /// `None` if this thread's turn has not come by the deadline.
    pub fn take_by(&self, deadline: Instant) -> Option<Turn<'_, T>> {
        let (me, mut line) = (thread::current().id(), self.line.lock());
        line.waiting.push_back(me);
        let must_wait = |line: &mut Line<T>| line.waiting.front() != Some(&me) || line.free.is_empty();
        self.changed.wait_while_until(&mut line, must_wait, deadline);
        let thing = if must_wait(&mut line) { None } else { line.free.pop() };
        line.waiting.retain(|waiter| *waiter != me);
        if !line.free.is_empty() {
            self.changed.notify_all();
        }
        thing.map(|thing| Turn { turns: self, thing })
    }
}

impl<T: Default> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        self.turns.line.lock().free.push(std::mem::take(&mut self.thing));
        self.turns.changed.notify_all();
    }
}

impl<T: Default> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.thing
    }
}

impl<T: Default> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.thing
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_thread_that_comes_straight_back_goes_behind_one_that_waits() {
        let (turns, later) = (Turns::<Vec<&str>>::new(1), Instant::now() + Duration::from_secs(60));
        let first = turns.take_by(later).unwrap();
        assert!(turns.take_by(Instant::now()).is_none());
        thread::scope(|scope| {
            scope.spawn(|| turns.take_by(later).unwrap().push("waited"));
            while turns.line.lock().waiting.is_empty() {
                thread::yield_now();
            }
            drop(first);
            assert_eq!(*turns.take_by(later).unwrap(), ["waited"]);
        });
    }
}
