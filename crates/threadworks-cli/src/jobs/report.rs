//! A server's queues, or one queue's counts and its jobs or dead letters, for a person or a program.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use comfy_table::{Table, presets};
use serde_json::json;
use threadworks_durable::{DeadLetter, JobStatus, Store, StoreStats, StoredJob};

const WIDEST_CELL: usize = 60;

pub enum Listed {
    Letters(Vec<DeadLetter>),
    Jobs(JobStatus, Vec<StoredJob>),
}

pub fn text(store: &Store, stats: &StoreStats, listed: &Listed) -> String {
    let StoreStats { backlog, running, delayed, dead_letters, .. } = *stats;
    let waiting = stats.waiting();
    let (state, oldest, oldest_due) = (state(stats), age(stats.oldest_age), age(stats.oldest_due_age));
    let mut text = format!(
        "store         {store}\n\
         state         {state}\n\
         backlog       {backlog} ({waiting} waiting, {running} running, {delayed} delayed)\n\
         oldest        {oldest}\n\
         oldest due    {oldest_due}\n\
         dead letters  {dead_letters}"
    );
    let mut table = Table::new();
    let total = match listed {
        Listed::Letters(letters) => {
            table
                .set_header(["ID", "DIED", "ATTEMPTS", "CAUSE", "ERROR", "JOB"])
                .add_rows(letters.iter().map(letter_row));
            dead_letters
        }
        Listed::Jobs(status, jobs) => {
            table.set_header(["ID", "STORED", "DUE", "ATTEMPTS", "KEY", "JOB"]).add_rows(jobs.iter().map(job_row));
            match status {
                JobStatus::Running => running,
                JobStatus::Delayed => delayed,
                _ => waiting,
            }
        }
    };
    if table.is_empty() {
        return text;
    }
    text += &format!("\n\n{}", draw(&mut table));
    if let unlisted @ 1.. = total.saturating_sub(table.row_count() as u64) {
        text += &format!("\nand {unlisted} more: raise --limit to list them");
    }
    text
}

pub fn queues_text(queues: &BTreeMap<String, StoreStats>) -> String {
    if queues.is_empty() {
        return "no queue has a job, a dead letter or a consumer".to_owned();
    }
    let mut table = Table::new();
    table.set_header(["QUEUE", "WAITING", "RUNNING", "DELAYED", "DEAD", "OLDEST DUE", "STATE"]);
    for (name, stats) in queues {
        let counts = [stats.waiting(), stats.running, stats.delayed, stats.dead_letters].map(|count| count.to_string());
        table.add_row(
            [cell(name)].into_iter().chain(counts).chain([age(stats.oldest_due_age), state(stats).to_owned()]),
        );
    }
    draw(&mut table)
}

fn state(stats: &StoreStats) -> &'static str {
    match (stats.is_paused, stats.lacks_consumer) {
        (true, true) => "paused, no consumer",
        (true, false) => "paused",
        (false, true) => "no consumer",
        (false, false) if stats.backlog == 0 => "empty",
        (false, false) => "active",
    }
}

fn age(age: Option<Duration>) -> String {
    let whole_seconds = |age: Duration| humantime::format_duration(Duration::from_secs(age.as_secs())).to_string();
    age.map_or_else(|| "none".to_owned(), whole_seconds)
}

fn draw(table: &mut Table) -> String {
    for column in table.load_preset(presets::NOTHING).column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

fn letter_row(letter: &DeadLetter) -> [String; 6] {
    let (id, attempts, cause) = (letter.id.to_string(), letter.attempts.to_string(), letter.cause.to_string());
    [id, time(letter.died_at), attempts, cause, cell(&letter.error), cell(&letter.payload)]
}

fn job_row(job: &StoredJob) -> [String; 6] {
    let (due, key) = (job.due_at.map_or_else(|| "now".to_owned(), time), cell(job.key.as_deref().unwrap_or("-")));
    [job.id.to_string(), time(job.stored_at), due, job.attempts.to_string(), key, cell(&job.payload)]
}

pub fn queues_json(queues: &BTreeMap<String, StoreStats>) -> String {
    let queue_json = |(name, stats)| {
        let mut queue = stats_json(stats);
        queue["name"] = json!(name);
        queue
    };
    format!("{:#}", json!({ "queues": queues.iter().map(queue_json).collect::<Vec<_>>() }))
}

fn stats_json(stats: &StoreStats) -> serde_json::Value {
    json!({
        "paused": stats.is_paused,
        "lacks_consumer": stats.lacks_consumer,
        "backlog": stats.backlog,
        "waiting": stats.waiting(),
        "running": stats.running,
        "delayed": stats.delayed,
        "oldest_age_seconds": stats.oldest_age.map(|age| age.as_secs_f64()),
        "oldest_due_age_seconds": stats.oldest_due_age.map(|age| age.as_secs_f64()),
        "dead_letters": stats.dead_letters,
    })
}

pub fn json(store: &Store, stats: &StoreStats, listed: &Listed) -> String {
    let mut report = stats_json(stats);
    report["store"] = store.to_string().into();
    match listed {
        Listed::Letters(letters) => report["letters"] = letters.iter().map(letter_json).collect(),
        Listed::Jobs(_, jobs) => report["jobs"] = jobs.iter().map(job_json).collect(),
    }
    format!("{report:#}")
}

fn letter_json(letter: &DeadLetter) -> serde_json::Value {
    json!({
        "id": letter.id.to_string(),
        "died_at": time(letter.died_at),
        "attempts": letter.attempts,
        "cause": letter.cause.to_string(),
        "error": letter.error,
        "payload": letter.payload,
    })
}

fn job_json(job: &StoredJob) -> serde_json::Value {
    json!({
        "id": job.id.to_string(),
        "stored_at": time(job.stored_at),
        "due_at": job.due_at.map(time),
        "attempts": job.attempts,
        "key": job.key,
        "payload": job.payload,
    })
}

fn time(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

/// One short line, in which nothing can command the terminal or reorder the row.
fn cell(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars().take(WIDEST_CELL) {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    if text.chars().nth(WIDEST_CELL).is_some() {
        shown.push('…');
    }
    shown
}
