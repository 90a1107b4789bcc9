//! The first-in, first-out queue: jobs stored in place, in segments that are reused.
//!
//! A job's ticket is its serial number, which gives its segment and slot, so removal needs no scan. Removal leaves a
//! gap, and a segment is reused once it holds only gaps. Growing never moves a job, so cost does not depend on length.

use std::collections::VecDeque;
use std::time::Duration;

use crate::sync::Stamp;
use crate::task::{Job, Place};

const SLOTS: u64 = 128;
/// This many segments, 128 KiB, stay for good. They hold the default capacity with room to spare.
const KEPT_SEGMENTS: usize = 16;
/// More than that are freed once they have not been needed for this long.
pub(crate) const LINGER: Duration = Duration::from_millis(50);

#[repr(align(64))]
struct Slots([Option<Job>; SLOTS as usize]);

struct Segment {
    /// No ticket before this one holds a job. It never leaves the segment's range, so it also names the segment.
    front: u64,
    jobs: usize,
    slots: Box<Slots>,
}

impl Segment {
    #[inline]
    fn number(&self) -> u64 {
        self.front / SLOTS
    }

    #[inline]
    fn slot(&mut self, ticket: u64) -> &mut Option<Job> {
        &mut self.slots.0[(ticket % SLOTS) as usize]
    }
}

/// An empty slot that is already counted. It lets a job be built in place.
#[must_use]
pub(crate) struct Vacancy<'a> {
    slot: &'a mut Option<Job>,
    ticket: u64,
}

impl Vacancy<'_> {
    #[inline(always)]
    pub fn fill(self, job: Job) {
        // Forgetting the `None` spares reading a cache line that another CPU wrote last.
        std::mem::forget(self.slot.replace(job));
        self.slot.iter().for_each(|job| job.set_place(Place::Fifo(self.ticket)));
    }
}

#[derive(Default)]
#[repr(C)] // The fields that every task touches come first.
pub(crate) struct Fifo {
    next_ticket: u64,
    len: usize,
    /// In ticket order. Only the last may be empty, and only while it has unused slots.
    segments: VecDeque<Segment>,
    spare: Vec<Segment>,
    /// Since when the segments beyond those kept have not been needed, as far as `trim` has seen.
    unneeded_since: Option<Stamp>,
}

impl Fifo {
    #[inline]
    pub fn next_ticket(&self) -> u64 {
        self.next_ticket
    }

    /// The slot of the next ticket, which the caller must fill before anything else.
    #[inline]
    pub fn push(&mut self) -> Vacancy<'_> {
        let ticket = self.next_ticket;
        if ticket % SLOTS == 0 {
            self.add_segment();
        }
        self.next_ticket += 1;
        self.len += 1;
        let segment = self.segments.back_mut().expect("the next ticket has a segment");
        segment.jobs += 1;
        Vacancy { slot: segment.slot(ticket), ticket }
    }

    #[cold]
    fn add_segment(&mut self) {
        let fresh = || Box::new(Slots([const { None }; SLOTS as usize]));
        let slots = self.spare.pop().map_or_else(fresh, |spare| spare.slots);
        self.segments.push_back(Segment { front: self.next_ticket, jobs: 0, slots });
        if self.segments.len() > KEPT_SEGMENTS {
            self.unneeded_since = None;
        }
    }

    /// Moves the first job into `into`, which must be empty, and returns where it was.
    #[inline]
    pub fn pop(&mut self, into: &mut Option<Job>) -> Option<Place> {
        if self.len == 0 {
            return None;
        }
        let segment = self.segments.front_mut()?;
        while segment.slot(segment.front).is_none() {
            segment.front += 1;
        }
        let ticket = segment.front;
        self.pop_if(into, |_| true).then_some(Place::Fifo(ticket))
    }

    /// As `pop`, if no gap comes first and the job is `wanted`.
    #[inline(always)]
    pub fn pop_if(&mut self, into: &mut Option<Job>, wanted: impl FnOnce(&Job) -> bool) -> bool {
        let Some(segment) = self.segments.front_mut() else { return false };
        let slot = segment.slot(segment.front);
        if !slot.as_ref().is_some_and(wanted) {
            return false;
        }
        std::mem::forget(std::mem::replace(into, slot.take()));
        segment.front += u64::from((segment.front + 1) % SLOTS != 0);
        segment.jobs -= 1;
        self.len -= 1;
        if segment.jobs == 0 {
            self.recycle_if_used_up(0);
        }
        true
    }

    #[inline]
    fn recycle_if_used_up(&mut self, index: usize) {
        if self.segments[index].number() < self.next_ticket / SLOTS {
            self.recycle(index);
        }
    }

    #[cold]
    fn recycle(&mut self, index: usize) {
        self.spare.extend(self.segments.remove(index));
    }

    fn segment_of(&self, ticket: u64) -> Option<usize> {
        let number = ticket / SLOTS;
        // Right at once, unless a segment before it was emptied by removals.
        let guess = usize::try_from(number.checked_sub(self.segments.front()?.number())?).ok()?;
        match self.segments.get(guess) {
            Some(segment) if segment.number() == number => Some(guess),
            _ => self.segments.binary_search_by_key(&number, Segment::number).ok(),
        }
    }

    pub fn get(&self, ticket: u64) -> Option<&Job> {
        self.segments[self.segment_of(ticket)?].slots.0[(ticket % SLOTS) as usize].as_ref()
    }

    pub fn remove(&mut self, ticket: u64) -> Option<Job> {
        let index = self.segment_of(ticket)?;
        let segment = &mut self.segments[index];
        let job = segment.slot(ticket).take()?;
        segment.jobs -= 1;
        self.len -= 1;
        if segment.jobs == 0 {
            self.recycle_if_used_up(index);
        }
        Some(job)
    }

    /// The job that has `skip` others before it, and its ticket.
    pub fn nth(&self, skip: usize) -> Option<(u64, &Job)> {
        let jobs = self.segments.iter().flat_map(|segment| {
            let slots = &segment.slots.0[(segment.front % SLOTS) as usize..];
            (segment.front..).zip(slots).filter_map(|(ticket, slot)| Some((ticket, slot.as_ref()?)))
        });
        jobs.take(self.len).nth(skip)
    }

    /// Whether a burst has left memory that `trim` will free.
    pub fn has_surplus(&self) -> bool {
        self.spare.len() > KEPT_SEGMENTS
    }

    /// Gives up an empty queue's memory, for the caller to drop, once its surplus has lingered.
    pub fn trim(&mut self, now: Stamp) -> Option<Self> {
        let lingered = self.has_surplus() && now.since(*self.unneeded_since.get_or_insert(now)) >= LINGER;
        if lingered { self.release() } else { None }
    }

    /// As `trim`, at once. No segment stays, since a single one could keep the allocator from returning the rest.
    pub fn release(&mut self) -> Option<Self> {
        let fresh = Self { next_ticket: self.next_ticket.next_multiple_of(SLOTS), ..Self::default() };
        (self.len == 0 && self.has_surplus()).then(|| std::mem::replace(self, fresh))
    }
}
