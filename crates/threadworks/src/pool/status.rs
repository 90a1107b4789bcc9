//! What others can see of one worker.

use std::panic::Location;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::threads::thread_name;
use crate::settings::ThreadPriority;
use crate::stats::{Accuracy, Recorder, TaskId, WorkerInfo, WorkerState};
use crate::sync::{AtomicBool, AtomicStamp, AtomicU32, AtomicUsize, Mutex, Stamp, thread};
use crate::task::{CancelSignal, Header, Job, KeyName, KeyTable, Name, Options};

/// In place of a `WorkerState`: the worker is off the count, and is not shown.
const RETIRED: u32 = u32::MAX;

/// Only the worker writes this, or its launcher before it starts.
///
/// A task's number is read before all else, and is written last as the task ends. The state, the task and the flag are
/// written with Release and read with Acquire, so each is of that task or a later one. The rest is Relaxed, as it is
/// only for display.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct WorkerStatus {
    pub number: usize,
    pub name: String,
    /// Unlike its number, this is never given to another worker in the process.
    serial: u64,
    state: AtomicU32,
    /// The identity of the task that it took last, or zero if that has no handle.
    task: AtomicUsize,
    /// Its last task's place may be free, and the handle not yet resolved.
    is_resolving: AtomicBool,
    pub cancel_signal: CancelSignal,
    /// `UNTIMED` during an untimed task, and `NEVER` until the current task has started.
    started_at: AtomicStamp,
    os_thread_id: AtomicU32,
    is_in_background: AtomicBool,
    /// Only a task that has options or is timed locks this.
    pub record: Mutex<TaskRecord>,
}

#[derive(Default)]
pub(super) struct TaskRecord {
    /// It stays when its task ends, and is shown only for the task that it was written for.
    shown: Option<ShownOptions>,
    pub recorder: Recorder,
}

#[derive(Clone)]
struct ShownOptions {
    earlier_tasks: u64,
    name: Option<Name>,
    location: &'static Location<'static>,
    group: Option<KeyName>,
}

impl WorkerStatus {
    pub fn new(pool: &str, number: usize) -> Self {
        // Relaxed: only uniqueness matters.
        static WORKERS_MADE: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        let (name, serial) = (thread_name(pool, &number.to_string()), WORKERS_MADE.fetch_add(1, Relaxed) + 1);
        Self { number, name, serial, state: AtomicU32::new(WorkerState::Starting as u32), ..Self::default() }
    }

    pub fn set_idle(&self) {
        self.state.store(WorkerState::Idle as u32, Release);
    }

    pub fn has_retired(&self) -> bool {
        self.state.load(Acquire) == RETIRED
    }

    pub fn set_retired(&self) {
        self.state.store(RETIRED, Release);
    }

    #[inline(always)]
    pub fn begin_task(&self, job: &Job) {
        self.task.store(job.header().map_or(0, Header::identity), Release);
        self.state.store(WorkerState::Running as u32, Release);
    }

    pub fn set_started_at(&self, at: Stamp) {
        self.started_at.store(at, Relaxed);
    }

    /// Shows these as the options of the worker's current task.
    pub fn show(&self, options: &Options) {
        // Options without a location only carry context.
        if let Some(location) = options.location {
            let (earlier_tasks, name, group) = (self.cancel_signal.task(), options.name.clone(), options.group_name());
            self.record.lock().shown = Some(ShownOptions { earlier_tasks, name, location, group });
        }
    }

    #[inline(always)]
    pub fn end_task(&self) {
        self.started_at.store(Stamp::NEVER, Relaxed);
        self.set_idle();
        self.cancel_signal.end_task();
    }

    /// Runs `resolve`, which frees a task's place and resolves its handle, and runs no user code.
    #[inline(always)]
    pub fn while_resolving<R>(&self, resolve: impl FnOnce() -> R) -> R {
        self.is_resolving.store(true, Release);
        let result = resolve();
        self.is_resolving.store(false, Release);
        result
    }

    /// Returns once the handles have resolved of this worker's tasks whose places the caller has seen free.
    pub fn wait_until_resolved(&self) {
        while self.is_resolving.load(Acquire) {
            thread::yield_now();
        }
    }

    /// The task that it is running. It may have ended by now.
    pub fn task_id(&self) -> Option<TaskId> {
        let id = TaskId { worker: self.serial, earlier_tasks: self.cancel_signal.task() };
        (self.state.load(Acquire) == WorkerState::Running as u32).then_some(id)
    }

    pub fn took_last(&self, task: &Header) -> bool {
        self.task.load(Acquire) == task.identity()
    }

    /// When it started this task, if it is running it. It is `UNTIMED` if the clock was not read.
    pub fn start_of(&self, task: &Header) -> Option<Stamp> {
        self.took_last(task).then(|| self.started_at.load(Relaxed)).filter(|&start| start != Stamp::NEVER)
    }

    pub fn note_os_thread(&self, is_in_background: bool) {
        self.is_in_background.store(is_in_background, Relaxed);
        self.os_thread_id.store(crate::sync::os_thread_id().unwrap_or(0), Relaxed);
    }

    /// `None` for a worker that has retired. `timed_since` is when timing was switched on, if it is on. Showing a group
    /// runs its `Hash`.
    pub fn info(&self, timed_since: Option<Stamp>, keys: &KeyTable) -> Option<WorkerInfo> {
        let completed = self.cancel_signal.task();
        let bits = self.state.load(Acquire);
        let states = [WorkerState::Starting, WorkerState::Running, WorkerState::Idle];
        let state = states.into_iter().find(|&state| state as u32 == bits)?;
        let is_running = state == WorkerState::Running;
        let shown = self.record.lock().shown.clone().filter(|shown| is_running && shown.earlier_tasks == completed);
        let started_at = self.started_at.load(Relaxed);
        let start = timed_since.filter(|_| is_running).map(|since| Accuracy::known_start(started_at, since));
        Some(WorkerInfo {
            name: self.name.clone(),
            state,
            completed,
            task: shown.as_ref().and_then(|shown| shown.name.as_deref()).map(str::to_owned),
            task_id: is_running.then_some(TaskId { worker: self.serial, earlier_tasks: completed }),
            location: shown.as_ref().map(|shown| shown.location),
            group: shown.and_then(|shown| keys.label(shown.group?)),
            cancel_requested: is_running && self.cancel_signal.is_raised(),
            running_for: start.map(|(at, _)| Stamp::now().since(at)),
            running_for_accuracy: start.map_or(Accuracy::Exact, |(_, accuracy)| accuracy),
            os_thread_id: Some(self.os_thread_id.load(Relaxed)).filter(|&id| id != 0),
            priority: if self.is_in_background.load(Relaxed) {
                ThreadPriority::Background
            } else {
                ThreadPriority::Normal
            },
        })
    }
}
