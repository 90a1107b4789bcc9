//! One record for each task of a round: what happened to its closure, and what its submitter was told.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use threadworks::{PoolHandle, RejectReason, RunState, TaskError, WorkerLocal};

use crate::audit;
use crate::plan::{Closing, MOST_SUBMITTERS, Plan, Twist};
use crate::rig::{self, Counter, Rig, WorkersState};

/// Records beyond the quota, for the moves that are under way and for children.
const SPARE_RECORDS: usize = 8_000;
pub const KEYS: usize = 3;
pub const GROUPS: usize = 3;
/// The name of the tasks that have a timeout, and that the meddler may ask to cancel.
pub const STOPPABLE: &str = "stoppable";

/// Something that can happen to a task once.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Ran,
    RanInPool,
    Threw,
    Dropped,
    Diverted,
    MayBeCancelled,
    MayExpire,
    MayTimeOut,
    /// It saw a request to cancel, and so may have stopped early.
    SawRequest,
    /// Its parent, which may time out, waits for it.
    MayBeInterrupted,
    /// Another task submitted it, perhaps on a thread that the meddler needs, or after the meddler has left.
    Child,
    Periodic,
    /// It was scheduled with no delay, on a pool that can start a worker for it.
    Due,
}

/// What the submitter knows of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Told {
    Refused,
    /// The call was given up before it said whether the task was accepted.
    Nothing,
    Accepted,
    Value,
    Panicked,
    Cancelled,
    Discarded,
    Expired,
    Shutdown,
    TimedOut,
    Interrupted,
}

#[derive(Debug, Default)]
pub struct Record {
    marks: AtomicU16,
    pub told: OnceLock<Told>,
}

impl Record {
    pub fn has(&self, mark: Mark) -> bool {
        self.marks.load(Relaxed) & 1 << mark as u16 != 0
    }
}

#[derive(Default)]
struct Lane {
    taken: AtomicBool,
    /// For each submitter, one more than the id of its last task to run.
    reached: [AtomicUsize; MOST_SUBMITTERS],
}

pub struct Ledger {
    pub plan: Plan,
    pub pool: PoolHandle,
    pub rig: Arc<Rig>,
    pub began: Instant,
    pub values_made: Counter,
    pub values_dropped: Counter,
    pub ticks_completed: Counter,
    pub ticks_panicked: Counter,
    /// Series whose `cancel` found a run under way.
    pub late_cancels: Counter,
    pub handed_back: Counter,
    records: Vec<Record>,
    issued: AtomicUsize,
    lanes: [Lane; KEYS],
    running_in_group: [AtomicUsize; GROUPS],
    state: WorkerLocal<WorkersState, Infallible>,
}

