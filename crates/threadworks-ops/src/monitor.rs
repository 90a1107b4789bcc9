//! The thread that looks at every pool and job queue four times a second.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::alarm::AlarmKind;
use crate::background::Ticker;
use crate::changes::{Change, Kind};
use crate::entry::Entry;
use crate::error::Error;
use crate::jobs::JobQueue;
use crate::notify::Outbox;
use crate::status::Status;

const THREAD: &str = "tw-ops-monitor";
const PERIOD: Duration = Duration::from_millis(250);
/// How long code has to ask for a pool that the config built, before the log warns of it.
const TIME_TO_ASK: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Monitor {
    status: Arc<Status>,
    /// The id of the last change that it has reported.
    reported: AtomicU64,
}

impl Monitor {
    /// What the layers did at the start is logged but not announced, so that a restart does not repeat the whole
    /// config.
    pub fn start(status: &Arc<Status>) -> Result<(Arc<Self>, Ticker), Error> {
        let first_changes = status.log.after(0);
        first_changes.iter().for_each(|change| trace(change));
        let reported = AtomicU64::new(first_changes.last().map_or(0, |change| change.id));
        let monitor = Arc::new(Self { status: Arc::clone(status), reported });
        status.registry.pools().iter().for_each(|entry| monitor.log_warnings(entry));
        for warning in status.environment_warnings() {
            tracing::warn!("{warning}");
        }
        let ticking = Arc::clone(&monitor);
        Ok((monitor, Ticker::start(THREAD, PERIOD, &status.panics, move || ticking.tick())?))
    }

    /// A panic over one pool or queue does not keep the others from being looked at.
    fn tick(&self) {
        let Status { panics, registry, alarms, reconciler, .. } = &*self.status;
        self.report_changes();
        for entry in registry.pools() {
            panics.survive(THREAD, || self.look_at_pool(&entry));
        }
        for queue in registry.job_queues() {
            panics.survive(THREAD, || self.look_at_job_queue(&queue));
        }
        // The fleet's own thread can wait many seconds for a store that hangs, and these two must not wait with it.
        if alarms.outbox.as_ref().is_some_and(Outbox::is_overdue) {
            alarms.send_alone();
        }
        reconciler.keep_up();
    }

    /// Tells the program's log and the webhooks of the changes since the last call.
    pub fn report_changes(&self) {
        let Status { panics, log, alarms, identity, .. } = &*self.status;
        for change in log.after(self.reported.load(Ordering::SeqCst)) {
            self.reported.store(change.id, Ordering::SeqCst);
            // A change of the fleet is announced once, by the replica that was asked for it.
            if !matches!(change.kind, Kind::Fleet) {
                alarms.outlets.announce_change(&change, identity);
            }
            panics.survive(THREAD, || trace(&change));
        }
    }

    fn look_at_pool(&self, entry: &Entry) {
        let (alarms, settings, stats) = (&self.status.alarms, entry.pool.settings(), entry.pool.stats());
        entry.history.lock().sample_if_due(&entry.pool, &settings, &stats);
        let look = entry.reader.lock().look(&entry.pool, &settings, &stats);
        alarms.announce(&entry.watch, |watch| {
            watch.check(&AlarmKind::OF_POOLS, &alarms.rules.read(), |kind, threshold| look.read(kind, threshold))
        });
        self.log_warnings(entry);
    }

    fn log_warnings(&self, entry: &Entry) {
        if entry.built().is_none_or(|built| built.lock().at.elapsed() >= TIME_TO_ASK) {
            self.status.log_new_warnings(entry);
        }
    }

    fn look_at_job_queue(&self, queue: &JobQueue) {
        let (alarms, Some(look)) = (&self.status.alarms, queue.look()) else { return };
        alarms.announce(&queue.watch, |watch| {
            watch.check(&AlarmKind::OF_JOB_QUEUES, &alarms.rules.read(), |kind, threshold| look.read(kind, threshold))
        });
    }
}

fn trace(change: &Change) {
    let Change { pool, author, reason, effects, .. } = change;
    match change.kind {
        Kind::Missed(_) => tracing::warn!(?pool, "{change}"),
        Kind::Action(_) | Kind::Built => tracing::info!("{change}"),
        _ => tracing::info!(?pool, ?author, ?reason, "changed {}", json!(effects)),
    }
}
