//! A queue order of the user's own.

use super::line::Line;
use crate::task::{Job, Panic, Rank, catch};

/// Stands for one waiting task in a [`WorkQueue`]. Tickets compare by arrival: the older is the smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket {
    arrival: u64,
    priority: i32,
}

impl Ticket {
    fn of(job: &Job) -> Self {
        Self { arrival: job.serial, priority: job.priority() }
    }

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
/// A task with a [group](crate::TaskBuilder::group) gets no ticket either. Groups take turns with this queue, and
/// each keeps its own tasks in order of arrival.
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

/// A [`WorkQueue`] that orders the jobs of one line, guarded against anything that it may do wrong.
pub(super) struct CustomOrder {
    order: Box<dyn WorkQueue>,
    /// Pushes less pops: a queue cannot rightly return more tickets than this.
    outstanding: usize,
    /// For the pool to report once it has unlocked.
    pub panics: Vec<Panic>,
}

impl CustomOrder {
    pub fn new(order: Box<dyn WorkQueue>) -> Self {
        Self { order, outstanding: 0, panics: Vec::new() }
    }

    fn ask<R: Default>(&mut self, question: impl FnOnce(&mut dyn WorkQueue) -> R) -> R {
        catch(|| question(&mut *self.order)).unwrap_or_else(|panic| {
            self.panics.push(panic);
            R::default()
        })
    }

    pub fn push(&mut self, job: &Job) {
        self.outstanding = self.outstanding.saturating_add(1);
        self.ask(|order| order.push(Ticket::of(job)));
    }

    /// Takes the next job out of `line`.
    pub fn pop(&mut self, line: &mut Line) -> Option<(Rank, Job)> {
        while self.outstanding > 0 {
            let Some(ticket) = self.ask(|order| order.pop()) else { break };
            self.outstanding -= 1;
            if let Some(next) = line.remove_entry(&Rank::of_serial(ticket.arrival)) {
                return Some(next);
            }
        }
        let (rank, oldest) = line.pop_first()?;
        self.remove(&oldest);
        Some((rank, oldest))
    }

    pub fn remove(&mut self, job: &Job) {
        self.ask(|order| order.remove(Ticket::of(job)));
    }

    /// The job in `line` that the queue wants `DiscardOldest` to evict.
    pub fn victim(&mut self, line: &Line) -> Option<Rank> {
        let ticket = self.ask(|order| order.victim())?;
        Some(Rank::of_serial(ticket.arrival)).filter(|rank| line.contains_key(rank))
    }
}
