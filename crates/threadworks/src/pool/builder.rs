//! Building a pool.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::config::{Config, Limits};
use super::hooks::{TaskInfo, TaskOutcome};
use super::launch::launch_for_queued_jobs;
use super::offer::offering_to;
use super::shared::RejectionHandler;
use super::timer::need_timer_for;
use super::{Offer, PoolHandle, Shared, ThreadPool, Worker};
use crate::queue::{Order, OrderChoice, WorkQueue};
use crate::rate::Rate;
use crate::settings::{ConfigError, GivenSizes, Growth, Rejection, Settings, Shedding, ThreadPriority};
use crate::sync::{JoinHandle, note_cpus};
use crate::task::{Carrier, Panic};

const MAX_NAME_BYTES: usize = 4096;
const MAX_STACK_BYTES: u64 = 16 << 30;

/// Builds a [`ThreadPool`]. The defaults are listed under [`Settings`].
///
/// ```
/// use std::time::Duration;
/// use threadworks::{Rejection, ThreadPool};
///
/// let pool = ThreadPool::builder()
///     .name("reports")
///     .max_threads(16)
///     .keep_alive(Duration::from_secs(30))
///     .queue_capacity(100)
///     .rejection(Rejection::Block)
///     .on_panic(|panic| eprintln!("a report failed: {panic}"))
///     .build()?;
/// # Ok::<(), threadworks::ConfigError>(())
/// ```
#[must_use = "a builder does nothing until `build`"]
pub struct Builder {
    config: Config,
    settings: Settings,
    sizes: GivenSizes,
    order: OrderChoice,
    rejection_handler: Option<Box<RejectionHandler>>,
}

impl Default for Builder {
    fn default() -> Self {
        let order = OrderChoice::BuiltIn(Order::default());
        Self {
            config: Config::new(),
            settings: Settings::default(),
            sizes: GivenSizes::default(),
            order,
            rejection_handler: None,
        }
    }
}

