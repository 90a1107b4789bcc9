//! The Prometheus text format, version 0.0.4.

use std::fmt::{Display, Write};
use std::time::Duration;

use threadworks::{Accuracy, Histogram, RunState, Shedding, Stats, TaskTimings};

use crate::alarm::{AlarmKind, Watch};
use crate::entry::Entry;
use crate::history::epoch_millis;
use crate::hub::Hub;
use crate::jobs::JobQueue;

/// Upper bounds in microseconds, with their `le` labels.
#[rustfmt::skip]
const BUCKETS: [(u64, &str); 16] = [
    (10, "1e-05"), (100, "0.0001"), (1_000, "0.001"), (5_000, "0.005"), (10_000, "0.01"), (25_000, "0.025"),
    (50_000, "0.05"), (100_000, "0.1"), (250_000, "0.25"), (500_000, "0.5"), (1_000_000, "1"), (2_500_000, "2.5"),
    (5_000_000, "5"), (10_000_000, "10"), (60_000_000, "60"), (300_000_000, "300"),
];

pub fn render(hub: &Hub) -> String {
    let mut page = Page::default();
    for entry in hub.registry.pools() {
        write_pool(&mut page, &entry);
    }
    for queue in hub.registry.job_queues() {
        write_job_queue(&mut page, &queue);
    }
    if let Some(config) = hub.config.lock().as_ref() {
        let ok = u8::from(config.error.is_none());
        page.gauge("config_ok", "1 if the config as it is now has been applied.").sample("", "", ok);
    }
    if let Some(membership) = &hub.membership {
        let up = u8::from(membership.trouble().is_none());
        page.gauge("fleet_store_up", "1 if the fleet's store can be used.").sample("", "", up);
        let refused = page.gauge("fleet_changes_refused", "Changes of the fleet that this replica's pool cannot take.");
        for entry in hub.registry.pools() {
            refused.sample("", label("pool", entry.pool.name()), entry.resolved.lock().fleet.refused.len());
        }
    }
    page.counter("alarm_notices_undelivered_total", "Alarm notices that a callback or webhook did not get.").sample(
        "",
        "",
        hub.outlets.undelivered(),
    );
    let panics = page.counter("ops_panics_total", "Panics that the threads which watch the pools have survived.");
    panics.sample("", "", hub.panics.total());
    page.families.iter().map(|family| family.text.as_str()).collect::<Vec<_>>().concat()
}

fn write_pool(page: &mut Page, entry: &Entry) {
    let (settings, stats) = (entry.pool.settings(), entry.pool.stats());
    let pool = &label("pool", entry.pool.name());
    for (name, help, count) in [
        ("running", "1 until the pool is shut down.", usize::from(entry.pool.state() == RunState::Running)),
        ("timing_enabled", "1 if the pool times its tasks.", usize::from(settings.timing)),
        ("shedding_enabled", "1 unless the shedding setting is off.", usize::from(settings.shedding != Shedding::Off)),
        ("core_threads", "The core_threads setting.", settings.core_threads),
        ("max_threads", "The max_threads setting.", settings.max_threads),
        ("queue_capacity", "The queue_capacity setting; +Inf if unbounded.", settings.queue_capacity),
        ("group_threads", "The group_threads setting; +Inf if unbounded.", settings.group_threads),
        ("group_queue_capacity", "The group_queue_capacity setting; +Inf if unbounded.", settings.group_queue_capacity),
        ("threads", "Live worker threads.", stats.workers),
        ("largest_threads", "The most worker threads that have lived at once.", stats.largest),
        ("active_threads", "Worker threads that have a task.", stats.active),
        ("queued_tasks", "Tasks that wait for a worker, their key, their group or the rate.", stats.queued),
        ("blocked_tasks", "Tasks that wait for room, and are not yet accepted.", stats.blocked),
        ("scheduled_tasks", "Scheduled tasks that are not yet due.", stats.scheduled),
    ] {
        page.gauge(name, help).sample_or_infinity(pool, (count != usize::MAX).then_some(count));
    }
    for (name, help, weight) in [
        ("weight_capacity", "The weight_capacity setting; +Inf if unbounded.", settings.weight_capacity),
        (
            "group_weight_capacity",
            "The group_weight_capacity setting; +Inf if unbounded.",
            settings.group_weight_capacity,
        ),
        ("weight", "The weight of the accepted tasks that have not ended.", stats.weight),
    ] {
        page.gauge(name, help).sample_or_infinity(pool, (weight != u64::MAX).then_some(weight));
    }
    let patience =
        page.gauge("patience_seconds", "How long callers wait before they give up; 0 unless the pool is shedding.");
    patience.sample("", pool, stats.patience.unwrap_or_default().as_secs_f64());
    let starts = page.gauge("rate_limit_per_second", "The rate_limit setting, in starts a second; +Inf if unbounded.");
    starts.sample_or_infinity(
        pool,
        settings.rate_limit.map(|rate| f64::from(rate.count()) / rate.period().as_secs_f64()),
    );
    for (name, help, count) in [
        ("tasks_accepted_total", "Submissions that were accepted.", stats.accepted),
        ("tasks_rejected_total", "Submissions that returned an error.", stats.rejected),
        ("tasks_saturated_total", "Submissions that found the pool full, under any policy.", stats.saturated),
        ("tasks_shed_total", "Calls that were refused because they would not have finished in time.", stats.shed),
        ("tasks_timed_out_total", "Running tasks that their timeout asked to cancel.", stats.timed_out),
    ] {
        page.counter(name, help).sample("", pool, count);
    }
    let ended = page.counter("tasks_ended_total", "Accepted tasks that have ended, by outcome.");
    for (outcome, count) in outcomes(&stats) {
        ended.sample("", format_args!("{pool},outcome=\"{outcome}\""), count);
    }
    let alarms = page.gauge("alarm_firing", "1 while the alarm fires.");
    write_alarms(alarms, pool, &entry.watch.lock(), &AlarmKind::OF_POOLS);
    if settings.timing {
        write_timings(page, entry, pool);
    }
}

