//! The JSON that the API and the console answer with.

use serde_json::{Value, json};
use threadworks::{Histogram, PoolHandle, TaskTimings, WorkerInfo};

use crate::alarm::Notice;
use crate::hub::Hub;
use crate::metrics::outcomes;
use crate::patch::write_settings;
use crate::registry::Entry;
use crate::spelling::write_time;

pub fn pool(hub: &Hub, entry: &Entry) -> Value {
    let (name, settings, stats) = (entry.pool.name(), entry.pool.settings(), entry.pool.stats());
    let mut counts = json!({
        "workers": stats.workers,
        "largest": stats.largest,
        "active": stats.active,
        "queued": stats.queued,
        "scheduled": stats.scheduled,
        "accepted": stats.accepted,
        "rejected": stats.rejected,
        "saturated": stats.saturated,
    });
    for (outcome, count) in outcomes(&stats) {
        counts[outcome] = count.into();
    }
    let recent = entry.history.lock().samples().back().copied();
    let alarms: Vec<_> = entry.watch.lock().firing().map(|notice| notice.kind().name()).collect();
    json!({
        "name": name,
        "state": entry.pool.state().to_string(),
        "settings": write_settings(&settings),
        "stats": counts,
        "recent": {
            "finished_per_second": recent.map(|sample| sample.finished_per_second),
            "refused_per_second": recent.map(|sample| sample.refused_per_second),
            "wait_p50_seconds": recent.and_then(|sample| sample.wait_p50_seconds),
            "wait_p99_seconds": recent.and_then(|sample| sample.wait_p99_seconds),
            "oldest_queued_seconds": recent.and_then(|sample| sample.oldest_queued_seconds),
        },
        "alarms": alarms,
        "warnings": hub.warnings(name, &settings),
    })
}

pub fn worker(worker: &WorkerInfo) -> Value {
    json!({
        "name": worker.name,
        "state": worker.state.to_string(),
        "completed": worker.completed,
        "task": worker.task,
        "running_seconds": worker.running_for.map(|age| age.as_secs_f64()),
        "os_thread_id": worker.os_thread_id,
        "os_state": worker.os_thread_id.and_then(os_state),
    })
}

/// Linux's `R` covers a thread that is on a CPU and one that waits only for a CPU.
fn os_state(thread_id: u32) -> Option<&'static str> {
    let stat = std::fs::read(format!("/proc/self/task/{thread_id}/stat")).ok()?;
    // The state follows the thread's name, which is in parentheses and may hold any bytes.
    let name_end = stat.iter().rposition(|&byte| byte == b')')?;
    stat.get(name_end + 2).map(|&state| if state == b'R' { "on-cpu" } else { "blocked" })
}

pub fn timings(pool: &PoolHandle) -> Value {
    let timings = pool.timings();
    let named = |(name, timings): (&String, &TaskTimings)| {
        let mut row = task_timings(timings);
        row["name"] = name.as_str().into();
        row
    };
    json!({
        "all": task_timings(&timings.all),
        "by_name": timings.by_name.iter().map(named).collect::<Value>(),
        "other_names": task_timings(&timings.other_names),
        "oldest_queued_seconds": timings.oldest_queued.map(|age| age.as_secs_f64()),
    })
}

fn task_timings(timings: &TaskTimings) -> Value {
    json!({ "wait": histogram(&timings.wait), "run": histogram(&timings.run) })
}

fn histogram(histogram: &Histogram) -> Value {
    json!({
        "count": histogram.count(),
        "mean_seconds": histogram.mean().as_secs_f64(),
        "max_seconds": histogram.max().as_secs_f64(),
        "p50_seconds": histogram.quantile(0.5).as_secs_f64(),
        "p95_seconds": histogram.quantile(0.95).as_secs_f64(),
        "p99_seconds": histogram.quantile(0.99).as_secs_f64(),
    })
}

pub fn alarms(hub: &Hub) -> Value {
    let mut firing = Vec::new();
    for entry in hub.registry.pools() {
        firing.extend(entry.watch.lock().firing().map(Notice::to_json));
    }
    json!({ "firing": firing, "notices": hub.outlets.recent().iter().map(Notice::to_json).collect::<Value>() })
}

pub fn job_queues(hub: &Hub) -> Value {
    let queues = hub.registry.job_queues().into_iter().map(|(name, answer)| {
        let stats = answer.as_ref().ok();
        json!({
            "name": name,
            "backlog": stats.map(|stats| stats.backlog),
            "oldest_seconds": stats.and_then(|stats| stats.oldest_age).map(|age| age.as_secs_f64()),
            "dead_letters": stats.map(|stats| stats.dead_letters),
            "error": answer.as_ref().err(),
        })
    });
    queues.collect()
}

pub fn config(hub: &Hub) -> Value {
    let file = hub.file.lock().clone();
    let error = file.as_ref().and_then(|file| file.error.as_ref());
    json!({
        "path": file.as_ref().map(|file| file.path.to_string_lossy()),
        "loaded_at": file.as_ref().map(|file| write_time(file.loaded_at)),
        "error": error.map(|error| json!({ "line": error.line(), "message": error.message() })),
    })
}
