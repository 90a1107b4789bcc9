//! Every metric, described once for all formats.

#[cfg(feature = "prometheus-client")]
mod collector;
mod page;

use threadworks::{Accuracy, RunState, Shedding};

#[cfg(feature = "prometheus-client")]
pub use self::collector::OpsCollector;
pub use self::page::Format;
use self::page::{Page, Value};
use crate::alarm::{AlarmKind, Watch};
use crate::entry::Entry;
use crate::jobs::JobQueue;
use crate::status::Status;
use crate::time::Timestamp;

pub fn render(status: &Status, format: Format) -> String {
    read(status).to_text(format)
}

fn read(status: &Status) -> Page {
    let mut page = Page::default();
    for entry in status.registry.pools() {
        add_pool(&mut page, &entry);
        #[cfg(feature = "fleet")]
        if status.store_health.is_some() {
            let refused = entry.peek(|tuning| tuning.refusals().count()) as f64;
            let help = "Changes of the fleet that this replica's pool cannot take.";
            page.gauge("fleet_changes_refused", help, &[("pool", entry.pool.name())], refused);
        }
    }
    for queue in status.registry.job_queues() {
        add_job_queue(&mut page, &queue);
    }
    if let Some(config) = status.reconciler.config_status() {
        page.gauge("config_ok", "1 if the config as it is now has been applied.", &[], config.error.is_none());
    }
    #[cfg(feature = "fleet")]
    if let Some(health) = &status.store_health {
        page.gauge("fleet_store_up", "1 if the fleet's store can be used.", &[], health.cause_of_trouble().is_none());
    }
    let help = "Alarm notices that a callback or webhook did not get.";
    page.add("alarm_notices_undelivered_total", help, &[], Value::Counter(status.alarms.outlets.undelivered()));
    let help = "Panics that the threads which watch the pools have survived.";
    page.add("ops_panics_total", help, &[], Value::Counter(status.panics.total()));
    page
}

fn add_pool(page: &mut Page, entry: &Entry) {
    let (settings, stats) = (entry.pool.settings(), entry.pool.stats());
    let pool = ("pool", entry.pool.name());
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
        page.gauge(name, help, &[pool], if count == usize::MAX { f64::INFINITY } else { count as f64 });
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
        page.gauge(name, help, &[pool], if weight == u64::MAX { f64::INFINITY } else { weight as f64 });
    }
    let help = "How long callers wait before they give up; 0 unless the pool is shedding.";
    page.gauge("patience_seconds", help, &[pool], stats.patience.unwrap_or_default().as_secs_f64());
    let starts =
        settings.rate_limit.map_or(f64::INFINITY, |rate| f64::from(rate.count()) / rate.period().as_secs_f64());
    let help = "The rate_limit setting, in starts a second; +Inf if unbounded.";
    page.gauge("rate_limit_per_second", help, &[pool], starts);
    for (name, help, count) in [
        ("tasks_accepted_total", "Submissions that were accepted.", stats.accepted),
        ("tasks_rejected_total", "Submissions that returned an error.", stats.rejected),
        ("tasks_saturated_total", "Submissions that found the pool full, under any policy.", stats.saturated),
        ("tasks_shed_total", "Calls that were rejected because they would not have finished in time.", stats.shed),
        ("tasks_timed_out_total", "Running tasks that their timeout asked to cancel.", stats.timed_out),
    ] {
        page.add(name, help, &[pool], Value::Counter(count));
    }
    for (outcome, count) in [
        ("completed", stats.completed),
        ("panicked", stats.panicked),
        ("cancelled", stats.cancelled),
        ("discarded", stats.discarded),
        ("expired", stats.expired),
        ("returned", stats.returned),
        ("diverted", stats.diverted),
    ] {
        let help = "Accepted tasks that have ended, by outcome.";
        page.add("tasks_ended_total", help, &[pool, ("outcome", outcome)], Value::Counter(count));
    }
    add_alarms(page, "alarm_firing", pool, &entry.watch.lock(), &AlarmKind::OF_POOLS);
    if settings.timing {
        add_timings(page, entry);
    }
}

