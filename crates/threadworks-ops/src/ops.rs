//! The running whole.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use threadworks::{PoolHandle, ShutdownReport, ThreadPool};

use crate::background::{Deadline, Ticker};
use crate::config::{self, CheckedFile, Source};
use crate::error::{Error, FileError};
#[cfg(feature = "fleet")]
use crate::fleet::Membership;
#[cfg(feature = "server")]
use crate::http::Http;
use crate::job_stats::JobQueueStats;
use crate::jobs::JobQueue;
use crate::metrics::{self, Format};
use crate::monitor::Monitor;
use crate::status::Status;

/// How long a drop waits for the last notices to be delivered.
const TIME_FOR_LAST_NOTICES: Duration = Duration::from_secs(2);

/// A registry of named pools, with the threads that watch and serve them. Make one with [`Ops::builder`].
///
/// Keep it for as long as the pools should be watched. Dropping it closes the port and the firing alarms, and stops the
/// threads. It owns the pools that the config built, so the drop also shuts those down and waits for their tasks, for
/// as long as they take; [`shutdown_timeout`](Self::shutdown_timeout) sets a limit. Pools that code registered are left
/// running.
#[must_use = "dropping it stops the server, the alarms and the reloading"]
pub struct Ops {
    pub(crate) status: Arc<Status>,
    /// `None` once everything has been stopped.
    pub(crate) monitor: Option<(Arc<Monitor>, Ticker)>,
    pub(crate) follower: Option<Ticker>,
    pub(crate) change_writer: Option<Ticker>,
    #[cfg(feature = "server")]
    pub(crate) http: Http,
    #[cfg(feature = "fleet")]
    pub(crate) fleet: Option<Membership>,
}

/// What [`Ops::shutdown_timeout`] left undone.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShutdownSummary {
    /// The pools that the config built and that still had tasks at the deadline, by name.
    pub unfinished_pools: BTreeMap<String, ShutdownReport>,
    /// The notices that had not yet reached their callback or webhook.
    pub unsent_notices: usize,
}

impl Ops {
    /// The pool of this name, whether code registered it or the config built it.
    pub fn pool(&self, name: &str) -> Option<PoolHandle> {
        self.status.registry.hand_out(name)
    }

    /// Every pool, in order of name.
    pub fn pools(&self) -> Vec<PoolHandle> {
        self.status.registry.hand_out_all()
    }

    /// Adds a pool under its own name, and applies to it what the config and the environment set for that name.
    ///
    /// It takes the place of a pool that was shut down, or of one that the config built and that no code has asked for.
    ///
    /// # Errors
    ///
    /// If any other pool has the name; if the name is empty, `.`, `..` or over 256 bytes; past 1,000 pools; or if the
    /// pool cannot take what the config and the environment set. The pool is then as it was.
    pub fn register(&self, pool: &PoolHandle) -> Result<(), Error> {
        let entry = self.status.reconciler.register(pool)?;
        self.status.log_new_warnings(&entry);
        Ok(())
    }

    /// Stops watching a pool, which keeps running, and closes its alarms. Returns whether there was one of this name.
    pub fn unregister(&self, name: &str) -> bool {
        self.status.reconciler.unregister(name)
    }

    /// Applies a new version of the config, for a program that is sent its config and has no file or URL to follow.
    ///
    /// ```
    /// let ops = threadworks_ops::Ops::builder().start()?;
    /// ops.apply_config("[pools.orders]\nmax_threads = 32")?;
    /// assert_eq!(ops.pool("orders").unwrap().settings().max_threads, 32);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the program has a config file or URL, or as for a file; nothing has changed then. A version that is well
    /// formed but that a pool cannot take now is tried again each second, until it applies or another comes.
    pub fn apply_config(&self, text: impl AsRef<[u8]>) -> Result<(), FileError> {
        self.status.reconciler.offer(&Source::Pushed, &config::decode(text.as_ref()))
    }

    /// Checks whether this program would take `text` as its next config, now and after a restart. It changes nothing.
    ///
    /// # Errors
    ///
    /// The first fault, with its line.
    pub fn check_config(&self, text: impl AsRef<[u8]>) -> Result<CheckedFile, FileError> {
        self.status.reconciler.check(text.as_ref())
    }

    /// The metrics in the Prometheus text format, version 0.0.4, to append to a page of your own in that format.
    /// Appended to an OpenMetrics page they make the whole scrape fail: use [`open_metrics`](Self::open_metrics) there.
    ///
    /// Every name starts with `threadworks_`. With hundreds of pools it takes milliseconds, on the calling thread.
    pub fn metrics(&self) -> String {
        metrics::render(&self.status, Format::Prometheus)
    }

    /// The metrics for a page in the OpenMetrics format. Put them before the page's own text, which ends in `# EOF`.
    ///
    /// ```
    /// # let ops = threadworks_ops::Ops::builder().start()?;
    /// # let own_page = "# EOF\n";
    /// let page = ops.open_metrics() + own_page;
    /// # Ok::<(), threadworks_ops::Error>(())
    /// ```
    pub fn open_metrics(&self) -> String {
        metrics::render(&self.status, Format::OpenMetrics)
    }

