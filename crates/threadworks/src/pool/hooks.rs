//! The user's callbacks, each behind a guard against its panic.

use std::fmt;
use std::time::Duration;

use crate::sync::{Mutex, Stamp};
use crate::task::{KeyName, KeyTable, Options, Panic, catch};

/// The task that a `before_task` or `after_task` hook is called for.
#[derive(Clone, Copy, Default)]
pub struct TaskInfo<'a> {
    name: Option<&'a str>,
    priority: i32,
    group: Option<(KeyName, &'a KeyTable)>,
    waited: Duration,
}

impl<'a> TaskInfo<'a> {
    pub(super) fn new(options: Option<&'a Options>, keys: &'a KeyTable, queued_at: Stamp, started_at: Stamp) -> Self {
        Self {
            name: options.and_then(|options| options.name.as_deref()),
            priority: options.map_or(0, |options| options.priority),
            group: options.and_then(Options::group_name).map(|group| (group, keys)),
            waited: started_at.since(queued_at),
        }
    }

    /// The name given with [`TaskBuilder::name`](crate::TaskBuilder::name).
    pub fn name(&self) -> Option<&'a str> {
        self.name
    }

    /// The priority given with [`TaskBuilder::priority`](crate::TaskBuilder::priority), or zero.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// The task's group, as [`TaskBuilder::group`](crate::TaskBuilder::group) says that it is shown.
    pub fn group(&self) -> Option<String> {
        self.group.and_then(|(group, keys)| keys.label(group))
    }

    /// The time from when the task was submitted, or fell due, until it started. It needs no timing.
    pub fn waited(&self) -> Duration {
        self.waited
    }
}

impl fmt::Debug for TaskInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskInfo")
            .field("name", &self.name())
            .field("priority", &self.priority())
            .field("group", &self.group())
            .field("waited", &self.waited())
            .finish()
    }
}

/// How a task's run went, as the `after_task` hook is told.
#[derive(Clone, Copy, Debug)]
pub struct TaskOutcome<'a> {
    panic: Option<&'a Panic>,
}

impl<'a> TaskOutcome<'a> {
    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// The task's panic, if it had one.
    pub fn panic(&self) -> Option<&'a Panic> {
        self.panic
    }
}

type BeforeTask = dyn Fn(&TaskInfo<'_>) + Send + Sync;
type AfterTask = dyn Fn(&TaskInfo<'_>, &TaskOutcome<'_>) + Send + Sync;
type OnPanic = dyn Fn(&Panic) + Send + Sync;

#[derive(Default)]
pub(super) struct Hooks {
    pub before_task: Option<Box<BeforeTask>>,
    pub after_task: Option<Box<AfterTask>>,
    pub on_thread_start: Option<Box<dyn Fn() + Send + Sync>>,
    pub on_thread_stop: Option<Box<dyn Fn() + Send + Sync>>,
    pub on_panic: Option<Box<OnPanic>>,
    pub on_terminated: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Hooks {
    pub fn watch_tasks(&self) -> bool {
        self.before_task.is_some() || self.after_task.is_some()
    }

    /// A panic in `on_panic` itself has nowhere to go but the process's panic hook, which has already seen it.
    pub fn report(&self, panic: Panic) {
        if let Some(hook) = &self.on_panic {
            drop(catch(|| hook(&panic)));
        }
    }

    pub fn guarded(&self, code: impl FnOnce()) {
        catch(code).unwrap_or_else(|panic| self.report(panic));
    }

    pub fn before<'a>(&self, task: impl FnOnce() -> TaskInfo<'a>) {
        if let Some(hook) = &self.before_task {
            self.guarded(|| hook(&task()));
        }
    }

    pub fn after<'a>(&self, task: impl FnOnce() -> TaskInfo<'a>, panic: Option<&Panic>) {
        if let Some(hook) = &self.after_task {
            self.guarded(|| hook(&task(), &TaskOutcome { panic }));
        }
    }

    pub fn thread_started(&self) {
        if let Some(hook) = &self.on_thread_start {
            self.guarded(hook);
        }
    }

    pub fn thread_stopping(&self) {
        if let Some(hook) = &self.on_thread_stop {
            self.guarded(hook);
        }
    }

    pub fn terminated(&self) {
        let hook = self.on_terminated.lock().take();
        if let Some(hook) = hook {
            self.guarded(hook);
        }
    }
}
