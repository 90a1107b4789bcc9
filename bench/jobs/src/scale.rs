//! What a million other jobs, or a transaction that stays open, do to the rate.

use std::any::Any;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use threadworks_durable::{JobBuilder, Producer, Store};
use threadworks_test_servers::RedisServer;

use crate::ours;
use crate::peers::start_postgres;
use crate::rounds::{self, Row};
use crate::workload::{AHEAD, Order};

const MILLION: usize = 1_000_000;
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Kind {
    Sqlite,
    Redis,
    Postgres,
}

/// A store with a server or a directory to itself.
struct Place {
    store: Store,
    _home: Box<dyn Any>,
}

impl Place {
    fn new(kind: Kind) -> anyhow::Result<Self> {
        let (store, home): (_, Box<dyn Any>) = match kind {
            Kind::Sqlite => {
                let directory = tempfile::tempdir()?;
                (Store::open(directory.path().join("jobs.db"))?, Box::new(directory))
            }
            Kind::Redis => {
                let server = RedisServer::start();
                (ours::open(&server.url())?, Box::new(server))
            }
            Kind::Postgres => {
                let server = start_postgres();
                (ours::open(&server.url())?, Box::new(server))
            }
        };
        Ok(Self { store, _home: home })
    }
}

type SetOptions = fn(JobBuilder<'_, Order>, usize) -> JobBuilder<'_, Order>;

const DELAYED: SetOptions = |job, _| job.delay(DAY);
const BEHIND_ONE_KEY: SetOptions = |job, number| if number == 0 { job.delay(DAY) } else { job }.key("stuck");
/// The keys are not in order, as customers' are not.
const OWN_KEY: SetOptions = |job, number| job.key(format!("customer-{}", number * 7919 % MILLION));

fn fill_with(store: &Store, jobs: usize, options: SetOptions) -> anyhow::Result<()> {
    let (producer, before) = (Producer::new(store), store.stats()?.backlog);
    for number in 0..jobs {
        let job = options(producer.job(Order::new(number)), number);
        // Jobs are stored in order, so waiting for one bounds all that went before.
        if number % 1000 == 999 || number == jobs - 1 {
            job.enqueue()?;
        } else {
            drop(job.enqueue_async());
        }
    }
    anyhow::ensure!(store.stats()?.backlog == before + jobs as u64, "the store was not filled");
    Ok(())
}

pub fn with_a_million(kind: Kind, rounds: u32, pause: bool) -> anyhow::Result<()> {
    let filled = |options| Place::new(kind).and_then(|it| fill_with(&it.store, MILLION, options).map(|()| it));
    let (delayed, stuck, keys) = (filled(DELAYED)?, filled(BEHIND_ONE_KEY)?, filled(OWN_KEY)?);
    let (empty, few_keys) = (Place::new(kind)?, Place::new(kind)?);
    if pause {
        println!("The stores are filled. Press Enter to measure.");
        std::io::stdin().read_line(&mut String::new())?;
    }
    for (jobs, ahead) in [(5000, 0), (15_000, AHEAD)] {
        let plain =
            |place: &Place| ours::fill(&place.store, jobs).and_then(|()| ours::drain(&place.store, jobs, ahead));
        rounds::run(
            &format!("Jobs a second with {ahead} claimed ahead"),
            rounds,
            vec![
                Row::new("nothing in the way", 0, || plain(&empty)),
                Row::new("a million delayed", 0, || plain(&delayed)),
                Row::new("a million behind one key", 0, || plain(&stuck)),
                Row::new(format!("a key for each of {jobs}"), 0, || {
                    fill_with(&few_keys.store, jobs, OWN_KEY)?;
                    ours::drain(&few_keys.store, jobs, ahead)
                }),
                Row::new("a key for each of a million", 3, || ours::drain(&keys.store, jobs, ahead)),
            ],
        )?;
    }
    Ok(())
}

/// Two servers run the same jobs. On one, a transaction that has written is open throughout, so no vacuum frees a row.
pub fn with_an_open_transaction(rounds: u32) -> anyhow::Result<()> {
    let servers = [start_postgres(), start_postgres()];
    let (free, held) = (ours::open(&servers[0].url())?, ours::open(&servers[1].url())?);
    let mut client = servers[1].client("psql").stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let mut input = client.stdin.take().expect("its input is a pipe");
    writeln!(input, "BEGIN; SELECT pg_current_xact_id();")?;

    let drain = |store, jobs, ahead| ours::fill(store, jobs).and_then(|()| ours::drain(store, jobs, ahead));
    let mut jobs_so_far = 0;
    for mark in [0, 100_000, 400_000] {
        for store in [&free, &held].into_iter().filter(|_| mark > jobs_so_far) {
            drain(store, mark - jobs_so_far, AHEAD)?;
        }
        rounds::run(
            &format!("Jobs a second from {mark} jobs on"),
            rounds,
            vec![
                Row::new("no open transaction", 0, || drain(&free, 5000, 0)),
                Row::new("an open transaction", 0, || drain(&held, 5000, 0)),
            ],
        )?;
        jobs_so_far = mark + 5000 * rounds as usize;
    }
    drop(input);
    client.wait()?;
    Ok(())
}
