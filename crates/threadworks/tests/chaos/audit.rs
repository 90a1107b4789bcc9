//! The bounds that hold during a round, and what must be true when it is over.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use threadworks::{PoolHandle, RunState, Stats};

use crate::futures::Polled;
use crate::ledger::{Ledger, Mark, Record, Told};
use crate::plan::{Closing, Factory, MOST_SUBMITTERS, MOST_THREADS, Plan, TaskHooks};
use crate::rig::Rig;

/// A worker's own task, the sixteen that a saturated pool may nest in it, and a child that is joined.
const DEEPEST: usize = 18;
/// A pool promises about three times its maximum, those on their way out included.
const MOST_WORKER_THREADS: usize = 4 * MOST_THREADS;
/// Two pools, each with its timer and 64 helpers, then the submitters and the test's own few threads.
const MOST_OS_THREADS: usize = 2 * (MOST_WORKER_THREADS + 1 + 64) + MOST_SUBMITTERS + 4;

pub fn depth(id: usize, depth: usize) {
    assert!(depth <= DEEPEST, "task {id} runs {depth} deep on one stack");
}

pub fn worker_threads(alive: usize) {
    assert!(alive <= MOST_WORKER_THREADS, "a pool of at most {MOST_THREADS} workers has {alive} threads");
}

pub fn os_threads(alive: usize) {
    assert!(alive <= MOST_OS_THREADS, "the process has {alive} threads");
}

/// A `run` future is woken only when its task has ended or been refused, so only its first poll is pending.
/// But if the thread that it waited for fails to start, it is woken to start one of its own.
pub fn pending(plan: &Plan, id: usize, polls: usize) {
    let may_try_again = !plan.always_waits_for_room() || plan.factory == Factory::Flaky;
    assert!(polls == 1 || may_try_again, "the future of task {id} was woken before it had a result");
}

pub fn outcomes(stats: &Stats) -> u64 {
    stats.completed + stats.panicked + stats.diverted + unrun(stats)
}

fn unrun(stats: &Stats) -> u64 {
    stats.cancelled + stats.discarded + stats.expired + stats.returned
}

/// Whether something that no call of the pool's waits for comes true.
pub fn soon(condition: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_micros(200));
    }
    true
}

/// Waits for a pool that has been shut down.
pub fn termination(pool: &PoolHandle, rig: &Arc<Rig>) {
    if pool.stats().accepted % 2 == 0 {
        Polled::new(pool.terminated(), rig).finish();
    }
    assert!(pool.await_termination(Duration::MAX));
    assert_eq!((pool.state(), rig.terminations.get()), (RunState::Terminated, 1));
    assert_eq!(rig.threads_buried.get(), rig.threads_born.get(), "a thread outlived termination");
    assert_eq!(rig.threads_stopped.get(), rig.threads_started.get());
    assert_eq!(rig.states_dropped.get(), rig.states_built.get(), "a worker's state outlived termination");
    assert_eq!((pool.stats().workers, pool.workers().len()), (0, 0));
    rig.pool.lock().unwrap().take();
}

/// Waits for a pool that keeps running. Nothing is submitted meanwhile, so nothing rescues a stranded task.
pub fn rest(ledger: &Ledger) {
    let rests = soon(|| {
        ledger.pool.wait_idle();
        let stats = ledger.pool.stats();
        stats.accepted == outcomes(&stats) && stats.active == 0
    });
    assert!(rests, "the counters never added up");
}

/// The story of one task must be one that the pool may tell.
fn is_consistent(record: &Record, told: Told) -> bool {
    let (ran, threw) = (record.has(Mark::Ran), record.has(Mark::Threw));
    let (in_pool, diverted) = (record.has(Mark::RanInPool), record.has(Mark::Diverted));
    let (saw_request, by_owner) = (record.has(Mark::SawRequest), record.has(Mark::MayBeCancelled));
    let fits = match told {
        Told::Refused => !ran && !diverted,
        Told::Nothing | Told::Accepted => true,
        Told::Value => ran && !threw && (in_pool || diverted) && (by_owner || !saw_request),
        Told::TimedOut => in_pool && record.has(Mark::MayTimeOut),
        Told::Interrupted => ran && !threw,
        Told::Panicked => threw && (in_pool || diverted),
        Told::Cancelled => !ran && (by_owner || record.has(Mark::MayBeInterrupted)),
        Told::Discarded => !ran,
        Told::Expired => !ran && record.has(Mark::MayExpire),
        Told::Shutdown => !in_pool && !diverted,
    };
    fits && record.has(Mark::Dropped) && !(in_pool && diverted)
}

