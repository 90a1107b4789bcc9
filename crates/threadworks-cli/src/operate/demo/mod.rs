//! The long-queue outage: a queue so long that the maximum never takes effect.

mod fleet_story;
mod load;
mod replica;
mod story;
mod trouble;

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::{Context, Result, ensure};
use threadworks_ops::api::{Instance, Pool};

use super::client::{self, pool_route};
use super::render::{plain, say, say_warnings};
use super::status::setting;
use replica::{ORDERS_PER_SECOND, Replica, Setup};
use trouble::Trouble;

#[derive(Debug, clap::Args)]
pub struct Demo {
    /// Where to serve the console [default: 127.0.0.1:7878, or a free port]; beyond loopback it needs THREADWORKS_TOKEN
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// A config file to follow; it may tune `orders` and `reports`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep the load going until Ctrl-C, and leave the re-tuning to you
    #[arg(long)]
    stay: bool,
    /// Add a stuck task, a noisy tenant and a few dead letters to find in the console; it implies --stay
    #[arg(long)]
    trouble: bool,
    /// Run this many replicas as one fleet, on a temporary SQLite file unless --fleet is given
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=20))]
    replicas: Option<u8>,
    /// Join the fleet of the service `demo` in this store: a SQLite file, a redis:// URL or a postgres:// URL
    #[arg(long, value_name = "ADDRESS")]
    fleet: Option<OsString>,
    /// This replica's name [default: the host's name and the port]
    #[arg(long, value_name = "NAME", conflicts_with = "replicas")]
    instance: Option<String>,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let given = client::token()?;
        ensure!(
            given.is_some() || self.listen.as_deref().is_none_or(replica::is_loopback),
            "without THREADWORKS_TOKEN the demo listens on loopback only"
        );
        let made_up = || format!("{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1));
        let needs_store = self.replicas.is_some() && self.fleet.is_none();
        let folder = needs_store.then(tempfile::tempdir).transpose().context("cannot make a temporary folder")?;
        let fleet = self.fleet.or(folder.as_ref().map(|folder| folder.path().join("fleet.db").into()));
        let setup = Setup { token: given.clone().unwrap_or_else(made_up), config: self.config, fleet };

        let first_name = self.replicas.map(|_| Replica::name(1)).or(self.instance);
        let mut replicas = vec![Replica::start(&setup, first_name, self.listen.as_deref())?];
        for number in 2..=self.replicas.unwrap_or(1) {
            replicas.push(Replica::start_another(&setup, number.into())?);
        }
        introduce(&replicas)?;
        let loads: Vec<_> = replicas.iter().map(Replica::start_load).collect();
        let _trouble = self.trouble.then(|| Trouble::start(&replicas[0].ops)).transpose()?;

        let (address, all) = (replicas[0].address, if setup.fleet.is_some() { " --all" } else { "" });
        if self.stay || self.trouble {
            // Only a token that the demo has made up is printed.
            let (link, variable) = match given {
                Some(_) => (String::new(), String::new()),
                None => (
                    format!(" at http://{address}/#token={}", setup.token),
                    format!("THREADWORKS_TOKEN={} ", setup.token),
                ),
            };
            let command = format!("{variable}threadworks set orders core_threads=16{all} --url {address}");
            stay(&format!("Re-tune in the console{link}\nor with: {command}"))
        } else if replicas.len() > 1 {
            fleet_story::tell(&setup, &replicas)
        } else {
            story::tell(&replicas[0], &loads[0].orders)
        }
    }
}

fn introduce(replicas: &[Replica]) -> Result<()> {
    say(format_args!("Console: http://{}/\n", replicas[0].address));
    if replicas.len() > 1 {
        say(format_args!("{} replicas run as one fleet. On each of them:", replicas.len()));
    }
    let orders: Pool = replicas[0].client.get(&pool_route("orders"))?;
    let [core, max, queue] = ["core_threads", "max_threads", "queue_capacity"].map(|key| setting(&orders, key));
    say(format_args!("`orders` has {core} core threads, a maximum of {max} and a queue of {queue}."));
    say(format_args!("{ORDERS_PER_SECOND} orders arrive each second and take 20 ms. Callers wait 1 s at most."));
    say(format_args!("An order that has not started after {} s expires.", load::EXPIRY.as_secs()));
    say_warnings(&orders.name, &orders.setup.warnings);
    if let Some(trouble) = replicas[0].client.get::<Instance>("instance")?.fleet.and_then(|store| store.error) {
        say(format_args!("warning: the fleet's store cannot be used: {}", plain(&trouble)));
    }
    Ok(())
}

fn stay(hint: &str) -> Result<()> {
    let (interrupt, interrupted) = mpsc::channel();
    ctrlc::set_handler(move || interrupt.send(()).unwrap_or_default())?;
    say(format_args!("{hint}\nCtrl-C stops the demo.\n"));
    Ok(interrupted.recv()?)
}
