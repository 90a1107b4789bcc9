//! threadworks.

use threadworks::ThreadPool;
use threadworks_durable::{Producer, Queue, Store};

use crate::tally::Tally;
use crate::workload::{Order, WORKERS};

pub fn open(server: &str) -> anyhow::Result<Store> {
    Ok(Store::open(format!("{server}?queue=orders"))?)
}

pub fn fill(store: &Store, jobs: usize) -> anyhow::Result<()> {
    let producer = Producer::new(store);
    for first in (0..jobs).step_by(5000) {
        producer.enqueue_many((first..jobs.min(first + 5000)).map(Order::new))?;
    }
    Ok(())
}

fn consume<T>(store: &Store, ahead: usize, watch: impl FnOnce(&Tally) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let (pool, tally) = (ThreadPool::builder().threads(WORKERS).build()?, Tally::default());
    let noted = tally.clone();
    let queue = Queue::builder(store).claim_ahead(ahead).start(&pool, move |_: Order, _| {
        noted.note_start();
        Ok(())
    })?;
    let result = watch(&tally);
    queue.shutdown()?;
    result
}

pub fn drain(store: &Store, jobs: usize, ahead: usize) -> anyhow::Result<f64> {
    consume(store, ahead, |tally| tally.rate(jobs))
}

/// The producer has a `Store` of its own, so the consumer hears of each job from the server.
pub fn latency(url: &str, jobs: usize) -> anyhow::Result<f64> {
    let producer = Producer::new(&open(url)?);
    consume(&open(url)?, 0, |tally| tally.latency(jobs, || Ok(producer.enqueue(Order::new(0)).map(drop)?)))
}
