//! `status`.

use anyhow::Result;
use serde_json::Value;
use threadworks_ops::api::{Fleet, Instance, JobQueue, Layer, LogEntry, Pool, Provenance};

use super::client::{Client, Server};
use super::render::{load_cells, plain, say, say_json, say_warnings, seconds, table, text};
use super::{changes, fleet};

#[derive(Debug, clap::Args)]
pub struct Status {
    /// List every setting, also those that are as the program's code or the defaults have them
    #[arg(long)]
    settings: bool,
    /// Show all replicas of the program, and the latest changes
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    server: Server,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let client = Client::new(&self.server.url)?;
        let program: Instance = client.get("instance")?;
        let shows_fleet = self.all && program.fleet.is_some();
        if self.server.json {
            return say_json(&client.get::<Value>(if shows_fleet { "fleet" } else { "pools" })?);
        }
        // If the log cannot be read, the warnings say why.
        let log = if self.all { client.get("fleet/changes?limit=10").unwrap_or_default() } else { Vec::new() };
        if shows_fleet {
            self.show_fleet(&client.get(fleet::BRIEF_VIEW)?, &log);
        } else {
            self.show_process(&client.get::<Vec<Pool>>("pools")?, &log, &program);
        }
        say_job_queues(&client.get::<Vec<JobQueue>>("job-queues")?);
        Ok(())
    }

    fn show_process(&self, pools: &[Pool], log: &[LogEntry], program: &Instance) {
        let header =
            ["POOL", "STATE", "BUSY", "THREADS", "QUEUED", "BLOCKED", "DONE/S", "WAIT P99", "REJECTED", "ALARMS"];
        say(table(header, pools.iter().map(status_row)));
        let mut rows = Vec::new();
        for pool in pools {
            let is_shown =
                |it: &Provenance| self.settings || it.by_hand || !matches!(it.layer, Layer::Code | Layer::Default);
            let shown = pool.setup.provenance.iter().filter(|(_, source)| is_shown(source));
            rows.extend(shown.map(|(key, source)| provenance_row(pool, key, source)));
        }
        if !rows.is_empty() {
            say(format_args!("\n{}\n", table(["POOL", "SETTING", "VALUE", "FROM", "CEILING"], rows)));
        }
        changes::say_log(log);
        for pool in pools {
            say_warnings(&pool.name, &pool.setup.warnings);
        }
        for warning in &program.warnings {
            say(format_args!("warning: {}", plain(warning)));
        }
    }

    fn show_fleet(&self, view: &Fleet, log: &[LogEntry]) {
        fleet::say_view(view);
        if self.settings {
            let rows = view
                .pools
                .iter()
                .flat_map(|pool| pool.settings.iter().map(|(key, value)| [plain(&pool.name), plain(key), text(value)]));
            say(format_args!("\n{}", table(["POOL", "SETTING", "ON MOST REPLICAS"], rows)));
        }
        changes::say_log(log);
        fleet::say_view_warnings(view);
    }
}

pub fn setting(pool: &Pool, key: &str) -> String {
    pool.setup.settings.get(key).map(text).unwrap_or_default()
}

fn status_row(pool: &Pool) -> [String; 10] {
    let stats = &pool.activity.stats;
    let [blocked, finished, wait, rejected] = load_cells(stats, &pool.activity.recent);
    [
        plain(&pool.name),
        plain(&pool.setup.state),
        stats.active.to_string(),
        format!("{}/{}", stats.workers, setting(pool, "max_threads")),
        format!("{}/{}", stats.queued, setting(pool, "queue_capacity")),
        blocked,
        finished,
        wait,
        rejected,
        plain(&pool.activity.alarms.join(", ")),
    ]
}

fn say_job_queues(queues: &[JobQueue]) {
    if !queues.is_empty() {
        let header = ["JOB QUEUE", "STATE", "BACKLOG", "LONGEST WAIT", "DEAD LETTERS", "ALARMS"];
        say(format_args!("\n{}", table(header, queues.iter().map(job_queue_row))));
    }
    for queue in queues {
        say_warnings(&queue.name, &queue.error);
    }
}

fn job_queue_row(queue: &JobQueue) -> [String; 6] {
    let count = |count: Option<u64>| count.map_or_else(|| "-".to_owned(), |count| count.to_string());
    let state = match queue {
        JobQueue { error: Some(_), .. } => "down",
        JobQueue { paused: Some(true), .. } => "paused",
        JobQueue { lacks_consumer: Some(true), .. } => "no consumer",
        _ => "up",
    };
    [
        plain(&queue.name),
        state.to_owned(),
        count(queue.backlog),
        seconds(queue.oldest_due_seconds),
        count(queue.dead_letters),
        plain(&queue.alarms.join(", ")),
    ]
}

/// A setting, with the layer that it is from or with who made it differ from the layers.
fn provenance_row(pool: &Pool, key: &str, source: &Provenance) -> [String; 5] {
    let from = if source.by_hand {
        let author = plain(source.changed_by.as_deref().unwrap_or("hand"));
        format!("changed by {author}; {} says {}", source.layer, text(&source.value))
    } else {
        source.layer.to_string()
    };
    let ceiling = pool.setup.ceilings.get(key).and_then(Option::as_ref).map(text);
    [plain(&pool.name), plain(key), setting(pool, key), from, ceiling.unwrap_or_default()]
}
