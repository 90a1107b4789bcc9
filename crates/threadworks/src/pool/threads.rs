//! A pool's OS threads, from the permit to start one until it has been joined.
//!
//! A thread's permit is dropped among its last thread-local destructors, and only that makes it fit to be joined. So
//! joining it waits for no user code, and no exiting thread is ever held up by another.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::sync::{JoinHandle, Mutex, ProcessThread, Starter, drop_at_thread_exit, has_returned, thread};
use crate::task::Panic;
use crate::text::clip;

/// Linux keeps this many bytes of a thread's name.
const OS_NAME_BYTES: usize = 15;

/// Joins the two with a dash, shortening the pool's name so that the suffix survives in the name that the OS shows.
pub(super) fn thread_name(pool: &str, suffix: &str) -> String {
    format!("{}-{suffix}", clip(pool, OS_NAME_BYTES.saturating_sub(suffix.len() + 1)))
}

/// The number of one pool's worker threads that exist, those that have retired and not yet finished included.
/// Relaxed: nothing is read on the count's word.
#[derive(Clone, Default)]
pub(super) struct WorkerThreads(Arc<AtomicUsize>);

impl WorkerThreads {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

pub(super) struct Threads {
    pub workers: WorkerThreads,
    handles: Arc<Mutex<Handles>>,
    /// Held while the last threads are joined, so that a second waiter does not return before them.
    joining: Mutex<()>,
    /// Until the pool ends.
    starter: Mutex<Option<Arc<Starter>>>,
}

#[derive(Default)]
struct Handles {
    last_id: u64,
    /// One for each permit; `None` until its thread has been started.
    unfinished: BTreeMap<u64, Option<JoinHandle<()>>>,
    finished: Vec<JoinHandle<()>>,
    /// Threads from a factory that never ran their worker.
    abandoned: Vec<JoinHandle<()>>,
}

/// The right to one thread.
pub(super) struct ThreadPermit {
    pub id: u64,
    handles: Arc<Mutex<Handles>>,
    counted_in: Option<WorkerThreads>,
    _in_process: ProcessThread,
}

impl Drop for ThreadPermit {
    fn drop(&mut self) {
        let mut handles = self.handles.lock();
        let thread = handles.unfinished.remove(&self.id).flatten();
        handles.finished.extend(thread);
        drop(handles);
        if let Some(workers) = &self.counted_in {
            workers.0.fetch_sub(1, Relaxed);
        }
    }
}

impl Threads {
    /// They will be scheduled as the calling thread is.
    pub fn new() -> Self {
        let (workers, handles, joining) = Default::default();
        Self { workers, handles, joining, starter: Mutex::new(Starter::like_this_thread()) }
    }

    /// The starter, unless the calling thread can start the pool's threads by itself.
    pub fn needed_starter(&self) -> Option<Arc<Starter>> {
        let starter = self.starter.lock().clone();
        starter.filter(|starter| starter.is_needed_here())
    }

    /// The pool will start no more threads. The starter's own thread is joined here, if no other pool shares it.
    pub fn release_starter(&self) {
        let starter = self.starter.lock().take();
        drop(starter);
    }

    /// Starts a thread with the pool's priority and CPUs.
    pub fn start(&self, builder: thread::Builder, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
        Starter::spawn(self.needed_starter(), builder, work)
    }

    /// Lowers the calling worker's priority, and says whether it could.
    pub fn move_to_background(&self) -> bool {
        let starter = self.starter.lock().clone();
        Starter::move_to_background(starter)
    }

    fn permit(&self, counted: ProcessThread) -> ThreadPermit {
        let mut handles = self.handles.lock();
        handles.last_id += 1;
        let id = handles.last_id;
        handles.unfinished.insert(id, None);
        ThreadPermit { id, handles: Arc::clone(&self.handles), counted_in: None, _in_process: counted }
    }

    pub fn permit_worker(&self) -> io::Result<ThreadPermit> {
        let mut permit = self.permit(ProcessThread::worker()?);
        self.workers.0.fetch_add(1, Relaxed);
        permit.counted_in = Some(self.workers.clone());
        Ok(permit)
    }

    /// Keeps the handle of the thread that has the permit with this id.
    pub fn add(&self, permit_id: u64, thread: JoinHandle<()>) {
        let mut handles = self.handles.lock();
        match handles.unfinished.get_mut(&permit_id) {
            Some(slot) => *slot = Some(thread),
            None => handles.finished.push(thread),
        }
    }

    /// Starts a timer or a helper.
    pub fn spawn(&self, name: String, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let permit = self.permit(ProcessThread::auxiliary()?);
        let permit_id = permit.id;
        // The thread may finish, and the pool terminate, before its handle has been added.
        let _not_yet_joining = self.joining.lock();
        let thread = self.start(thread::Builder::new().name(name), move || {
            let _permit = drop_at_thread_exit(permit);
            work();
        })?;
        self.add(permit_id, thread);
        Ok(())
    }

    /// Keeps a thread that never became a worker. Earlier ones that have returned are joined now, so that a factory
    /// that keeps failing leaves no pile.
    pub fn abandon(&self, thread: JoinHandle<()>) -> Vec<Panic> {
        let mut handles = self.handles.lock();
        let (returned, rest) = std::mem::take(&mut handles.abandoned).into_iter().partition(has_returned);
        handles.abandoned = rest;
        handles.abandoned.push(thread);
        drop(handles);
        join(returned)
    }

    /// Frees the stacks of threads that have finished. Each thread calls it as it leaves.
    pub fn join_finished(&self) -> Vec<Panic> {
        let finished = std::mem::take(&mut self.handles.lock().finished);
        join(finished)
    }

    /// Waits for every thread. The pool must have terminated.
    pub fn join_all(&self) -> Vec<Panic> {
        let _joining = self.joining.lock();
        let mut handles = self.handles.lock();
        let mut threads = std::mem::take(&mut handles.finished);
        threads.append(&mut handles.abandoned);
        threads.extend(std::mem::take(&mut handles.unfinished).into_values().flatten());
        drop(handles);
        join(threads)
    }
}

/// A thread ends in a panic only if the factory's own code around `Worker::run` did.
fn join(threads: Vec<JoinHandle<()>>) -> Vec<Panic> {
    threads.into_iter().filter_map(|thread| thread.join().err()).map(Panic::new).collect()
}
