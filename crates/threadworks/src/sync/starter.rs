//! Starting a pool's threads with the priority and the CPUs of the thread that built the pool.
//!
//! A thread inherits those from the one that starts it, and without a privilege it cannot raise its priority again. So
//! a *starter* thread keeps them from the moment that a pool is built, and starts threads for submitters that have
//! others. Pools that were built alike share one, so most programs have one in all. It runs no user code.
//!
//! A background worker has given up its pool's priority. It keeps that pool's starter for whatever threads it needs.

use std::cell::OnceCell;
use std::io;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::scheduling::{Inherited, lower_priority};
use super::{JoinHandle, ProcessThread, thread};

type Errand = Box<dyn FnOnce() + Send>;

static STARTERS: Mutex<Vec<Weak<Starter>>> = Mutex::new(Vec::new());

thread_local!(static OF_BACKGROUND_WORKER: OnceCell<Weak<Starter>> = const { OnceCell::new() });

pub(crate) struct Starter {
    inherited: Inherited,
    /// The thread ends at `None`.
    errands: Sender<Option<Errand>>,
    thread: Option<std::thread::JoinHandle<()>>,
    /// A child that this process forks has none of its threads.
    process: u32,
    _counted: ProcessThread,
}

impl Starter {
    /// One that is scheduled as the calling thread is, or was before it moved to the background. `None` if this system
    /// needs none, or no thread can be started.
    pub fn like_this_thread() -> Option<Arc<Self>> {
        Self::of_background_worker().or_else(Self::find_or_start)
    }

    /// The calling thread's, if that is a background worker.
    pub fn of_background_worker() -> Option<Arc<Self>> {
        OF_BACKGROUND_WORKER.try_with(|starter| starter.get()?.upgrade()).ok()?.filter(|starter| starter.has_thread())
    }

    /// Lowers the calling worker's priority, and says whether it could. One that would hand it on keeps what it has.
    pub fn move_to_background(starter: Option<Arc<Self>>) -> bool {
        match starter {
            Some(starter) => OF_BACKGROUND_WORKER.with(|own| _ = own.set(Arc::downgrade(&starter))),
            None if Inherited::of_this_thread().is_some() => return false,
            None => {}
        }
        lower_priority()
    }

    fn find_or_start() -> Option<Arc<Self>> {
        let inherited = Inherited::of_this_thread()?;
        let mut starters = STARTERS.lock().unwrap_or_else(PoisonError::into_inner);
        starters.retain(|starter| starter.strong_count() > 0);
        let is_alike = |starter: &Arc<Self>| starter.inherited == inherited && starter.has_thread();
        if let Some(starter) = starters.iter().filter_map(Weak::upgrade).find(is_alike) {
            return Some(starter);
        }
        let starter = Arc::new(Self::start(inherited).ok()?);
        starters.push(Arc::downgrade(&starter));
        Some(starter)
    }

    fn start(inherited: Inherited) -> io::Result<Self> {
        let (counted, (errands, inbox)) = (ProcessThread::auxiliary()?, mpsc::channel::<Option<Errand>>());
        let work = move || inbox.iter().map_while(|errand| errand).for_each(|errand| errand());
        let thread = std::thread::Builder::new().name("thread-starter".to_owned()).spawn(work)?;
        Ok(Self { inherited, errands, thread: Some(thread), process: std::process::id(), _counted: counted })
    }

    fn has_thread(&self) -> bool {
        self.process == std::process::id()
    }

    /// Whether a thread that the caller started by itself would be scheduled otherwise.
    pub fn is_needed_here(&self) -> bool {
        Inherited::of_this_thread().is_some_and(|own| own != self.inherited) && self.has_thread()
    }

    /// Starts a thread from the starter's, or from the calling thread if there is no starter.
    pub fn spawn<T: Send + 'static>(
        starter: Option<Arc<Self>>,
        builder: thread::Builder,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        let Some(starter) = starter else { return builder.spawn(work) };
        let (reply, started) = mpsc::channel();
        _ = starter.errands.send(Some(Box::new(move || _ = reply.send(builder.spawn(work)))));
        started.recv().map_err(io::Error::other)?
    }
}

impl Drop for Starter {
    fn drop(&mut self) {
        let thread = self.thread.take();
        if self.has_thread() && self.errands.send(None).is_ok() {
            _ = thread.map(|thread| thread.join());
        } else {
            std::mem::forget(thread);
        }
    }
}
