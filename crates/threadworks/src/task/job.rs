//! A task as the pool holds it.

use std::sync::Arc;

use super::{Custody, Entered, Erased, Header, KeyId, KeyLease, Label, Panic, Place, Tracked, catch};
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

    pub fn custody(&self) -> Custody {
        self.header().map_or(Custody::Holder, |header| header.custody)
    }

    #[inline]
    pub fn key(&self) -> Option<KeyId> {
        self.label.as_ref()?.key.as_ref().map(KeyLease::id)
    }

    pub fn priority(&self) -> i32 {
        self.label.as_ref().map_or(0, |label| label.priority)
    }

    #[inline]
    pub fn expires(&self) -> Stamp {
        self.label.as_ref().map_or(Stamp::NEVER, |label| label.expires)
    }

    /// Drops the closure unrun, with all else that the user gave. Returns the cell, which is yet to be ended.
    pub fn dispose(mut self, report: impl Fn(Panic)) -> Option<Arc<dyn Tracked>> {
        // In its own context, as when it runs: a periodic task books its next run as it is dropped.
        let context = self.label.as_mut().map(|label| std::mem::take(&mut label.context));
        let _entered = context.map(|context| Entered::new(context, &report));
        let cell = match self.body {
            Body::Bare(closure) => {
                catch(|| drop(closure)).unwrap_or_else(&report);
                None
            }
            // If the closure is gone, a cancel took it and ends the cell.
            Body::Tracked(cell) => cell.drop_closure().then_some(cell),
        };
        catch(|| drop(self.label)).unwrap_or_else(&report);
        cell
    }
}
