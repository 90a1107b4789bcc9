//! Queue orders other than first in, first out.

use std::collections::BTreeMap;

use crate::task::{Job, Panic, catch};

/// Stands for one waiting task in a [`WorkQueue`]. Tickets compare by arrival: the older is the smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket {
    pub(super) arrival: u64,
    pub(super) priority: i32,
}

impl Ticket {
    /// The priority given with [`TaskBuilder::priority`](crate::TaskBuilder::priority), or zero.
    pub fn priority(&self) -> i32 {
        self.priority
    }
}

/// An order of your own for waiting tasks. The pool keeps the tasks and their capacity; the queue orders tickets.
///
/// A task that finds an idle worker does not wait, and gets no ticket. The methods run under the pool's lock: they
/// must be quick and must not call the pool. No task is lost if one panics or mislays a ticket: the pool then takes
/// the oldest task.
///
/// ```
/// use threadworks::{ThreadPool, Ticket, WorkQueue};
///
/// #[derive(Default)]
/// struct NewestFirst(std::collections::BTreeSet<Ticket>);
///
/// impl WorkQueue for NewestFirst {
///     fn push(&mut self, ticket: Ticket) {
///         self.0.insert(ticket);
///     }
///     fn pop(&mut self) -> Option<Ticket> {
///         self.0.pop_last()
///     }
///     fn remove(&mut self, ticket: Ticket) {
///         self.0.remove(&ticket);
///     }
/// }
///
/// let pool = ThreadPool::builder().queue(NewestFirst::default()).build()?;
/// # Ok::<(), threadworks::ConfigError>(())
/// ```
pub trait WorkQueue: Send + 'static {
    /// A task has begun to wait.
    fn push(&mut self, ticket: Ticket);

    /// Removes and returns the task to run next.
    fn pop(&mut self) -> Option<Ticket>;

    /// A task has left without a `pop`: it was cancelled or evicted, it expired, or a joining worker ran it.
    ///
    /// The default keeps the ticket. That is safe, since the pool skips it when it is popped, but costs its memory.
    fn remove(&mut self, ticket: Ticket) {
        let _ = ticket;
    }

    /// The task that `DiscardOldest` should evict, left in the queue. The default, `None`, means the oldest.
    fn victim(&self) -> Option<Ticket> {
        None
    }
}

/// Jobs in the order that a [`WorkQueue`] gives, guarded against anything that it may do wrong.
pub(super) struct Ordered {
    jobs: BTreeMap<u64, Job>,
    order: Box<dyn WorkQueue>,
    /// Pushes less pops: a queue cannot rightly return more tickets than this.
    outstanding: usize,
    /// For the pool to report once it has unlocked.
    pub panics: Vec<Panic>,
}

impl Ordered {
    pub fn new(order: Box<dyn WorkQueue>) -> Self {
        Self { jobs: BTreeMap::new(), order, outstanding: 0, panics: Vec::new() }
    }

    fn ask<R: Default>(&mut self, question: impl FnOnce(&mut dyn WorkQueue) -> R) -> R {
        catch(|| question(&mut *self.order)).unwrap_or_else(|panic| {
            self.panics.push(panic);
            R::default()
        })
    }

    pub fn push(&mut self, arrival: u64, job: Job) {
        let ticket = Ticket { arrival, priority: job.priority() };
        self.jobs.insert(arrival, job);
        self.outstanding = self.outstanding.saturating_add(1);
        self.ask(|order| order.push(ticket));
    }

    pub fn pop(&mut self) -> Option<(u64, Job)> {
        let oldest = self.oldest()?.0;
        while self.outstanding > 0 {
            let Some(ticket) = self.ask(|order| order.pop()) else { break };
            self.outstanding -= 1;
            if let Some(found) = self.jobs.remove_entry(&ticket.arrival) {
                return Some(found);
            }
        }
        Some((oldest, self.remove(oldest)?))
    }

    pub fn get(&self, arrival: u64) -> Option<&Job> {
        self.jobs.get(&arrival)
    }

    pub fn remove(&mut self, arrival: u64) -> Option<Job> {
        let job = self.jobs.remove(&arrival)?;
        let ticket = Ticket { arrival, priority: job.priority() };
        self.ask(|order| order.remove(ticket));
        Some(job)
    }

    pub fn oldest(&self) -> Option<(u64, &Job)> {
        self.jobs.first_key_value().map(|(arrival, job)| (*arrival, job))
    }

    pub fn victim(&mut self) -> Option<(u64, &Job)> {
        let chosen = self.ask(|order| order.victim());
        chosen.and_then(|ticket| Some((ticket.arrival, self.get(ticket.arrival)?))).or_else(|| self.oldest())
    }
}
