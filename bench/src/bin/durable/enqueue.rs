//! Jobs acknowledged a second with full sync: shared commits against one commit for each job.

use std::path::Path;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use threadworks_durable::{Producer, Store};

use crate::Order;

const PRODUCERS: usize = 16;
const ROUND: Duration = Duration::from_secs(1);

pub fn measure(directory: &Path, rounds: u32) -> anyhow::Result<()> {
    let mut results = Vec::new();
    for round in 0..rounds {
        let file = |name: &str| directory.join(format!("{name}-{round}.db"));
        results.push([plain(&file("plain"))?, queue(&file("one"), 1)?, queue(&file("shared"), PRODUCERS)?]);
    }
    let sorted = |figure: &dyn Fn(&[f64; 3]) -> f64| {
        let mut figures: Vec<f64> = results.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures
    };
    let middle = results.len() / 2;
    println!("Acknowledged with full sync, median of {rounds} interleaved rounds");
    let rows = [
        "one commit per job: a bare INSERT, 16 producers",
        "one commit per job: the queue, 1 producer",
        "shared commits: the queue, 16 producers",
    ];
    for (index, row) in rows.iter().enumerate() {
        println!("  {row:<50}{:>8.0} jobs/s", sorted(&|rates| rates[index])[middle]);
    }
    let gains = sorted(&|[plain, one, shared]| shared / plain.max(*one));
    let (least, most) = (gains[0], gains[gains.len() - 1]);
    println!("  gain over the faster of the first two: {:.1}x (rounds: {least:.1}x to {most:.1}x)", gains[middle]);
    Ok(())
}

/// The least that a commit for each job can cost: one table, no index, and no counts to keep.
fn plain(path: &Path) -> anyhow::Result<f64> {
    let connection = Connection::open(path)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE jobs (payload BLOB)")?;
    let connection = Mutex::new(connection);
    rate(PRODUCERS, |order| {
        let payload = serde_json::to_vec(&order)?;
        let connection = connection.lock().expect("no producer panics");
        connection.prepare_cached("INSERT INTO jobs VALUES (?1)")?.execute([payload])?;
        Ok(())
    })
}

fn queue(path: &Path, producers: usize) -> anyhow::Result<f64> {
    let producer = Producer::new(&Store::open(path)?);
    rate(producers, |order| Ok(producer.enqueue(order).map(drop)?))
}

/// Each producer waits for one job's acknowledgement before it sends the next.
fn rate(producers: usize, enqueue: impl Fn(Order) -> anyhow::Result<()> + Sync) -> anyhow::Result<f64> {
    let started = Instant::now();
    let produce = || {
        let mut count = 0;
        while started.elapsed() < ROUND {
            enqueue(Order::new(count))?;
            count += 1;
        }
        anyhow::Ok(count)
    };
    let total = thread::scope(|scope| {
        let threads: Vec<_> = (0..producers).map(|_| scope.spawn(produce)).collect();
        threads.into_iter().map(|thread| thread.join().expect("no producer panics")).sum::<anyhow::Result<u64>>()
    })?;
    Ok(total as f64 / started.elapsed().as_secs_f64())
}