    /// The metrics as a collector for a registry of `prometheus-client` 0.26. With any other version of that crate, use
    /// [`open_metrics`](Self::open_metrics).
    ///
    /// It does not keep the pools alive, and gives nothing once this `Ops` and its routers have been dropped.
    ///
    /// The series are those of [`metrics`](Self::metrics), with three differences. The sums and counts by task name are
    /// gauges, because `prometheus-client` has no summaries. A bucket's bound is written `le="1.0"` and not `le="1"`. A
    /// registry's prefix goes before `threadworks_`.
    ///
    /// ```
    /// let ops = threadworks_ops::Ops::builder().start()?;
    /// let mut registry = prometheus_client::registry::Registry::default();
    /// registry.register_collector(ops.collector());
    /// # Ok::<(), threadworks_ops::Error>(())
    /// ```
    #[cfg(feature = "prometheus-client")]
    pub fn collector(&self) -> Box<dyn prometheus_client::collector::Collector> {
        Box::new(metrics::OpsCollector(Arc::downgrade(&self.status)))
    }

    /// Shows a job queue's figures in the metrics, the API and the console, and watches them with alarms.
    ///
    /// `read` is called every 2 s on a thread of its own, and requests are answered from its last result. After an
    /// error, a panic or 10 s without a result, the queue is shown as down. The error's text is shown to every reader.
    ///
    /// ```
    /// use threadworks_ops::{JobQueueStats, Ops};
    ///
    /// let ops = Ops::builder().start()?;
    /// ops.register_job_queue("outbox", || {
    ///     std::fs::read_dir("outbox").map(|files| JobQueueStats::new(files.count() as u64, None, 0))
    /// })?;
    /// # Ok::<(), threadworks_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the name is taken or would not do for a pool, past 100 queues, or if the thread cannot start.
    pub fn register_job_queue<E: Display>(
        &self,
        name: impl Into<String>,
        mut read: impl FnMut() -> Result<JobQueueStats, E> + Send + 'static,
    ) -> Result<(), Error> {
        let (status, name) = (&self.status, name.into());
        let read = move || read().map_err(|error| error.to_string());
        status.registry.add_job_queue(&name, || JobQueue::start(&name, &status.identity, &status.panics, read))
    }

    /// Stops reading a job queue, and closes its alarms. Returns whether there was one of this name.
    pub fn unregister_job_queue(&self, name: &str) -> bool {
        let Some(queue) = self.status.registry.remove_job_queue(name) else { return false };
        self.status.alarms.announce(&queue.watch, |watch| watch.close("the job queue was unregistered"));
        true
    }

    /// The address that the server listens on, if [`OpsBuilder::listen`](crate::OpsBuilder::listen) asked for one.
    #[cfg(feature = "server")]
    pub fn local_addr(&self) -> Option<std::net::SocketAddr> {
        self.http.address()
    }

    /// The console, the API and the metrics as an axum 0.8 router, to nest into an app under any prefix.
    ///
    /// It needs a [`token`](crate::OpsBuilder::token), which guards all but `/metrics` and the console's own files. If
    /// the app's middleware decides who may read, say so with [`public_reads`](crate::OpsBuilder::public_reads).
    ///
    /// ```
    /// # let secret = "a-long-random-secret";
    /// let ops = threadworks_ops::Ops::builder().token("on-call", secret).start()?;
    /// let app: axum::Router = axum::Router::new().nest("/admin/pools", ops.router());
    /// # Ok::<(), threadworks_ops::Error>(())
    /// ```
    #[cfg(feature = "server")]
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> axum::Router<S> {
        self.http.router()
    }

    /// Does what a drop does, but waits no longer than `timeout` in all.
    ///
    /// The pools that the config built drain one after another. At the deadline each is stopped, as by
    /// [`ThreadPool::shutdown_timeout`].
    pub fn shutdown_timeout(mut self, timeout: Duration) -> ShutdownSummary {
        let deadline = Deadline::after(timeout);
        let mut unfinished_pools = BTreeMap::new();
        for pool in self.stop_watching(deadline) {
            let name = pool.name().to_owned();
            let report = pool.shutdown_timeout(deadline.remaining());
            if report.still_running > 0 || !report.never_started.is_empty() {
                unfinished_pools.insert(name, report);
            }
        }
        ShutdownSummary { unfinished_pools, unsent_notices: self.status.alarms.outlets.close(deadline) }
    }

    /// Returns the pools that the config built, in the order in which it did.
    fn stop_watching(&mut self, deadline: Deadline) -> Vec<ThreadPool> {
        const CAUSE: &str = "the program stopped watching";
        #[cfg(feature = "server")]
        self.http.stop(deadline);
        // It may be waiting for a server or a disk, and the closed reconciler will ignore what it brings.
        drop(self.follower.take());
        let built = self.status.reconciler.close();
        if let Some((monitor, ticker)) = self.monitor.take() {
            ticker.stop(deadline);
            monitor.report_changes();
        }
        let Status { registry, alarms, .. } = &*self.status;
        for entry in registry.pools() {
            alarms.announce(&entry.watch, |watch| watch.close(CAUSE));
        }
        for queue in registry.take_job_queues() {
            alarms.announce(&queue.watch, |watch| watch.close(CAUSE));
        }
        #[cfg(feature = "fleet")]
        if let Some(fleet) = self.fleet.take() {
            fleet.stop(deadline);
        }
        if let Some(writer) = self.change_writer.take() {
            writer.stop(deadline);
        }
        built
    }
}

impl Drop for Ops {
    fn drop(&mut self) {
        if self.monitor.is_some() {
            // One after another, so that a pool's last tasks can still submit to those that the config lists after it.
            drop(self.stop_watching(Deadline::after(Duration::MAX)));
            self.status.alarms.outlets.close(Deadline::after(TIME_FOR_LAST_NOTICES));
        }
    }
}

impl fmt::Debug for Ops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pools: Vec<_> = self.status.registry.pools().iter().map(|entry| entry.pool.name().to_owned()).collect();
        f.debug_struct("Ops").field("pools", &pools).field("identity", &self.status.identity).finish_non_exhaustive()
    }
}
