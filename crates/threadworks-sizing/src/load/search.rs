//! Chooses the next size to run, from the measurements so far and nothing else.
//!
//! It brackets the smallest good size by halving and doubling, narrows the bracket, and then repeats the sizes that
//! decide the answer. A repeat that changes a verdict reopens the search. The bracket is narrow enough at one thread,
//! or at a twelfth of the size (a twentieth under a goal).

use std::time::Duration;

use super::report::{Measurement, Verdict};

/// A size is good if its throughput is at least this share of the best.
const NEAR_BEST: f64 = 0.95;
/// Runs of every size, and of the deciding ones if there is time.
const REPEATS: usize = 3;
const MOST_REPEATS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// The answer is not known without it.
    Needed(usize),
    /// It would make the answer surer.
    Optional(usize),
    Done,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Search {
    pub first: usize,
    pub most: usize,
    /// The time of one task alone.
    pub task: Duration,
}

/// Gives the verdicts of a test without a goal.
pub(super) fn compare(sizes: &mut [Measurement]) {
    // Some tasks fail at any size. Counting one more keeps a short, lucky run from setting that share at zero.
    let tasks = |size: &Measurement| (size.failed + size.succeeded) as f64;
    let usual = sizes.iter().map(|size| (size.failed + 1) as f64 / (tasks(size) + 1.0)).fold(1.0, f64::min);
    let failing = |size: &Measurement| {
        let expected = usual * tasks(size);
        size.throughput == 0.0 && size.failed > 0
            || size.failed as f64 > 1.25 * expected + 3.0 * expected.sqrt() + 0.01 * tasks(size)
    };
    let best = sizes.iter().filter(|size| !failing(size)).map(|size| size.throughput).fold(0.0, f64::max);
    for size in sizes {
        size.verdict = if failing(size) {
            Verdict::Failing
        } else if size.throughput > 0.0 && size.throughput >= NEAR_BEST * best {
            Verdict::Good
        } else {
            Verdict::Slower
        };
    }
}

pub(super) fn smallest_good(sizes: &[Measurement]) -> Option<usize> {
    sizes.iter().position(|size| size.verdict == Verdict::Good)
}

fn has_goal(sizes: &[Measurement]) -> bool {
    sizes.iter().any(|size| size.on_time.is_some())
}

/// The index of the size that did best, whether or not that was good enough.
fn best(sizes: &[Measurement]) -> usize {
    let score = |size: &Measurement| match size.on_time {
        Some(on_time) => on_time,
        None if size.verdict == Verdict::Failing => 0.0,
        None => size.throughput,
    };
    (0..sizes.len()).rev().max_by(|&a, &b| score(&sizes[a]).total_cmp(&score(&sizes[b]))).unwrap_or(0)
}

/// The size halfway between `sizes[index]` and the one above, unless they are within one part in `parts`.
fn halfway(sizes: &[Measurement], index: usize, parts: usize) -> Option<usize> {
    let (low, high) = (sizes[index].threads, sizes.get(index + 1)?.threads);
    (high - low > (high / parts).max(1)).then(|| low.midpoint(high))
}

/// Whether more threads than the most yet tried might do better.
pub(super) fn still_rising(sizes: &[Measurement]) -> bool {
    let Some((top, rest)) = sizes.split_last() else { return false };
    // A size just under the top is bound to do about as well, and says nothing of the trend.
    let mut well_below = rest.iter().filter(|size| size.threads * 4 <= top.threads * 3);
    if !has_goal(sizes) {
        return top.verdict == Verdict::Good && well_below.all(|size| size.verdict != Verdict::Good);
    }
    let beats = |size: &Measurement| {
        top.throughput * NEAR_BEST > size.throughput
            || top.on_time > size.on_time.map(|share| share + 0.001)
            || top.latency.quantile(0.99) < size.latency.quantile(0.99).mul_f64(0.8)
    };
    smallest_good(sizes).is_none() && well_below.next_back().is_none_or(beats)
}

