//! Everything under the dispatch lock.
//!
//! [`Dispatch`] is made of parts that each own their state: the backlog, the [`roster`] of workers, the [`idle`] ones,
//! the [`blocked`] submitters, the [`watch`]ers and the [`helpers`]. Its own methods join them up, in a file for each
//! kind of visitor: [`room`], [`admit`] and [`saturation`] for submitters, [`workers`] for workers, [`timers`] and
//! [`held`] for the timer thread and its helpers, [`cancel`] and [`ending`] for whoever ends a task, and [`closing`]
//! for whoever ends the pool. Behind a long queue, submitters leave their jobs in the [`inbox`] and make no visit.
//!
//! They all decide and never act. They make no system call and run no user code (a custom `WorkQueue` apart); what is
//! to be done they return, or leave as [`chores`] for the visitor to perform after unlocking. All that they may wait
//! for is the inbox's lock.

mod admit;
mod blocked;
mod cancel;
mod chores;
mod closing;
mod ending;
mod held;
mod helpers;
mod idle;
mod inbox;
mod invariants;
mod room;
mod roster;
mod saturation;
mod submission;
mod timers;
mod watch;
mod workers;

use std::sync::Arc;

pub(super) use admit::HandOver;
use blocked::BlockedLine;
pub(super) use cancel::Timeout;
use cancel::Timeouts;
pub(super) use chores::{Chores, Tidying};
pub(super) use closing::DelayedTasks;
pub(super) use ending::{Ended, Joined};
use held::Pressure;
use helpers::Helpers;
pub(super) use helpers::{Errand, HelperLocal, HelperStep};
use idle::IdleWorkers;
pub(super) use idle::WorkSignal;
use inbox::Collector;
pub(super) use inbox::Inbox;
pub(super) use roster::Reservation;
use roster::Roster;
pub(super) use submission::{Caller, Step, Submission};
pub(crate) use timers::Scheduling;
use timers::Timer;
pub(super) use timers::TimerStep;
use watch::Watchers;
pub(super) use watch::{Event, Watch};
pub(super) use workers::{Next, WorkerLoop};

use super::RunState;
use super::admission::Counts;
use super::run_state::PublishedState;
use super::status::{Glimpse, WorkerStatus};
use super::threads::WorkerThreads;
use crate::queue::{Backlog, OrderChoice};
use crate::settings::Settings;
use crate::stats::{Accuracy, Stats};
use crate::sync::{Stamp, ThreadId};

#[repr(C)] // What every task writes comes first, to share the lock's pair of cache lines.
pub(super) struct Dispatch {
    /// Tasks that workers have.
    running: usize,
    accepted: u64,
    completed: u64,
    backlog: Backlog,
    idle: IdleWorkers,
    pub chores: Chores,
    roster: Roster,
    settings: Settings,
    blocked: BlockedLine,
    collector: Collector,
    watchers: Watchers,
    /// The counters that few tasks touch. `stats` fills in the rest.
    tally: Stats,
    /// Threads that are running or ending a task without a slot, once for each such task.
    guests: Vec<ThreadId>,
    /// Threads that have shut the pool down, and have yet to drop the jobs that it gave up.
    closers: Vec<ThreadId>,
    /// The thread that is in `on_terminated`.
    tidier: Option<ThreadId>,
    timer: Timer,
    timeouts: Timeouts,
    helpers: Helpers,
    /// No worker was found able to make room, so deeply nested submitters do not wait until the queue has shrunk.
    waiting_is_futile: bool,
    max_scheduled: usize,
    timed_since: Option<Stamp>,
}

impl Dispatch {
    pub fn new(
        settings: Settings,
        order: OrderChoice,
        max_scheduled: usize,
        published: &PublishedState,
        work_signal: &WorkSignal,
        worker_threads: &WorkerThreads,
        inbox: &Arc<Inbox>,
    ) -> Self {
        Self {
            running: 0,
            accepted: 0,
            completed: 0,
            backlog: Backlog::new(order, &settings),
            idle: IdleWorkers::new(work_signal.clone()),
            chores: Chores::default(),
            roster: Roster::new(published.clone(), worker_threads.clone()),
            timed_since: settings.timing.then(Stamp::now),
            settings,
            blocked: BlockedLine::default(),
            collector: Collector::new(Arc::clone(inbox)),
            watchers: Watchers::default(),
            tally: Stats::default(),
            guests: Vec::new(),
            closers: Vec::new(),
            tidier: None,
            timer: Timer::default(),
            timeouts: Timeouts::default(),
            helpers: Helpers::default(),
            waiting_is_futile: false,
            max_scheduled,
        }
    }

