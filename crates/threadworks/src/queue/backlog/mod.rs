//! The areas in which a job can wait under the pool's lock, and its moves between them.
//!
//! A queued job must get three things, in this order: its key, one of its group's threads, and a start from the rate.
//! With the first two it is *ready*. As many ready jobs are *runnable* as the rate allows, and all the other queued
//! jobs are *held*. Admission, waking and starting workers see only those two counts.
//!
//! A job that waits for its key is in [`Keys`](super::Keys). The backlog only minds its deadline, its weight
//! and its group.

mod flow;
mod lookup;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use flow::Placement;

use super::ages::Ages;
use super::custom::CustomOrder;
use super::groups::Groups;
use super::line::Line;
use super::order::{Order, OrderChoice};
use super::pace::{Demand, Pace};
use super::scheduled::ScheduledJobs;
use crate::settings::Settings;
use crate::sync::Stamp;
use crate::task::{Area, Job, Needs, Panic, Place, Rank};

#[derive(Default)]
pub(crate) struct Backlog {
    order: Order,
    custom: Option<CustomOrder>,
    ahead: Line,
    /// The ready jobs that have no group.
    queue: Line,
    pub groups: Groups,
    pace: Pace,
    ages: Ages,
    deadlines: BTreeSet<(Stamp, Place)>,
    /// The queued jobs that have weight, in the order in which `DiscardOldest` evicts them.
    weighted: BTreeMap<(i32, u64), (Place, Needs)>,
    pub scheduled: ScheduledJobs,
    expired: Line,
    given_up: Line,
    /// How many jobs have ever been put into those two lines.
    dropped: u64,
}

impl Backlog {
    pub fn new(choice: OrderChoice, settings: &Settings) -> Self {
        let mut backlog = Self { order: choice.ranking(), ..Self::default() };
        if let OrderChoice::Custom(queue) = choice {
            backlog.custom = Some(CustomOrder::new(queue));
        }
        backlog.set_limits(settings);
        backlog
    }

    pub fn set_limits(&mut self, settings: &Settings) {
        self.groups.set_thread_limit(settings.group_threads);
        self.pace.set_rate(settings.rate_limit);
    }

    pub fn ready(&self) -> usize {
        self.ahead.len() + self.queue.len() + self.groups.ready()
    }

    pub fn runnable(&self) -> usize {
        self.ready().min(self.pace.allowance())
    }

    /// The jobs that wait for one of their group's threads, or for the rate.
    pub fn held(&self) -> usize {
        self.ahead.len() + self.queue.len() + self.groups.listed() - self.runnable()
    }

    /// The jobs that will never run and that nobody has taken to drop.
    pub fn to_drop(&self) -> usize {
        self.expired.len() + self.given_up.len()
    }

    pub fn expired(&self) -> usize {
        self.expired.len()
    }

    pub fn has_rate(&self) -> bool {
        self.pace.is_limited()
    }

    /// Whether the rate allows one more start than there are ready jobs to use it.
    pub fn has_spare_start(&self) -> bool {
        self.pace.allowance() > self.ready()
    }

    /// When the rate next allows a start; `NEVER` if it does already.
    pub fn next_start(&self) -> Stamp {
        self.pace.next_start()
    }

    /// Lets the rate allow a start if its time has come.
    pub fn advance_rate(&mut self) {
        self.pace.advance(Stamp::now(), self.demand());
    }

    pub fn refund_start(&mut self) {
        self.pace.refund();
    }

    fn demand(&self) -> Demand {
        if self.ready() > 0 { Demand::JobsWait } else { Demand::Idle }
    }

    pub fn next_deadline(&self) -> Stamp {
        self.deadlines.first().map_or(Stamp::NEVER, |&(deadline, _)| deadline)
    }

    /// The place of a job whose deadline is `now` or earlier.
    pub fn overdue(&self, now: Stamp) -> Option<Place> {
        self.deadlines.first().filter(|&&(deadline, _)| deadline <= now).map(|&(_, place)| place)
    }

    fn line_to_drop(&mut self, area: Area) -> &mut Line {
        debug_assert!(matches!(area, Area::Expired | Area::GivenUp));
        if area == Area::Expired { &mut self.expired } else { &mut self.given_up }
    }

    /// Keeps a job that will never run in `Area::Expired` or `Area::GivenUp`, until some thread drops it.
    pub fn push_to_drop(&mut self, area: Area, job: Job) {
        self.dropped += 1;
        let rank = Rank::of_serial(self.dropped);
        job.set_place(Place { area, rank });
        self.line_to_drop(area).insert(rank, job);
    }

    pub fn pop_to_drop(&mut self, area: Area) -> Option<Job> {
        self.line_to_drop(area).pop_first().map(|(_, job)| job)
    }

    /// When the oldest job that is ready or in its group's line was submitted.
    pub fn oldest(&self) -> Option<Stamp> {
        self.ages.oldest()
    }

    /// A custom queue's panics that have not been reported yet.
    pub fn take_panics(&mut self) -> Vec<Panic> {
        self.custom.as_mut().map(|custom| std::mem::take(&mut custom.panics)).unwrap_or_default()
    }
}
