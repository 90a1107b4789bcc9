//! Changes, previews and the log, as text.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use threadworks_ops::api::{Effect, LogEntry, Outcome, Preview, ScopeKind, Standing};

use super::client::Client;
use super::render::{plain, say, say_warnings, table, text};

/// A replica that has not answered by then is frozen or gone.
const TIME_TO_SETTLE: Duration = Duration::from_secs(3);
const MOST_NAMES: usize = 10;

/// A new change as the log has it once no live replica is pending. The change is made, so trouble here is no error.
pub fn settled(client: &Client, mut change: LogEntry) -> LogEntry {
    let began = Instant::now();
    while !change.standing.pending.is_empty() && began.elapsed() < TIME_TO_SETTLE {
        sleep(Duration::from_millis(200));
        let log: Vec<LogEntry> = client.get("fleet/changes?limit=50").unwrap_or_default();
        let Some(logged) = log.into_iter().find(|entry| entry.id == change.id) else { break };
        change.standing = logged.standing;
    }
    change
}

pub fn say_change(change: &LogEntry) {
    let Standing { expires_at, applied, pending, refused, .. } = &change.standing;
    say(format_args!("change {}: {}: {}", change.id, plain(&change.pool), summary(change)));
    if let Some(end) = expires_at {
        say(format_args!("expires at {}", plain(end)));
    }
    for (label, replicas) in [("applied by", applied), ("no answer yet from", pending)] {
        if !replicas.is_empty() {
            say(format_args!("{label} {}", names(replicas)));
        }
    }
    for refusal in refused {
        say(format_args!("warning: rejected by {}: {}", plain(&refusal.instance), plain(&refusal.cause)));
    }
    say_warnings(&change.pool, change.warnings.iter().flatten());
}

pub fn say_preview(id: u64, Preview { pool, outcomes, .. }: &Preview) {
    say(format_args!("reverting change {id} of {}:", plain(pool)));
    for Outcome { instances, changes, refused } in outcomes {
        let outcome =
            refused.as_ref().map_or_else(|| effects(changes), |cause| format!("rejected, as {}", plain(cause)));
        say(format_args!("  on {}: {outcome}", names(instances)));
    }
    if outcomes.is_empty() {
        say("  none of its replicas is live; they get what it replaced when they start");
    }
}

pub fn say_log(log: &[LogEntry]) {
    let row = |change: &LogEntry| {
        let Standing { state, applied, refused, .. } = &change.standing;
        let [pool, author, reason] = [&change.pool, &change.author, &change.reason].map(|it| plain(it));
        let state = state.map(|state| state.to_string()).unwrap_or_default();
        [
            change.id.to_string(),
            pool,
            summary(change),
            author,
            state,
            applied.len().to_string(),
            refused.len().to_string(),
            reason,
        ]
    };
    let rows: Vec<_> = log.iter().filter(|change| !change.changes.is_empty() && !change.built).map(row).collect();
    if !rows.is_empty() {
        let header = ["CHANGE", "POOL", "SETTINGS", "BY", "STATE", "APPLIED", "REFUSED", "REASON"];
        say(format_args!("\n{}", table(header, rows)));
    }
}

/// `max_threads 4 -> 12 on pod-7`
fn summary(LogEntry { changes, standing, .. }: &LogEntry) -> String {
    let (effects, replicas) = (effects(changes), names(&Vec::from_iter(standing.instances.iter().flatten().cloned())));
    match standing.scope {
        ScopeKind::All => effects,
        ScopeKind::Instances => format!("{effects} on {replicas}"),
        ScopeKind::Process => format!("{effects} on {replicas}, until it ends"),
    }
}

fn effects(changes: &BTreeMap<String, Effect>) -> String {
    let effects = changes.iter().map(|(key, it)| format!("{} {} -> {}", plain(key), text(&it.from), text(&it.to)));
    effects.collect::<Vec<_>>().join(", ")
}

fn names(names: &[String]) -> String {
    let first = plain(&names[..names.len().min(MOST_NAMES)].join(", "));
    match names.len().saturating_sub(MOST_NAMES) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
