//! The fleet's view, as text.

use threadworks_ops::api::{Fleet, Replica, Sum};

use super::client;
use super::render::{assignments, load_cells, plain, say, say_warnings, table};

/// The view with the sums, and without each replica's own pools.
pub const BRIEF_VIEW: &str = "fleet?pool=";

pub fn pool_route(pool: &str) -> String {
    format!("fleet/{}", client::pool_route(pool))
}

pub fn say_view(view: &Fleet) {
    let header =
        ["POOL", "REPLICAS", "BUSY", "THREADS", "QUEUED", "BLOCKED", "DONE/S", "WAIT P99", "REJECTED", "ALARMS"];
    say(table(header, view.pools.iter().map(sum_row)));
    let rows = view.instances.iter().map(|replica| replica_row(view, replica));
    say(format_args!("\n{}", table(["REPLICA", "STATE", "DIFFERS FROM THE REST"], rows)));
}

pub fn say_view_warnings(view: &Fleet) {
    for pool in &view.pools {
        say_warnings(&pool.name, &pool.warnings);
    }
    for replica in &view.instances {
        say_warnings(&replica.name, replica.warnings.iter().chain(&replica.error));
    }
    if !view.store.up {
        say("warning: the store is away, so other replicas are missing or as they were last read");
    }
    if view.left_out > 0 {
        say(format_args!("warning: the fleet has more replicas than it can show; {} are left out", view.left_out));
    }
}

fn sum_row(Sum { name, instance_count, stats, recent, alarms, .. }: &Sum) -> [String; 10] {
    let [blocked, finished, wait, rejected] = load_cells(stats, recent);
    let alarms: Vec<_> =
        alarms.iter().map(|(alarm, replicas)| format!("{} on {}", plain(alarm), replicas.len())).collect();
    let [busy, threads, queued] = [stats.active, stats.workers, stats.queued].map(|count| count.to_string());
    [
        plain(name),
        instance_count.to_string(),
        busy,
        threads,
        queued,
        blocked,
        finished,
        wait,
        rejected,
        alarms.join(", "),
    ]
}

fn replica_row(view: &Fleet, replica: &Replica) -> [String; 3] {
    let state = if replica.stale { format!("stale for {:.0} s", replica.silent_seconds) } else { "live".to_owned() };
    let differences = view.pools.iter().filter_map(|pool| {
        let odd = pool.differing.iter().find(|odd| odd.instance == replica.name)?;
        Some(format!("{}: {}", plain(&pool.name), assignments(&odd.settings)))
    });
    [plain(&replica.name), state, differences.collect::<Vec<_>>().join("; ")]
}
