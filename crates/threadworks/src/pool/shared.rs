//! What a pool's handles and threads share, and the one way into its lock.
//!
//! A visit may have to start a worker, and a worker visits. So the builder gives the pool the function that starts one.

use std::io;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::RunState;
use super::config::{Config, Limits};
use super::dispatch::{Chore, Dispatch, Reservation};
use super::front::Front;
use super::history::History;
use super::hooks::Hooks;
use super::run_state::PublishedState;
use super::threads::Threads;
use super::timings::TimingStore;
use crate::queue::OrderChoice;
use crate::settings::Settings;
use crate::sync::{AtomicBool, Mutex, Parker, Stamp};
use crate::task::{Header, KeyTable, Panic, Refusal, RejectReason, Task};

/// Is offered a task that a saturated pool has no room for, and may take it.
pub(super) type RejectionHandler = dyn Fn(&Arc<Shared>, &mut Option<Task>) + Send + Sync;
/// Starts the worker that a visit has reserved for queued jobs.
type Launch = fn(&Arc<Shared>, Reservation);

pub(crate) struct Shared {
    dispatch: CachePadded<Mutex<Dispatch>>,
    pub(super) front: Arc<Front>,
    pub(super) config: Config,
    pub(super) rejection_handler: Option<Box<RejectionHandler>>,
    pub(super) published: PublishedState,
    pub(super) timings: TimingStore,
    pub(super) threads: Threads,
    pub(super) timer: TimerThread,
    pub(super) history: History,
    pub keys: KeyTable,
    /// For the threads that a visit's chores start.
    this: Weak<Self>,
    launch: Launch,
}

#[derive(Default)]
pub(super) struct TimerThread {
    /// Release and Acquire: whoever sees it set may count on the thread being counted.
    pub started: AtomicBool,
    pub starting: Mutex<()>,
}

impl Shared {
    pub(super) fn new(
        config: Config,
        settings: Settings,
        order: OrderChoice,
        rejection_handler: Option<Box<RejectionHandler>>,
        launch: Launch,
    ) -> Arc<Self> {
        let (front, published, threads) = (Arc::new(Front::new(&order)), PublishedState::default(), Threads::new());
        let timings = TimingStore::new(settings.timing, config.hooks.watch_tasks());
        let dispatch = Dispatch::new(settings, order, &config, &front, &published, &threads.workers);
        Arc::new_cyclic(|this| Self {
            dispatch: Mutex::new(dispatch).into(),
            front,
            config,
            rejection_handler,
            published,
            timings,
            threads,
            timer: TimerThread::default(),
            history: History::default(),
            keys: KeyTable::default(),
            this: this.clone(),
            launch,
        })
    }

    pub(super) fn hooks(&self) -> &Hooks {
        &self.config.hooks
    }

    pub(super) fn limits(&self) -> Limits {
        Limits { ceilings: self.config.ceilings, has_handler: self.rejection_handler.is_some() }
    }

    pub fn state(&self) -> RunState {
        self.published.load().0
    }

    /// Takes a panic that no handle will see.
    pub fn report(&self, panic: Panic) {
        self.hooks().report(panic);
    }

    pub(super) fn report_all(&self, panics: Vec<Panic>) {
        panics.into_iter().for_each(|panic| self.report(panic));
    }

    /// Visits the dispatch under the pool's lock, and then does the chores that the visit left.
    pub(super) fn visit<R>(&self, visit: impl FnOnce(&mut Dispatch) -> R) -> R {
        let mut dispatch = self.dispatch.lock();
        let result = visit(&mut dispatch);
        let chores = dispatch.end_visit();
        drop(dispatch);
        self.front.wake_worker();
        chores.into_iter().for_each(|chore| self.do_chore(chore));
        result
    }

    pub(super) fn do_chore(&self, chore: Chore) {
        match chore {
            Chore::Unpark(thread) => return thread.unpark(),
            Chore::Deliver(notices) => notices.deliver(),
            Chore::Launch(reservation) => {
                (self.launch)(&self.this.upgrade().expect("a pool that is in use lives"), reservation);
            }
            Chore::Wake(waker) => self.hooks().guarded(|| waker.wake()),
            // A future does this at each poll, and an executor that is unparked polls again.
            Chore::DropWaker(waker) => return self.hooks().guarded(|| drop(waker)),
            Chore::Refuse(mut job, turn, reason) => {
                job.dispose(|panic| self.report(panic));
                self.hooks().guarded(|| turn.refuse(reason));
            }
            Chore::Report(panic) => self.report(panic),
            Chore::Tidy => {
                self.hooks().terminated();
                self.threads.release_starter();
                self.visit(Dispatch::terminate);
            }
        }
        // The chore may have parked, and used up an unpark that the visitor is about to wait for.
        Parker::current().unpark();
    }

    /// Whether a wait for this pool, made from the calling thread, would be a wait for that thread.
    pub(super) fn is_inside(&self) -> bool {
        self.visit(|dispatch| dispatch.is_inside())
    }

    /// The time, for the caller of a `run`. The clock is not read until some caller has given up.
    #[inline]
    pub fn caller_stamp(&self) -> Stamp {
        if self.timings.callers_timed_since() == Stamp::NEVER { Stamp::UNTIMED } else { Stamp::about_now() }
    }

    /// The caller of this task, which was given this [stamp](Self::caller_stamp), is about to leave without an answer.
    pub fn note_give_up(&self, task: &Header, submitted: Stamp) {
        // A caller that was not timed came before the first that was.
        let since = if submitted == Stamp::UNTIMED { self.timings.callers_timed_since() } else { submitted };
        if self.visit(|dispatch| dispatch.note_give_up(task, since)) {
            self.timings.time_callers();
        }
    }

    /// A refusal that the dispatch has counted.
    pub(super) fn refusal(&self, reason: RejectReason, cause: Option<io::Error>) -> Refusal {
        Refusal { reason, pool: Some(Arc::clone(&self.config.name)), cause }
    }

    /// A refusal that the dispatch had no part in.
    pub fn refuse(&self, reason: RejectReason) -> Refusal {
        self.visit(Dispatch::count_rejected);
        self.refusal(reason, None)
    }
}
