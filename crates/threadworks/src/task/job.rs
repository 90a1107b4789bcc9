//! A task as the pool holds it.

use std::sync::Arc;

use super::{Custody, Entered, Erased, Header, KeyId, Label, Panic, Place, Tracked, catch};
use crate::sync::Stamp;

/// One cache line. Dropping a job does not resolve its handle: whoever removes one from a pool must end it.
pub(crate) struct Job {
    pub body: Body,
    pub label: Option<Box<Label>>,
    pub queued_at: Stamp,
}

const _: () = assert!(size_of::<Option<Job>>() <= 64);

pub(crate) enum Body {
    Bare(Erased),
    Tracked(Arc<dyn Tracked>),
}

impl Job {
    #[inline]
    pub fn new(body: Body, label: Option<Box<Label>>) -> Self {
        Self { body, label, queued_at: Stamp::UNTIMED }
    }

    #[inline]
    pub fn header(&self) -> Option<&Header> {
        match &self.body {
            Body::Bare(_) => None,
            Body::Tracked(cell) => Some(cell.header()),
        }
    }

    #[inline]
    pub fn set_place(&self, place: Place) {
        if let Some(header) = self.header() {
            header.set_place(place);
        }
    }

    /// Whether there is nothing to it but a closure.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.label.is_none() && matches!(self.body, Body::Bare(_))
    }

    pub fn custody(&self) -> Custody {
        self.header().map_or(Custody::Holder, |header| header.custody)
    }

    #[inline]
    pub fn key(&self) -> Option<KeyId> {
        self.label.as_ref()?.key()
    }

    pub fn priority(&self) -> i32 {
        self.label.as_ref().map_or(0, |label| label.priority)
    }

    #[inline]
    pub fn expires(&self) -> Stamp {
        self.label.as_ref().map_or(Stamp::NEVER, |label| label.expires)
    }

    #[inline]
    pub fn into_cell(self) -> Option<Arc<dyn Tracked>> {
        match self.body {
            Body::Bare(_) => None,
            Body::Tracked(cell) => Some(cell),
        }
    }

    /// Drops the closure unrun, with all else that the user gave. Returns the cell, which is yet to be ended.
    pub fn dispose(mut self, report: impl Fn(Panic)) -> Option<Arc<dyn Tracked>> {
        self.body.dispose(self.label.take(), report).then(|| self.into_cell())?
    }
}

impl Body {
    /// Drops the closure unrun, and the label. `false` if a cancel took the closure first; that also ends the cell.
    pub fn dispose(&mut self, mut label: Option<Box<Label>>, report: impl Fn(Panic)) -> bool {
        // In its own context, as when it runs: a periodic task books its next run as it is dropped.
        let _entered = label.as_mut().map(|label| Entered::new(std::mem::take(&mut label.context), &report));
        let was_there = match self {
            Self::Bare(closure) => {
                let closure = std::mem::replace(closure, Erased::new(|| {}));
                catch(|| drop(closure)).unwrap_or_else(&report);
                true
            }
            Self::Tracked(cell) => cell.drop_closure(),
        };
        catch(|| drop(label)).unwrap_or_else(&report);
        was_there
    }
}
