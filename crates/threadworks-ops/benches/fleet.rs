//! How a fleet scales, on each kind of store: the time for its view, the load on the store, and how soon a change arrives.
//!
//! `cargo bench -p threadworks-ops --all-features --bench fleet -- [view|load] [sqlite|redis|postgres]`

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/fleet/place.rs"]
mod place;

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::json;
use threadworks::{Histogram, ThreadPool};
use threadworks_ops::{Ops, OpsBuilder};

use place::{Place, SERVICE, Start, buckets, packed, unpacked, versioned};

const POOLS: usize = 20;
const TOKEN: &str = "a-token-for-the-bench";
const STORES: [(&str, Start); 3] = [("sqlite", Place::sqlite), ("redis", Place::redis), ("postgres", Place::postgres)];

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (store, start) in STORES {
        for (measure, run) in [("view", time_the_view as fn(Start)), ("load", measure_the_load)] {
            if words.iter().all(|word| word == store || word == measure) {
                println!("{measure} on {store}");
                run(start);
            }
        }
    }
}

struct Replica {
    ops: Ops,
    pools: Vec<ThreadPool>,
}

impl Replica {
    fn start(ops: OpsBuilder, address: &str, name: &str) -> Self {
        let build =
            |number| ThreadPool::builder().name(format!("pool-{number}")).threads(4).timing(true).build().unwrap();
        let pools: Vec<_> = (0..POOLS).map(build).collect();
        let ops = pools.iter().fold(ops, |ops, pool| ops.pool(pool));
        Self { ops: ops.fleet(address, SERVICE).instance(name).start().unwrap(), pools }
    }

    fn served(place: &Place) -> Self {
        Self::start(Ops::builder().listen("127.0.0.1:0").token("bench", TOKEN), &place.address(), "asked")
    }

    /// The time until the whole answer has been read, and that answer.
    fn ask(&self, method: &str, route: &str, body: &str) -> (Duration, Vec<u8>) {
        let url = format!("http://{}{route}", self.ops.local_addr().unwrap());
        let request = ureq::http::Request::builder().method(method).uri(url).header("X-Threadworks-Token", TOKEN);
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let began = Instant::now();
        let answer = agent.run(request.body(body).unwrap()).unwrap().body_mut().with_config().read_to_vec().unwrap();
        (began.elapsed(), answer)
    }

