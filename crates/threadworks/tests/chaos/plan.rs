//! What one round does. Each leaves out a random part of the mischief, since one kind can hide another's fault: a
//! reconfiguration, for one, rescues a stranded task.

use std::time::Duration;

use fastrand::Rng;
use threadworks::{Growth, Rate, Rejection, Settings};

pub const MOST_SUBMITTERS: usize = 4;
pub const MOST_THREADS: usize = 6;
pub const HEAVIEST: u64 = 10;
const VETERAN: (Queue, Factory, TaskHooks, StartHook) =
    (Queue::Fifo, Factory::Flaky, TaskHooks::Absent, StartHook::Installed);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Venue {
    NewPool,
    Veteran,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Fifo,
    Priority,
    /// Newest first. It also panics and mislays tickets.
    Unreliable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factory {
    Standard,
    Flaky,
}

/// Without them, workers have a shorter loop for plain tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskHooks {
    Absent,
    Installed,
}

/// Without it, a task that starts a worker is handed to that worker at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartHook {
    Absent,
    Installed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closing {
    Shutdown,
    ShutdownNow,
    OneThenTheOther,
    /// The owner gives the pool up, and its tasks may still submit.
    Drain,
}

/// One step of a submitter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Burst,
    Submit,
    Cancel,
    Await,
    Interrupt,
    Run,
    /// Polls a few `run` futures once, and leaves them unpolled during the submitter's next moves.
    Park,
    Scope,
    Map,
    Schedule,
    Repeat,
    Set,
    WaitIdle,
}

/// What tasks may be given or may do, and what may happen around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Twist {
    Keys,
    Groups,
    Weights,
    /// Tasks have timeouts, callbacks and children that sleep, and the meddler asks them to cancel.
    Timeouts,
    WorkerState,
    /// A shutdown leaves delayed tasks to run.
    LateTimers,
    Labels,
    Expiry,
    Patience,
    Panics,
    Naps,
    Children,
    Reconfiguration,
    /// Tasks submit their successors, hundreds of times over.
    Chains,
    /// Hooks, wakers, the thread factory and destructors take their time.
    SlowCallbacks,
    /// Half of all delays, deadlines and waits for room are zero.
    ZeroDelays,
    /// Every task that can have a key has the same one, and futures are slow to answer a wake-up.
    HotKey,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub venue: Venue,
    pub settings: Settings,
    pub queue: Queue,
    pub factory: Factory,
    pub task_hooks: TaskHooks,
    pub start_hook: StartHook,
    pub submitters: usize,
    /// The submitters stop after this long, or after this many tasks.
    pub length: Duration,
    pub quota: usize,
    /// How a new pool is shut down, and when.
    pub closing: (Closing, Duration),
    /// Of 1,024 calls to a hook, waker or queue, how many misbehave.
    pub fault_rate: u64,
    pub moves: Vec<Move>,
    twists: Vec<Twist>,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn micros(rng: &mut Rng, most: u64) -> Duration {
    Duration::from_micros(rng.u64(..=most))
}

pub fn settings(rng: &mut Rng) -> Settings {
    use Rejection::{Abort, Block, CallerRuns, Custom, Discard, DiscardOldest};
    let mut settings = Settings::default();
    settings.max_threads = rng.usize(1..=MOST_THREADS);
    settings.core_threads = rng.usize(..=settings.max_threads);
    let brief = micros(rng, 300);
    settings.keep_alive = pick(rng, &[Duration::ZERO, brief, brief, Duration::from_secs(60), Duration::MAX]);
    settings.core_timeout = rng.bool();
    settings.queue_capacity = pick(rng, &[0, 1, 3, 16, 200, 1024, 4096, usize::MAX]);
    settings.growth = pick(rng, &[Growth::QueueFirst, Growth::ThreadsFirst]);
    settings.rejection = pick(rng, &[Abort, CallerRuns, Discard, DiscardOldest, Block, Block, Custom]);
    settings.timing = rng.bool();
    if rng.bool() {
        settings.group_threads = pick(rng, &[1, 2, usize::MAX]);
        settings.group_queue_capacity = pick(rng, &[0, 1, 16, usize::MAX]);
        settings.weight_capacity = pick(rng, &[HEAVIEST / 2, 3 * HEAVIEST, u64::MAX]);
        settings.group_weight_capacity = pick(rng, &[HEAVIEST, u64::MAX]);
        settings.rate_limit =
            pick(rng, &[None, None, None, Some(Rate::per_second(50_000)), Some(Rate::per_second(500_000))]);
    }
    settings
}

