//! The front of the pool: all that an ordinary task touches, with no pool-wide lock.
//!
//! A task is *ordinary* unless it has a group, a weight, a deadline, or a priority for which the fast queue has no
//! lane. It passes the [`gate`], waits for its key if it has one, and then in the fast queue, from where an [`idle`]
//! worker takes it. Whenever that is not enough, the dispatch closes the gate or gives the workers [`Orders`] to come
//! to its lock.

mod burst;
mod gate;
mod idle;
mod timeouts;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use burst::Burst;
use crossbeam_utils::CachePadded;
pub(super) use gate::{Gate, Gatekeeper};
pub(super) use idle::{IdleWorkers, Idleness, Sleeper};
use timeouts::Timeouts;

use super::admission::Start;
use crate::queue::{FastQueue, KeyState, Keys, Order, OrderChoice};
use crate::sync::{AtomicU32, Stamp, fence};
use crate::task::{Job, KeyId};

/// What workers must come to the pool's lock for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Orders {
    /// The fast queue's first job may not be the next to start, so a worker must ask for its next task.
    pub ask_for_tasks: bool,
    /// There is a task to take, or a worker is to leave, so an idle worker must come and ask.
    pub come_if_idle: bool,
    /// Someone waits for a task to end, so a worker must report each ending.
    pub report_endings: bool,
}

pub(super) struct Front {
    pub gate: Arc<Gate>,
    pub queue: FastQueue,
    pub keys: Keys,
    pub idle: IdleWorkers,
    pub timeouts: Timeouts,
    pub burst: Burst,
    orders: CachePadded<AtomicU32>,
    /// How many times workers have been left with states that nobody can use again. It wraps.
    orphanings: AtomicU32,
    /// `None` under a custom order, which must see every job.
    order: Option<Order>,
}

impl Front {
    pub fn new(order: &OrderChoice) -> Self {
        Self {
            gate: Arc::default(),
            queue: FastQueue::new(),
            keys: Keys::new(order.ranking()),
            idle: IdleWorkers::new(),
            timeouts: Timeouts::default(),
            burst: Burst::default(),
            orders: CachePadded::default(),
            orphanings: AtomicU32::new(0),
            order: matches!(order, OrderChoice::BuiltIn(_)).then(|| order.ranking()),
        }
    }

    /// The priority of the fast queue's lane for this job. `None` if the job is not ordinary.
    #[inline(always)]
    pub fn lane_for(&self, job: &Job) -> Option<i32> {
        let priority = self.order?.rank(job).priority.0;
        (self.queue.has_lane(priority) && !job.needs().are_under_lock() && job.expires() == Stamp::NEVER)
            .then_some(priority)
    }

    /// Lets later jobs of this one's priority be ordinary.
    pub fn open_lane_for(&self, job: &Job) {
        if let Some(order) = self.order {
            self.queue.open_lane(order.rank(job).priority.0);
        }
    }

    /// Takes the job out of `slot` if it is ordinary and the gate admits it, and says whether it did. The caller must
    /// then [wake a worker](Self::wake_worker).
    #[inline(always)]
    pub fn try_accept(&self, slot: &mut Option<Job>) -> bool {
        let Some((lane, job)) = slot.as_mut().and_then(|job| Some((self.lane_for(job)?, job))) else { return false };
        let is_admitted = match job.needs().key {
            Some(key) => self.keys.admit(key, slot, |job, state| {
                self.try_admit(job, if state == KeyState::Free { Start::Free } else { Start::Held })
            }),
            None => self.try_admit(job, Start::Free),
        };
        if let Some(job) = slot.take_if(|_| is_admitted) {
            self.queue.push(job, lane);
        }
        is_admitted
    }

    #[inline(always)]
    fn try_admit(&self, job: &mut Job, start: Start) -> bool {
        let Some(ticket) = self.gate.try_enter(start) else { return false };
        job.serial = ticket;
        true
    }

    /// Calls `end` for the task that has `key`, and frees the key or queues the next job that waits for it. It does
    /// nothing if that job must go through the lock, to get a new serial in the backlog.
    pub fn try_release<R>(&self, key: KeyId, end: impl FnOnce() -> R) -> Option<R> {
        let may_go_on = |next: &Job| self.lane_for(next).is_some() && !self.orders().ask_for_tasks;
        self.keys.release(key, may_go_on, |next| {
            let result = end();
            if let Some(next) = next {
                let lane = self.lane_for(&next).expect("a lane stays open");
                self.queue.push(next, lane);
            }
            result
        })
    }

    /// Whether an idle worker has anything to get up for.
    pub fn has_work(&self) -> bool {
        self.queue.priorities().next().is_some() || self.orders().come_if_idle
    }

    /// Sees that an idle worker, if there is one, is on its way to any work that there is.
    #[inline]
    pub fn wake_worker(&self) {
        self.idle.wake_one(|| self.has_work());
    }

    /// Has every worker look for states to drop. One that is going to sleep meanwhile reads the count once it is listed.
    pub fn announce_orphaned_states(&self) {
        self.orphanings.fetch_add(1, SeqCst);
        self.idle.wake_all();
    }

    pub fn orphanings(&self) -> u32 {
        self.orphanings.load(SeqCst)
    }

    pub fn orders(&self) -> Orders {
        let bits = self.orders.load(SeqCst);
        Orders { ask_for_tasks: bits & 1 != 0, come_if_idle: bits & 2 != 0, report_endings: bits & 4 != 0 }
    }

    /// A worker acts and then reads the orders; the dispatch gives them and then reads what the workers have done. So
    /// one of the two sees the other. Only the holder of the pool's lock calls this.
    pub fn give_orders(&self, orders: Orders) {
        if orders != self.orders() {
            let Orders { ask_for_tasks, come_if_idle, report_endings } = orders;
            let bits = u32::from(ask_for_tasks) | u32::from(come_if_idle) << 1 | u32::from(report_endings) << 2;
            self.orders.store(bits, SeqCst);
            fence(SeqCst);
        }
    }
}
