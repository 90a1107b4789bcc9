//! A load test's report in words and a table, for the terminal and the page alike.

use std::cmp::Reverse;

use comfy_table::{CellAlignment, Table, presets};
use threadworks_sizing::{Ending, Measurement, Report, TaskTimes, Verdict};

use super::snippet::{PoolName, snippet};
use super::units::{count, number, percent, threads, time};

pub struct Findings<'report> {
    pub report: &'report Report,
    /// What was tested.
    pub subject: String,
    pub headline: String,
    /// A label and a sentence for each thing worth knowing.
    pub facts: Vec<(&'static str, String)>,
    pub warnings: Vec<String>,
    /// The last column is words, and the others are figures.
    pub columns: Vec<&'static str>,
    /// One for each measurement.
    pub rows: Vec<Vec<String>>,
    pub snippet: Option<String>,
}

/// `8 × (1 + 18 ms / 2 ms) = 80`, with what the answer was rounded from if that differs.
pub fn formula_working(cores: f64, times: TaskTimes, answer: usize) -> String {
    let exact = number(cores * (1.0 + times.wait.div_duration_f64(times.cpu)));
    let answer = number(answer as f64);
    let result = if exact == answer { exact } else { format!("{exact}, so {answer}") };
    format!("{} × (1 + {} / {}) = {result}", number(cores), time(times.wait), time(times.cpu))
}

/// The best throughput of a size that is not ruled out by its failures.
pub fn best_throughput(report: &Report) -> f64 {
    let sound = report.measurements.iter().filter(|size| size.verdict != Verdict::Failing);
    sound.map(|size| size.throughput).fold(0.0, f64::max)
}

pub fn is_recommended(report: &Report, size: &Measurement) -> bool {
    report.recommended.is_some_and(|sizes| sizes.max_threads == size.threads)
}

/// Keeps text from a command line or a command's output from driving the terminal.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

impl<'report> Findings<'report> {
    pub fn new(report: &'report Report, subject: &str, pool: &PoolName) -> Self {
        let columns = match report.goal {
            Some(_) => vec!["Threads", "Tasks/s", "In time", "p50", "p99", "Failed", "Rejected", "Runs", "Verdict"],
            None => vec!["Threads", "Tasks/s", "Of best", "p50", "p99", "Failed", "Runs", "Verdict"],
        };
        Self {
            report,
            subject: printable(subject),
            headline: headline(report),
            facts: facts(report),
            warnings: warnings(report),
            columns,
            rows: report.measurements.iter().map(|size| row(report, size)).collect(),
            snippet: report.recommended.map(|sizes| snippet(pool, sizes.into())),
        }
    }

