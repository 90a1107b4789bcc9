//! How much of a pool's capacity reaches callers that give up, and whether it refuses when it need not.

use std::ops::Range;

use fastrand::Rng;

use super::callers::{Call, End, Outcome, TASK_TIME, WORKERS, play_on_each};
use crate::java::Jdk;

/// Calls a second.
const CAPACITY: f64 = WORKERS as f64 / TASK_TIME.as_secs_f64();
/// The least time for which an overload is measured.
const WINDOW: f64 = 4.0;
const PATIENT: f64 = 60.0;
const QUIET: Option<u8> = Some(1);

/// Calls at random times, at this multiple of the capacity.
fn calls(load: f64, during: Range<f64>, patience: impl Fn(&mut Rng) -> f64) -> Vec<Call> {
    let mut random = Rng::with_seed(load.to_bits());
    let length = during.end - during.start;
    let call = |_| Call { at: during.start + random.f64() * length, patience: patience(&mut random), tenant: None };
    (0..(load * CAPACITY * length) as usize).map(call).collect()
}

fn of_tenant(tenant: Option<u8>, calls: Vec<Call>) -> Vec<Call> {
    calls.into_iter().map(|call| Call { tenant, ..call }).collect()
}

/// The part of the capacity that reached callers, from `delay` after the first gave up until `end`.
fn goodput(ends: &[End], delay: f64, end: f64) -> String {
    let times = |outcome| ends.iter().filter(move |end| end.outcome == outcome).map(|end| end.at);
    let window = times(Outcome::GaveUp).reduce(f64::min).unwrap_or(0.0) + delay..end;
    let served = times(Outcome::Served).filter(|at| window.contains(at)).count();
    format!("{:.1}%", 100.0 * served as f64 / (window.end - window.start) / CAPACITY)
}

struct Table(Option<Jdk>);

impl Table {
    fn begin(&self, title: &str) {
        let (jdk, rule) = if self.0.is_some() { (" JDK executor |", " ---: |") } else { ("", "") };
        println!("\n| {title} | threadworks | `spawn_blocking` | rayon |{jdk}\n| --- | ---: | ---: | ---: |{rule}");
    }

    fn row(&self, title: &str, mut calls: Vec<Call>, figure: impl Fn(&[Call], &[End]) -> String) -> anyhow::Result<()> {
        calls.sort_by(|one, other| one.at.total_cmp(&other.at));
        let figures: Vec<_> = play_on_each(&calls, self.0.as_ref())?.iter().map(|ends| figure(&calls, ends)).collect();
        println!("| {title} | {} |", figures.join(" | "));
        Ok(())
    }

    /// Each caller's patience is drawn evenly from `least` to `most`.
    fn overload(&self, load: f64, least: f64, most: f64) -> anyhow::Result<()> {
        // The wait grows with the excess alone, so it takes this long to reach the patience.
        let (onset, delay) = (most * load / (load - 1.0), most + 1.0);
        let end = onset + delay + WINDOW;
        let patience = if least == most { format!("{most} s") } else { format!("{least} to {most} s") };
        let calls = calls(load, 0.0..end, |random| least + random.f64() * (most - least));
        self.row(&format!("{load}×, {patience}"), calls, |_, ends| goodput(ends, delay, end))
    }

    /// Of the calls that are `chosen`, how many ended so.
    fn count(&self, title: &str, calls: Vec<Call>, outcome: Outcome, chosen: fn(&Call) -> bool) -> anyhow::Result<()> {
        self.row(title, calls, |calls, ends| {
            let ends = || calls.iter().zip(ends).filter(|(call, _)| chosen(call));
            format!("{} of {}", ends().filter(|(_, end)| end.outcome == outcome).count(), ends().count())
        })
    }
}

pub fn run() -> anyhow::Result<()> {
    let table = Table(Jdk::compile()?);
    println!("{WORKERS} workers and tasks of {TASK_TIME:?}. The part of their capacity that reaches callers:");
    table.begin("Load, and callers' patience");
    for load in [1.5, 2.0, 10.0] {
        for (least, most) in [(0.1, 0.1), (0.5, 0.5), (2.0, 2.0), (0.1, 2.0)] {
            table.overload(load, least, most)?;
        }
    }

    table.begin("Calls that are rejected");
    let fickle = calls(0.5, 0.0..10.0, |random| if random.u8(..3) == 0 { 0.005 } else { PATIENT });
    table.count("Half load, and a third leave after 5 ms", fickle, Outcome::Refused, |_| true)?;
    let story = [calls(2.0, 0.0..4.0, |_| 0.5), calls(0.5, 4.0..9.0, |_| 0.5), calls(20.0, 9.0..9.1, |_| PATIENT)];
    table.count("A patient burst, 5 s after an overload", story.concat(), Outcome::Refused, |call| call.at >= 9.0)?;

    table.begin("A quiet tenant's calls that are served");
    for load in [2.0, 10.0] {
        let [loud, quiet] = [load, 0.1].map(|load| calls(load, 0.0..10.0, |_| 0.5));
        let both = [of_tenant(Some(0), loud), of_tenant(QUIET, quiet)].concat();
        table.count(&format!("Beside one at {load}×, 0.5 s"), both, Outcome::Served, |call| call.tenant == QUIET)?;
    }
    Ok(())
}
