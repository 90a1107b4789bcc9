//! Restoring a task's context where it runs. `carriers.rs` captures it where the task is submitted.

use std::any::Any;

use super::runtime::{EnteredRuntime, Runtime};
use super::trace::{EnteredTrace, HiddenTrace, Trace};
use super::{Options, Panic, catch};

impl Options {
    pub fn has_context(&self) -> bool {
        let has_users = self.owned.as_ref().is_some_and(|owned| !owned.context.is_empty());
        self.trace.is_some() || self.runtime.is_some() || has_users
    }

    /// Moves the captured context onto this thread while `code` runs.
    #[inline(always)]
    pub fn in_context<T>(&mut self, report: impl Fn(Panic), code: impl FnOnce(&Self) -> T) -> T {
        let runtime = self.runtime.take();
        let _entered = (runtime.is_some() || self.has_context()).then(|| self.enter(runtime.as_ref(), report));
        code(self)
    }

    fn enter<'a, R: Fn(Panic)>(&mut self, runtime: Option<&'a Runtime>, report: R) -> EnteredContext<'a, R> {
        let mut entered = EnteredContext { runtime: None, trace: None, guards: Vec::new(), report };
        if let Some(runtime) = runtime {
            entered.runtime = catch(|| runtime.enter()).map_err(&entered.report).ok();
        }
        if let Some(trace) = self.trace.take() {
            entered.trace = catch(|| trace.enter()).map_err(&entered.report).ok();
        }
        if let Some(owned) = &mut self.owned {
            for restore in owned.context.drain(..) {
                entered.guards.extend(catch(restore).map_err(&entered.report).ok());
            }
        }
        entered
    }
}

/// As [`Options::in_context`], for a task that may have no options.
pub(super) fn in_context<T>(options: &mut Option<Box<Options>>, report: impl Fn(Panic), code: impl FnOnce() -> T) -> T {
    match options {
        Some(options) => options.in_context(report, |_| code()),
        None => code(),
    }
}

/// Restored context. Dropping it undoes each part, last first.
struct EnteredContext<'a, R: Fn(Panic)> {
    runtime: Option<EnteredRuntime<'a>>,
    trace: Option<EnteredTrace>,
    guards: Vec<Box<dyn Any>>,
    report: R,
}

impl<R: Fn(Panic)> Drop for EnteredContext<'_, R> {
    fn drop(&mut self) {
        while let Some(guard) = self.guards.pop() {
            catch(|| drop(guard)).unwrap_or_else(&self.report);
        }
        catch(|| self.trace = None).unwrap_or_else(&self.report);
        catch(|| self.runtime = None).unwrap_or_else(&self.report);
    }
}

pub(crate) struct HiddenContext<R: Fn(Panic)> {
    trace: Option<HiddenTrace>,
    report: R,
}

impl<R: Fn(Panic)> HiddenContext<R> {
    /// Hides the calling thread's own span from a task with this trace.
    pub(super) fn new(trace: Option<&Trace>, report: R) -> Self {
        let hidden = catch(|| Trace::hide_current(trace)).map_err(&report).ok().flatten();
        Self { trace: hidden, report }
    }
}

impl<R: Fn(Panic)> Drop for HiddenContext<R> {
    fn drop(&mut self) {
        catch(|| self.trace = None).unwrap_or_else(&self.report);
    }
}
