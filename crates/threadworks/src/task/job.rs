//! A task as the pool holds it.

use std::sync::Arc;

use super::context::{HiddenContext, in_context};
use super::{AnyCell, Captures, Ending, Header, InlineClosure, KeyName, Needs, Options, Panic, Place, catch};
use crate::sync::Stamp;

/// Dropping a job does not resolve its handle: whoever removes one from a pool must end it.
pub(crate) struct Job {
    pub body: Body,
    /// When it was submitted, if timing was on. For a scheduled job, when it is due.
    pub queued_at: Stamp,
    /// Its number in order of arrival, in the queue or in the schedule.
    pub serial: u64,
    pub options: Option<Box<Options>>,
}

pub(crate) enum Body {
    /// The task has no handle.
    Closure(InlineClosure),
    Cell(Arc<dyn AnyCell>),
}

impl Job {
    pub fn new(body: Body, options: Option<Box<Options>>) -> Self {
        Self { body, queued_at: Stamp::UNTIMED, serial: 0, options }
    }

    pub fn header(&self) -> Option<&Header> {
        match &self.body {
            Body::Closure(_) => None,
            Body::Cell(cell) => Some(cell.header()),
        }
    }

    /// Whether this is the job of that very task.
    pub fn is(&self, task: &Header) -> bool {
        self.header().is_some_and(|header| std::ptr::eq(header, task))
    }

    pub fn options_mut(&mut self) -> &mut Options {
        self.options.get_or_insert_with(|| Options::default().boxed())
    }

    pub fn captures(&self) -> Captures {
        self.header().map_or(Captures::Owned, |header| header.state().captures())
    }

    pub fn name(&self) -> Option<&str> {
        self.options.as_ref()?.name.as_deref()
    }

    pub fn needs(&self) -> Needs {
        // A constant, since copying a value that was just written field by field stalls the CPU.
        static NONE: Needs = Needs { group: None, key: None, weight: 0 };
        *self.options.as_ref().map_or(&NONE, |options| &options.needs)
    }

    /// For a job that is accepted only to be dropped.
    pub fn without_weight(mut self) -> Self {
        if let Some(options) = &mut self.options {
            options.needs.weight = 0;
        }
        self
    }

    pub fn group_name(&self) -> Option<KeyName> {
        self.options.as_ref()?.group_name()
    }

    pub fn priority(&self) -> i32 {
        self.options.as_ref().map_or(0, |options| options.priority)
    }

    pub fn expires(&self) -> Stamp {
        self.options.as_ref().map_or(Stamp::NEVER, |options| options.expires)
    }

    /// Lets a worker that joins it know that it has a timeout, if it has.
    pub fn announce_timeout(&self) {
        if let (Some(header), Some(_)) = (self.header(), self.options.as_ref().and_then(|options| options.timeout())) {
            header.note_timeout();
        }
    }

    /// Lets its handle, if it has one, find it.
    pub fn set_place(&self, place: Place) {
        if let Some(header) = self.header() {
            header.set_place(place);
        }
    }

    /// Moves the job out, and leaves one that does nothing.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(Body::Closure(InlineClosure::new(|| {})), None))
    }

    /// Keeps the calling thread's own span from this job until the guard is dropped. A worker between tasks has no
    /// span; any other thread that runs or drops a job may be in the middle of some other request.
    pub fn hide_thread_context<R: Fn(Panic)>(&self, report: R) -> HiddenContext<R> {
        HiddenContext::new(self.options.as_ref().and_then(|options| options.trace.as_ref()), report)
    }

    /// Drops the closure unrun, with all else that the user gave. Says whether the task is yet to be ended, as it is
    /// unless a cancel took the closure first.
    pub fn dispose(&mut self, report: impl Fn(Panic)) -> bool {
        let mut options = self.options.take();
        // In its own context, as when it runs: a periodic task schedules its next run as it is dropped.
        let was_there = in_context(&mut options, &report, || match &self.body {
            Body::Closure(_) => {
                catch(|| drop(self.take())).unwrap_or_else(&report);
                true
            }
            Body::Cell(cell) => cell.drop_closure(),
        });
        catch(|| drop(options)).unwrap_or_else(&report);
        was_there
    }

    /// Drops a job that no pool counts, and resolves its handle.
    pub fn discard(mut self, report: impl Fn(Panic)) {
        if let (true, Some(header)) = (self.dispose(report), self.header()) {
            header.end_and_wake(Ending::Discarded);
        }
    }
}