    /// Ends every visit. Whatever the visit changed, this wakes whoever must now be awake, so no other method has to.
    #[inline(always)]
    pub fn end_visit(&mut self) {
        self.tell_waiters();
        if self.roster.state() != RunState::Running {
            self.wind_down();
        }
        if self.backlog.runnable() > 0 {
            self.idle.ensure_worker_awake(self.backlog.runnable(), &mut self.chores);
        }
        if cfg!(any(debug_assertions, threadworks_loom)) {
            self.check_invariants();
        }
    }

    /// The part of [`end_visit`](Self::end_visit) that may leave user code to be run. A visitor that is about to take
    /// a task or to park does it early, since it must get that code behind it first.
    #[inline(always)]
    fn tell_waiters(&mut self) {
        if self.backlog.holds_back() {
            self.see_to_held_jobs();
        }
        if self.blocked.anyone_waits() {
            self.promise_room();
        }
        if self.backlog.runnable() == 0 && self.watchers.is_watched(Event::Idle) {
            self.announce_if_idle();
        }
        if let Some(panics) = self.backlog.panics() {
            self.chores.report(panics);
        }
    }

    #[inline]
    fn counts(&self) -> Counts {
        Counts {
            state: self.roster.state(),
            workers: self.roster.workers(),
            tasks: self.running + self.roster.first_tasks() + self.backlog.runnable(),
            held: self.backlog.held(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn apply(&mut self, settings: Settings) {
        self.timed_since = settings.timing.then(|| self.timed_since.unwrap_or_else(Stamp::now));
        let former = std::mem::replace(&mut self.settings, settings);
        self.backlog.set_limits(&self.settings);
        if former.holds_tasks_back() {
            self.start_owed_workers(Pressure::Ordinary);
        }
        let group_limits = |settings: &Settings| (settings.group_threads, settings.group_queue_capacity);
        if group_limits(&former) != group_limits(&self.settings) {
            self.blocked.reconsider_all();
        }
        self.dismiss_idle_workers();
        let retiring = |settings: &Settings| (settings.core_threads, settings.keep_alive, settings.core_timeout);
        if retiring(&former) != retiring(&self.settings) {
            self.idle.nudge_sleepers(&mut self.chores);
        }
        if former.rejection != self.settings.rejection {
            self.blocked.nudge_all(&mut self.chores);
        }
    }

    pub fn stats(&self) -> Stats {
        let counts = self.counts();
        // A runnable job is without any worker only while no thread can be started for it. Unless a limit has held it
        // back, it is a due job, which has not yet been given room in the queue.
        let stranded = if counts.workers == 0 && !self.settings.holds_tasks_back() { counts.tasks } else { 0 };
        Stats {
            workers: counts.workers,
            largest: self.roster.largest(),
            active: counts.active(),
            queued: counts.queued() - stranded,
            blocked: self.blocked.len(),
            scheduled: self.backlog.scheduled() + stranded,
            accepted: self.accepted,
            completed: self.completed,
            ..self.tally
        }
    }

    pub fn worker_statuses(&self) -> Vec<Arc<WorkerStatus>> {
        self.roster.statuses().cloned().collect()
    }

    pub fn glimpse_workers(&self) -> Vec<Glimpse> {
        self.roster.statuses().filter_map(WorkerStatus::glimpse).collect()
    }

    pub fn timed_since(&self) -> Option<Stamp> {
        self.timed_since
    }

    /// With timing on, since when the oldest queued task is known to have waited.
    pub fn oldest_queued(&self) -> Option<(Stamp, Accuracy)> {
        let timed_since = self.timed_since.filter(|_| self.counts().queued() > 0)?;
        Some(Accuracy::known_start(self.backlog.oldest()?, timed_since))
    }
}