thread_local! {
    static SUBMITTING: RefCell<Option<(Arc<Ledger>, usize)>> = const { RefCell::new(None) };
    /// How many tasks this thread is in the middle of.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// The rejection handler is taking the task that this thread is submitting. Says whether it may be left for later.
pub fn note_diversion() -> bool {
    let (ledger, id) = SUBMITTING.take().expect("the handler runs on the submitting thread, once for a call");
    ledger.mark(id, Mark::Diverted);
    !ledger.record(id).has(Mark::Child)
}

impl Ledger {
    pub fn new(plan: Plan, pool: PoolHandle, rig: Arc<Rig>) -> Self {
        Self {
            records: std::iter::repeat_with(Record::default).take(plan.quota + SPARE_RECORDS).collect(),
            running_in_group: Default::default(),
            state: rig.worker_local(&pool),
            plan,
            pool,
            rig,
            began: Instant::now(),
            values_made: Counter::default(),
            values_dropped: Counter::default(),
            ticks_completed: Counter::default(),
            ticks_panicked: Counter::default(),
            late_cancels: Counter::default(),
            handed_back: Counter::default(),
            issued: AtomicUsize::new(0),
            lanes: Default::default(),
        }
    }

    /// Whether the round has had all its tasks or all its time.
    pub fn is_over(&self) -> bool {
        self.issued.load(Relaxed) >= self.plan.quota || self.began.elapsed() >= self.plan.length
    }

    pub fn records(&self) -> &[Record] {
        &self.records[..self.issued.load(Relaxed)]
    }

    pub fn record(&self, id: usize) -> &Record {
        &self.records[id]
    }

    pub fn mark(&self, id: usize, mark: Mark) {
        let before = self.records[id].marks.fetch_or(1 << mark as u16, Relaxed);
        assert!(before & 1 << mark as u16 == 0, "task {id}: {mark:?} twice");
    }

    pub fn tell(&self, id: usize, told: Told) {
        self.records[id].told.set(told).unwrap();
    }

    pub fn issue(self: &Arc<Self>, act: Act) -> Token {
        Token { ledger: Arc::clone(self), id: self.issued.fetch_add(1, Relaxed), act, turn: None, group: None }
    }

    /// Notes that task `id` is about to be scheduled after `delay`.
    pub fn scheduling(&self, id: usize, delay: Duration) {
        if delay.is_zero() && self.plan.can_start_threads() {
            self.mark(id, Mark::Due);
        }
    }

    /// Makes a call that may offer task `id` to the rejection handler.
    pub fn submitting<R>(self: &Arc<Self>, id: usize, call: impl FnOnce() -> R) -> R {
        SUBMITTING.set(Some((Arc::clone(self), id)));
        let result = call();
        SUBMITTING.set(None);
        result
    }

    /// Enters a handle's result, and checks what must be true by the time that a handle resolves.
    pub fn resolved(&self, id: usize, result: Result<Value, TaskError>) {
        let told = self.read(result, Some(id));
        let freed = self.record(id).has(Mark::Dropped);
        let may_keep_captures = matches!(told, Told::Shutdown | Told::TimedOut);
        assert!(freed || may_keep_captures, "task {id} resolved as {told:?} before its captures were dropped");
        self.tell(id, told);
    }

    pub fn read(&self, result: Result<Value, TaskError>, id: Option<usize>) -> Told {
        match result {
            Ok(value) => {
                assert!(id.is_none_or(|id| id == value.id), "task {id:?} was given the value of task {}", value.id);
                self.rig.attempt(|| drop(value));
                Told::Value
            }
            Err(TaskError::Panicked(panic)) => {
                self.rig.saw(&panic);
                Told::Panicked
            }
            Err(TaskError::Cancelled) => Told::Cancelled,
            Err(TaskError::Discarded) => Told::Discarded,
            Err(TaskError::Expired) => Told::Expired,
            Err(TaskError::Shutdown) => Told::Shutdown,
            Err(TaskError::TimedOut) => Told::TimedOut,
            Err(TaskError::Interrupted) => Told::Interrupted,
            Err(other) => panic!("an ending that this test does not know: {other:?}"),
        }
    }

    fn may_be_asked(&self, id: usize) -> bool {
        let marks = [Mark::MayBeCancelled, Mark::MayTimeOut, Mark::MayBeInterrupted];
        marks.into_iter().any(|mark| self.record(id).has(mark)) || self.pool.state() >= RunState::Stop
    }

    /// Enters what `cancel` returned.
    pub fn cancel(&self, id: usize, cancel: impl FnOnce() -> bool) -> bool {
        self.mark(id, Mark::MayBeCancelled);
        let (cancelled, record) = (cancel(), self.record(id));
        assert!(!cancelled || record.has(Mark::Dropped), "task {id} was cancelled, yet still has its captures");
        cancelled
    }
}

/// What a task does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Return,
    Yield,
    Nap,
    SleepUntilCancelled,
    /// Blocks until its `on_cancel` callback has run.
    Hang,
    /// Drops an `on_cancel` guard at about the time of its timeout.
    Guard,
    UseState,
    JoinChild,
    /// Waits, in one of several ways, for children that end only when its own request to cancel reaches them.
    AwaitSleepers,
    /// Submits its successor, which has one link fewer to go.
    Chain {
        links: u16,
    },
    SlowDestructor,
    Panic,
    PanicInDestructor,
    ReturnValueThatPanics,
}