impl Plan {
    pub fn draw(rng: &mut Rng) -> Self {
        let plan = Self::mischief(rng);
        match rng.u8(..12) {
            0..3 => plan.into_flood(rng),
            3 => plan.into_churn(rng),
            4 => plan.into_hot_key(rng),
            5 => plan.into_tenants(rng),
            _ => plan,
        }
    }

    /// Workers retire as soon as they are idle, so that threads start and exit all the time.
    fn into_churn(mut self, rng: &mut Rng) -> Self {
        (self.settings.core_threads, self.settings.max_threads) = (0, MOST_THREADS);
        (self.settings.queue_capacity, self.settings.keep_alive) = (0, Duration::ZERO);
        self.settings.rejection = Rejection::Block;
        self.twists.retain(|twist| *twist != Twist::Reconfiguration);
        if rng.bool() {
            self.twists.push(Twist::SlowCallbacks);
        }
        (self.length, self.closing.1) = (self.length * 4, self.closing.1 * 4);
        self
    }

    /// Threads and futures wait in line for one key, with little or no queue.
    fn into_hot_key(mut self, rng: &mut Rng) -> Self {
        (self.settings.core_threads, self.settings.core_timeout) = (self.settings.core_threads.max(1), false);
        (self.settings.queue_capacity, self.settings.rejection) = (pick(rng, &[0, 0, 1, 3]), Rejection::Block);
        self.submitters = MOST_SUBMITTERS;
        self.moves.extend([Move::Burst, Move::Run, Move::Run, Move::Park]);
        self.twists.retain(|twist| *twist != Twist::Reconfiguration);
        self.twists.push(Twist::HotKey);
        (self.length, self.closing.1) = (self.length * 4, self.closing.1 * 4);
        self
    }

    /// Threads and futures of a few groups wait in line, each for what its own group and key allow.
    fn into_tenants(mut self, rng: &mut Rng) -> Self {
        (self.settings.group_threads, self.settings.group_queue_capacity) = (rng.usize(1..3), rng.usize(..3));
        self.settings.rejection = pick(rng, &[Rejection::Block, Rejection::Block, Rejection::DiscardOldest]);
        self.submitters = MOST_SUBMITTERS;
        self.moves.extend([Move::Burst, Move::Run, Move::Run, Move::Park]);
        self.twists.push(Twist::Groups);
        self
    }

    /// Short tasks at full speed through a long queue, where the windows for a race are narrowest and most often hit.
    fn into_flood(mut self, rng: &mut Rng) -> Self {
        self.settings.queue_capacity = pick(rng, &[1024, 4096, 20_000]);
        self.settings.rejection = pick(rng, &[Rejection::Block, Rejection::CallerRuns]);
        self.settings.keep_alive = self.settings.keep_alive.max(Duration::from_millis(1));
        self.settings.rate_limit = None;
        self.moves.retain(|step| matches!(step, Move::Cancel | Move::Repeat));
        self.moves.push(Move::Burst);
        self.twists.retain(|twist| matches!(twist, Twist::Labels | Twist::Patience | Twist::Groups));
        self.fault_rate = self.fault_rate.min(1);
        (self.length, self.closing.1, self.quota) = (self.length * 4, self.closing.1 * 4, 200_000);
        self
    }