/// The pool's counters as the records give them, and how much the records cannot say.
#[derive(Debug, Default)]
struct Expected {
    stats: Stats,
    /// Accepted and never run, with no handle to say why.
    unexplained: u64,
    /// Given up before the call said whether they were accepted, and never run.
    undecided: u64,
    series: u64,
}

impl Expected {
    fn add(&mut self, record: &Record, told: Told) {
        *match told {
            Told::Refused => &mut self.stats.rejected,
            _ if record.has(Mark::Periodic) => &mut self.series,
            _ if record.has(Mark::Diverted) => &mut self.stats.diverted,
            _ if record.has(Mark::RanInPool) && record.has(Mark::Threw) => &mut self.stats.panicked,
            _ if record.has(Mark::RanInPool) => &mut self.stats.completed,
            Told::Cancelled => &mut self.stats.cancelled,
            Told::Discarded => &mut self.stats.discarded,
            Told::Expired => &mut self.stats.expired,
            Told::Shutdown => &mut self.stats.returned,
            Told::Nothing => &mut self.undecided,
            Told::Accepted | Told::Value | Told::Panicked | Told::TimedOut | Told::Interrupted => &mut self.unexplained,
        } += 1;
    }
}

pub fn ledger(ledger: &Ledger, before: &Stats) {
    let (rig, after) = (&ledger.rig, ledger.pool.stats());
    assert_eq!((after.active, after.queued, after.blocked, after.scheduled), (0, 0, 0, 0), "{after:?}");
    assert_eq!((after.accepted, after.weight), (outcomes(&after), 0), "{after:?}");

    let mut expected = Expected::default();
    for (id, record) in ledger.records().iter().enumerate() {
        let told = *record.told.get().unwrap_or_else(|| panic!("task {id} was never answered: {record:?}"));
        assert!(is_consistent(record, told), "task {id}: {record:?}");
        let must_run = record.has(Mark::Due) && matches!(ledger.plan.closing.0, Closing::Shutdown | Closing::Drain);
        assert!(!must_run || told != Told::Shutdown, "task {id} was due, yet a graceful shutdown dropped it");
        expected.add(record, told);
    }
    expected.stats.completed += ledger.ticks_completed.get();
    expected.stats.panicked += ledger.ticks_panicked.get();

    // How far a counter grew beyond what the records name, which must be at most `slack`.
    let check = |name: &str, counter: fn(&Stats) -> u64, slack: u64| {
        let surplus = (counter(&after) - counter(before)).checked_sub(counter(&expected.stats));
        let surplus = surplus.filter(|&surplus| surplus <= slack);
        surplus.unwrap_or_else(|| panic!("`{name}` is wrong: {before:?} became {after:?}; {expected:?}"))
    };
    // A series ends with at most one run that never starts, but any number of its runs can be evicted.
    let evicted_runs = if expected.series > 0 { after.discarded - before.discarded } else { 0 };
    let unnamed = expected.unexplained + expected.undecided + expected.series + evicted_runs;
    // A run that has started, and then finds its series cancelled, completes without calling the closure.
    check("completed", |stats| stats.completed, ledger.late_cancels.get());
    check("panicked", |stats| stats.panicked, 0);
    check("diverted", |stats| stats.diverted, 0);
    check("rejected", |stats| stats.rejected, expected.undecided);
    check("cancelled", |stats| stats.cancelled, unnamed);
    check("discarded", |stats| stats.discarded, unnamed);
    check("expired", |stats| stats.expired, unnamed);
    check("returned", |stats| stats.returned, unnamed);
    assert!(check("never ran", unrun, unnamed) >= expected.unexplained, "a task was lost: {after:?}; {expected:?}");
    let with_timeout = ledger.records().iter().filter(|record| record.has(Mark::MayTimeOut)).count() as u64;
    check("timed_out", |stats| stats.timed_out, with_timeout);
    assert!(ledger.handed_back.get() <= after.returned);

    let ran = after.completed + after.panicked;
    let hooked = if ledger.plan.task_hooks == TaskHooks::Installed { ran } else { 0 };
    assert_eq!((rig.before_task.get(), rig.after_task.get()), (hooked, hooked), "hooks ran once around each task");
    assert_eq!(ledger.values_dropped.get(), ledger.values_made.get(), "each value was dropped once");
    // A waker comes after its task is counted, and a worker may be in its last hook, so these can lag a moment.
    assert!(soon(|| rig.panics_seen.get() == rig.panics_thrown.get()), "a panic was reported twice or never");
    if ledger.plan.keeps_its_settings() {
        let timed = if ledger.plan.settings.timing { ran } else { 0 };
        assert_eq!(ledger.pool.timings().all.run.count(), timed);
    }
}