#[derive(Clone, Copy)]
pub struct Turn {
    pub key: u8,
    /// The submitter, if it submits in order of id.
    pub after_others_of: Option<u8>,
}

/// What each closure captures. It is small enough to be stored inline.
pub struct Token {
    ledger: Arc<Ledger>,
    pub id: usize,
    pub act: Act,
    pub turn: Option<Turn>,
    pub group: Option<u8>,
}

impl Token {
    pub fn run(self) -> Value {
        let (ledger, id) = (&self.ledger, self.id);
        ledger.mark(id, Mark::Ran);
        let in_pool = rig::started_by_pool();
        if in_pool {
            ledger.mark(id, Mark::RanInPool);
        }
        let mut saw_request = threadworks::is_cancelled();
        if saw_request {
            assert!(ledger.may_be_asked(id), "task {id} saw a request to cancel that was not meant for it");
        }
        let lane = self.turn.filter(|_| in_pool).map(|turn| self.take_turn(turn));
        let group = self.group.filter(|_| in_pool).map(|group| self.enter_group(group));
        let depth = DEPTH.get() + 1;
        audit::depth(id, depth);
        DEPTH.set(depth);
        match self.act {
            Act::Yield => thread::yield_now(),
            Act::Nap => saw_request |= threadworks::sleep(Duration::from_micros(id as u64 % 200)).is_err(),
            // Once `shutdown_now` has handed it back, nothing would cancel it.
            Act::SleepUntilCancelled if in_pool => saw_request = threadworks::sleep(Duration::MAX).is_err(),
            Act::Hang if in_pool => {
                hang();
                saw_request = true;
            }
            Act::Guard => saw_request |= guard_briefly(id),
            Act::AwaitSleepers if in_pool => self.await_sleepers(),
            Act::UseState => ledger.state.with(|state| state.use_here()).unwrap(),
            Act::JoinChild => self.join_child(),
            Act::Chain { links } if links > 0 && !ledger.is_over() => self.submit_successor(links - 1),
            _ => {}
        }
        DEPTH.set(depth - 1);
        if saw_request {
            ledger.mark(id, Mark::SawRequest);
        }
        if let Some(running) = group {
            running.fetch_sub(1, Relaxed);
        }
        lane.inspect(|lane| lane.taken.store(false, Relaxed));
        let (ledger, act) = (Arc::clone(ledger), self.act);
        if matches!(act, Act::Panic | Act::PanicInDestructor) {
            ledger.mark(id, Mark::Threw);
        }
        if act == Act::Panic {
            ledger.rig.throw();
        }
        drop(self);
        ledger.values_made.bump();
        Value { ledger, id, act }
    }

    /// As `run`, for a closure that returns nothing.
    pub fn run_for_effect(self) {
        self.run().act = Act::Return;
    }

    /// One run of a periodic task.
    pub fn tick(&self) {
        let ledger = &self.ledger;
        let counter = if self.act == Act::Panic { &ledger.ticks_panicked } else { &ledger.ticks_completed };
        if rig::started_by_pool() {
            counter.bump();
        }
        if self.act == Act::Panic {
            ledger.rig.throw();
        }
    }

    fn take_turn(&self, turn: Turn) -> &Lane {
        let (lane, id) = (&self.ledger.lanes[usize::from(turn.key)], self.id);
        assert!(!lane.taken.swap(true, Relaxed), "task {id} ran beside another with its key");
        if let Some(submitter) = turn.after_others_of {
            let reached = lane.reached[usize::from(submitter)].swap(id + 1, Relaxed);
            assert!(reached <= id, "task {id} ran after task {}, which has its key and came later", reached - 1);
        }
        lane
    }

    fn enter_group(&self, group: u8) -> &AtomicUsize {
        let (plan, running) = (&self.ledger.plan, &self.ledger.running_in_group[usize::from(group)]);
        let others = running.fetch_add(1, Relaxed);
        let is_allowed = others < plan.settings.group_threads || plan.has(Twist::Reconfiguration);
        assert!(is_allowed, "task {} ran beside {others} others of its group", self.id);
        running
    }

