//! Context that is captured where a task is submitted and restored where it runs.

use std::any::Any;
use std::sync::Arc;

use super::runtime::{EnteredRuntime, Runtime};
use super::trace::{EnteredTrace, HiddenTrace, Trace};
use super::{Job, Options, Panic, catch};

/// Captured context. Calling it restores the context and returns the guard that undoes that.
pub(super) type Captured = Box<dyn FnOnce() -> Box<dyn Any> + Send>;

/// Captures one kind of the user's context from the submitting thread.
pub(crate) struct Carrier(Box<dyn Fn() -> Captured + Send + Sync>);

impl Carrier {
    pub fn new<C: Send + 'static, G: 'static>(
        capture: impl Fn() -> C + Send + Sync + 'static,
        restore: impl Fn(C) -> G + Send + Sync + 'static,
    ) -> Self {
        let restore = Arc::new(restore);
        Self(Box::new(move || {
            let (context, restore) = (capture(), Arc::clone(&restore));
            Box::new(move || Box::new(restore(context)))
        }))
    }
}

/// Whether a task runs in the span that it is submitted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpanUse {
    Enter,
    /// A periodic task would hold that span open for good.
    Leave,
}

/// The kinds of context that follow one pool's tasks.
pub(crate) struct Carriers {
    pub carries_spans: bool,
    pub user: Vec<Carrier>,
}

impl Default for Carriers {
    fn default() -> Self {
        Self { carries_spans: true, user: Vec::new() }
    }
}

impl Carriers {
    #[inline(always)]
    pub fn capture(&self, job: &mut Job, span_use: SpanUse, report: impl Fn(Panic)) {
        if self.carries_spans && Trace::is_anyone_subscribed() {
            capture_trace(job, span_use, &report);
        }
        if let Some(runtime) = Runtime::current() {
            job.options_mut().runtime = Some(runtime);
        }
        if !self.user.is_empty() {
            self.capture_user_context(job.options_mut(), &report);
        }
    }

    pub fn capture_user_context(&self, options: &mut Options, report: &dyn Fn(Panic)) {
        for carrier in &self.user {
            match catch(&carrier.0) {
                Ok(context) => options.owned.get_or_insert_default().context.push(context),
                Err(panic) => report(panic),
            }
        }
    }
}

fn capture_trace(job: &mut Job, span_use: SpanUse, report: &dyn Fn(Panic)) {
    match catch(|| Trace::capture(span_use)) {
        Ok(None) => {}
        Ok(trace) => job.options_mut().trace = trace,
        Err(panic) => report(panic),
    }
}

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

impl Job {
    /// Keeps the calling thread's own span from this job until the guard is dropped. A worker between tasks has no
    /// span; any other thread that runs or drops a job may be in the middle of some other request.
    pub fn hide_thread_context<R: Fn(Panic)>(&self, report: R) -> HiddenContext<R> {
        let trace = self.options.as_ref().and_then(|options| options.trace.as_ref());
        let hidden = catch(|| Trace::hide_current(trace)).map_err(&report).ok().flatten();
        HiddenContext { trace: hidden, report }
    }
}

pub(crate) struct HiddenContext<R: Fn(Panic)> {
    trace: Option<HiddenTrace>,
    report: R,
}

impl<R: Fn(Panic)> Drop for HiddenContext<R> {
    fn drop(&mut self) {
        catch(|| self.trace = None).unwrap_or_else(&self.report);
    }
}
