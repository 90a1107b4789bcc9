//! Caught panics.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

/// A panic that the pool caught.
pub struct Panic(Box<Caught>);

struct Caught {
    message: Cow<'static, str>,
    /// Never locked: the mutex only makes the error `Sync`.
    payload: Mutex<Box<dyn Any + Send>>,
}

impl Panic {
    pub(crate) fn new(payload: Box<dyn Any + Send>) -> Self {
        let message = match (payload.downcast_ref::<&'static str>(), payload.downcast_ref::<String>()) {
            (Some(text), _) => Cow::Borrowed(*text),
            (_, Some(text)) => Cow::Owned(text.clone()),
            _ => Cow::Borrowed("a panic whose payload is not text"),
        };
        Self(Box::new(Caught { message, payload: Mutex::new(payload) }))
    }

    /// The text given to `panic!`, or a fixed description if the payload is not text.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The payload, as [`std::panic::resume_unwind`] takes it.
    pub fn into_payload(mut self) -> Box<dyn Any + Send> {
        self.take_payload()
    }

    fn take_payload(&mut self) -> Box<dyn Any + Send> {
        std::mem::replace(self.0.payload.get_mut().unwrap_or_else(PoisonError::into_inner), Box::new(()))
    }
}

impl Drop for Panic {
    /// A payload's destructor may panic in turn, and so may that panic's. The chain is cut by leaking its second link.
    fn drop(&mut self) {
        let payload = self.take_payload();
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            if !second.is::<&str>() && !second.is::<String>() {
                std::mem::forget(second);
            }
        }
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message()).finish()
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Panic {}

/// Runs user code and catches its panic.
#[inline]
pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Panic> {
    catch_unwind(AssertUnwindSafe(code)).map_err(Panic::new)
}
