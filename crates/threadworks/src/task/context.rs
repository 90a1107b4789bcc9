//! Context that is captured where a task is submitted and restored where it runs.

use std::any::Any;
use std::sync::Arc;

use super::{Panic, catch};

/// Captured context. Calling it restores the context and returns the guard that undoes that.
pub(crate) type Captured = Box<dyn FnOnce() -> Box<dyn Any> + Send>;

/// Captures one kind of context from the submitting thread, if there is any.
pub(crate) struct Carrier(Box<dyn Fn() -> Option<Captured> + Send + Sync>);

impl Carrier {
    pub fn new<C: Send + 'static, G: 'static>(
        capture: impl Fn() -> Option<C> + Send + Sync + 'static,
        restore: impl Fn(C) -> G + Send + Sync + 'static,
    ) -> Self {
        let restore = Arc::new(restore);
        Self(Box::new(move || {
            let (context, restore) = (capture()?, Arc::clone(&restore));
            Some(Box::new(move || Box::new(restore(context))))
        }))
    }

    #[cfg(feature = "tracing")]
    pub fn tracing() -> Self {
        use tracing::{Span, dispatcher, subscriber::NoSubscriber};
        Self::new(
            || {
                let subscriber =
                    dispatcher::get_default(|current| (!current.is::<NoSubscriber>()).then(|| current.clone()));
                Some((subscriber?, Span::current()))
            },
            |(subscriber, span)| {
                let default = dispatcher::set_default(&subscriber);
                // In this order, so that the span is left while its subscriber is still the default.
                (span.entered(), default)
            },
        )
    }

    pub fn capture(&self) -> Result<Option<Captured>, Panic> {
        catch(&self.0)
    }
}

/// Restored context. Dropping it undoes each part, last first.
pub(crate) struct Entered<R: Fn(Panic)> {
    guards: Vec<Box<dyn Any>>,
    report: R,
}

impl<R: Fn(Panic)> Entered<R> {
    pub fn new(context: Vec<Captured>, report: R) -> Self {
        let guards = context.into_iter().filter_map(|restore| catch(restore).map_err(&report).ok()).collect();
        Self { guards, report }
    }
}

impl<R: Fn(Panic)> Drop for Entered<R> {
    fn drop(&mut self) {
        while let Some(guard) = self.guards.pop() {
            catch(|| drop(guard)).unwrap_or_else(&self.report);
        }
    }
}
