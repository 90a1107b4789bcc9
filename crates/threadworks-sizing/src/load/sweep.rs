//! Runs the sizes that the search asks for, until it is done or the time is.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::report::{Ending, Goal, Measurement};
use super::rig::Rig;
use super::run::run;
use super::search::{self, Next, Search};
use super::tally::{Failures, Series, Timetable};
use crate::error::Error;

pub(super) struct Sweep {
    pub search: Search,
    pub timetable: Timetable,
    pub goal: Option<Goal>,
    pub queue_capacity: usize,
}

impl Sweep {
    /// `announce` is told the size and the number of each run before it starts.
    pub fn run(
        &self,
        rig: &Rig,
        failures: &mut Failures,
        mut announce: impl FnMut(usize, usize),
    ) -> Result<(Vec<Measurement>, Ending), Error> {
        let mut series = BTreeMap::<usize, Series>::new();
        let mut sizes = Vec::new();
        loop {
            let (threads, if_out_of_time) = match self.search.next(&sizes) {
                Next::Needed(threads) => (threads, Ending::OutOfTime),
                Next::Optional(threads) => (threads, complete(&sizes)),
                Next::Done => return Ok((sizes.clone(), complete(&sizes))),
            };
            let end = |ending| if ending == Ending::OutOfTime { if_out_of_time } else { ending };
            if let Err(ending) = rig.may_go_on().and_then(|()| self.fits(rig)) {
                return Ok((sizes, end(ending)));
            }
            announce(threads, 1 + sizes.iter().find(|size| size.threads == threads).map_or(0, |size| size.runs.len()));
            let pool = rig.pool(threads, self.queue_capacity)?;
            let tally = match run(rig, &pool, self.timetable, self.goal) {
                Ok(tally) => tally,
                Err(ending) => return Ok((sizes, end(ending))),
            };
            failures.merge(&tally.failures);
            series.entry(threads).or_default().add(&tally, self.timetable.window);
            sizes = series.iter().map(|(&threads, runs)| runs.measurement(threads, self.goal)).collect();
            if self.goal.is_none() {
                search::compare(&mut sizes);
            }
        }
    }

    /// A run is not begun unless its last tasks should have time to end by themselves.
    fn fits(&self, rig: &Rig) -> Result<(), Ending> {
        let needs: Duration = self.timetable.load_ends() + self.timetable.task * 2;
        if Instant::now() + needs <= rig.deadline { Ok(()) } else { Err(Ending::OutOfTime) }
    }
}

/// A search that is complete and still rising can only have been stopped by the limit.
fn complete(sizes: &[Measurement]) -> Ending {
    if search::still_rising(sizes) { Ending::ThreadLimit } else { Ending::Finished }
}