    /// A task that this one will wait for.
    fn child(&self, act: Act) -> Token {
        let child = self.ledger.issue(act);
        self.ledger.mark(child.id, Mark::Child);
        self.ledger.mark(child.id, Mark::MayBeInterrupted);
        child
    }

    /// The round hangs if the request does not reach every child.
    fn await_sleepers(&self) {
        let (ledger, pool) = (&self.ledger, &self.ledger.pool);
        let children: Vec<_> = (0..=self.id % 3).map(|_| self.child(Act::SleepUntilCancelled)).collect();
        children.iter().for_each(|child| ledger.tell(child.id, Told::Nothing));
        match self.id / 3 % 4 {
            0 => ledger.rig.attempt(|| {
                pool.scope(|s| children.into_iter().for_each(|child| _ = s.execute(|| child.run_for_effect())));
            }),
            1 => drop(pool.invoke_all(children.into_iter().map(|child| || child.run()))),
            2 => pool.map(children, Token::run).for_each(drop),
            _ => children
                .into_iter()
                .filter_map(|child| pool.try_submit(|| child.run()).ok())
                .for_each(|h| drop(h.join())),
        }
    }

    fn join_child(&self) {
        let ledger = &self.ledger;
        let child = self.child(Act::Return);
        let id = child.id;
        match ledger.submitting(id, || ledger.pool.submit(move || child.run())) {
            Ok(handle) => ledger.resolved(id, handle.join()),
            Err(rejected) => self.child_was_refused(id, rejected.reason()),
        }
    }

    fn submit_successor(&self, links: u16) {
        let ledger = &self.ledger;
        let successor = ledger.issue(Act::Chain { links });
        let id = successor.id;
        ledger.mark(id, Mark::Child);
        let result = ledger.submitting(id, || ledger.pool.execute(move || successor.run_for_effect()));
        match result {
            Ok(()) => ledger.tell(id, Told::Accepted),
            Err(rejected) => self.child_was_refused(id, rejected.reason()),
        }
    }

    fn child_was_refused(&self, id: usize, reason: RejectReason) {
        let is_pools_own = self.ledger.record(self.id).has(Mark::RanInPool);
        let is_owed_a_place = is_pools_own && self.ledger.plan.closing.0 == Closing::Drain;
        assert!(reason != RejectReason::Shutdown || !is_owed_a_place, "a draining pool refused its own task {id}");
        self.ledger.tell(id, Told::Refused);
    }
}

fn hang() {
    let (interrupt, blocking_call) = mpsc::channel();
    let _guard = threadworks::on_cancel(move || interrupt.send(()));
    blocking_call.recv().expect("the callback was dropped unrun");
}

/// Says whether the callback ran.
fn guard_briefly(id: usize) -> bool {
    let (call, calls) = mpsc::channel();
    let guard = threadworks::on_cancel(move || call.send(()));
    let was_asked = threadworks::sleep(Duration::from_micros(id as u64 % 100)).is_err();
    drop(guard);
    let was_called = calls.try_recv().is_ok();
    assert!(was_called || !was_asked, "task {id} saw a request, yet its callback did not run");
    assert_eq!(calls.try_recv(), Err(mpsc::TryRecvError::Disconnected), "the callback of task {id} outlived its guard");
    was_called
}

impl Drop for Token {
    fn drop(&mut self) {
        if self.act == Act::SlowDestructor {
            thread::sleep(Duration::from_micros(self.id as u64 * 37 % 1_000));
        }
        self.ledger.mark(self.id, Mark::Dropped);
        if self.act == Act::PanicInDestructor && !thread::panicking() {
            self.ledger.rig.reenter();
            self.ledger.rig.throw();
        }
    }
}

/// What a task returns.
pub struct Value {
    ledger: Arc<Ledger>,
    id: usize,
    act: Act,
}

impl Drop for Value {
    fn drop(&mut self) {
        self.ledger.values_dropped.bump();
        if self.act == Act::ReturnValueThatPanics && !thread::panicking() {
            self.ledger.rig.reenter();
            self.ledger.rig.throw();
        }
    }
}
