//! graphile_worker.

use std::sync::Arc;
use std::time::Duration;

use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext, WorkerOptions,
};
use tokio::runtime::Runtime;

use crate::tally::Tally;
use crate::workload::{Order, WORKERS};

impl TaskHandler for Order {
    const IDENTIFIER: &'static str = "order";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        context.get_ext::<Tally>().expect("the worker was given a tally").note_start();
    }
}

pub struct Graphile {
    worker: Arc<Worker>,
    tally: Tally,
    runtime: Runtime,
}

impl Graphile {
    pub fn with_defaults(url: &str) -> anyhow::Result<Self> {
        Self::open(url, |options| options)
    }

    /// Without a local queue each of its workers takes one job for each poll, so it polls as fast as it can. With one,
    /// it also records results in batches.
    pub fn for_draining(url: &str, ahead: usize) -> anyhow::Result<Self> {
        Self::open(url, |options| match ahead {
            0 => options.poll_interval(Duration::from_micros(100)),
            size => options
                .local_queue(LocalQueueConfig::default().with_size(size))
                .complete_job_batch_delay(Duration::from_millis(5)),
        })
    }

    fn open(url: &str, tune: impl FnOnce(WorkerOptions) -> WorkerOptions) -> anyhow::Result<Self> {
        let (runtime, tally) = (Runtime::new()?, Tally::default());
        let options = WorkerOptions::default()
            .database_url(url)
            .concurrency(WORKERS)
            .listen_os_shutdown_signals(false)
            .add_extension(tally.clone())
            .define_job::<Order>();
        Ok(Self { worker: Arc::new(runtime.block_on(tune(options).init())?), tally, runtime })
    }

    pub fn fill(&self, jobs: usize) -> anyhow::Result<()> {
        let spec = JobSpec::default();
        let orders: Vec<_> = (0..jobs).map(|number| (Order::new(number), &spec)).collect();
        self.runtime.block_on(self.worker.create_utils().add_jobs::<Order>(&orders))?;
        Ok(())
    }

    pub fn drain(&self, jobs: usize) -> anyhow::Result<f64> {
        self.consume(|| self.tally.rate(jobs))
    }

    pub fn latency(&self, jobs: usize) -> anyhow::Result<f64> {
        let utils = self.worker.create_utils();
        let enqueue = || Ok(self.runtime.block_on(utils.add_job(Order::new(0), JobSpec::default())).map(drop)?);
        self.consume(|| self.tally.latency(jobs, enqueue))
    }

    fn consume(&self, watch: impl FnOnce() -> anyhow::Result<f64>) -> anyhow::Result<f64> {
        let worker = Arc::clone(&self.worker);
        let running = self.runtime.spawn(async move { worker.run().await });
        let result = watch();
        self.worker.request_shutdown();
        self.runtime.block_on(running)??;
        result
    }
}
