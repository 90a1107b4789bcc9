//! Programs for the console to show.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use threadworks::{PoolHandle, TaskHandle, ThreadPool};
use threadworks_durable::{Queue, Store};
use threadworks_ops::{Ops, OpsBuilder};

use crate::browser::Browser;
use crate::fixture::*;

pub const SECOND_TOKEN: &str = "an0ther-t0ken";
pub const MAX_THREADS: &str = "[name=max_threads]";

/// Two pools, with a token named `alice` and one named `night-shift`.
pub struct Shop {
    pub ops: Ops,
    pub orders: ThreadPool,
    pub reports: ThreadPool,
}

impl Shop {
    pub fn start() -> Self {
        Self::with(served(), 200)
    }

    pub fn with(builder: OpsBuilder, thread_ceiling: usize) -> Self {
        let build = |name: &str| {
            let builder = ThreadPool::builder().name(name).core_threads(2).max_threads(4).queue_capacity(100);
            builder.thread_ceiling(thread_ceiling).timing(true).build().unwrap()
        };
        let (orders, reports) = (build("orders"), build("reports"));
        let ops = builder.token("night-shift", SECOND_TOKEN).pool(&orders).pool(&reports).start().unwrap();
        Self { ops, orders, reports }
    }

    /// A replica of the fleet whose store is in `folder`.
    pub fn replica(folder: &Path, name: &str, thread_ceiling: usize) -> Self {
        Self::with(served().fleet(folder.join("fleet.db"), "shop").instance(name), thread_ceiling)
    }

    /// One whose console shows without a token.
    pub fn with_public_reads() -> Self {
        Self::with(served().public_reads(), 200)
    }

    pub fn max_threads(&self) -> usize {
        self.orders.settings().max_threads
    }

    /// Changes `orders` through the fleet.
    #[track_caller]
    pub fn change_fleet(&self, body: Value) {
        let (status, answer) = send("PATCH", &url(&self.ops, "/api/fleet/pools/orders"), &[BEARER], &body.to_string());
        assert_eq!(status, 200, "{answer}");
    }

    pub fn console(&self) -> Browser {
        signed_in(&url(&self.ops, "/"))
    }

    pub fn last_change(&self) -> Value {
        get(&self.ops, "/api/changes").as_array().unwrap().last().cloned().unwrap_or_default()
    }
}

/// `pod-1`, `pod-2` and so on, each with its ceiling of threads, once the first has seen them all.
pub fn replicas<const N: usize>(folder: &TempDir, thread_ceilings: [usize; N]) -> [Shop; N] {
    let replicas: [_; N] = std::array::from_fn(|index| {
        Shop::replica(folder.path(), &format!("pod-{}", index + 1), thread_ceilings[index])
    });
    eventually("all to be seen", || get(&replicas[0].ops, "/api/fleet")["pools"][0]["instance_count"] == N);
    replicas
}

pub fn with_token(url: &str, token: &str) -> String {
    format!("{url}{}token={token}", if url.contains('#') { '&' } else { '#' })
}

/// The console once it shows a pool, with the token of `alice`.
pub fn signed_in(url: &str) -> Browser {
    let browser = Browser::at(&with_token(url, TOKEN));
    browser.await_text("#pool-totals", "completed");
    browser
}

pub fn choose_pool(browser: &Browser, name: &str) {
    browser.click(&format!("#pools a[href^='#pool={name}&']"));
    browser.await_text("#pool-name", name);
}

/// Tasks that run until they are cancelled, or until this is dropped.
#[derive(Default)]
pub struct Hanging(Vec<TaskHandle<()>>);

impl Hanging {
    pub fn add(&mut self, pool: &PoolHandle, name: &'static str, group: &'static str) {
        self.0.push(pool.task().name(name).group(group).submit(|| _ = threadworks::sleep(Duration::MAX)).unwrap());
    }

    /// Also waits until it runs.
    pub fn start(&mut self, pool: &PoolHandle, name: &'static str) {
        self.add(pool, name, "tenant-1");
        eventually("the task to run", || pool.workers().iter().any(|worker| worker.task.as_deref() == Some(name)));
    }

    pub fn finished(&self) -> Vec<bool> {
        self.0.iter().map(TaskHandle::is_finished).collect()
    }
}

impl Drop for Hanging {
    fn drop(&mut self) {
        for task in self.0.iter().rev() {
            task.cancel();
        }
    }
}

pub const PRIVATE_ERROR: &str = "no mailbox <img src=x> for";

/// A store named `mail` with a dead letter for each address, and no consumer.
pub struct Mail {
    pub store: Store,
    pub folder: TempDir,
}

impl Mail {
    pub fn register(ops: &Ops, addresses: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mail = Self { store: Store::open(folder.path().join("mail.db")).unwrap(), folder };
        mail.add_dead_letters(addresses);
        ops.register_store("mail", &mail.store).unwrap();
        mail
    }

    pub fn add_dead_letters(&self, addresses: &[&str]) {
        let (store, pool) = (&self.store, ThreadPool::single());
        let fail = |job: Value, _: &_| Err(format!("{PRIVATE_ERROR} {:.40}", job["to"].to_string()).into());
        let queue = Queue::builder(store).max_attempts(1).start(&pool, fail).unwrap();
        for (total, address) in (self.counts().1 + 1..).zip(addresses) {
            queue.enqueue(json!({ "to": address })).unwrap();
            eventually("a dead letter", || store.stats().unwrap().dead_letters == total);
        }
        queue.shutdown().unwrap();
    }

    /// The backlog and the dead letters.
    pub fn counts(&self) -> (u64, u64) {
        let stats = self.store.stats().unwrap();
        (stats.backlog, stats.dead_letters)
    }
}
