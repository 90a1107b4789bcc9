//! A task with options.

use std::borrow::Cow;
use std::fmt;
use std::hash::Hash;
use std::time::Duration;

use crate::pool::{PoolHandle, clip};
use crate::run::Run;
use crate::sync::Stamp;
use crate::task::{KeyLease, Label, Patience, Rejected, TaskHandle};

const MAX_NAME_BYTES: usize = 256;

/// One task's options, from [`PoolHandle::task`].
#[must_use = "options do nothing until a task is submitted with them"]
pub struct TaskBuilder<'a> {
    pool: &'a PoolHandle,
    options: Options,
}

#[derive(Default)]
struct Options {
    label: Box<Label>,
    expire_after: Option<Duration>,
    wait_for_room: Option<Duration>,
}

impl Options {
    /// Starts the clocks.
    fn finish(mut self) -> (Option<Box<Label>>, Patience) {
        self.label.expires = self.expire_after.map_or(Stamp::NEVER, Stamp::after);
        (Some(self.label), self.wait_for_room.map_or(Patience::POLICY, |time| Patience::Wait(Stamp::after(time))))
    }
}

impl PoolHandle {
    /// Begins a task that has options.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let pool = threadworks::ThreadPool::fixed(2);
    /// # let customer_id = 17;
    /// let invoice = pool.task().name("render").key(customer_id).expire_after(Duration::from_secs(30)).submit(|| "%PDF")?;
    /// assert_eq!(invoice.join()?, "%PDF");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder { pool: self, options: Options::default() }
    }
}

impl TaskBuilder<'_> {
    /// Names the kind of task, for hooks, `workers` and `timings`. It is cut to 256 bytes.
    pub fn name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        let name = name.into();
        let clipped = (name.len() > MAX_NAME_BYTES).then(|| Cow::Owned(clip(&name, MAX_NAME_BYTES).to_owned()));
        self.options.label.name = Some(clipped.unwrap_or(name));
        self
    }

    /// Under [`Order::Priority`](crate::Order::Priority), higher starts first, and `DiscardOldest` evicts the oldest of
    /// the lowest. Under `Order::Fifo` it has no effect. Default: 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.label.priority = priority;
        self
    }

    /// Tasks with equal keys run one at a time, in the order in which they were accepted. Other keys never wait for them.
    ///
    /// A task whose key is busy counts as queued. Nothing bypasses a key: where the policy would run the task on the
    /// caller, the caller waits for room instead, or is refused if it is one of the pool's own workers.
    ///
    /// Keys of different types are different keys, so `1_u32` is not `1_u64`; but a `&str` is the same as a `String`.
    pub fn key(mut self, key: impl Hash + Eq + Send + 'static) -> Self {
        self.options.label.key = Some(KeyLease::new(key));
        self
    }

    /// Ends the task as `Expired` if it has not started this long after it is submitted, any wait for room included.
    /// That happens on time even while every worker is stuck. A task that has started is left alone.
    pub fn expire_after(mut self, time: Duration) -> Self {
        self.options.expire_after = Some(time);
        self
    }

    /// If the pool is saturated, waits at most this long for room and is then refused, whatever the pool's policy.
    ///
    /// As under `Block`, one of the pool's own workers does not wait, but runs the task itself.
    pub fn wait_for_room(mut self, time: Duration) -> Self {
        self.options.wait_for_room = Some(time);
        self
    }

    /// See [`PoolHandle::execute`].
    ///
    /// # Errors
    /// The task is refused.
    pub fn execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let (label, patience) = self.options.finish();
        self.pool.shared.execute(task, label, patience)
    }

    /// See [`PoolHandle::submit`].
    ///
    /// # Errors
    /// The task is refused.
    pub fn submit<F, T>(self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (label, patience) = self.options.finish();
        self.pool.shared.submit(task, label, patience)
    }

    /// See [`PoolHandle::try_execute`]. It never waits for room.
    ///
    /// # Errors
    /// The task is refused.
    pub fn try_execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.pool.shared.execute(task, self.options.finish().0, Patience::Refuse)
    }

    /// See [`PoolHandle::try_submit`]. It never waits for room.
    ///
    /// # Errors
    /// The task is refused.
    pub fn try_submit<F, T>(self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pool.shared.submit(task, self.options.finish().0, Patience::Refuse)
    }

    /// See [`PoolHandle::run`]. Times count from the first poll.
    pub fn run<F, T>(self, task: F) -> Run<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Run::new(&self.pool.shared, task, Box::new(move || self.options.finish()))
    }
}

impl fmt::Debug for TaskBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Label { name, priority, .. } = &*self.options.label;
        f.debug_struct("TaskBuilder").field("name", name).field("priority", priority).finish_non_exhaustive()
    }
}
