//! A task with options.

use std::borrow::Cow;
use std::fmt;
use std::hash::Hash;
use std::panic::Location;
use std::time::Duration;

use crate::pool::PoolHandle;
use crate::run::{Run, TimeLimits};
use crate::schedule::{PeriodicHandle, Repeat, Repetition};
use crate::scope::{Scope, ScopedHandle};
use crate::task::{Name, Options, Rejected, TaskHandle, WhenFull};

/// One task's options, from [`PoolHandle::task`] or [`Scope::task`]. `In` is that scope, if there is one.
#[must_use = "options do nothing until a task is submitted with them"]
pub struct TaskBuilder<'a, In = ()> {
    pool: &'a PoolHandle,
    scope: In,
    options: Options,
    limits: TimeLimits,
}

impl PoolHandle {
    /// Begins a task that has options. While it runs, [`workers`](Self::workers) shows where this was called.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let pool = threadworks::ThreadPool::fixed(2);
    /// # let customer_id = 17;
    /// let invoice = pool.task().name("render").key(customer_id).expire_after(Duration::from_secs(30)).submit(|| "%PDF")?;
    /// assert_eq!(invoice.join()?, "%PDF");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder::new(self, (), Location::caller())
    }
}

impl<'scope, 'env> Scope<'scope, 'env> {
    /// Begins a task that has options and may borrow.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::fixed(2);
    /// let mut pages = vec![3, 1, 2];
    /// pool.scope(|s| s.task().name("sort").execute(|| pages.sort()))?;
    /// assert_eq!(pages, [1, 2, 3]);
    /// # Ok::<(), threadworks::Rejected<()>>(())
    /// ```
    #[track_caller]
    pub fn task(&'scope self) -> TaskBuilder<'env, &'scope Self> {
        TaskBuilder::new(self.pool(), self, Location::caller())
    }
}

impl<'a, In> TaskBuilder<'a, In> {
    pub(crate) fn new(pool: &'a PoolHandle, scope: In, location: &'static Location<'static>) -> Self {
        Self { pool, scope, options: Options::at(location), limits: TimeLimits::default() }
    }

    /// Names the kind of task, for hooks, `workers` and `timings`. The name is truncated to 256 bytes.
    #[inline]
    pub fn name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.options.name = Some(Name::new(name.into()));
        self
    }

    /// Tasks with a higher priority start first, and `DiscardOldest` evicts the oldest task of the lowest priority.
    /// Default: 0. Tasks with the same [key](Self::key) keep their order, and a pool can be built with
    /// [another order](crate::Builder::order).
    ///
    /// Until a worker has actually taken a task, the task can be overtaken or evicted, even if a worker was idle when
    /// it was submitted.
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.priority = priority;
        self
    }

    /// Tasks with equal keys run one at a time, in the order in which they were accepted. Other keys never wait for
    /// them.
    ///
    /// A task whose key is busy counts as queued. No policy bypasses a key: under `CallerRuns` the caller waits for
    /// room instead. See [`Rejection`](crate::Rejection) for submissions by the pool's own workers.
    ///
    /// Integers are compared by value, whatever their type. So is text, whether in a `&str`, a `String`, a `Box`, an
    /// `Arc` or a `Cow`, and so are paths and bytes. Any other key, such as a tuple, equals only keys of the same type.
    pub fn key(mut self, key: impl Hash + Eq + Send + 'static) -> Self {
        self.options.set_key(key, &self.pool.shared().keys);
        self
    }

    /// Puts the task in a group, such as a tenant. Groups with waiting tasks get equal shares of worker time. Tasks
    /// without a group count together as one more group. Priority takes precedence over shares.
    ///
    /// [`group_threads`](crate::Settings::group_threads),
    /// [`group_queue_capacity`](crate::Settings::group_queue_capacity) and
    /// [`group_weight_capacity`](crate::Settings::group_weight_capacity) limit each group. Groups are told apart as
    /// [keys](Self::key) are, and take memory only while they have tasks. A group is shown as the text and the numbers
    /// that it feeds to a hasher, so `TenantId(7)` reads `7` and `("eu", 7)` reads `eu/7`.
    pub fn group(mut self, group: impl Hash + Eq + Send + 'static) -> Self {
        self.options.set_group(group, &self.pool.shared().keys);
        self
    }

    /// The task's size in any unit, such as the bytes of an upload. Default: 0.
    ///
    /// [`weight_capacity`](crate::Settings::weight_capacity) and
    /// [`group_weight_capacity`](crate::Settings::group_weight_capacity) limit the total weight of the accepted tasks
    /// that have not ended. If a task does not fit, the rejection policy applies.
    ///
    /// - A task heavier than a capacity is accepted when no other task counts towards that capacity.
    /// - While a task waits for weight, later tasks that need the same capacity wait behind it.
    /// - One of the pool's own tasks never waits for weight, because it may hold that weight itself. Where the policy
    ///   would make it wait, its submission exceeds the capacity, or is rejected if an earlier task with its key is
    ///   waiting for room.
    /// - A delayed task that does not fit is rejected. Only the first run of a periodic task has weight.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::builder().threads(4).weight_capacity(256 << 20).build()?;
    /// let upload = vec![0_u8; 8 << 20];
    /// let size = pool.task().weight(upload.len() as u64).submit(move || upload.len())?;
    /// assert_eq!(size.join()?, 8 << 20);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn weight(mut self, weight: u64) -> Self {
        self.options.needs.weight = weight;
        self
    }

    /// Once the task has run this long, its handle returns [`TimedOut`](crate::TaskError::TimedOut) and the task is
    /// asked to cancel. See [`on_cancel`](crate::on_cancel) for how to unblock a blocking call.
    ///
    /// The task keeps its slot, its key and its captures until it returns, and its value is then dropped. A thread that
    /// runs the task itself gets the error only when the task returns. That applies to a caller under `CallerRuns`, and
    /// to a worker that joins the task while no other worker is free.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.options.set_timeout(time);
        self
    }

    /// Ends the task as `Expired` if it has not started this long after it is submitted, any wait for room included.
    /// That happens on time even while every worker is stuck. A task that has started is left alone.
    ///
    /// For a scheduled task, the time counts from when it is due.
    ///
    /// Expired tasks are dropped on helper threads, of which a pool has at most 64. If slow destructors or wakers
    /// occupy them all, tasks still leave the queue on time, but their handles resolve late. If no helper can be
    /// started, the timer thread does that work.
    pub fn expire_after(mut self, time: Duration) -> Self {
        self.limits.expire_after = Some(time);
        self
    }

    /// If the pool is full, waits at most this long for room under any policy. The task is then rejected.
    ///
    /// The pool's own workers do not wait, but act as under [`Block`](crate::Rejection::Block).
    pub fn wait_for_room(mut self, time: Duration) -> Self {
        self.limits.wait_for_room = Some(time);
        self
    }
}