impl Builder {
    /// The pool's name, of at most 4,096 bytes. Its threads are named after it. Default: `pool`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.config.name = name.into().into();
        self
    }

    /// All the settings at once, such as those read from a file.
    pub fn settings(mut self, settings: Settings) -> Self {
        let (core_threads, max_threads) = (Some(settings.core_threads), Some(settings.max_threads));
        self.sizes = GivenSizes { threads: None, core_threads, max_threads, growth: Some(settings.growth) };
        self.settings = settings;
        self
    }

    /// Sets both `core_threads` and `max_threads`. If the maximum is raised later, the pool grows before it queues.
    pub fn threads(mut self, threads: usize) -> Self {
        self.sizes = GivenSizes { threads: Some(threads), growth: self.sizes.growth, ..GivenSizes::default() };
        self
    }

    /// See [`Settings::core_threads`]. Left unset, it is the number of CPUs or `max_threads`, whichever is less.
    ///
    /// Setting it chooses Java's model, [`Growth::QueueFirst`]: the pool grows past its core only once its queue is
    /// full. [`growth`](Self::growth) overrides that.
    pub fn core_threads(mut self, threads: usize) -> Self {
        self.sizes.core_threads = Some(threads);
        self
    }

    /// See [`Settings::max_threads`]. Left unset, it is the number of CPUs or `core_threads`, whichever is more.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.sizes.max_threads = Some(threads);
        self
    }

    /// The highest value that `max_threads` can ever be set to, whether by code, a config file, the admin API or
    /// automatic sizing.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::builder().threads(8).thread_ceiling(20).build()?;
    /// assert!(pool.reconfigure(|s| s.max_threads = 5000).is_err());
    /// # Ok::<(), threadworks::ConfigError>(())
    /// ```
    pub fn thread_ceiling(mut self, threads: usize) -> Self {
        self.config.ceilings.max_threads = threads;
        self
    }

    /// The highest value that `queue_capacity` can ever be set to.
    pub fn queue_ceiling(mut self, tasks: usize) -> Self {
        self.config.ceilings.queue_capacity = tasks;
        self
    }

    /// See [`Settings::keep_alive`].
    pub fn keep_alive(mut self, time: Duration) -> Self {
        self.settings.keep_alive = time;
        self
    }

    /// See [`Settings::core_timeout`].
    pub fn core_timeout(mut self, enabled: bool) -> Self {
        self.settings.core_timeout = enabled;
        self
    }

    /// See [`Settings::queue_capacity`]. It is a limit, not an allocation.
    pub fn queue_capacity(mut self, tasks: usize) -> Self {
        self.settings.queue_capacity = tasks;
        self
    }

    /// A queue that is never full. Under [`Growth::QueueFirst`] the pool then never grows past its core.
    pub fn unbounded_queue(self) -> Self {
        self.queue_capacity(usize::MAX)
    }

    /// See [`Settings::group_threads`].
    pub fn group_threads(mut self, threads: usize) -> Self {
        self.settings.group_threads = threads;
        self
    }

    /// See [`Settings::group_queue_capacity`].
    pub fn group_queue_capacity(mut self, tasks: usize) -> Self {
        self.settings.group_queue_capacity = tasks;
        self
    }

    /// See [`Settings::weight_capacity`].
    pub fn weight_capacity(mut self, weight: u64) -> Self {
        self.settings.weight_capacity = weight;
        self
    }

    /// See [`Settings::group_weight_capacity`].
    pub fn group_weight_capacity(mut self, weight: u64) -> Self {
        self.settings.group_weight_capacity = weight;
        self
    }

    /// See [`Shedding`].
    pub fn shedding(mut self, shedding: Shedding) -> Self {
        self.settings.shedding = shedding;
        self
    }

    /// See [`Settings::rate_limit`].
    pub fn rate_limit(mut self, rate: Rate) -> Self {
        self.settings.rate_limit = Some(rate);
        self
    }

    /// The order in which waiting tasks start. Default: [`Order::Priority`].
    pub fn order(mut self, order: Order) -> Self {
        self.order = OrderChoice::BuiltIn(order);
        self
    }

    /// A custom order for queued tasks, in place of [`order`](Self::order).
    pub fn queue(mut self, queue: impl WorkQueue) -> Self {
        self.order = OrderChoice::Custom(Box::new(queue));
        self
    }

    /// See [`Settings::growth`]. Left unset, it is `QueueFirst` if [`core_threads`](Self::core_threads) is set, and
    /// otherwise `ThreadsFirst`.
    pub fn growth(mut self, growth: Growth) -> Self {
        self.sizes.growth = Some(growth);
        self
    }

    /// See [`Settings::rejection`].
    pub fn rejection(mut self, rejection: Rejection) -> Self {
        self.settings.rejection = rejection;
        self
    }

    /// Sets the policy to [`Rejection::Custom`], with this handler. It runs on the submitting thread.
    ///
    /// The handler is not called for a task that a key, `group_threads` or the rate limit applies to. Such a task is
    /// rejected, because running it elsewhere would bypass the limit.
    ///
    /// ```
    /// use threadworks::{Executor, ThreadPool};
    ///
    /// let overflow = ThreadPool::single();
    /// let spare = overflow.handle();
    /// let pool = ThreadPool::builder().on_rejected(move |_pool, offer| drop(spare.execute_task(offer.take()))).build()?;
    /// # Ok::<(), threadworks::ConfigError>(())
    /// ```
    pub fn on_rejected(mut self, handler: impl Fn(&PoolHandle, Offer<'_>) + Send + Sync + 'static) -> Self {
        self.rejection_handler = Some(offering_to(handler));
        self.rejection(Rejection::Custom)
    }

    /// See [`Settings::timing`]. `threadworks-ops` turns timing on for the pools that it watches, unless you pass
    /// `false`.
    pub fn timing(mut self, enabled: bool) -> Self {
        self.config.was_told_timing = true;
        self.settings.timing = enabled;
        self
    }

    /// The maximum number of scheduled tasks that are not yet due. Further ones are rejected as `Saturated`. Default:
    /// 4,000,000.
    pub fn max_scheduled(mut self, tasks: usize) -> Self {
        self.config.max_scheduled = tasks;
        self
    }

    /// Whether delayed tasks still run when they fall due after [`shutdown`](PoolHandle::shutdown). Termination, and so
    /// the pool's drop, then waits for the last of them. Periodic tasks end either way. Default: no.
    pub fn run_delayed_after_shutdown(mut self, enabled: bool) -> Self {
        self.config.runs_delayed_after_shutdown = enabled;
        self
    }

    /// Each worker's stack, in bytes, up to 16 GiB. Default: the standard library's.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.config.stack_size = Some(bytes);
        self
    }

    /// Whether the workers give way to the program's other threads. It cannot be changed later. Default: `Normal`.
    ///
    /// ```
    /// use threadworks::{ThreadPool, ThreadPriority};
    ///
    /// let thumbnails = ThreadPool::builder().thread_priority(ThreadPriority::Background).build()?;
    /// # Ok::<(), threadworks::ConfigError>(())
    /// ```
    pub fn thread_priority(mut self, priority: ThreadPriority) -> Self {
        self.config.thread_priority = priority;
        self
    }

    /// A function that starts each worker's thread. The timer thread and its helpers do not use the factory.
    ///
    /// The factory runs on the thread that submits the task or makes room for it. If that thread's priority or CPU
    /// affinity differs from the pool's, the factory runs on a thread that has the pool's.
    ///
    /// The submitter waits, even in `try_execute`, until [`Worker::run`] is called or the worker is dropped. So put
    /// slow setup into [`on_thread_start`](Self::on_thread_start). If the factory returns an error, panics or drops the
    /// worker, the task goes to an existing worker if there is room, and is otherwise rejected as `SpawnFailed`. The
    /// next task that needs a thread calls the factory again.
    ///
    /// The pool joins only the threads that the factory returns. If the factory sets up a thread-local before
    /// `Worker::run`, a worker that exits later may have to wait for that thread-local's destructor.
    ///
    /// ```
    /// use threadworks::{ThreadPool, Worker};
    ///
    /// let pool = ThreadPool::builder()
    ///     .thread_factory(|worker: Worker| {
    ///         std::thread::Builder::new().name(worker.name().to_owned()).spawn(move || worker.run())
    ///     })
    ///     .build()?;
    /// # Ok::<(), threadworks::ConfigError>(())
    /// ```
    pub fn thread_factory(
        mut self,
        factory: impl Fn(Worker) -> io::Result<JoinHandle<()>> + Send + Sync + 'static,
    ) -> Self {
        self.config.factory = Some(Arc::new(factory));
        self
    }

    /// Runs before each task, on the same thread. The task runs even if this panics.
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo<'_>) + Send + Sync + 'static) -> Self {
        self.config.hooks.before_task = Some(Box::new(hook));
        self
    }

    /// Runs after each task that ran, once its captures are dropped and before it is counted or its handle resolves.
    pub fn after_task(mut self, hook: impl Fn(&TaskInfo<'_>, &TaskOutcome<'_>) + Send + Sync + 'static) -> Self {
        self.config.hooks.after_task = Some(Box::new(hook));
        self
    }

    /// Runs on each new worker, before its first task. Meanwhile that task stays queued, and any free worker can take
    /// it.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.config.hooks.on_thread_start = Some(Box::new(hook));
        self
    }

    /// Runs on each worker as it exits.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.config.hooks.on_thread_stop = Some(Box::new(hook));
        self
    }

    /// Called once for each panic that no handle will report: a panic in `execute`, a detached task, a hook, a
    /// rejection handler, the thread factory, a waker or a destructor. The process's panic hook still sees every panic
    /// first.
    pub fn on_panic(mut self, hook: impl Fn(&Panic) + Send + Sync + 'static) -> Self {
        self.config.hooks.on_panic = Some(Box::new(hook));
        self
    }

    /// Runs once, in the state `Tidying`, on whichever thread was the last to finish.
    pub fn on_terminated(self, hook: impl FnOnce() + Send + 'static) -> Self {
        *self.config.hooks.on_terminated.lock() = Some(Box::new(hook));
        self
    }

    /// Carries a value from each submitter to its task. Call it once for each kind of context.
    ///
    /// `capture` runs on the submitting thread. `restore` receives the captured value on the thread that runs the task,
    /// before the hooks, and returns a guard that is dropped after the hooks. The guard must put back the previous
    /// value, because that thread may be a caller with its own context. A task that never runs is also dropped in its
    /// context.
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    /// struct PutBack(u32);
    /// impl Drop for PutBack {
    ///     fn drop(&mut self) {
    ///         TENANT.set(self.0);
    ///     }
    /// }
    ///
    /// let pool = threadworks::ThreadPool::builder()
    ///     .context(|| TENANT.get(), |tenant| PutBack(TENANT.replace(tenant)))
    ///     .build()?;
    /// TENANT.set(7);
    /// assert_eq!(pool.submit(|| TENANT.get())?.join()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn context<C: Send + 'static, G: 'static>(
        mut self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        restore: impl Fn(C) -> G + Send + Sync + 'static,
    ) -> Self {
        self.config.carriers.user.push(Carrier::new(capture, restore));
        self
    }

    /// Whether each task runs in its submitter's `tracing` span and under its subscriber. Default: yes. Without the
    /// `tracing` feature it has no effect.
    ///
    /// A task that is submitted outside any span runs in none, whichever thread runs it. However, a span or subscriber
    /// that the thread factory or a hook sets up on a worker stays in force for tasks that bring none. So does the
    /// tokio runtime of the thread that runs the task.
    pub fn carry_spans(mut self, enabled: bool) -> Self {
        self.config.carriers.carries_spans = enabled;
        self
    }

    /// Builds the pool. No worker starts until there is a task. If `group_threads`, a rate limit or a weight capacity
    /// is set, the timer thread starts immediately.
    ///
    /// The pool's threads get the priority and the CPU affinity of the thread that calls `build`, whichever thread
    /// later submits tasks. On Linux and macOS this costs one idle thread, which is shared by all pools with the same
    /// priority and affinity and exits with the last of them. If that thread cannot be started, each worker inherits
    /// from its submitter instead.
    ///
    /// # Errors
    /// The settings are invalid, or the timer thread cannot be started. The error names the field and the values.
    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        let cpus = self.settings.max_threads.min(self.config.ceilings.max_threads);
        let settings = self.sizes.apply(cpus, self.settings);
        check_name(&self.config.name)?;
        if let Some(bytes) = self.config.stack_size.filter(|&bytes| bytes as u64 > MAX_STACK_BYTES) {
            let message = format!("stack_size ({bytes}) exceeds {MAX_STACK_BYTES} bytes");
            return Err(ConfigError::new("stack_size", message));
        }
        Limits { ceilings: self.config.ceilings, has_handler: self.rejection_handler.is_some() }.check(&settings)?;
        note_cpus();
        let shared =
            Shared::new(self.config, settings.clone(), self.order, self.rejection_handler, launch_for_queued_jobs);
        need_timer_for(&shared, &settings)?;
        Ok(ThreadPool::new(PoolHandle::new(shared)))
    }
}