fn write_alarms(family: &mut Family, labels: &str, watch: &Watch, kinds: &[AlarmKind]) {
    for &kind in kinds {
        let fires = watch.firing().any(|notice| notice.kind() == kind);
        family.sample("", format_args!("{labels},alarm=\"{kind}\""), u8::from(fires));
    }
}

fn outcomes(stats: &Stats) -> [(&'static str, u64); 7] {
    [
        ("completed", stats.completed),
        ("panicked", stats.panicked),
        ("cancelled", stats.cancelled),
        ("discarded", stats.discarded),
        ("expired", stats.expired),
        ("returned", stats.returned),
        ("diverted", stats.diverted),
    ]
}

fn write_timings(page: &mut Page, entry: &Entry, pool: &str) {
    let timings = entry.pool.timings();
    let oldest = timings.oldest_queued.unwrap_or_default().as_secs_f64();
    page.gauge("oldest_queued_seconds", "The age of the oldest queued or blocked task.").sample("", pool, oldest);
    let workers = entry.pool.workers();
    let longest = workers.iter().filter_map(|worker| worker.running_for).max().unwrap_or_default();
    page.gauge("longest_running_seconds", "How long the longest-running task has run so far.").sample(
        "",
        pool,
        longest.as_secs_f64(),
    );
    let mut accuracies =
        workers.iter().map(|worker| worker.running_for_accuracy).chain([timings.oldest_queued_accuracy]);
    let partial = u8::from(accuracies.any(|accuracy| accuracy == Accuracy::AtLeast));
    let help = "1 while the oldest queued or longest-running task was there before timing was switched on.";
    page.gauge("ages_are_lower_bounds", help).sample("", pool, partial);
    page.family("histogram", "wait_seconds", "Time that tasks spent blocked or queued.")
        .histogram(pool, &timings.all.wait);
    page.family("histogram", "run_seconds", "Time that tasks spent running.").histogram(pool, &timings.all.run);

    // Buckets for each of a hundred names would multiply a pool's series by fifty, so names get a sum and a count.
    let named = timings.by_name.iter().map(|(name, timings)| (format!("{pool},{}", label("task", name)), timings));
    let overflow = (format!("{pool},overflow=\"true\""), &timings.other_names);
    let rows: Vec<(String, &TaskTimings)> = named.chain([overflow]).filter(|(_, row)| row.run.count() > 0).collect();
    let waits = page.family("summary", "task_wait_seconds", "Time spent blocked or queued, by task name.");
    rows.iter().for_each(|(labels, row)| waits.sum_and_count(labels, &row.wait));
    let runs = page.family("summary", "task_run_seconds", "Time spent running, by task name.");
    rows.iter().for_each(|(labels, row)| runs.sum_and_count(labels, &row.run));
}

fn write_job_queue(page: &mut Page, job_queue: &JobQueue) {
    let (queue, answer) = (&label("queue", &job_queue.name), job_queue.latest());
    page.gauge("job_queue_up", "1 if the job queue could be read.").sample("", queue, u8::from(answer.is_ok()));
    let alarms = page.gauge("job_queue_alarm_firing", "1 while the alarm fires.");
    write_alarms(alarms, queue, &job_queue.watch.lock(), &AlarmKind::OF_JOB_QUEUES);
    let Ok(stats) = answer else { return };

    page.gauge("job_queue_backlog", "Jobs that wait to be run.").sample("", queue, stats.backlog);
    page.gauge("job_queue_dead_letters", "Jobs that were given up on.").sample("", queue, stats.dead_letters);
    page.gauge("job_queue_paused", "1 while the job queue is paused.").sample("", queue, u8::from(stats.is_paused));
    // A queue that has jobs and gives no age does not know it, which is not an age of zero.
    if stats.oldest_age.or(stats.oldest_due_age).is_some() || stats.backlog == 0 {
        for (name, help, age) in [
            ("job_queue_oldest_seconds", "The age of the oldest waiting job.", stats.oldest_age),
            ("job_queue_oldest_due_seconds", "The longest that a job which is due has waited.", stats.due_wait()),
        ] {
            page.gauge(name, help).sample("", queue, age.unwrap_or_default().as_secs_f64());
        }
    }
    if let Some(at) = stats.last_dead_letter_at {
        let family = page.gauge("job_queue_last_dead_letter_timestamp_seconds", "When the newest dead letter died.");
        family.sample("", queue, epoch_millis(at) as f64 / 1e3);
    }
    let Some(runs) = stats.outcomes else { return };
    for (name, help, count) in [
        ("jobs_succeeded_total", "Runs of jobs in this process that succeeded.", runs.succeeded),
        ("jobs_failed_total", "Runs of jobs in this process that failed or panicked.", runs.failed),
        ("jobs_retried_total", "Failed runs in this process whose job will run again.", runs.retried),
    ] {
        page.counter(name, help).sample("", queue, count);
    }
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

/// The format wants each metric's samples together, while a pool is best read once: so each has its own buffer.
#[derive(Default)]
struct Page {
    families: Vec<Family>,
}

impl Page {
    fn family(&mut self, kind: &str, name: &'static str, help: &str) -> &mut Family {
        let index = self.families.iter().position(|family| family.name == name).unwrap_or_else(|| {
            let text = format!("# HELP threadworks_{name} {help}\n# TYPE threadworks_{name} {kind}\n");
            self.families.push(Family { name, text });
            self.families.len() - 1
        });
        &mut self.families[index]
    }

    fn gauge(&mut self, name: &'static str, help: &str) -> &mut Family {
        self.family("gauge", name, help)
    }

    fn counter(&mut self, name: &'static str, help: &str) -> &mut Family {
        self.family("counter", name, help)
    }
}

struct Family {
    name: &'static str,
    text: String,
}

impl Family {
    fn sample(&mut self, suffix: &str, labels: impl Display, value: impl Display) {
        // Writing to a String cannot fail.
        let _ = write!(self.text, "threadworks_{}{suffix}{{{labels}}}", self.name);
        if self.text.ends_with("{}") {
            self.text.truncate(self.text.len() - 2);
        }
        let _ = writeln!(self.text, " {value}");
    }

    fn sample_or_infinity(&mut self, labels: &str, value: Option<impl Display>) {
        match value {
            Some(value) => self.sample("", labels, value),
            None => self.sample("", labels, "+Inf"),
        }
    }

    fn histogram(&mut self, labels: &str, histogram: &Histogram) {
        for (bound, le) in BUCKETS {
            let count = histogram.count_up_to(Duration::from_micros(bound));
            self.sample("_bucket", format_args!("{labels},le=\"{le}\""), count);
        }
        self.sample("_bucket", format_args!("{labels},le=\"+Inf\""), histogram.count());
        self.sum_and_count(labels, histogram);
    }

    fn sum_and_count(&mut self, labels: &str, histogram: &Histogram) {
        self.sample("_sum", labels, histogram.sum().as_secs_f64());
        self.sample("_count", labels, histogram.count());
    }
}
