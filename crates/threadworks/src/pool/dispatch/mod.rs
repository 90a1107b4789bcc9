//! Everything under the pool's lock: whatever the [front](super::front) cannot decide by itself.
//!
//! [`Dispatch`] is made of parts that each own their state: the backlog, the [`roster`] of workers, the [`blocked`]
//! submitters, the [`weights`], the [`watch`]ers, the [timer](timer_state) and its [`helpers`]. This file has the
//! basic queries. The methods that join the parts up are in these files, each of which calls only later ones:
//!
//! - [`visit`] ends every visit, and checks the [`invariants`]. [`reconfigure`] and [`observe`] serve handles.
//! - [`closing`] ends the pool, [`timers`] serves the timer thread, [`admit`] submitters and [`next_task`] workers.
//! - [`waiters`] gives room away, and [`saturation`] applies the rejection policy.
//! - [`cancel`] and [`ending`] end tasks, and [`schedule`] keeps tasks until they are due.
//! - [`orders`] tells the front what it may do. [`room`], [`overload`] and [`held`] apply the pool's limits.
//! - [`workers`] starts and retires workers, and [`queueing`] moves jobs between the front and the backlog.
//!
//! They run no user code (a custom `WorkQueue` apart), and start and wake no thread. What is to be done they return,
//! or leave as [`chores`] for the visitor to perform after unlocking.

mod admit;
mod blocked;
mod cancel;
mod chores;
mod closing;
mod ending;
mod held;
mod helpers;
mod invariants;
mod next_task;
mod observe;
mod orders;
mod overload;
mod queueing;
mod reconfigure;
mod room;
mod roster;
mod saturation;
mod schedule;
mod submission;
mod timer_state;
mod timers;
mod turn;
mod visit;
mod waiters;
mod watch;
mod weights;
mod workers;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use admit::HandOver;
use blocked::BlockedLine;
pub(super) use chores::Chore;
use chores::Chores;
pub(super) use ending::Ended;
use helpers::Helpers;
pub(super) use helpers::{Errand, HelperLocal, HelperStep};
pub(super) use next_task::Metering;
pub(super) use roster::Reservation;
use roster::Roster;
pub(crate) use schedule::Scheduling;
pub(super) use submission::{Caller, Step, Submission};
use timer_state::Timer;
pub(super) use timers::TimerStep;
pub(super) use turn::{Turn, Verdict};
use watch::Watchers;
pub(super) use watch::{Event, Watch};
use weights::Weights;

use super::admission::Counts;
use super::config::Config;
use super::front::{Front, Gatekeeper};
use super::run_state::PublishedState;
use super::shedding::Shedder;
use super::threads::WorkerThreads;
use crate::queue::{Backlog, OrderChoice};
use crate::settings::Settings;
use crate::stats::Stats;
use crate::sync::{Stamp, ThreadId, thread};
use crate::task::{CancelSignal, ThreadRole};

pub(super) struct Dispatch {
    pool_id: u64,
    front: Arc<Front>,
    gate: Gatekeeper,
    backlog: Backlog,
    /// For each lane of the fast queue, the highest serial that has been moved to the backlog.
    newest_moved: BTreeMap<i32, u64>,
    pub chores: Chores,
    pub roster: Roster,
    settings: Settings,
    pub blocked: BlockedLine,
    weights: Weights,
    shedder: Shedder,
    watchers: Watchers,
    /// What has been counted under the lock. `stats` adds what the gate has counted, and the gauges.
    tally: Stats,
    /// Threads that are running or ending a task without a slot, once for each such task.
    guests: Vec<Guest>,
    /// `None` while the pool is running.
    closing: Option<Closing>,
    /// Threads that are dropping the jobs that a shutdown gave up, or are in `on_terminated`.
    closers: Vec<ThreadId>,
    timer: Timer,
    helpers: Helpers,
    /// No worker was found able to make room, so deeply nested submitters do not wait until the queue has shrunk.
    waiting_is_futile: bool,
    has_thread_factory: bool,
    timed_since: Option<Stamp>,
}