    /// Each request comes after the replica's last read of the snapshots has lapsed.
    fn time_view(&self, route: &str, mut prepare: impl FnMut()) {
        let (mut times, mut size) = (Vec::new(), 0);
        for _ in 0..9 {
            prepare();
            sleep(Duration::from_millis(550));
            let (time, answer) = self.ask("GET", route, "");
            let whole = if route.contains("changes") { "replica-499" } else { r#""instance_count":500"# };
            assert!(str::from_utf8(&answer).unwrap().contains(whole), "some replicas were stale");
            times.push(time);
            size = answer.len();
        }
        times.sort();
        println!("  {route}: median {:.3?}, worst {:.3?}, {:.1} MB", times[4], times[8], size as f64 / 1e6);
    }
}

/// 499 snapshots are made up, each with figures of its own, as after a day under load. One pool in ten has a size of its
/// own, as under the automatic sizer.
fn time_the_view(start: Start) {
    let place = start();
    let asked = Replica::served(&place);
    let template = unpacked(&place.get("instances", "asked").unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut snapshots = Vec::new();
    for replica in (1..500).map(|number| format!("replica-{number}")) {
        let (mut snapshot, mut timings) = (template.clone(), json!({ "version": 1 }));
        for (name, pool) in snapshot["pools"].as_object_mut().unwrap() {
            for count in pool["activity"]["stats"].as_object_mut().unwrap().values_mut() {
                *count = random.u32(..1_000_000).into();
            }
            for (field, figure) in pool["activity"]["recent"].as_object_mut().unwrap() {
                *figure = if field.ends_with("accuracy") { "exact".into() } else { random.f64().into() };
            }
            if random.u8(..10) == 0 {
                pool["basis"]["setup"]["settings"]["max_threads"] = random.u8(5..32).into();
            }
            let times = made_up_times(&mut random);
            pool["recent_waits"] = buckets(&times, 1);
            timings["pools"][name] = json!({ "wait": buckets(&times, 10_000), "run": buckets(&times, 10_000) });
        }
        place.put("timings", &replica, &versioned(timings), Duration::ZERO);
        snapshots.push((replica, packed(&snapshot)));
    }
    let timings = place.get("timings", "replica-1").unwrap();
    println!("  a snapshot is {} bytes, and timings are {}", snapshots[0].1.len(), timings.len());
    for size in 5..105 {
        asked.ask("PATCH", "/api/fleet/pools/pool-0", &json!({ "max_threads": size }).to_string());
    }
    for route in
        ["/api/fleet", "/api/fleet?pool=pool-0", "/api/fleet/changes?limit=100", "/api/fleet/pools/pool-0/timings"]
    {
        asked.time_view(route, || {
            snapshots.iter().for_each(|(replica, value)| place.put("instances", replica, value, Duration::ZERO));
        });
    }
}

/// 200 of them, between 10 µs and 1 s.
fn made_up_times(random: &mut fastrand::Rng) -> Histogram {
    let mut times = Histogram::default();
    for _ in 0..200 {
        times.record(Duration::from_secs_f64(1e-5 * 1e5_f64.powf(random.f64())));
    }
    times
}

/// These replicas are real, with idle pools, and all in this process.
fn measure_the_load(start: Start) {
    const WINDOW: Duration = Duration::from_secs(4);
    let place = match start() {
        // That is its default; the tests' server flushes every write.
        Place::Redis(server, link) => {
            server.run::<()>(&["CONFIG", "SET", "appendfsync", "everysec"]);
            Place::Redis(server, link)
        }
        Place::Postgres(..) => Place::on_postgres(threadworks_test_servers::PostgresServer::with_settings(&[
            "max_connections=600",
            "shared_preload_libraries=pg_stat_statements",
        ])),
        other => other,
    };
    let (asked, address) = (Replica::served(&place), place.address());
    let mut others = Vec::new();
    for replicas in [50, 125, 250, 500] {
        others.extend((others.len() + 1..replicas).map(|n| Replica::start(Ops::builder(), &address, &format!("r{n}"))));
        sleep(Duration::from_secs(1));
        let (before, began) = (work_done(&place), Instant::now());
        sleep(WINDOW);
        print!("  {replicas} replicas:");
        for ((what, before), (_, after)) in before.into_iter().zip(work_done(&place)) {
            let rate = (after - before) / began.elapsed().as_secs_f64();
            print!(" {rate:.0} {what} a second ({:.2} each);", rate / replicas as f64);
        }
        let began = Instant::now();
        asked.ask("PATCH", "/api/fleet/pools/pool-0", &json!({ "max_threads": replicas }).to_string());
        while others.iter().any(|replica| replica.pools[0].settings().max_threads != replicas) {
            assert!(began.elapsed() < Duration::from_secs(30), "the change has not arrived");
            sleep(Duration::from_millis(5));
        }
        println!(" a change reached all in {:.3?}", began.elapsed());
    }
    asked.time_view("/api/fleet", || {});
    thread::scope(|scope| others.into_iter().for_each(|replica| _ = scope.spawn(move || drop(replica))));
}

/// The server's own counters. A file has none.
fn work_done(place: &Place) -> Vec<(&'static str, f64)> {
    match place {
        Place::Sqlite(..) => Vec::new(),
        Place::Redis(server, _) => {
            let info: String = server.run(&["INFO", "everything"]);
            let figure = |name| {
                let digits = info.split_once(name).unwrap().1.split([',', '\r']).next().unwrap();
                digits.parse::<f64>().unwrap()
            };
            let bytes = figure("total_net_input_bytes:") + figure("total_net_output_bytes:");
            let cpu = figure("used_cpu_sys:") + figure("used_cpu_user:");
            vec![("calls", figure("cmdstat_evalsha:calls=")), ("kB", bytes / 1e3), ("ms of CPU", cpu * 1e3)]
        }
        Place::Postgres(server, _) => {
            let figures = server.sql(
                "SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS pg_stat_statements;
                 SELECT sum(calls), sum(total_exec_time), sum(wal_bytes) / 1e3 FROM pg_stat_statements
                 WHERE query LIKE '%threadworks_fleet%'",
            );
            let figures = figures.trim().split('|').map(|figure| figure.parse().unwrap());
            ["calls", "ms of execution", "kB of WAL"].into_iter().zip(figures).collect()
        }
    }
}