impl Search {
    /// `sizes` is sorted by threads.
    pub fn next(&self, sizes: &[Measurement]) -> Next {
        if sizes.is_empty() {
            return Next::Needed(self.first.clamp(1, self.most));
        }
        if let Some(threads) = self.lower(sizes).or_else(|| self.higher(sizes)).or_else(|| between(sizes)) {
            return Next::Needed(threads);
        }
        let chosen = smallest_good(sizes).unwrap_or_else(|| best(sizes));
        let mut deciding = vec![chosen, chosen.saturating_sub(1)];
        if !has_goal(sizes) {
            deciding.push(best(sizes));
        }
        // The least run goes next, so repeats alternate and a slow spell of the machine does not fall on one size.
        let least_run = |indexes: &[usize], runs: usize| {
            let short = indexes.iter().map(|&index| &sizes[index]).filter(|size| size.runs.len() < runs);
            short.min_by_key(|size| size.runs.len()).map(|size| size.threads)
        };
        let all: Vec<usize> = (0..sizes.len()).collect();
        let optional = || least_run(&all, REPEATS).or_else(|| least_run(&deciding, MOST_REPEATS)).map(Next::Optional);
        least_run(&deciding, REPEATS).map(Next::Needed).or_else(optional).unwrap_or(Next::Done)
    }

    fn lower(&self, sizes: &[Measurement]) -> Option<usize> {
        let Measurement { threads, throughput, verdict, .. } = sizes[0];
        let next = match (has_goal(sizes), verdict) {
            // The first size is the least that Little's law allows, so the bracket should close just under it.
            (true, Verdict::Good) if threads >= self.first => threads - (threads / 20).max(1),
            (true, Verdict::Good) => threads / 2,
            (true, _) => return None,
            // Far too many threads are slow to drain, so skip to twice those that the throughput accounts for.
            (false, Verdict::Good) => (threads / 2).min((2.0 * throughput * self.task.as_secs_f64()).ceil() as usize),
            (false, _) if verdict == Verdict::Failing || smallest_good(sizes).is_none() => threads / 2,
            (false, _) => return None,
        };
        (next > 0).then_some(next)
    }

    fn higher(&self, sizes: &[Measurement]) -> Option<usize> {
        let top = sizes.last()?.threads;
        (top < self.most && still_rising(sizes)).then(|| (top * 2).min(self.most))
    }
}

