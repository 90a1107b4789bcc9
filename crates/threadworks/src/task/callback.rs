//! The closure of one [`on_cancel`](crate::on_cancel), which runs at most once, on a thread of its own if it can.

use std::io;
use std::sync::Arc;

use super::role::ThreadRole;
use super::{Panic, catch};
use crate::sync::{JoinHandle, Mutex, ProcessThread, Starter, thread};

pub(super) struct Callback {
    /// The thread takes it from here, so that it is not lost if the thread cannot be started. It stays locked while
    /// the closure runs.
    code: Mutex<Code>,
    stage: Mutex<Stage>,
    role: ThreadRole,
}

#[derive(Default)]
struct Code {
    closure: Option<Box<dyn FnOnce() + Send>>,
    panic: Option<Panic>,
}

enum Stage {
    Armed,
    /// A request has come, so it must run.
    Due,
    Started(JoinHandle<()>, ProcessThread),
    /// No thread could be started for it, or its thread is not to be joined.
    OnRequester,
    Over,
}

impl Callback {
    pub fn new(closure: Box<dyn FnOnce() + Send>) -> Arc<Self> {
        // A worker will wait for the callback, so the callback must not wait for that worker's pool.
        let role = ThreadRole::get().as_auxiliary();
        let code = Code { closure: Some(closure), panic: None };
        Arc::new(Self { code: Mutex::new(code), stage: Mutex::new(Stage::Armed), role })
    }

    pub fn make_due(&self) {
        let mut stage = self.stage.lock();
        if matches!(*stage, Stage::Armed) {
            *stage = Stage::Due;
        }
    }

    /// Starts a callback that is due. If no thread can be started, the caller runs it: the task may be stuck until then.
    pub fn set_off(self: &Arc<Self>) {
        if self.start_if_due().is_err() {
            self.run();
        }
    }

    fn start_if_due(self: &Arc<Self>) -> io::Result<()> {
        let mut stage = self.stage.lock();
        if matches!(*stage, Stage::Due) {
            *stage = Stage::OnRequester;
            let (counted, callback) = (ProcessThread::auxiliary()?, Arc::clone(self));
            let builder = thread::Builder::new().name("on-cancel".to_owned());
            let thread = Starter::spawn(Starter::of_background_worker(), builder, move || {
                callback.role.set();
                callback.run();
            })?;
            *stage = Stage::Started(thread, counted);
        }
        Ok(())
    }

    fn run(&self) {
        let mut code = self.code.lock();
        if let Some(closure) = code.closure.take() {
            code.panic = catch(closure).err();
        }
    }

    /// Makes [`finish`](Self::finish) wait for the closure and not for its thread, and run it if that has not begun to.
    pub fn detach(&self) {
        let mut stage = self.stage.lock();
        if matches!(*stage, Stage::Due | Stage::Started(..)) {
            *stage = Stage::OnRequester;
        }
    }

    /// Returns once the closure has run, if a request has come, or else has been dropped. Says whether it has run.
    pub fn finish(self: &Arc<Self>, report: impl Fn(Panic)) -> bool {
        self.set_off();
        let stage = std::mem::replace(&mut *self.stage.lock(), Stage::Over);
        match stage {
            Stage::Started(thread, _counted) => thread.join().map_err(Panic::new).unwrap_or_else(&report),
            Stage::Due | Stage::OnRequester => self.run(),
            Stage::Armed | Stage::Over => {}
        }
        let Code { closure: unused, panic } = std::mem::take(&mut *self.code.lock());
        let has_run = unused.is_none();
        panic.map_or_else(|| catch(|| drop(unused)), Err).unwrap_or_else(report);
        has_run
    }
}