    fn mischief(rng: &mut Rng) -> Self {
        use {Move::*, Twist::*};
        let venue = pick(rng, &[Venue::NewPool, Venue::NewPool, Venue::Veteran]);
        let length = Duration::from_millis(rng.u64(1..=30));
        let share = pick(rng, &[1, 2, 4]);
        let mut moves = vec![pick(rng, &[Burst, Burst, Submit])];
        let optional =
            [Burst, Submit, Cancel, Await, Interrupt, Run, Park, Scope, Map, Schedule, Repeat, Set, WaitIdle];
        moves.extend(optional.into_iter().filter(|_| rng.u8(..6) < share));
        let twists = [
            Keys,
            Groups,
            Weights,
            Timeouts,
            WorkerState,
            LateTimers,
            Labels,
            Expiry,
            Patience,
            Panics,
            Naps,
            Children,
            Reconfiguration,
            Chains,
            SlowCallbacks,
            ZeroDelays,
        ];
        let (queue, factory, task_hooks, start_hook) = match venue {
            Venue::NewPool => (
                pick(rng, &[Queue::Fifo, Queue::Fifo, Queue::Priority, Queue::Unreliable]),
                pick(rng, &[Factory::Standard, Factory::Flaky]),
                pick(rng, &[TaskHooks::Absent, TaskHooks::Installed, TaskHooks::Installed]),
                pick(rng, &[StartHook::Absent, StartHook::Installed]),
            ),
            Venue::Veteran => VETERAN,
        };
        Self {
            venue,
            settings: settings(rng),
            queue,
            factory,
            task_hooks,
            start_hook,
            submitters: rng.usize(1..=MOST_SUBMITTERS),
            length,
            quota: 20_000,
            closing: (
                pick(rng, &[Closing::Shutdown, Closing::ShutdownNow, Closing::OneThenTheOther, Closing::Drain]),
                length.mul_f64(rng.f64() * 1.2),
            ),
            fault_rate: pick(rng, &[0, 0, 8, 128]),
            moves,
            twists: twists.into_iter().filter(|_| rng.u8(..6) < share).collect(),
        }
    }

    /// A plan to build the veteran pool from.
    pub fn veteran() -> Self {
        let (queue, factory, task_hooks, start_hook) = VETERAN;
        Self { queue, factory, task_hooks, start_hook, ..Self::draw(&mut Rng::with_seed(0)) }
    }

    pub fn has(&self, twist: Twist) -> bool {
        self.twists.contains(&twist)
    }

    /// Whether the limits stay as they are, from an empty pool on.
    pub fn keeps_its_settings(&self) -> bool {
        self.venue == Venue::NewPool && !self.has(Twist::Reconfiguration)
    }

    /// A due task is queued even past the capacity, and so is one that counted on a thread that then failed to start.
    /// So is a task's own submission, where it may be neither run nor made to wait.
    pub fn keeps_its_capacity(&self) -> bool {
        let has_timers = self.moves.iter().any(|step| matches!(step, Move::Schedule | Move::Repeat));
        let tasks_submit = self.has(Twist::Children) || self.has(Twist::Chains) || self.has(Twist::Timeouts);
        self.keeps_its_settings() && !has_timers && !tasks_submit && self.factory == Factory::Standard
    }

    pub fn may_have_rate(&self) -> bool {
        self.settings.rate_limit.is_some() || self.has(Twist::Reconfiguration)
    }

    /// Whether a task that is due can always get a worker.
    pub fn can_start_threads(&self) -> bool {
        self.factory == Factory::Standard
    }

    /// Under another policy a newcomer may be let in past a waiter, and a waiter may be woken to meet that policy.
    pub fn always_waits_for_room(&self) -> bool {
        self.settings.rejection == Rejection::Block && !self.has(Twist::Reconfiguration)
    }

    /// A time of at most `most` microseconds for a delay, a deadline or a wait for room.
    pub fn delay(&self, rng: &mut Rng, most: u64) -> Duration {
        if self.has(Twist::ZeroDelays) && rng.bool() { Duration::ZERO } else { micros(rng, most) }
    }
}
