//! Everything under the pool's lock: whatever the [front](super::front) cannot decide by itself.
//!
//! [`Dispatch`] is made of parts that each own their state: the backlog, the [`roster`] of workers, the [`blocked`]
//! submitters, the [`weights`], the [`watch`]ers and the [`helpers`]. Its own methods join them up, in a file for each
//! kind of visitor: [`room`], [`admit`], [`overload`] and [`saturation`] for submitters, [`workers`] for workers,
//! [`timers`] and [`held`] for the timer thread and its helpers, [`cancel`] and [`ending`] for whoever ends a task, and
//! [`closing`] for whoever ends the pool. [`queueing`] moves jobs between the front and the backlog, and [`orders`]
//! tells the front what it may do.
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
mod orders;
mod overload;
mod queueing;
mod room;
mod roster;
mod saturation;
mod submission;
mod timers;
mod watch;
mod weights;
mod workers;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use admit::HandOver;
use blocked::BlockedLine;
pub(super) use blocked::{Turn, Verdict};
pub(super) use chores::Chore;
use chores::Chores;
pub(super) use closing::Closing;
pub(super) use ending::Ended;
use ending::Guest;
use held::Pressure;
use helpers::Helpers;
pub(super) use helpers::{Errand, HelperLocal, HelperStep};
pub(super) use roster::Reservation;
use roster::Roster;
pub(super) use submission::{Caller, Step, Submission};
pub(crate) use timers::Scheduling;
use timers::Timer;
pub(super) use timers::TimerStep;
use watch::Watchers;
pub(super) use watch::{Event, Watch};
use weights::Weights;
pub(super) use workers::Metering;

use super::RunState;
use super::admission::Counts;
use super::config::Config;
use super::front::{Front, Gatekeeper};
use super::run_state::PublishedState;
use super::shedding::Shedder;
use super::threads::WorkerThreads;
use crate::queue::{Backlog, OrderChoice, WaitingGroup};
use crate::settings::Settings;
use crate::stats::{Accuracy, Stats};
use crate::sync::{Stamp, ThreadId};
use crate::task::KeyId;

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

    /// Ends every visit. Whatever the visit changed, this sees to whoever it concerns, so no other method has to.
    pub fn end_visit(&mut self) -> Vec<Chore> {
        self.serve_waiters();
        if self.roster.state() != RunState::Running {
            self.wind_down();
        }
        self.keep_user_code_off_timer();
        self.instruct_front();
        if cfg!(any(debug_assertions, threadworks_loom)) {
            self.check_invariants();
        }
        self.gate.forget_load();
        self.chores.take()
    }

    /// The part of [`end_visit`](Self::end_visit) that gives room away, and that may leave user code to be run. A
    /// visitor that is about to take room or a task does it early.
    fn serve_waiters(&mut self) {
        self.review_shedding();
        self.ask_for_reports();
        if self.settings.holds_tasks_back() {
            self.see_to_held_jobs();
        }
        if self.blocked.anyone_waits() {
            self.let_blocked_tasks_in();
        }
        self.announce_if_room();
        self.announce_if_idle();
        for panic in self.backlog.take_panics() {
            self.chores.add_user_code(Chore::Report(panic));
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

    pub fn apply(&mut self, settings: Settings) {
        self.gate.close();
        self.timed_since = settings.timing.then(|| self.timed_since.unwrap_or_else(Stamp::now));
        let former = std::mem::replace(&mut self.settings, settings);
        self.backlog.set_limits(&self.settings);
        if !self.may_shed() {
            self.shedder = Shedder::default();
        }
        if former.holds_tasks_back() {
            self.start_owed_workers(Pressure::Ordinary);
            // With no worker and no limit, blocked tasks would each start one, and could do so out of turn.
            if self.blocked.anyone_waits() && self.roster.workers() == 0 {
                self.start_worker();
            }
        }
        let limits =
            |s: &Settings| (s.group_threads, s.group_queue_capacity, s.weight_capacity, s.group_weight_capacity);
        if limits(&former) != limits(&self.settings) {
            self.blocked.by_needs.reconsider_all();
        }
        self.dismiss_idle_workers();
        self.roster.forget_failure();
        self.blocked.needs_review |= former.rejection != self.settings.rejection;
    }

    /// How many tasks have run to their end.
    fn tasks_run(&self) -> u64 {
        self.tally.completed + self.front.gate.completed() + self.tally.panicked
    }

    pub fn stats(&mut self) -> Stats {
        self.review_shedding();
        let (completed, counts) = (self.tally.completed + self.front.gate.completed(), self.counts());
        // Jobs are without any worker only while no thread can be started for them. Unless a limit has held them back,
        // they are due jobs, which have not yet been given room in the queue.
        let stranded = if counts.workers == 0 && !self.settings.holds_tasks_back() { counts.queued() } else { 0 };
        Stats {
            workers: counts.workers,
            largest: self.roster.largest(),
            active: counts.active(),
            queued: counts.queued() - stranded,
            blocked: self.blocked.len(),
            scheduled: self.backlog.scheduled.len() + stranded,
            patience: self.shedder.patience(),
            weight: self.weights.total(),
            accepted: self.tally.accepted + self.gate.admitted(),
            completed,
            ..self.tally
        }
    }

    pub fn groups_after(&self, last: Option<KeyId>, most: usize) -> Vec<WaitingGroup> {
        self.backlog.groups.after(last).take(most).collect()
    }

    pub fn timed_since(&self) -> Option<Stamp> {
        self.timed_since
    }

    /// With timing on, since when the oldest task that is queued or blocked is known to have waited.
    pub fn oldest_waiting(&mut self) -> Option<(Stamp, Accuracy)> {
        let (timed_since, mut oldest) = (self.timed_since?, [self.blocked.oldest(), None, None]);
        if self.counts().queued() > 0 {
            oldest[1] = self.front.keys.oldest();
            self.move_jobs_to_backlog(1);
            oldest[2] = self.backlog.oldest();
        }
        Some(Accuracy::known_start(oldest.into_iter().flatten().min()?, timed_since))
    }
}
