//! Every accepted job that has not started, and the times at which something is due. No limits, locks or threads.

mod custom;
mod fifo;
mod keyed;
mod priority;

use std::collections::{BTreeMap, BTreeSet};

use custom::Ordered;
pub use custom::{Ticket, WorkQueue};
pub(crate) use fifo::{Fifo, LINGER, Vacancy};
use keyed::{Lanes, Rank};
use priority::ByPriority;

use crate::sync::Stamp;
use crate::task::{Header, Job, KeyId, Panic, Place};

/// The order in which waiting tasks start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// In order of arrival.
    #[default]
    Fifo,
    /// Higher [`priority`](crate::TaskBuilder::priority) first, and equals in order of arrival.
    Priority,
}

/// An order as the builder was given it.
pub(crate) enum Discipline {
    BuiltIn(Order),
    Custom(Box<dyn WorkQueue>),
}

/// Whether a job has a worker to go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prospect {
    /// An idle worker is on its way. The job keeps that worker whatever arrives meanwhile, so no order applies.
    IdleWorker,
    Waits,
}

/// Something for the timer thread to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Alarm {
    /// A scheduled job is due, or any other expires.
    Job(Place),
    /// An async submitter's wait for room is over.
    Submitter(u64),
}

#[repr(C)] // The fields that every task touches come first.
pub(crate) struct Backlog {
    /// The jobs in `fifo` and in `ordered`.
    runnable: usize,
    /// All runnable jobs under `Order::Fifo`; otherwise those that found an idle worker.
    fifo: Fifo,
    ordered: Option<Box<Ordered>>,
    order: Order,
    lanes: Lanes,
    scheduled: BTreeMap<u64, (Stamp, Job)>,
    alarms: BTreeSet<(Stamp, Alarm)>,
    /// The ticket of the next job to go anywhere but `fifo`.
    arrivals: u64,
}

impl Backlog {
    pub fn new(discipline: Discipline) -> Self {
        let (order, ordered): (_, Option<Box<dyn WorkQueue>>) = match discipline {
            Discipline::BuiltIn(Order::Fifo) => (Order::Fifo, None),
            Discipline::BuiltIn(Order::Priority) => (Order::Priority, Some(Box::<ByPriority>::default())),
            Discipline::Custom(queue) => (Order::Fifo, Some(queue)),
        };
        Self {
            runnable: 0,
            fifo: Fifo::default(),
            ordered: ordered.map(|queue| Box::new(Ordered::new(queue))),
            order,
            lanes: Lanes::default(),
            scheduled: BTreeMap::new(),
            alarms: BTreeSet::new(),
            arrivals: 0,
        }
    }

    #[inline]
    pub fn runnable(&self) -> usize {
        self.runnable
    }

    /// The jobs that wait for their key.
    #[inline]
    pub fn held(&self) -> usize {
        self.lanes.len()
    }

    pub fn scheduled(&self) -> usize {
        self.scheduled.len()
    }

    pub fn is_busy(&self, key: KeyId) -> bool {
        self.lanes.is_busy(key)
    }

    /// Makes the key busy for a job that starts without passing through here, and says whether it was free.
    pub fn occupy(&mut self, key: KeyId) -> bool {
        self.lanes.occupy(key)
    }

    pub fn fifo(&mut self) -> &mut Fifo {
        &mut self.fifo
    }

    /// Whether a job without a label goes to the back of `fifo`, so that [`push_plain`](Self::push_plain) will do.
    #[inline]
    pub fn is_fifo(&self) -> bool {
        self.ordered.is_none()
    }

