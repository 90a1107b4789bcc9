//! Capturing context where a task is submitted. `context.rs` restores it where the task runs.

use std::sync::Arc;

use super::options::Captured;
use super::runtime::Runtime;
use super::trace::Trace;
use super::{Job, Options, Panic, SpanUse, catch};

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
