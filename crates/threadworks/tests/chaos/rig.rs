//! A pool and its callbacks, which count their calls, and misbehave when the plan says so.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use fastrand::Rng;
use threadworks::{Offer, Order, Panic, PoolHandle, Task, ThreadPool, Ticket, WorkQueue, Worker, WorkerLocal};

use crate::plan::{Factory, Plan, Queue, StartHook, TaskHooks, Twist};
use crate::{audit, ledger};

const PLANTED: &str = "a planted panic";
/// Part of the message with which a scope reports tasks that were dropped or stopped early.
pub const SCOPE_LOST_TASKS: &str = "of a scope's tasks";

/// Relaxed, so that the test adds no ordering that could hide a race in the pool.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn bump(&self) -> u64 {
        self.0.fetch_add(1, Relaxed)
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Rig {
    pub panics_thrown: Counter,
    /// By `on_panic`, by a handle, or by the caller that they unwound into.
    pub panics_seen: Counter,
    pub before_task: Counter,
    pub after_task: Counter,
    pub threads_started: Counter,
    pub threads_stopped: Counter,
    pub threads_born: Counter,
    pub threads_buried: Counter,
    pub terminations: Counter,
    pub states_built: Counter,
    pub states_dropped: Counter,
    /// Tasks that the rejection handler put aside for the meddler.
    pub shelf: Mutex<Vec<Task>>,
    /// Emptied after termination, since the pool's hooks hold the rig.
    pub pool: Mutex<Option<PoolHandle>>,
    seed: u64,
    rolls: Counter,
    fault_rate: AtomicU64,
    is_slow: AtomicBool,
    /// Workers' threads, from their first hook until their thread-local destructors have run.
    worker_threads: AtomicUsize,
}

/// Counts a thread as gone when its thread-local destructors run.
struct Headstone(Arc<Rig>);

impl Drop for Headstone {
    fn drop(&mut self) {
        thread::yield_now();
        self.0.threads_buried.bump();
    }
}

/// Counts a worker's thread as alive until its thread-local destructors, which may be slow, have run.
struct WorkerThread(Arc<Rig>);

impl Drop for WorkerThread {
    fn drop(&mut self) {
        self.0.dawdle(2, 5_000);
        self.0.worker_threads.fetch_sub(1, Relaxed);
    }
}

/// What a worker keeps from task to task.
pub struct WorkersState(Arc<Rig>, thread::ThreadId);

impl WorkersState {
    pub fn use_here(&self) {
        assert_eq!(self.1, thread::current().id(), "a worker's state has changed threads");
    }
}

impl Drop for WorkersState {
    fn drop(&mut self) {
        self.use_here();
        self.0.reenter();
        self.0.states_dropped.bump();
    }
}

thread_local! {
    static WORKER_THREAD: RefCell<Option<WorkerThread>> = const { RefCell::new(None) };
    static HEADSTONE: RefCell<Option<Headstone>> = const { RefCell::new(None) };
    static STARTING_LOOSE: Cell<bool> = const { Cell::new(false) };
}

/// Whether the task that is starting was started by the pool, not by `Task::run`. Ask once for each task.
pub fn started_by_pool() -> bool {
    !STARTING_LOOSE.replace(false)
}

impl Rig {
    pub fn build(plan: &Plan, seed: u64) -> (ThreadPool, Arc<Self>) {
        let rig = Arc::new(Self { seed, ..Self::default() });
        let hook = |counter: fn(&Self) -> &Counter| {
            let rig = Arc::clone(&rig);
            move || {
                counter(&rig).bump();
                rig.misbehave();
            }
        };
        let (before, after) = (hook(|rig| &rig.before_task), hook(|rig| &rig.after_task));
        let (stopped, start_hook) = (hook(|rig| &rig.threads_stopped), plan.start_hook);
        let [for_start, for_stop, for_panic, for_offer, for_factory] = [(); 5].map(|()| Arc::clone(&rig));
        let builder = ThreadPool::builder()
            .name("chaos")
            .run_delayed_after_shutdown(plan.has(Twist::LateTimers))
            .on_thread_stop(move || {
                if start_hook == StartHook::Absent {
                    for_stop.note_worker();
                }
                for_stop.dawdle(4, 5_000);
                stopped();
            })
            .on_terminated(hook(|rig| &rig.terminations))
            .on_panic(move |panic| {
                for_panic.saw(panic);
                if for_panic.is_faulty() {
                    for_panic.reenter();
                    resume_unwind(Box::new("a panic in on_panic, which goes nowhere"));
                }
            })
            .on_rejected(move |_, offer| for_offer.consider(offer))
            .settings(plan.settings.clone());
        let builder = match start_hook {
            StartHook::Absent => builder,
            StartHook::Installed => builder.on_thread_start(move || {
                for_start.note_worker();
                for_start.dawdle(4, 2_000);
                for_start.misbehave();
            }),
        };
        let builder = match plan.task_hooks {
            TaskHooks::Absent => builder,
            TaskHooks::Installed => builder.before_task(move |_| before()).after_task(move |_, _| after()),
        };
        let builder = match plan.queue {
            Queue::Fifo => builder.order(Order::Fifo),
            Queue::Priority => builder,
            Queue::Unreliable => builder.queue(Unreliable(BTreeSet::new(), Arc::clone(&rig))),
        };
        let builder = match plan.factory {
            Factory::Standard => builder,
            Factory::Flaky => builder.thread_factory(move |worker| for_factory.start_thread(worker)),
        };
        let pool = builder.build().unwrap();
        *rig.pool.lock().unwrap() = Some(pool.handle());
        (pool, rig)
    }