/// A thread that is running or ending one task without a worker's slot.
struct Guest {
    thread: ThreadId,
    /// `None` if it only ends the task.
    signal: Option<Arc<CancelSignal>>,
}

/// The ways in which a pool is closed, from the gentlest. It only moves on to a harsher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Closing {
    /// As `Shutdown`, but until the pool is idle its own tasks may still submit.
    Drain,
    Shutdown,
    Stop,
}

impl Dispatch {
    pub fn new(
        settings: Settings,
        order: OrderChoice,
        config: &Config,
        front: &Arc<Front>,
        published: &PublishedState,
        worker_threads: &WorkerThreads,
    ) -> Self {
        Self {
            pool_id: config.id,
            front: Arc::clone(front),
            gate: Gatekeeper::new(Arc::clone(&front.gate)),
            backlog: Backlog::new(order, &settings),
            newest_moved: BTreeMap::new(),
            chores: Chores::default(),
            roster: Roster::new(published.clone(), worker_threads.clone()),
            timed_since: settings.timing.then(Stamp::now),
            settings,
            blocked: BlockedLine::default(),
            weights: Weights::default(),
            shedder: Shedder::default(),
            watchers: Watchers::default(),
            tally: Stats::default(),
            guests: Vec::new(),
            closing: None,
            closers: Vec::new(),
            timer: Timer::default(),
            helpers: Helpers::default(),
            waiting_is_futile: false,
            has_thread_factory: config.factory.is_some(),
        }
    }

    /// The tasks that are queued, or running on a worker.
    fn load(&self) -> usize {
        self.gate.load(self.roster.workers())
    }

    fn counts(&self) -> Counts {
        let (workers, load) = (self.roster.workers(), self.load());
        let held = self.held().min(load);
        Counts { workers, tasks: load - held + self.roster.first_tasks(), held }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How many tasks have run to their end.
    fn tasks_run(&self) -> u64 {
        self.tally.completed + self.front.gate.completed() + self.tally.panicked
    }

    /// The jobs that wait for their key, their group or the rate.
    fn held(&self) -> usize {
        self.backlog.held() + self.front.keys.held()
    }

    /// The workers that have a task.
    fn running(&self) -> usize {
        self.roster.statuses().filter(|worker| worker.task_id().is_some()).count()
    }

    fn is_idle(&self) -> bool {
        self.load() + self.roster.first_tasks() + self.guests.len() + self.backlog.to_drop() == 0
    }

    /// Whether due jobs are left without any worker, because the one that was to take them failed to start.
    fn has_stranded_jobs(&self) -> bool {
        self.roster.workers() == 0 && self.counts().tasks > 0
    }

    /// A job may not rely on workers that are still being started, and may yet fail. A held job needs no worker yet,
    /// and the timer thread will start one for it.
    fn may_queue(&self) -> bool {
        self.roster.started() > 0 || (self.roster.starting() == 0 && self.settings.holds_tasks_back())
    }

    fn is_shedding(&self) -> bool {
        self.shedder.patience().is_some()
    }

    /// Whether every task must enter, wait in the backlog and end under the lock.
    fn sees_every_task(&self) -> bool {
        self.backlog.has_rate() || self.is_shedding()
    }

    /// Whether tasks are left that may submit more. Once a draining pool is idle, it stays so and its threads leave.
    fn is_draining(&self) -> bool {
        self.closing == Some(Closing::Drain) && !self.is_idle()
    }

    /// Whether the calling thread may give the pool a task.
    pub fn is_open_to_this_thread(&self) -> bool {
        self.closing.is_none() || (self.is_draining() && self.is_inside())
    }

    /// Whether the calling thread is the pool's, or is in the middle of something that the pool waits for.
    pub fn is_inside(&self) -> bool {
        let thread = thread::current().id();
        ThreadRole::belongs_to(self.pool_id)
            || self.guests.iter().any(|guest| guest.thread == thread)
            || self.closers.contains(&thread)
            || self.roster.is_this_thread_launching()
    }
}