    #[inline]
    pub fn push_plain(&mut self) -> Vacancy<'_> {
        self.runnable += 1;
        self.fifo.push()
    }

    pub fn push(&mut self, job: Job, prospect: Prospect) {
        let arrival = self.next_arrival();
        match job.key() {
            Some(key) if !self.lanes.occupy(key) => {
                let age = if self.ordered.is_some() { arrival } else { self.fifo.next_ticket() };
                self.note_place(&job, Place::Held(arrival));
                self.lanes.hold(key, arrival, Rank { priority: self.priority_of(&job), age }, job);
            }
            _ => self.make_runnable(arrival, job, prospect),
        }
    }

    fn next_arrival(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    fn priority_of(&self, job: &Job) -> i32 {
        if self.order == Order::Priority { job.priority() } else { 0 }
    }

    fn make_runnable(&mut self, arrival: u64, job: Job, prospect: Prospect) {
        self.runnable += 1;
        let in_order = self.ordered.is_some() && prospect == Prospect::Waits;
        self.note_place(&job, if in_order { Place::Ordered(arrival) } else { Place::Fifo(self.fifo.next_ticket()) });
        match &mut self.ordered {
            Some(ordered) if in_order => ordered.push(arrival, job),
            _ => self.fifo.push().fill(job),
        }
    }

    fn note_place(&mut self, job: &Job, place: Place) {
        job.set_place(place);
        self.set_alarm(job.expires(), Alarm::Job(place));
    }

    /// Moves the next runnable job into `into`, which must be empty. Its key stays busy.
    #[inline]
    pub fn pop(&mut self, into: &mut Option<Job>) -> bool {
        if self.runnable == 0 {
            return false;
        }
        self.runnable -= 1;
        let place = self.fifo.pop(into).or_else(|| self.pop_ordered(into));
        if let (Some(place), Some(job)) = (place, into) {
            self.clear_alarm(job.expires(), Alarm::Job(place));
        }
        true
    }

    /// As `pop`, if the next job is a bare closure without a label.
    #[inline(always)]
    pub fn pop_plain(&mut self, into: &mut Option<Job>) -> bool {
        let popped = self.fifo.pop_if(into, Job::is_plain);
        self.runnable -= usize::from(popped);
        popped
    }

    #[inline(never)]
    fn pop_ordered(&mut self, into: &mut Option<Job>) -> Option<Place> {
        let (arrival, job) = self.ordered.as_mut()?.pop()?;
        *into = Some(job);
        Some(Place::Ordered(arrival))
    }

    /// Where this very task waits, if it does.
    pub fn find(&self, task: &Header) -> Option<Place> {
        let place = task.place();
        let job = match place {
            Place::Loose | Place::Handed => None,
            Place::Fifo(ticket) => self.fifo.get(ticket),
            Place::Ordered(arrival) => self.ordered.as_ref()?.get(arrival),
            Place::Held(arrival) => self.lanes.get(arrival),
            Place::Scheduled(arrival) => self.scheduled.get(&arrival).map(|(_, job)| job),
        };
        std::ptr::eq(job?.header()?, task).then_some(place)
    }

    /// Removes a job in order to run it. If it was runnable, its key stays busy.
    pub fn take(&mut self, place: Place) -> Option<Job> {
        let job = match place {
            Place::Loose | Place::Handed => None,
            Place::Fifo(ticket) => self.fifo.remove(ticket).inspect(|_| self.runnable -= 1),
            Place::Ordered(arrival) => self.ordered.as_mut()?.remove(arrival).inspect(|_| self.runnable -= 1),
            Place::Held(arrival) => self.lanes.remove(arrival),
            Place::Scheduled(arrival) => {
                let (due, job) = self.scheduled.remove(&arrival)?;
                self.clear_alarm(due, Alarm::Job(place));
                Some(job)
            }
        }?;
        self.clear_alarm(job.expires(), Alarm::Job(place));
        Some(job)
    }

    /// Removes a job that will not run. If it had its key, the key passes on.
    pub fn withdraw(&mut self, place: Place) -> Option<Job> {
        let job = self.take(place)?;
        if let (Place::Fifo(_) | Place::Ordered(_), Some(key)) = (place, job.key()) {
            self.release(key);
        }
        Some(job)
    }

    /// The job that had `key` has ended: the next one that waits for it becomes runnable.
    pub fn release(&mut self, key: KeyId) {
        if let Some(arrival) = self.lanes.pass_on(key) {
            if let Some(job) = self.take(Place::Held(arrival)) {
                self.make_runnable(arrival, job, Prospect::Waits);
            }
        }
    }

    /// The job for `DiscardOldest` to evict. The first `spoken_for` runnable jobs have workers on their way.
    pub fn victim(&mut self, spoken_for: usize) -> Option<Place> {
        let some_wait = self.runnable > spoken_for;
        let by_priority = self.order == Order::Priority;
        let ordered = self.ordered.as_mut().filter(|_| some_wait).and_then(|ordered| {
            let (age, job) = ordered.victim()?;
            Some((Rank { priority: if by_priority { job.priority() } else { 0 }, age }, Place::Ordered(age)))
        });
        let runnable =
            ordered.or_else(|| self.fifo.nth(spoken_for).map(|(age, _)| (Rank { priority: 0, age }, Place::Fifo(age))));
        let held = self.lanes.victim().map(|(rank, arrival)| (rank, Place::Held(arrival)));
        // On a tie the held job came first: its age is the ticket that the other was yet to get.
        held.into_iter().chain(runnable).min_by_key(|(rank, _)| *rank).map(|(_, place)| place)
    }

    /// Removes the runnable jobs, in the order in which they would have started, and then the held ones.
    pub fn drain_queued(&mut self) -> Vec<Job> {
        let held: Vec<_> = std::iter::from_fn(|| self.take(Place::Held(self.lanes.oldest()?.0))).collect();
        let mut jobs = Vec::with_capacity(self.runnable + held.len());
        let mut next = None;
        while self.pop(&mut next) {
            next.iter().filter_map(Job::key).for_each(|key| self.release(key));
            jobs.extend(next.take());
        }
        jobs.extend(held);
        jobs
    }

    pub fn drain_scheduled(&mut self) -> Vec<Job> {
        std::iter::from_fn(|| self.take(Place::Scheduled(*self.scheduled.first_key_value()?.0))).collect()
    }

    pub fn schedule(&mut self, due: Stamp, job: Job) {
        let arrival = self.next_arrival();
        job.set_place(Place::Scheduled(arrival));
        self.set_alarm(due, Alarm::Job(Place::Scheduled(arrival)));
        self.scheduled.insert(arrival, (due, job));
    }

    pub fn set_alarm(&mut self, at: Stamp, alarm: Alarm) {
        if at != Stamp::NEVER {
            self.alarms.insert((at, alarm));
        }
    }

    #[inline]
    pub fn clear_alarm(&mut self, at: Stamp, alarm: Alarm) {
        if at != Stamp::NEVER {
            self.alarms.remove(&(at, alarm));
        }
    }

    pub fn first_alarm(&self) -> Option<(Stamp, Alarm)> {
        self.alarms.first().copied()
    }

    /// When the oldest job that is runnable or held was accepted.
    pub fn oldest(&self) -> Option<Stamp> {
        let firsts =
            [self.fifo.nth(0), self.ordered.as_ref().and_then(|ordered| ordered.oldest()), self.lanes.oldest()];
        firsts.into_iter().flatten().map(|(_, job)| job.queued_at).min()
    }

    /// Whether a custom queue has panicked since [`take_panics`](Self::take_panics).
    #[inline]
    pub fn has_panics(&self) -> bool {
        self.ordered.as_ref().is_some_and(|ordered| !ordered.panics.is_empty())
    }

    pub fn take_panics(&mut self) -> Vec<Panic> {
        self.ordered.as_mut().map(|ordered| std::mem::take(&mut ordered.panics)).unwrap_or_default()
    }
}
