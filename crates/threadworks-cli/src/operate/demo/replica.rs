//! One process of the demo's imagined service: its pools, its `Ops` and its callers.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use threadworks::ThreadPool;
use threadworks_ops::{Alarm, Error, Ops};

use super::load::{Kind, Load};
use crate::operate::client::{Client, DEFAULT_ADDRESS};
use crate::operate::render::say;

const ORDERS: &[Kind] = &[("place-order", 20), ("check-stock", 10), ("charge-card", 30)];
const REPORTS: &[Kind] = &[("daily-sales", 150), ("export-csv", 250)];
pub const ORDERS_PER_SECOND: u32 = 250;
pub const CALLER_PATIENCE: Duration = Duration::from_secs(1);
const FREE_PORT: &str = "127.0.0.1:0";

/// What all replicas have in common.
pub struct Setup {
    pub token: String,
    pub config: Option<PathBuf>,
    pub fleet: Option<OsString>,
}

pub struct Replica {
    pub ops: Ops,
    pub orders: ThreadPool,
    reports: ThreadPool,
    pub address: SocketAddr,
    pub client: Client,
}

pub struct Loads {
    pub orders: Load,
    _reports: Load,
}

/// Whether an address reaches no other machine. One that cannot be resolved reaches none.
pub fn is_loopback(address: &str) -> bool {
    address.to_socket_addrs().into_iter().flatten().all(|address| address.ip().is_loopback())
}

impl Replica {
    pub fn name(number: usize) -> String {
        format!("pod-{number}")
    }

    pub fn start_another(setup: &Setup, number: usize) -> Result<Self> {
        Self::start(setup, Some(Self::name(number)), Some(FREE_PORT))
    }

    pub fn start(setup: &Setup, name: Option<String>, listen: Option<&str>) -> Result<Self> {
        let pool = |name: &str| ThreadPool::builder().name(name).core_threads(2);
        let orders = pool("orders").max_threads(32).queue_capacity(10_000).build()?;
        let reports = pool("reports").max_threads(4).queue_capacity(50).build()?;
        let serve = |address: &str| {
            let mut builder = Ops::builder().pool(&orders).pool(&reports).token("demo", &setup.token);
            // Its figures are made up, so on this machine they need no token.
            if is_loopback(address) {
                builder = builder.public_reads();
            }
            if let Some(path) = &setup.config {
                builder = builder.config_file(path);
            }
            if let Some(store) = &setup.fleet {
                builder = builder.fleet(store, "demo");
            }
            if let Some(name) = &name {
                builder = builder.instance(name);
            }
            builder
                .alarm(Alarm::queue_wait(CALLER_PATIENCE).hold(Duration::from_secs(1)))
                .on_alarm(|notice| say(format_args!("ALARM  {notice}")))
                .listen(address)
                .start()
        };
        let ops = match serve(listen.unwrap_or(DEFAULT_ADDRESS)) {
            Err(Error::Listen(_)) if listen.is_none() => serve(FREE_PORT),
            other => other,
        }?;
        let mut address = ops.local_addr().context("the server did not start")?;
        if address.ip().is_unspecified() {
            address = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
        }
        let client = Client::new(&address.to_string())?.with_token(Some(setup.token.clone()));
        Ok(Self { ops, orders, reports, address, client })
    }

    pub fn start_load(&self) -> Loads {
        let orders = Load::start(self.orders.handle(), ORDERS_PER_SECOND, ORDERS);
        Loads { orders, _reports: Load::start(self.reports.handle(), 6, REPORTS) }
    }
}