    pub fn to_text(&self) -> String {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header(&self.columns).add_rows(&self.rows);
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if index + 1 < self.columns.len() {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        let facts: Vec<_> = self.facts.iter().map(|(label, fact)| format!("{label:<10}{fact}")).collect();
        let parts = [
            if self.rows.is_empty() { String::new() } else { table.trim_fmt() },
            self.headline.clone(),
            facts.join("\n"),
            self.warnings.join("\n"),
            self.snippet.clone().unwrap_or_default(),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

fn headline(report: &Report) -> String {
    let cut_short = matches!(report.ending, Ending::Interrupted | Ending::OutOfTime);
    match report.recommended {
        Some(sizes) => {
            let lead = if cut_short { "Best so far" } else { "Recommended" };
            format!("{lead}: {} and a queue of {}", threads(sizes.max_threads), number(sizes.queue_capacity as f64))
        }
        None if report.measurements.is_empty() => "No size was measured".into(),
        None if report.goal.is_none() => "No size can be recommended".into(),
        None if report.ending == Ending::Finished => "No size meets the goal".into(),
        None => "No size tried meets the goal".into(),
    }
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    if let Some(goal) = report.goal {
        facts.push((
            "Goal",
            format!("{} tasks/s, 99% of them within {} of being due", number(goal.rate), time(goal.p99)),
        ));
    }
    let chosen = report.measurements.iter().find(|size| is_recommended(report, size));
    if let Some(size) = chosen {
        let why = if report.goal.is_some() { "that meets the goal" } else { "within 5% of the best throughput" };
        let (threads, rate) = (threads(size.threads), number(size.throughput));
        facts.push(("Measured", format!("{threads}, the smallest size {why}, at {rate} tasks/s")));
    }
    if let Some((times, answer)) = report.times.zip(report.formula_threads) {
        let working = formula_working(report.cores, times, answer);
        let aim = if report.goal.is_some() { " at full load" } else { "" };
        facts.push(("Formula", format!("{}{aim}: cores × (1 + wait / CPU) = {working}", threads(answer))));
        let for_cpu = match times.waited_for_cpu {
            Some(waited) if waited * 100 < times.total() => String::new(),
            Some(waited) => format!(", not counting {} of waiting for a CPU", time(waited)),
            None => ", which includes any wait for a CPU, since this system does not report that".into(),
        };
        facts.push((
            "Task",
            format!("{} of CPU and {} of waiting when run alone{for_cpu}", time(times.cpu), time(times.wait)),
        ));
    }
    if let Some(size) = chosen {
        let rate = number(report.goal.map_or(size.throughput, |goal| goal.rate));
        facts.push(("Queue", format!("what {rate} tasks/s clears in {}, the longest wait", time(report.max_wait))));
    }
    facts
}

fn warnings(report: &Report) -> Vec<String> {
    let mut warnings = Vec::new();
    let top = report.measurements.last().map(|size| threads(size.threads));
    match (report.ending, top) {
        (Ending::Interrupted, _) => warnings.push(format!("Interrupted after {}.", time(report.elapsed))),
        (Ending::OutOfTime, None) => {
            warnings.push("One run takes longer than the budget allows. Raise --budget.".into())
        }
        (Ending::OutOfTime, _) => warnings.push("The budget ran out before the search ended. Raise --budget.".into()),
        (Ending::ThreadLimit, Some(top)) => {
            warnings.push(format!("More than {top} may do better. Raise --max-threads."))
        }
        _ => {}
    }
    warnings.extend(why_missed(report));
    if let Some(times) = report.times
        && times.waited_for_cpu.is_some_and(|waited| waited > times.cpu / 2 && waited * 20 > times.total())
    {
        warnings.push("The task waited for a CPU even when run alone: the machine is busy, or has a CPU quota.".into());
    }
    let chosen = report.measurements.iter().find(|size| is_recommended(report, size));
    if let Some(size) = chosen.filter(|size| report.goal.is_some() && size.latency.count() < 100) {
        let tasks = count(size.latency.count() as f64, "task");
        warnings.push(format!("The 99th percentile rests on only {tasks}. Raise --budget."));
    }
    if let Some(size) = chosen {
        let (least, most) =
            size.runs.iter().fold((f64::MAX, 0.0), |(least, most), &run| (run.min(least), run.max(most)));
        if most - least > 0.2 * size.throughput {
            let (threads, least, most) = (threads(size.threads), number(least), number(most));
            warnings.push(format!(
                "Runs of {threads} ranged from {least} to {most} tasks/s, so nearby sizes may be as good."
            ));
        }
    }
    let mut causes: Vec<_> = report.failures.iter().collect();
    causes.sort_by_key(|&(_, tasks)| Reverse(tasks));
    for (cause, &tasks) in causes {
        warnings.push(format!("{} failed: {}", count(tasks as f64, "task"), printable(cause)));
    }
    warnings.extend(report.last_stderr.iter().map(|line| format!("Last line on standard error: {}", printable(line))));
    warnings
}

/// What stood between the pool and a goal that no size met.
fn why_missed(report: &Report) -> Option<String> {
    let (goal, times) = (report.goal.filter(|_| report.recommended.is_none())?, report.times?);
    let on_time = |size: &Measurement| size.on_time.unwrap_or(0.0);
    let kept_up = report.measurements.iter().filter(|size| size.verdict == Verdict::Late);
    let most = report.measurements.iter().map(|size| size.throughput).reduce(f64::max)?;
    if times.total() > goal.p99 {
        Some(format!("The task takes {} even when run alone.", time(times.total())))
    } else if let Some(size) = kept_up.rev().max_by(|a, b| on_time(a).total_cmp(&on_time(b))) {
        Some(format!("The closest was {}, with {} of tasks in time.", threads(size.threads), percent(on_time(size))))
    } else {
        Some(format!("The most that any size reached was {} tasks/s.", number(most)))
    }
}

fn row(report: &Report, size: &Measurement) -> Vec<String> {
    let latency = |quantile| if size.latency.count() == 0 { "-".into() } else { time(size.latency.quantile(quantile)) };
    let verdict = match size.verdict {
        _ if is_recommended(report, size) => "recommended",
        Verdict::Good if report.goal.is_some() => "meets the goal",
        Verdict::Good => "within 5%",
        Verdict::Slower => "slower",
        Verdict::Failing => "too many failures",
        Verdict::FallsBehind => "falls behind",
        Verdict::Late => "too late",
        _ => "",
    };
    let share = size.on_time.or(Some(size.throughput / best_throughput(report))).filter(|share| share.is_finite());
    let mut row = vec![
        size.threads.to_string(),
        number(size.throughput),
        share.map_or("-".into(), percent),
        latency(0.5),
        latency(0.99),
        number(size.failed as f64),
    ];
    row.extend(report.goal.map(|_| number(size.refused as f64)));
    row.extend([size.runs.len().to_string(), verdict.into()]);
    row
}
