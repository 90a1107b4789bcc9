//! The fleet's routes, and their answers as text.

use std::fmt::Display;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::client::{self, Client};
use super::render::{list, load_cells, plain, say, say_warnings, table, text};

/// The view with the sums, and without each replica's own pools.
pub const BRIEF_VIEW: &str = "fleet?pool=";
/// A replica that has not answered by then is frozen or gone.
const TIME_TO_SETTLE: Duration = Duration::from_secs(3);
const MOST_NAMES: usize = 10;

pub fn pool_route(pool: &str) -> String {
    format!("fleet/{}", client::pool_route(pool))
}

pub fn revert_route(id: impl Display) -> String {
    format!("fleet/changes/{id}/revert")
}

/// A new change as the log has it once no live replica is pending. The change is made, so trouble here is no error.
pub fn settled(client: &Client, mut change: Value) -> Value {
    let (began, id) = (Instant::now(), change["id"].as_u64().unwrap_or(1));
    while list(&change["pending"]).next().is_some() && began.elapsed() < TIME_TO_SETTLE {
        sleep(Duration::from_millis(200));
        let Ok(log) = client.get(&format!("fleet/changes?after={}", id.saturating_sub(1))) else { break };
        for field in ["state", "applied", "refused", "pending"] {
            change[field] = log[0][field].clone();
        }
    }
    change
}

pub fn say_change(change: &Value) {
    say(format_args!("change {}: {}: {}", change["id"], text(&change["pool"]), effects(change)));
    if !change["expires_at"].is_null() {
        say(format_args!("expires at {}", text(&change["expires_at"])));
    }
    for (label, field) in [("applied by", "applied"), ("no answer yet from", "pending")] {
        if list(&change[field]).next().is_some() {
            say(format_args!("{label} {}", names(&change[field])));
        }
    }
    for refusal in list(&change["refused"]) {
        say(format_args!("warning: refused by {}: {}", text(&refusal["instance"]), text(&refusal["cause"])));
    }
}

pub fn say_view(view: &Value) {
    let header =
        ["POOL", "REPLICAS", "BUSY", "THREADS", "QUEUED", "BLOCKED", "DONE/S", "WAIT P99", "REJECTED", "ALARMS"];
    say(table(header, list(&view["pools"]).map(sum_row)));
    let rows = list(&view["instances"]).map(|instance| replica_row(view, instance));
    say(format_args!("\n{}", table(["REPLICA", "STATE", "DIFFERS FROM THE REST"], rows)));
}

pub fn say_view_warnings(view: &Value) {
    list(&view["pools"]).for_each(say_warnings);
    for instance in list(&view["instances"]) {
        for warning in list(&instance["warnings"]).chain(instance.get("error").filter(|error| !error.is_null())) {
            say(format_args!("warning: {}: {}", text(&instance["name"]), text(warning)));
        }
    }
    if view["store"]["up"] == false {
        say("warning: the store is away, so other replicas are missing or as they were last read");
    }
    if let Some(count @ 1..) = view["left_out"].as_u64() {
        say(format_args!("warning: the fleet has more replicas than it can show; {count} are left out"));
    }
}

pub fn say_log(log: &Value) {
    let row = |change: &Value| {
        let outcomes = ["applied", "refused"].map(|field| list(&change[field]).count().to_string());
        let [id, pool, author, state, reason] = ["id", "pool", "author", "state", "reason"].map(|it| text(&change[it]));
        let [applied, refused] = outcomes;
        [id, pool, effects(change), author, state, applied, refused, reason]
    };
    if list(log).next().is_some() {
        let header = ["CHANGE", "POOL", "SETTINGS", "BY", "STATE", "APPLIED", "REFUSED", "REASON"];
        say(format_args!("\n{}", table(header, list(log).map(row))));
    }
}

fn sum_row(pool: &Value) -> [String; 10] {
    let stats = &pool["stats"];
    let [blocked, finished, wait, rejected] = load_cells(pool);
    let alarms = members(&pool["alarms"]).map(|(alarm, instances)| format!("{alarm} on {}", list(instances).count()));
    let [name, replicas] = ["name", "instance_count"].map(|field| text(&pool[field]));
    let [busy, threads, queued] = ["active", "workers", "queued"].map(|field| text(&stats[field]));
    [name, replicas, busy, threads, queued, blocked, finished, wait, rejected, alarms.collect::<Vec<_>>().join(", ")]
}

fn replica_row(view: &Value, instance: &Value) -> [String; 3] {
    let state = match instance["silent_seconds"].as_f64() {
        Some(silence) if instance["stale"] == true => format!("stale for {silence:.0} s"),
        _ => "live".to_owned(),
    };
    let differences = list(&view["pools"]).filter_map(|pool| {
        let odd = list(&pool["differing"]).find(|odd| odd["instance"] == instance["name"])?;
        let settings: Vec<_> = members(&odd["settings"]).map(|(key, value)| format!("{key}={}", text(value))).collect();
        Some(format!("{}: {}", text(&pool["name"]), settings.join(" ")))
    });
    [text(&instance["name"]), state, differences.collect::<Vec<_>>().join("; ")]
}

/// `max_threads 4 -> 12 on pod-7`
fn effects(change: &Value) -> String {
    let effects =
        members(&change["changes"]).map(|(key, it)| format!("{key} {} -> {}", text(&it["from"]), text(&it["to"])));
    let effects = effects.collect::<Vec<_>>().join(", ");
    if change["instances"].is_null() { effects } else { format!("{effects} on {}", names(&change["instances"])) }
}

fn members(object: &Value) -> impl Iterator<Item = (String, &Value)> {
    object.as_object().into_iter().flatten().map(|(key, value)| (plain(key), value))
}

fn names(names: &Value) -> String {
    let first = list(names).take(MOST_NAMES).map(text).collect::<Vec<_>>().join(", ");
    match list(names).count().saturating_sub(MOST_NAMES) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
