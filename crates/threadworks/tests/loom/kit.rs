//! What the models share.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use loom::sync::{Condvar, Mutex};
use loom::thread::{self, JoinHandle};
use threadworks::{Builder, PoolHandle, Stats, TaskError, TaskHandle, ThreadPool};

pub const SECOND: Duration = Duration::from_secs(1);

pub fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    check_race(preemptions, [()], model);
}

/// The model returns which way its race went. Every one of `endings` must occur, or the model is not testing the race.
pub fn check_race<E: Ord + Debug + Send + 'static, const N: usize>(
    preemptions: usize,
    endings: [E; N],
    model: impl Fn() -> E + Send + Sync + 'static,
) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound.get_or_insert(preemptions);
    checker.max_branches = 10_000;
    let (seen, began) = (Arc::new(std::sync::Mutex::new((BTreeSet::new(), 0))), Instant::now());
    let record = Arc::clone(&seen);
    checker.check(move || {
        // Whichever thread makes the clock is ordered before all that read it, so it is made before they exist.
        threadworks::advance_time(Duration::ZERO);
        let ending = model();
        let mut record = record.lock().unwrap();
        record.0.insert(ending);
        record.1 += 1;
    });
    let (seen, executions) = &*seen.lock().unwrap();
    println!("{}: {executions} executions in {:.1?}", std::thread::current().name().unwrap_or(""), began.elapsed());
    assert_eq!(*seen, BTreeSet::from(endings));
}

/// A builder whose workers never time out.
pub fn threads(threads: usize) -> Builder {
    ThreadPool::builder().threads(threads).keep_alive(Duration::MAX)
}

/// Runs `steps` in one order only, and then lets every other thread run until it blocks. Each call takes one of loom's
/// five threads.
pub fn set_up<T>(steps: impl FnOnce() -> T) -> T {
    loom::stop_exploring();
    let made = steps();
    // Loom runs the newest thread last. A yield here would spare the caller stale reads that the race should include.
    thread::spawn(|| ()).join().unwrap();
    loom::explore();
    made
}

fn prestarted(builder: Builder) -> ThreadPool {
    let pool = builder.build().unwrap();
    pool.prestart_core_threads();
    pool
}

/// A pool whose core workers are asleep, so that its gate is open and an ordinary task takes no lock.
pub fn warm(builder: Builder) -> ThreadPool {
    set_up(|| prestarted(builder))
}

/// A [`warm`] pool in which one worker is running a task that ends when the latch opens.
pub fn busy(builder: Builder) -> (ThreadPool, Latch, TaskHandle<()>) {
    set_up(|| {
        let (pool, started, latch) = (prestarted(builder), Latch::default(), Latch::default());
        let (announce_start, wait) = (started.opener(), latch.waiter());
        let task = move || {
            announce_start();
            wait();
        };
        let running = pool.submit(task).unwrap();
        started.wait();
        (pool, latch, running)
    })
}

/// Uses the pool from another thread.
pub fn beside<T: Send + 'static>(pool: &PoolHandle, code: impl FnOnce(PoolHandle) -> T + Send + 'static) -> Beside<T> {
    let pool = pool.clone();
    Beside(thread::spawn(move || code(pool)))
}

pub struct Beside<T>(JoinHandle<T>);

impl<T> Beside<T> {
    pub fn join(self) -> T {
        self.0.join().unwrap()
    }
}

/// Ends the search, terminates the pool, and checks that its counters add up.
pub fn close(pool: ThreadPool) -> Stats {
    loom::skip_branch();
    close_in_race(pool)
}

/// As [`close`], for a model in which the shutdown is one side of the race.
pub fn close_in_race(pool: ThreadPool) -> Stats {
    let handle = pool.handle();
    drop(pool);
    let stats = handle.stats();
    let ended = stats.completed + stats.panicked + stats.cancelled + stats.discarded + stats.expired + stats.returned;
    assert_eq!((stats.workers, stats.queued, stats.scheduled, stats.accepted), (0, 0, 0, ended), "{stats:?}");
    stats
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Refused,
    Ran,
    Cancelled,
    Discarded,
    Expired,
    Shutdown,
    TimedOut,
    Interrupted,
}

pub fn fate<T>(result: Result<T, TaskError>) -> Fate {
    match result {
        Ok(_) => Fate::Ran,
        Err(TaskError::Cancelled) => Fate::Cancelled,
        Err(TaskError::Discarded) => Fate::Discarded,
        Err(TaskError::Expired) => Fate::Expired,
        Err(TaskError::Shutdown) => Fate::Shutdown,
        Err(TaskError::TimedOut) => Fate::TimedOut,
        Err(TaskError::Interrupted) => Fate::Interrupted,
        Err(other) => panic!("{other}"),
    }
}

/// A count that loom does not see, and that therefore orders nothing.
#[derive(Clone, Default)]
pub struct Count(Arc<AtomicUsize>);

pub struct BumpOnDrop(Count);

impl Count {
    pub fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn on_drop(&self) -> BumpOnDrop {
        BumpOnDrop(self.clone())
    }
}

impl Drop for BumpOnDrop {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// Counts the runs and the drops of one closure.
#[derive(Default)]
pub struct Probe {
    runs: Count,
    drops: Count,
}

impl Probe {
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let (runs, capture) = (self.runs.clone(), self.drops.on_drop());
        move || {
            let _capture = capture;
            runs.bump();
        }
    }

    #[track_caller]
    pub fn assert_ended(&self, fate: Fate) {
        assert_eq!((self.runs.get(), self.drops.get()), (usize::from(fate == Fate::Ran), 1), "{fate:?}");
    }
}

#[derive(Clone, Default)]
pub struct Latch(Arc<(Mutex<bool>, Condvar)>);

impl Latch {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn wait(&self) {
        let mut open = self.0.0.lock().unwrap();
        while !*open {
            open = self.0.1.wait(open).unwrap();
        }
    }

    pub fn waiter(&self) -> impl FnOnce() + Send + use<> {
        let latch = self.clone();
        move || latch.wait()
    }

    pub fn opener(&self) -> impl FnOnce() + Send + use<> {
        let latch = self.clone();
        move || latch.open()
    }
}

impl Wake for Latch {
    fn wake(self: Arc<Self>) {
        self.open();
    }
}

/// Polls once. A wake-up opens `woken`.
pub fn poll<F: Future + Unpin>(future: &mut F, woken: &Latch) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(&Waker::from(Arc::new(woken.clone()))))
}

/// Polls with a new waker each time, and only once the last has been woken.
pub fn block_on<F: Future + Unpin>(mut future: F) -> F::Output {
    loop {
        let woken = Latch::default();
        match poll(&mut future, &woken) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.wait(),
        }
    }
}