fn between(sizes: &[Measurement]) -> Option<usize> {
    let below = |index: usize, parts| halfway(sizes, index.checked_sub(1)?, parts);
    let peak = best(sizes);
    match (has_goal(sizes), smallest_good(sizes)) {
        (true, Some(good)) => below(good, 20),
        // The goal may be met in a narrow range beside the size that came closest.
        (true, None) if sizes[peak].on_time > Some(0.0) => below(peak, 4).or_else(|| halfway(sizes, peak, 4)),
        (false, Some(good)) => {
            // Where throughput falls again above the best size, the true peak may lie between the two.
            let falls = sizes.get(peak + 1).is_some_and(|size| size.verdict != Verdict::Good);
            falls.then(|| halfway(sizes, peak, 6)).flatten().or_else(|| below(good, 12))
        }
        (_, None) => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::load::report::Goal;
    use crate::load::tally::{Series, Tally};

    const TASK: Duration = Duration::from_millis(10);

    /// Searches to the end, where `run` gives the successes and failures in a second at each size.
    fn search(first: usize, rate: Option<f64>, mut run: impl FnMut(usize) -> (f64, u64)) -> Vec<Measurement> {
        let goal = rate.map(|rate| Goal { rate, p99: TASK * 5 });
        let mut series = BTreeMap::<usize, Series>::new();
        for _ in 0..100 {
            let mut sizes: Vec<_> = series.iter().map(|(&threads, runs)| runs.measurement(threads, goal)).collect();
            if goal.is_none() {
                compare(&mut sizes);
            }
            let (Next::Needed(threads) | Next::Optional(threads)) =
                Search { first, most: 512, task: TASK }.next(&sizes)
            else {
                return sizes;
            };
            let (capacity, failed) = run(threads);
            let due = rate.unwrap_or(capacity);
            let done = capacity.min(due);
            let on_time = if capacity > due { due as u64 } else { (done / 2.0) as u64 };
            let mut tally =
                Tally { credit: done, succeeded: done as u64, due: due as u64, on_time, ..Tally::default() };
            tally.failures.add("no", failed);
            series.entry(threads).or_default().add(&tally, Duration::from_secs(1));
        }
        panic!("the search did not end");
    }

    fn answer(sizes: &[Measurement]) -> Option<usize> {
        smallest_good(sizes).map(|index| sizes[index].threads)
    }

    fn capped_at(most: f64) -> impl Fn(usize) -> (f64, u64) {
        move |threads| ((threads as f64 * 100.0).min(most), 0)
    }

    #[test]
    fn finds_the_knee_from_any_start() {
        for knee in [1, 2, 3, 5, 20, 77, 300] {
            for first in [1, 2, 7, 20, 500, 10_000] {
                let sizes = search(first, None, capped_at(knee as f64 * 100.0));
                let found = answer(&sizes).unwrap() as f64;
                assert!((0.9..=1.05).contains(&(found / knee as f64)), "knee {knee} from {first}: {found}");
                assert!(sizes.iter().all(|size| size.runs.len() >= REPEATS && size.threads <= 512));
                assert!(!still_rising(&sizes) || knee == 300);
            }
        }
    }

    #[test]
    fn one_freak_run_does_not_decide() {
        for (freak, factor) in (0..20).flat_map(|run| [(run, 0.5), (run, 1.5)]) {
            let mut runs = 0..;
            let sizes = search(20, None, |threads| {
                (capped_at(444.0)(threads).0 * if runs.next() == Some(freak) { factor } else { 1.0 }, 0)
            });
            assert_eq!(answer(&sizes), Some(5), "run {freak} was off by {factor}");
        }
    }

    #[test]
    fn finds_a_peak_beyond_which_throughput_falls() {
        let thrashes = |threads: usize| (if threads <= 14 { threads as f64 * 100.0 } else { 500.0 }, 0);
        for first in [1, 20, 100] {
            assert!(matches!(answer(&search(first, None, thrashes)), Some(12..=14)), "from {first}");
        }
    }

    #[test]
    fn says_when_the_thread_limit_was_the_limit() {
        let sizes = search(20, None, capped_at(f64::INFINITY));
        assert!(still_rising(&sizes) && answer(&sizes) >= Some(487));
    }

    #[test]
    fn a_size_that_makes_tasks_fail_is_passed_over_though_it_is_fastest() {
        let refuses_a_fifth_caller =
            |threads: usize| if threads <= 4 { capped_at(400.0)(threads) } else { (444.0, 300) };
        assert_eq!(answer(&search(20, None, refuses_a_fifth_caller)), Some(4));
    }

    #[test]
    fn failures_that_every_size_has_rule_none_out() {
        let a_tenth_fail = |threads| (capped_at(800.0)(threads).0 * 0.9, (capped_at(800.0)(threads).0 * 0.1) as u64);
        assert_eq!(answer(&search(20, None, a_tenth_fail)), Some(8));
    }

    #[test]
    fn nothing_is_recommended_when_nothing_succeeds() {
        assert_eq!(answer(&search(20, None, |_| (0.0, 100))), None);
    }

    #[test]
    fn finds_the_smallest_size_that_meets_a_goal() {
        for first in [1, 5, 6, 7, 40] {
            assert_eq!(answer(&search(first, Some(550.0), capped_at(2000.0))), Some(6), "from {first}");
        }
    }

    #[test]
    fn finds_a_goal_met_only_between_too_few_threads_and_too_many() {
        let refuses_an_eighth = |threads: usize| if threads <= 7 { (threads as f64 * 100.0, 0) } else { (540.0, 50) };
        assert_eq!(answer(&search(5, Some(550.0), refuses_an_eighth)), Some(6));
    }

    #[test]
    fn gives_up_on_a_goal_once_more_threads_stop_helping() {
        let sizes = search(6, Some(550.0), capped_at(444.0));
        assert_eq!((answer(&sizes), sizes.last().unwrap().threads), (None, 12));
    }
}