fn add_alarms(page: &mut Page, name: &str, subject: (&'static str, &str), watch: &Watch, kinds: &[AlarmKind]) {
    for &kind in kinds {
        let fires = watch.firing().any(|notice| notice.kind() == kind);
        page.gauge(name, "1 while the alarm fires.", &[subject, ("alarm", kind.name())], fires);
    }
}

fn add_timings(page: &mut Page, entry: &Entry) {
    let (timings, workers, pool) = (entry.pool.timings(), entry.pool.workers(), ("pool", entry.pool.name()));
    let oldest = timings.oldest_queued.unwrap_or_default().as_secs_f64();
    page.gauge("oldest_queued_seconds", "The age of the oldest queued or blocked task.", &[pool], oldest);
    let longest = workers.iter().filter_map(|worker| worker.running_for).max().unwrap_or_default().as_secs_f64();
    page.gauge("longest_running_seconds", "How long the longest-running task has run so far.", &[pool], longest);
    let mut accuracies =
        workers.iter().map(|worker| worker.running_for_accuracy).chain([timings.oldest_queued_accuracy]);
    let help = "1 while the oldest queued or longest-running task was there before timing was switched on.";
    page.gauge("ages_are_lower_bounds", help, &[pool], accuracies.any(|accuracy| accuracy == Accuracy::AtLeast));
    page.add("wait_seconds", "Time that tasks spent blocked or queued.", &[pool], Value::histogram(&timings.all.wait));
    page.add("run_seconds", "Time that tasks spent running.", &[pool], Value::histogram(&timings.all.run));

    // Buckets for each of a hundred names would multiply a pool's series by fifty, so names get a sum and a count.
    let named = timings.by_name.iter().map(|(name, row)| (("task", &**name), row));
    for (task, row) in named.chain([(("overflow", "true"), &timings.other_names)]) {
        if row.run.count() > 0 {
            let (wait, run) = (Value::summary(&row.wait), Value::summary(&row.run));
            page.add("task_wait_seconds", "Time spent blocked or queued, by task name.", &[pool, task], wait);
            page.add("task_run_seconds", "Time spent running, by task name.", &[pool, task], run);
        }
    }
}

fn add_job_queue(page: &mut Page, job_queue: &JobQueue) {
    let (queue, answer) = (("queue", job_queue.name.as_str()), job_queue.latest());
    page.gauge("job_queue_up", "1 if the job queue could be read.", &[queue], answer.is_ok());
    add_alarms(page, "job_queue_alarm_firing", queue, &job_queue.watch.lock(), &AlarmKind::OF_JOB_QUEUES);
    let Ok(stats) = answer else { return };

    page.gauge("job_queue_backlog", "Jobs that wait to be run.", &[queue], stats.backlog as f64);
    page.gauge("job_queue_dead_letters", "Jobs that were given up on.", &[queue], stats.dead_letters as f64);
    page.gauge("job_queue_paused", "1 while the job queue is paused.", &[queue], stats.is_paused);
    // A queue that has jobs and gives no age does not know it, which is not an age of zero.
    if stats.oldest_age.or(stats.oldest_due_age).is_some() || stats.backlog == 0 {
        for (name, help, age) in [
            ("job_queue_oldest_seconds", "The age of the oldest waiting job.", stats.oldest_age),
            ("job_queue_oldest_due_seconds", "The longest that a job which is due has waited.", stats.due_wait()),
        ] {
            page.gauge(name, help, &[queue], age.unwrap_or_default().as_secs_f64());
        }
    }
    if let Some(at) = stats.last_dead_letter_at {
        let help = "When the newest dead letter died.";
        page.gauge(
            "job_queue_last_dead_letter_timestamp_seconds",
            help,
            &[queue],
            Timestamp::from(at).millis() as f64 / 1e3,
        );
    }
    let Some(runs) = stats.outcomes else { return };
    for (name, help, count) in [
        ("jobs_succeeded_total", "Runs of jobs in this process that succeeded.", runs.succeeded),
        ("jobs_failed_total", "Runs of jobs in this process that failed or panicked.", runs.failed),
        ("jobs_retried_total", "Failed runs in this process whose job will run again.", runs.retried),
    ] {
        page.add(name, help, &[queue], Value::Counter(count));
    }
}
