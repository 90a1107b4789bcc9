//! The results, and their Markdown table.

use std::collections::{BTreeMap, BTreeSet};

use crate::measure::Samples;
use crate::pools::Contestant;
use crate::rows::Row;

/// The time of each pool on one row in one round.
pub type Round = BTreeMap<Contestant, f64>;

/// What was measured for one row. Each ratio is another pool's time divided by ours, and is absent unless both ran.
///
/// A machine's speed drifts, so only times from the same round are divided. A ratio is the median of the rounds' ratios.
pub struct Outcome<'a> {
    pub row: &'a Row,
    pub samples: BTreeMap<Contestant, Samples>,
    rival_ratio: Option<f64>,
    fastest_ratio: Option<f64>,
    baseline_ratio: Option<f64>,
}

impl<'a> Outcome<'a> {
    pub fn of_rounds(row: &'a Row, rounds: &[Round]) -> Self {
        let mut samples = BTreeMap::<Contestant, Samples>::new();
        for (&contestant, &nanos) in rounds.iter().flatten() {
            samples.entry(contestant).or_default().push(nanos);
        }
        Self {
            row,
            samples,
            rival_ratio: median_ratio(rounds, |contestant| contestant == row.workload.rival()),
            fastest_ratio: median_ratio(rounds, Contestant::is_peer),
            baseline_ratio: median_ratio(rounds, |contestant| contestant == Contestant::Baseline),
        }
    }
}

/// In each round, divides the time of the fastest chosen pool by ours. Gives the median of those ratios.
fn median_ratio(rounds: &[Round], is_chosen: impl Fn(Contestant) -> bool) -> Option<f64> {
    let ratio = |round: &Round| {
        let times = round.iter().filter(|&(&contestant, _)| is_chosen(contestant)).map(|(_, &nanos)| nanos);
        Some(times.reduce(f64::min)? / round.get(&Contestant::Threadworks)?)
    };
    Some(rounds.iter().map(ratio).collect::<Option<Samples>>()?.median())
}

/// The table has a column for each pool. If no row had a peer besides its rival, the rivals share one column.
pub fn table(outcomes: &[Outcome]) -> String {
    let only_rivals = outcomes.iter().all(|outcome| {
        let rival = outcome.row.workload.rival();
        outcome.samples.keys().all(|&contestant| !contestant.is_peer() || contestant == rival)
    });
    let has_baseline = outcomes.iter().any(|outcome| outcome.baseline_ratio.is_some());
    let mut columns = vec![
        Column::text("Name", outcomes, |outcome| outcome.row.workload.name()),
        Column::text("Workload", outcomes, |outcome| outcome.row.title.clone()),
    ];
    if only_rivals {
        columns.push(Column::times("threadworks", outcomes, |_| Contestant::Threadworks));
        if has_baseline {
            columns.push(Column::times("baseline", outcomes, |_| Contestant::Baseline));
        }
        columns.push(Column::times("Rival's time", outcomes, |row| row.workload.rival()));
    } else {
        let contestants: BTreeSet<_> = outcomes.iter().flat_map(|outcome| outcome.samples.keys().copied()).collect();
        for contestant in contestants {
            columns.push(Column::times(&contestant.to_string(), outcomes, |_| contestant));
        }
        columns.push(Column::ratios("Fastest peer ÷ ours", outcomes, |outcome| outcome.fastest_ratio));
    }
    columns.push(Column::text("Rival", outcomes, |outcome| outcome.row.workload.rival().to_string()));
    columns.push(Column::ratios("Rival ÷ ours", outcomes, |outcome| outcome.rival_ratio));
    if has_baseline {
        columns.push(Column::ratios("baseline ÷ ours", outcomes, |outcome| outcome.baseline_ratio));
    }

    let line = |index: usize| {
        let cells: Vec<_> = columns.iter().map(|column| column.0[index].as_str()).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    (0..columns[0].0.len()).map(line).collect()
}

/// A heading, a rule and a cell for each row, all padded to one width so that the table also reads in a terminal.
struct Column(Vec<String>);

impl Column {
    fn text(heading: &str, outcomes: &[Outcome], cell: impl Fn(&Outcome) -> String) -> Self {
        Self::new(heading, "---", outcomes.iter().map(cell), |cell, width| format!("{cell:<width$}"))
    }

    fn times(heading: &str, outcomes: &[Outcome], contestant: impl Fn(&Row) -> Contestant) -> Self {
        let cells =
            outcomes.iter().map(|outcome| outcome.samples.get(&contestant(outcome.row)).map(Samples::to_string));
        Self::figures(heading, cells)
    }

    fn ratios(heading: &str, outcomes: &[Outcome], ratio: impl Fn(&Outcome) -> Option<f64>) -> Self {
        Self::figures(heading, outcomes.iter().map(|outcome| ratio(outcome).map(|ratio| format!("**{ratio:.2}**"))))
    }

    fn figures(heading: &str, cells: impl Iterator<Item = Option<String>>) -> Self {
        Self::new(heading, "---:", cells.map(Option::unwrap_or_default), |cell, width| format!("{cell:>width$}"))
    }

    fn new(heading: &str, rule: &str, cells: impl Iterator<Item = String>, pad: fn(&str, usize) -> String) -> Self {
        let cells: Vec<_> = [heading.to_owned(), rule.to_owned()].into_iter().chain(cells).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or_default();
        Self(cells.iter().map(|cell| pad(cell, width)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Contestant::{Baseline, Rayon, Threadworks, Tokio};

    #[test]
    fn a_ratio_is_taken_within_each_round_and_the_baseline_is_no_peer() {
        let round =
            |ours, tokio, rayon| Round::from([(Threadworks, ours), (Baseline, 1.0), (Tokio, tokio), (Rayon, rayon)]);
        let rounds = [round(10.0, 20.0, 90.0), round(20.0, 90.0, 10.0), round(40.0, 120.0, 160.0)];
        // The medians would give 90 / 20.
        assert_eq!(median_ratio(&rounds, Contestant::is_peer), Some(2.0));
        assert_eq!(median_ratio(&rounds, |contestant| contestant == Contestant::Crossbeam), None);
    }
}
