//! The submitter's `tracing` span and subscriber, carried to the thread that runs the task.
//!
//! Under the global subscriber a task carries only its span's id. Cloning that subscriber and making it the worker's
//! default would write, for each task, to counters that the whole process shares.

use std::cell::Cell;
use std::sync::OnceLock;

use tracing::Dispatch;
use tracing::dispatcher::{self, DefaultGuard};
use tracing::level_filters::LevelFilter;
use tracing::span::Id;
use tracing::subscriber::NoSubscriber;

use super::SpanUse;

/// A bound on the spans that [`Trace::hide_current`] leaves, in case a subscriber never runs out of them.
const MAX_HIDDEN_SPANS: usize = 1024;

/// The global subscriber, once a task has been submitted under it, and the address at which `tracing` keeps it.
static GLOBAL: OnceLock<(usize, Dispatch)> = OnceLock::new();

fn address_of(subscriber: &Dispatch) -> usize {
    std::ptr::from_ref(subscriber).addr()
}

fn is_global(current: &Dispatch) -> bool {
    GLOBAL.get().is_some_and(|(address, _)| *address == address_of(current))
}

fn global() -> Option<&'static Dispatch> {
    GLOBAL.get().map(|(_, subscriber)| subscriber)
}

/// `tracing` does not say whether the current subscriber is the global one. It does keep each thread's own default at
/// one address, which setting a default for a moment reveals. A subscriber at any other address is the global one.
fn address_of_thread_default() -> usize {
    thread_local!(static ADDRESS: Cell<Option<usize>> = const { Cell::new(None) });
    let probe = || dispatcher::with_default(&Dispatch::none(), || dispatcher::get_default(address_of));
    let address = ADDRESS.get().unwrap_or_else(probe);
    ADDRESS.set(Some(address));
    address
}

pub(super) struct Trace {
    /// `None` stands for the global subscriber.
    scoped: Option<Dispatch>,
    /// This holds the span open.
    span: Option<Id>,
}

impl Trace {
    /// Whether any subscriber in the process wants anything at all. It reads one word.
    pub fn is_anyone_subscribed() -> bool {
        LevelFilter::current() != LevelFilter::OFF
    }

    /// Gives `None` where a worker has all that the task needs: no subscriber, or the global one and no span.
    pub fn capture(span_use: SpanUse) -> Option<Self> {
        let (mut trace, address) = dispatcher::get_default(|current| {
            let scoped = if is_global(current) {
                None
            } else if current.is::<NoSubscriber>() {
                return None;
            } else {
                Some(current.clone())
            };
            let span = match span_use {
                SpanUse::Enter => current.current_span().id().map(|id| current.clone_span(id)),
                SpanUse::Leave => None,
            };
            Some((Self { scoped, span }, address_of(current)))
        })?;
        if trace.scoped.is_some() {
            trace.recognise_global(address);
        }
        (trace.scoped.is_some() || trace.span.is_some()).then_some(trace)
    }

    fn recognise_global(&mut self, address: usize) {
        if address != address_of_thread_default() {
            if let Some(subscriber) = self.scoped.take() {
                GLOBAL.get_or_init(|| (address, subscriber));
            }
        }
    }

    fn subscriber(&self) -> &Dispatch {
        self.scoped.as_ref().or(global()).expect("a trace has a subscriber of its own until the global one is known")
    }

    pub fn enter(self) -> EnteredTrace {
        let is_current = self.scoped.is_none() && dispatcher::get_default(is_global);
        let default = (!is_current).then(|| dispatcher::set_default(self.subscriber()));
        if let Some(span) = &self.span {
            self.subscriber().enter(span);
        }
        EnteredTrace { trace: self, _default: default }
    }

    /// Hides the calling thread's spans and subscriber from a task with this trace, as far as entering it would not.
    pub fn hide_current(task: Option<&Self>) -> Option<HiddenTrace> {
        if task.is_some_and(|trace| trace.span.is_some()) {
            return None;
        }
        let subscriber = dispatcher::get_default(|current| (!current.is::<NoSubscriber>()).then(|| current.clone()))?;
        let mut hidden = HiddenTrace { subscriber, spans: Vec::new(), default: None };
        while hidden.spans.len() < MAX_HIDDEN_SPANS {
            let Some(span) = hidden.subscriber.current_span().id().map(|id| hidden.subscriber.clone_span(id)) else {
                break;
            };
            hidden.subscriber.exit(&span);
            hidden.spans.push(span);
        }
        if task.is_none() && dispatcher::get_default(address_of) == address_of_thread_default() {
            hidden.default = Some(dispatcher::set_default(global().unwrap_or(&Dispatch::none())));
        }
        Some(hidden)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if let Some(span) = self.span.take() {
            self.subscriber().try_close(span);
        }
    }
}

/// The span is left and closed while its subscriber is still the default, so the fields are in this order.
pub(super) struct EnteredTrace {
    trace: Trace,
    _default: Option<DefaultGuard>,
}

impl Drop for EnteredTrace {
    fn drop(&mut self) {
        if let Some(span) = &self.trace.span {
            self.trace.subscriber().exit(span);
        }
    }
}

/// Dropping it puts the thread back into the spans that it had left, outermost first.
pub(super) struct HiddenTrace {
    subscriber: Dispatch,
    spans: Vec<Id>,
    default: Option<DefaultGuard>,
}

impl Drop for HiddenTrace {
    fn drop(&mut self) {
        self.default = None;
        while let Some(span) = self.spans.pop() {
            self.subscriber.enter(&span);
            self.subscriber.try_close(span);
        }
    }
}
