//! The calls that a simulation makes, and what became of them. Times are in seconds.

use std::ops::Range;

use fastrand::Rng;

pub const FOR_EVER: f64 = 1e6;

/// Draws a length of time, given the time now.
pub type Draw = Box<dyn Fn(&mut Rng, f64) -> f64>;

pub fn always(time: f64) -> Draw {
    Box::new(move |_, _| time)
}

pub fn exponential(random: &mut Rng, mean: f64) -> f64 {
    -mean * (1.0 - random.f64()).ln()
}

/// Calls that arrive at random, at a steady rate.
pub struct Stream {
    pub per_second: f64,
    pub during: Range<f64>,
    /// Each call is of one of these groups, or of none if this is empty.
    pub groups: Range<u32>,
    pub key: Option<u32>,
    pub task_time: Draw,
    pub patience: Draw,
}

impl Stream {
    /// Ungrouped tasks of 20 ms, of which eight workers finish 400 a second.
    pub fn new(per_second: f64, during: Range<f64>, patience: f64) -> Self {
        Self { per_second, during, groups: 0..0, key: None, task_time: always(0.02), patience: always(patience) }
    }

    pub fn in_group(self, group: u32) -> Self {
        Self { groups: group..group + 1, ..self }
    }

    pub fn with_tasks_of(self, time: f64) -> Self {
        Self { task_time: always(time), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Served,
    Refused,
    GaveUp,
}

#[derive(Debug, PartialEq)]
pub struct Call {
    pub stream: usize,
    pub made: f64,
    /// When its task ran. It is empty if that never started.
    pub ran: Range<f64>,
    /// How and when the call ended for its caller.
    pub end: Option<(Outcome, f64)>,
}

impl Call {
    fn is(&self, outcome: Outcome) -> bool {
        self.end.is_some_and(|(own, _)| own == outcome)
    }

    fn time_run_in(&self, window: &Range<f64>) -> f64 {
        (self.ran.end.min(window.end) - self.ran.start.max(window.start)).max(0.0)
    }
}

pub struct Record(pub Vec<Call>);

impl Record {
    pub fn first_give_up(&self) -> f64 {
        let ends = self.0.iter().filter(|call| call.is(Outcome::GaveUp)).filter_map(|call| call.end);
        ends.map(|(_, at)| at).min_by(f64::total_cmp).expect("a caller gives up")
    }

    /// The part of these workers' time that went to tasks whose results reached their callers.
    pub fn useful(&self, workers: usize, window: Range<f64>) -> f64 {
        let time: f64 =
            self.0.iter().filter(|call| call.is(Outcome::Served)).map(|call| call.time_run_in(&window)).sum();
        time / (workers as f64 * (window.end - window.start))
    }

    /// The stream's part of the time for which tasks ran.
    pub fn share_of_time(&self, stream: usize, window: Range<f64>) -> f64 {
        let time = |call: &Call| call.time_run_in(&window);
        self.0.iter().filter(|call| call.stream == stream).map(time).sum::<f64>() / self.0.iter().map(time).sum::<f64>()
    }

    /// The part of the stream's calls that ended so, of those that were made in the window.
    pub fn part(&self, stream: usize, outcome: Outcome, window: Range<f64>) -> f64 {
        let calls = || self.0.iter().filter(|call| call.stream == stream && window.contains(&call.made));
        calls().filter(|call| call.is(outcome)).count() as f64 / calls().count() as f64
    }
}