impl<'scope, 'env> TaskBuilder<'env, &'scope Scope<'scope, 'env>> {
    /// See [`Scope::execute`].
    ///
    /// # Errors
    /// The task is rejected.
    pub fn execute(self, task: impl FnOnce() + Send + 'scope) -> Result<(), Rejected<()>> {
        self.submit(task).map(drop)
    }

    /// See [`Scope::submit`].
    ///
    /// # Errors
    /// The task is rejected.
    pub fn submit<T: Send + 'scope>(
        mut self,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedHandle<'scope, T>, Rejected<()>> {
        let when_full = self.limits.start(&mut self.options, WhenFull::Scope);
        self.scope.start(task, Some(self.options), when_full).map(ScopedHandle).map_err(|refusal| refusal.of(()))
    }
}

impl TaskBuilder<'_> {
    /// See [`PoolHandle::execute`].
    ///
    /// # Errors
    /// The task is rejected.
    pub fn execute<F>(mut self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let when_full = self.limits.start(&mut self.options, WhenFull::Policy);
        self.pool.execute_with(task, Some(self.options), when_full)
    }

    /// See [`PoolHandle::submit`].
    ///
    /// # Errors
    /// The task is rejected.
    pub fn submit<F, T>(mut self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let when_full = self.limits.start(&mut self.options, WhenFull::Policy);
        self.pool.submit_with(task, Some(self.options), when_full)
    }

    /// See [`PoolHandle::try_execute`]. It never waits for room.
    ///
    /// # Errors
    /// The task is rejected.
    pub fn try_execute<F>(mut self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.limits.start(&mut self.options, WhenFull::Refuse);
        self.pool.execute_with(task, Some(self.options), WhenFull::Refuse)
    }

    /// See [`PoolHandle::try_submit`]. It never waits for room.
    ///
    /// # Errors
    /// The task is rejected.
    pub fn try_submit<F, T>(mut self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.limits.start(&mut self.options, WhenFull::Refuse);
        self.pool.submit_with(task, Some(self.options), WhenFull::Refuse)
    }

    /// For `threadworks-durable`; not public API. Captures the pool's [contexts](crate::Builder::context) now, and
    /// returns a function that later submits the task with exactly those contexts. If the pool is then full, the
    /// function drops the task and counts no rejection.
    #[doc(hidden)]
    pub fn prepare<F: FnOnce() + Send + 'static>(mut self) -> impl FnOnce(F) -> Option<TaskHandle<()>> {
        self.pool.capture_user_context(&mut self.options);
        move |task| self.pool.submit_if_room(task, self.options)
    }

    /// See [`PoolHandle::run`]. Times count from the first poll, or from [`start`](Run::start).
    pub fn run<F, T>(self, task: F) -> Run<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Run::new(self.pool, task, Some(self.options), self.limits)
    }

    /// See [`PoolHandle::schedule`]. The task asks for its key and its group's thread when it is due.
    ///
    /// # Errors
    /// The task is rejected.
    pub fn schedule<F, T>(self, delay: Duration, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pool.schedule_with(delay, task, Some((self.options, self.limits)))
    }

    /// See [`PoolHandle::schedule_at_fixed_rate`]. Each run has these options.
    ///
    /// # Errors
    /// The task is rejected.
    pub fn schedule_at_fixed_rate<F>(
        self,
        first_delay: Duration,
        period: Duration,
        task: F,
    ) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.pool.repeat_evenly(first_delay, Repetition::FixedRate(period), task, Some((self.options, self.limits)))
    }

    /// See [`PoolHandle::schedule_with_fixed_delay`]. Each run has these options.
    ///
    /// # Errors
    /// The task is rejected.
    pub fn schedule_with_fixed_delay<F>(
        self,
        first_delay: Duration,
        delay: Duration,
        task: F,
    ) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.pool.repeat_evenly(first_delay, Repetition::FixedDelay(delay), task, Some((self.options, self.limits)))
    }

    /// See [`PoolHandle::schedule_repeating`]. Each run has these options.
    ///
    /// # Errors
    /// The task is rejected.
    pub fn schedule_repeating<F>(self, first_delay: Duration, task: F) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() -> Repeat + Send + 'static,
    {
        self.pool.repeat_as_told(first_delay, task, Some((self.options, self.limits)))
    }
}

impl<In> fmt::Debug for TaskBuilder<'_, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, priority) = (&self.options.name.as_deref(), &self.options.priority);
        f.debug_struct("TaskBuilder").field("name", name).field("priority", priority).finish_non_exhaustive()
    }
}
