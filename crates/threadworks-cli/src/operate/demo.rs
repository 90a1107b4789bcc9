//! The long-queue outage: a queue so long that the maximum never takes effect.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use threadworks::{PoolHandle, ThreadPool};
use threadworks_ops::{Alarm, Error, Ops};

use super::client::{self, Client, DEFAULT_ADDRESS, pool_route};
use super::load::{Kind, Load};
use super::render::{list, say, say_warnings, seconds, table, text};

const ORDERS: &[Kind] = &[("place-order", 20), ("check-stock", 10), ("charge-card", 30)];
const REPORTS: &[Kind] = &[("daily-sales", 150), ("export-csv", 250)];
const ORDERS_PER_SECOND: u32 = 250;
const CALLER_PATIENCE: Duration = Duration::from_secs(1);
const WINDOW: Duration = Duration::from_secs(2);
const LONGEST_PHASE: Duration = Duration::from_secs(8);

#[derive(Debug, clap::Args)]
pub struct Demo {
    /// Where to serve the console [default: 127.0.0.1:7878, or a free port]; beyond loopback it needs THREADWORKS_TOKEN
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// A config file to follow; it may tune `orders` and `reports`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep the load going until Ctrl-C, and leave the re-tuning to you (set THREADWORKS_TOKEN for that)
    #[arg(long)]
    stay: bool,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let pool = |name: &str| ThreadPool::builder().name(name).core_threads(2).timing(true);
        let orders = pool("orders").max_threads(32).queue_capacity(10_000).build()?;
        let reports = pool("reports").max_threads(4).queue_capacity(50).build()?;
        let given = client::token()?;
        // A token that nobody is shown, for the demo's own change. It never opens the server beyond loopback.
        let own = || format!("{:x}{:x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1));
        let pools = [orders.handle(), reports.handle()];
        if given.is_none()
            && let Some(Ok(address)) = self.listen.as_deref().map(std::net::ToSocketAddrs::to_socket_addrs)
        {
            let local = address.into_iter().all(|address| address.ip().is_loopback());
            anyhow::ensure!(local, "without THREADWORKS_TOKEN the demo listens on loopback only");
        }
        let token = given.or_else(|| (!self.stay).then(own));
        let ops = match self.serve(&pools, self.listen.as_deref().unwrap_or(DEFAULT_ADDRESS), token.as_deref()) {
            Err(Error::Listen(_)) if self.listen.is_none() => self.serve(&pools, "127.0.0.1:0", token.as_deref()),
            other => other,
        }?;
        let mut address = ops.local_addr().context("the server did not start")?;
        if address.ip().is_unspecified() {
            address = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
        }
        let client = Client::new(&address.to_string())?;

        say(format_args!("Console: http://{address}/\n"));
        let described = client.get(&pool_route("orders"))?;
        let [core, max, queue] =
            ["core_threads", "max_threads", "queue_capacity"].map(|key| &described["settings"][key]);
        say(format_args!("`orders` has {core} core threads, a maximum of {max} and a queue of {}.", text(queue)));
        say(format_args!("{ORDERS_PER_SECOND} orders arrive each second and take 20 ms. Callers wait 1 s at most."));
        say_warnings(&described);
        let load = Load::start(orders.handle(), ORDERS_PER_SECOND, ORDERS);
        let _steady = Load::start(reports.handle(), 6, REPORTS);

        match token {
            Some(token) if !self.stay => replay(&client, &token, &orders, &load, address),
            Some(_) => {
                stay(&format!("Re-tune in the console, or: threadworks set orders core_threads=16 --url {address}"))
            }
            None => stay("The console is read-only. To re-tune, start again with a secret in THREADWORKS_TOKEN."),
        }
    }

    fn serve(&self, pools: &[PoolHandle], address: &str, token: Option<&str>) -> Result<Ops, Error> {
        let mut builder = pools.iter().fold(Ops::builder(), |builder, pool| builder.pool(pool));
        if let Some(token) = token {
            builder = builder.token("demo", token);
        }
        if let Some(path) = &self.config {
            builder = builder.config_file(path);
        }
        builder
            .alarm(Alarm::queue_wait(CALLER_PATIENCE).hold(Duration::from_secs(1)))
            .on_alarm(|notice| say(format_args!("ALARM  {notice}")))
            .listen(address)
            .start()
    }
}

fn stay(hint: &str) -> Result<()> {
    let (interrupt, interrupted) = mpsc::channel();
    ctrlc::set_handler(move || interrupt.send(()).unwrap_or_default())?;
    say(format_args!("{hint}\nCtrl-C stops the demo.\n"));
    Ok(interrupted.recv()?)
}

fn replay(client: &Client, token: &str, orders: &PoolHandle, load: &Load, address: SocketAddr) -> Result<()> {
    let await_alarm = |firing: bool| {
        let deadline = Instant::now() + LONGEST_PHASE;
        while Instant::now() < deadline {
            if list(&client.get(&pool_route("orders"))?["alarms"]).any(|alarm| alarm == "queue_wait") == firing {
                return anyhow::Ok(true);
            }
            sleep(Duration::from_millis(100));
        }
        Ok(false)
    };
    say("");
    if !await_alarm(true)? {
        say("No queue-wait alarm has fired under these settings.");
    }
    let before = measure(orders, load);

    let max_threads = orders.settings().max_threads.max(32);
    say(format_args!("PATCH  /api/pools/orders  core_threads=8 max_threads={max_threads} growth=threads-first"));
    let reason = "the long queue hid max_threads";
    let fix = json!({
        "core_threads": 8,
        "max_threads": max_threads.to_string(),
        "growth": "threads-first",
        "reason": reason,
    });
    client.patch("orders", token, &fix)?;
    if !await_alarm(false)? {
        say("The alarm still fires.");
    }
    let after = measure(orders, load);

    let rows = before.into_iter().zip(after).map(|((label, before), (_, after))| [label.to_owned(), before, after]);
    say(format_args!("\n{}\n", table(["orders", "before", "after"], rows)));
    say(format_args!("The console was at http://{address}/. To keep it up and fix the outage yourself, run:"));
    say("  THREADWORKS_TOKEN=choose-a-secret threadworks demo --stay");
    Ok(())
}

fn measure(pool: &PoolHandle, load: &Load) -> [(&'static str, String); 7] {
    load.take_waits();
    let (began, earlier) = (Instant::now(), pool.stats());
    sleep(WINDOW);
    let (waits, stats) = (load.take_waits(), pool.stats());
    let per_second = |count: u64| format!("{:.0}", count as f64 / began.elapsed().as_secs_f64());
    let late = waits.count() - waits.count_up_to(CALLER_PATIENCE);
    [
        ("threads", stats.workers.to_string()),
        ("queued", stats.queued.to_string()),
        ("completed per second", per_second(stats.completed - earlier.completed)),
        ("refused per second", per_second(stats.rejected - earlier.rejected)),
        ("wait p50", seconds(Some(waits.quantile(0.5).as_secs_f64()))),
        ("wait p99", seconds(Some(waits.quantile(0.99).as_secs_f64()))),
        ("callers timed out", format!("{}%", 100 * late / waits.count().max(1))),
    ]
}