    pub fn worker_local(self: &Arc<Self>, pool: &PoolHandle) -> WorkerLocal<WorkersState, Infallible> {
        let rig = Arc::clone(self);
        pool.worker_local(move || {
            rig.states_built.bump();
            Ok(WorkersState(Arc::clone(&rig), thread::current().id()))
        })
    }

    /// Makes the callbacks as faulty and as slow as the plan says.
    pub fn follow(&self, plan: &Plan) {
        self.fault_rate.store(plan.fault_rate, Relaxed);
        self.is_slow.store(plan.has(Twist::SlowCallbacks), Relaxed);
    }

    /// If callbacks are slow, one call in `one_in` sleeps for up to `most_micros`.
    fn dawdle(&self, one_in: u64, most_micros: u64) {
        if self.is_slow.load(Relaxed) && self.roll(one_in) == 0 {
            thread::sleep(Duration::from_micros(self.roll(most_micros)));
        }
    }

    fn roll(&self, sides: u64) -> u64 {
        Rng::with_seed(self.seed.rotate_left(32) ^ self.rolls.bump()).u64(..sides)
    }

    fn is_faulty(&self) -> bool {
        let rate = self.fault_rate.load(Relaxed);
        rate > 0 && self.roll(1024) < rate
    }

    /// Takes the pool's lock, which hangs if the pool holds it around user code.
    pub fn reenter(&self) {
        let pool = self.pool.lock().unwrap().clone();
        pool.inspect(|pool| _ = pool.stats());
    }

    pub fn misbehave(&self) {
        self.dawdle(64, 500);
        if self.is_faulty() {
            self.reenter();
            self.throw();
        }
    }

    /// Panics without the process's panic hook, which is left for real failures.
    pub fn throw(&self) -> ! {
        self.panics_thrown.bump();
        resume_unwind(Box::new(PLANTED))
    }

    pub fn saw(&self, panic: &Panic) {
        assert_eq!(panic.message(), PLANTED);
        self.panics_seen.bump();
    }

    /// Runs code from which a planted panic, or a scope's own, may rightly unwind.
    pub fn attempt(&self, code: impl FnOnce()) {
        let Err(payload) = catch_unwind(AssertUnwindSafe(code)) else { return };
        if !payload.downcast_ref::<String>().is_some_and(|message| message.contains(SCOPE_LOST_TASKS)) {
            assert_eq!(payload.downcast_ref(), Some(&PLANTED));
            self.panics_seen.bump();
        }
    }

    pub fn run_loose(&self, task: Task) {
        STARTING_LOOSE.set(true);
        self.attempt(|| task.run());
        STARTING_LOOSE.set(false);
    }

    fn note_birth(self: &Arc<Self>) {
        self.threads_born.bump();
        HEADSTONE.set(Some(Headstone(Arc::clone(self))));
    }

    /// Called by the first hook that a worker runs.
    fn note_worker(self: &Arc<Self>) {
        self.note_birth();
        self.threads_started.bump();
        audit::worker_threads(self.worker_threads.fetch_add(1, Relaxed) + 1);
        WORKER_THREAD.set(Some(WorkerThread(Arc::clone(self))));
    }

    fn start_thread(self: &Arc<Self>, worker: Worker) -> io::Result<thread::JoinHandle<()>> {
        let rig = Arc::clone(self);
        self.reenter();
        self.dawdle(8, 1_000);
        match self.roll(12) {
            0 => Err(io::Error::other("no thread today")),
            1 => self.throw(),
            2 => thread::Builder::new().spawn(move || {
                rig.note_birth();
                drop(worker);
            }),
            _ => thread::Builder::new().spawn(move || worker.run()),
        }
    }

    fn consider(&self, offer: Offer<'_>) {
        let choice = self.roll(6);
        if choice == 0 {
            return self.misbehave();
        }
        let may_wait = ledger::note_diversion();
        let task = offer.take();
        self.misbehave();
        match choice {
            1 => drop(task),
            2 | 3 if may_wait => self.shelf.lock().unwrap().push(task),
            _ => self.run_loose(task),
        }
    }
}

struct Unreliable(BTreeSet<Ticket>, Arc<Rig>);

impl WorkQueue for Unreliable {
    fn push(&mut self, ticket: Ticket) {
        if !self.1.is_faulty() {
            self.0.insert(ticket);
        }
    }

    fn pop(&mut self) -> Option<Ticket> {
        if self.1.is_faulty() { self.1.throw() } else { self.0.pop_last() }
    }

    fn victim(&self) -> Option<Ticket> {
        if self.1.is_faulty() { self.1.throw() } else { self.0.last().copied() }
    }
}