impl ThreadPool {
    /// A builder with the default [`Settings`].
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A pool of `threads` workers with a queue of 1,024 and [`Rejection::Block`], so that a loop of submits neither
    /// fails nor exhausts memory. Zero is treated as one, so that `fixed(cpus / 2)` is safe on any machine.
    pub fn fixed(threads: usize) -> Self {
        Self::preset(Self::builder().threads(threads.max(1)))
    }

    /// [`fixed(1)`](Self::fixed): tasks run one at a time, unless one joins another or the pool is resized.
    pub fn single() -> Self {
        Self::fixed(1)
    }

    /// A pool with no queue that starts a thread whenever none is idle, up to 512, and then blocks the submitter.
    /// Threads exit after 60 s without work.
    pub fn cached() -> Self {
        Self::preset(Self::builder().core_threads(0).max_threads(512).growth(Growth::ThreadsFirst).queue_capacity(0))
    }

    fn preset(builder: Builder) -> Self {
        builder.rejection(Rejection::Block).build().expect("a preset's settings are valid")
    }
}

fn check_name(name: &str) -> Result<(), ConfigError> {
    if name.len() > MAX_NAME_BYTES {
        Err(ConfigError::new("name", format!("name ({} bytes) exceeds {MAX_NAME_BYTES} bytes", name.len())))
    } else if name.contains('\0') {
        Err(ConfigError::new("name", format!("name ({name:?}) contains a NUL, which a thread's name cannot")))
    } else {
        Ok(())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.config.name).finish_non_exhaustive()
    }
}
