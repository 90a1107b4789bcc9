//! What a visit to the dispatch lock leaves to be done after unlocking: system calls and user code.

use std::sync::Arc;
use std::task::Waker;

use crate::pool::hooks::Hooks;
use crate::queue::Fifo;
use crate::sync::{Parker, Parkers, Waiter};
use crate::task::{Tracked, Watchers};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool) enum Weight {
    #[default]
    Nothing,
    SystemCalls,
    /// It may take any time, so a worker must not hold a task or count as idle meanwhile.
    UserCode,
}

/// The common cases have fields of their own, so that they allocate nothing.
#[derive(Default)]
pub(in crate::pool) struct Chores {
    worker: Option<Parker>,
    threads: Parkers,
    task: Option<(Arc<dyn Tracked>, Watchers)>,
    more_tasks: Vec<(Arc<dyn Tracked>, Watchers)>,
    futures: Vec<Waker>,
    stale: Vec<Waker>,
    garbage: Option<Box<Fifo>>,
    /// The visitor must run `on_terminated` and finish the pool's life.
    pub tidy: bool,
}

impl Chores {
    pub fn perform(self, hooks: &Hooks) {
        self.worker.iter().for_each(Parker::unpark);
        self.threads.unpark_all();
        self.task.into_iter().chain(self.more_tasks).for_each(|(task, watchers)| task.header().wake(watchers));
        self.futures.into_iter().for_each(|waker| hooks.guarded(|| waker.wake()));
        self.stale.into_iter().for_each(|waker| hooks.guarded(|| drop(waker)));
    }
}

impl super::Dispatch {
    fn chores(&mut self, weight: Weight) -> &mut Chores {
        self.weight = self.weight.max(weight);
        &mut self.chores
    }

    #[inline]
    pub fn has_chores(&self) -> bool {
        self.weight != Weight::Nothing || self.backlog.has_panics()
    }

    pub fn take_chores(&mut self) -> (Chores, Vec<crate::task::Panic>) {
        self.weight = Weight::Nothing;
        (std::mem::take(&mut self.chores), self.backlog.take_panics())
    }

    #[inline(never)]
    pub fn unpark(&mut self, thread: Parker) {
        let chores = self.chores(Weight::SystemCalls);
        chores.worker.replace(thread).into_iter().for_each(|earlier| chores.threads.push(earlier));
    }

    pub(super) fn wake(&mut self, waiter: Waiter) {
        match waiter {
            Waiter::Thread(thread) => self.chores(Weight::SystemCalls).threads.push(thread),
            Waiter::Future(waker) => self.chores(Weight::UserCode).futures.push(waker),
        }
    }

    /// Drops a waiter without waking it.
    pub(super) fn forget(&mut self, waiter: Option<Waiter>) {
        if let Some(Waiter::Future(waker)) = waiter {
            self.chores(Weight::UserCode).stale.push(waker);
        }
    }

    #[inline(never)]
    pub(super) fn wake_watchers(&mut self, task: &Arc<dyn Tracked>, watchers: Watchers) {
        let chores = self.chores(if watchers == Watchers::Future { Weight::UserCode } else { Weight::SystemCalls });
        chores.more_tasks.extend(chores.task.replace((Arc::clone(task), watchers)));
    }

    pub(super) fn free(&mut self, memory: Option<Fifo>) {
        if let Some(memory) = memory {
            self.chores(Weight::SystemCalls).garbage = Some(Box::new(memory));
        }
    }

    pub(super) fn order_tidying(&mut self) {
        self.chores(Weight::UserCode).tidy = true;
    }
}
