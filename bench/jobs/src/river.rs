//! riverqueue.

use riverqueue::migrate::PostgresMigrator;
use riverqueue::{BoxError, Client, FETCH_COOLDOWN_MIN, Job, QueueConfig, WorkContext, WorkOutcome, Workers};
use sqlx::PgPool;
use tokio::runtime::Runtime;

use crate::tally::Tally;
use crate::workload::{Order, WORKERS};

pub struct River {
    client: Client,
    tally: Tally,
    runtime: Runtime,
}

impl River {
    /// Its pause between fetches is set to the least that it allows. The default would hold it to 80 jobs a second.
    pub fn open(url: &str) -> anyhow::Result<Self> {
        let (runtime, tally) = (Runtime::new()?, Tally::default());
        let (mut workers, noted) = (Workers::new(), tally.clone());
        workers.add_fn(move |_: WorkContext, _: Job<Order>| {
            noted.note_start();
            async { Ok::<_, BoxError>(WorkOutcome::Complete) }
        })?;
        let client = runtime.block_on(async {
            let pool = PgPool::connect(url).await?;
            PostgresMigrator::new(pool.clone()).migrate_up().await?;
            let builder = Client::builder(pool).workers(workers).fetch_cooldown(FETCH_COOLDOWN_MIN);
            anyhow::Ok(builder.queue("default", QueueConfig::new(WORKERS)).build()?)
        })?;
        Ok(Self { client, tally, runtime })
    }

    pub fn fill(&self, jobs: usize) -> anyhow::Result<()> {
        self.runtime.block_on(async { self.client.insert_many((0..jobs).map(Order::new)).await })?;
        Ok(())
    }

    pub fn drain(&self, jobs: usize) -> anyhow::Result<f64> {
        self.consume(|| self.tally.rate(jobs))
    }

    pub fn latency(&self, jobs: usize) -> anyhow::Result<f64> {
        let enqueue = || Ok(self.runtime.block_on(async { self.client.insert(Order::new(0)).await }).map(drop)?);
        self.consume(|| self.tally.latency(jobs, enqueue))
    }

    fn consume(&self, watch: impl FnOnce() -> anyhow::Result<f64>) -> anyhow::Result<f64> {
        let mut running = self.runtime.block_on(async { self.client.start() })?;
        let result = watch();
        self.runtime.block_on(running.stop())?;
        result
    }
}
