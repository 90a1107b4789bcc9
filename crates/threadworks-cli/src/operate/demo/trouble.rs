//! More to find in the console: a stuck task, a noisy tenant and a few dead letters.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use threadworks::{PoolHandle, ThreadPool};
use threadworks_durable::{Queue, Store};
use threadworks_ops::Ops;

use super::load::EXPIRY;
use crate::operate::render::say;

const TICK: Duration = Duration::from_millis(25);
const EXPORT_TIME: Duration = Duration::from_millis(100);
const EXPORT_TIMEOUT: Duration = Duration::from_millis(400);
const NOISY_TENANT: &str = "tenant-7";
const QUIET_TENANTS: [&str; 3] = ["tenant-1", "tenant-2", "tenant-3"];
const FAILURES: [&str; 3] = ["550 the mailbox does not exist", "552 the mailbox is full", "421 the server is busy"];

#[derive(Serialize, Deserialize)]
struct Receipt {
    order: usize,
}

/// Dropping it ends all three. The fields drop in this order, so the store is closed before its folder goes.
pub struct Trouble<'ops> {
    ops: &'ops Ops,
    exports: ThreadPool,
    arrivals: ThreadPool,
    _mail: Queue<Receipt>,
    _mailers: ThreadPool,
    _folder: TempDir,
}

impl<'ops> Trouble<'ops> {
    pub fn start(ops: &'ops Ops) -> Result<Self> {
        let exports = ThreadPool::builder().name("exports").threads(4).group_threads(2).build()?;
        let mailers = ThreadPool::builder().name("mail").threads(1).build()?;
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let store = Store::open(folder.path().join("mail.db"))?;
        ops.register(&exports)?;
        ops.register_store("mail", &store)?;
        start_stuck_task(&exports)?;
        let trouble = Self {
            ops,
            arrivals: start_tenants(exports.handle())?,
            _mail: start_failing_mail(&store, &mailers)?,
            exports,
            _mailers: mailers,
            _folder: folder,
        };
        say(format_args!(
            "In `exports`, a task waits for a server that never answers, and {NOISY_TENANT} floods the queue."
        ));
        say(format_args!(
            "The job queue `mail` has {} dead letters, which succeed when they are retried.",
            FAILURES.len()
        ));
        Ok(trouble)
    }
}

impl Drop for Trouble<'_> {
    fn drop(&mut self) {
        self.ops.unregister_job_queue("mail");
        drop(self.arrivals.shutdown_now());
        drop(self.exports.shutdown_now());
    }
}

fn start_stuck_task(pool: &PoolHandle) -> Result<()> {
    let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut socket = TcpStream::connect(server.local_addr()?)?;
    let (silent_peer, _) = server.accept()?;
    pool.task().name("fetch-exchange-rates").group(QUIET_TENANTS[0]).execute(move || {
        // Shutting down the task's own end would not wake the read on Windows.
        let _guard = threadworks::on_cancel(move || drop(silent_peer));
        _ = socket.read(&mut [0]);
    })?;
    Ok(())
}

/// The noisy tenant submits at each tick, and the others take turns at every fourth. Now and then an export overruns.
fn start_tenants(pool: PoolHandle) -> Result<ThreadPool> {
    let arrivals = ThreadPool::single();
    arrivals.execute(move || {
        for tick in (0_usize..).take_while(|_| threadworks::sleep(TICK).is_ok()) {
            let quiet = (tick % 4 == 0).then(|| QUIET_TENANTS[tick / 4 % QUIET_TENANTS.len()]);
            for tenant in [NOISY_TENANT].into_iter().chain(quiet) {
                let time = if tick % 80 == 0 { 2 * EXPORT_TIMEOUT } else { EXPORT_TIME };
                let task = pool.task().name("export-orders").group(tenant).expire_after(EXPIRY).timeout(EXPORT_TIMEOUT);
                // Refusals are counted by the pool.
                _ = task.try_execute(move || _ = threadworks::sleep(time));
            }
        }
    })?;
    Ok(arrivals)
}

fn start_failing_mail(store: &Store, pool: &PoolHandle) -> Result<Queue<Receipt>> {
    let queue = Queue::builder(store).max_attempts(1).start(pool, |Receipt { order }, delivery| {
        if delivery.attempt() == 1 { Err(FAILURES[order % FAILURES.len()].into()) } else { Ok(()) }
    })?;
    for order in (1041..).take(FAILURES.len()) {
        queue.enqueue(Receipt { order })?;
    }
    Ok(queue)
}
