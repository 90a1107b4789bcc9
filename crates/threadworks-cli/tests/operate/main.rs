//! `status`, `set`, `check` and `demo`, run as a user runs them.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use threadworks::ThreadPool;
use threadworks_ops::{JobQueueStats, Ops};

const TOKEN: &str = "s3cret-t0ken";

fn threadworks(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_threadworks"));
    command.args(args).env("THREADWORKS_TOKEN", TOKEN).env_remove("THREADWORKS_URL");
    command
}

/// Returns all that it printed.
fn run(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{printed}");
    assert!(!printed.contains(TOKEN) && !printed.contains('\x1b'), "{printed}");
    printed
}

fn json(command: &mut Command, code: i32) -> Value {
    serde_json::from_str(&run(command.arg("--json"), code)).unwrap()
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn set_changes_a_pool_and_status_shows_it() {
    let name = "订单/a?b\x1b[2J";
    let pool = ThreadPool::builder().name(name).threads(1).build().unwrap();
    let ops = Ops::builder().pool(&pool).token("alice", TOKEN).listen("127.0.0.1:0").start().unwrap();
    let url = ops.local_addr().unwrap().to_string();
    let set = |setting| threadworks(&["set", name, "max_threads=8", setting, "--url", &url]);

    assert!(run(&mut set("core_threads=9"), 1).contains("exceeds max_threads (8)"));
    assert!(run(&mut set("max_threads=9"), 1).contains("given twice"));
    assert!(run(set("timing=true").env("THREADWORKS_TOKEN", ""), 1).contains("THREADWORKS_TOKEN"));
    assert!(run(&mut set("queue_capacity=unbounded"), 0).contains("max_threads 1 -> 8"));
    assert_eq!(json(&mut set("keep_alive=never"), 0)["settings"]["keep_alive"], "never");
    let status = run(&mut threadworks(&["status", "--url", &url]), 0);
    assert!(status.contains("0/unbounded") && status.contains("never takes effect"), "{status}");
    assert_eq!(json(&mut threadworks(&["status", "--url", &url]), 0)[0]["name"], name);
}

#[test]
fn a_durable_store_shows_as_a_job_queue() {
    let (folder, ops) = (tempfile::TempDir::new().unwrap(), Ops::builder().listen("127.0.0.1:0").start().unwrap());
    let store = threadworks_durable::Store::open(folder.path().join("jobs.db")).unwrap();
    ops.register_job_queue("mail", move || {
        store.stats().map(|stats| JobQueueStats::new(stats.backlog, stats.oldest_age, stats.dead_letters))
    })
    .unwrap();
    let url = format!("http://{}/metrics", ops.local_addr().unwrap());
    let scrape = || ureq::get(&url).config().proxy(None).build().call().unwrap().body_mut().read_to_string().unwrap();
    eventually("the backlog", || scrape().contains("threadworks_job_queue_backlog{queue=\"mail\"} 0"));
}

#[test]
fn check_accepts_a_good_file_and_names_the_line_of_a_bad_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let check = || threadworks(&["check", file.path().to_str().unwrap()]);
    std::fs::write(&file, "[pools.a]\nmax_threads = 1\n").unwrap();
    assert!(run(&mut check(), 0).starts_with("a: max_threads=1\n"));
    std::fs::write(&file, "[pools.a]\nmax_thread = 1\n").unwrap();
    assert!(run(&mut check(), 1).contains("line 2: pool \"a\": unknown key \"max_thread\""));
    assert_eq!(json(&mut check(), 1)["error"]["line"], 2);
}

#[test]
fn the_demo_shows_the_outage_and_its_cure_even_when_its_port_is_taken() {
    // If this fails, the port is taken all the same.
    let _taken = TcpListener::bind("127.0.0.1:7878");
    let printed = run(threadworks(&["demo"]).env_remove("THREADWORKS_TOKEN"), 0);
    assert!(printed.contains("queue_wait alarm firing") && printed.contains("queue_wait alarm recovered"), "{printed}");
    let queued = printed.lines().find_map(|line| line.trim().strip_prefix("queued ")).unwrap();
    let queued: Vec<u32> = queued.split_whitespace().map(|count| count.parse().unwrap()).collect();
    assert!(queued[0] > queued[1], "{printed}");
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_scrapes_the_demo() {
    let demo = threadworks(&["demo", "--stay", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn();
    let mut demo = Running(demo.unwrap());
    let first_line = BufReader::new(demo.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let target = first_line.split('/').nth(2).unwrap();

    let folder = tempfile::TempDir::new().unwrap();
    let job = format!("{{job_name: demo, scrape_interval: 1s, static_configs: [{{targets: ['{target}']}}]}}");
    std::fs::write(folder.path().join("prometheus.yml"), format!("scrape_configs: [{job}]")).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]);
    let _prometheus =
        Running(prometheus.arg(format!("--web.listen-address={address}")).current_dir(&folder).spawn().unwrap());

    let query = |expression: &str| {
        let request = ureq::get(format!("http://{address}/api/v1/query")).query("query", expression);
        request.config().proxy(None).build().call().and_then(|mut reply| reply.body_mut().read_json::<Value>())
    };
    let scraped = |answer: Value| answer["data"]["result"][0]["value"][1] == "32";
    eventually("a scrape", || query("threadworks_max_threads{pool='orders'}").is_ok_and(scraped));

    let dashboard = include_str!("../../../threadworks-ops/monitoring/grafana-dashboard.json");
    let dashboard = dashboard.replace("$__rate_interval", "1m").replace("$instance", ".*").replace("$pool", ".*");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    for target in dashboard["panels"].as_array().unwrap().iter().flat_map(|it| it["targets"].as_array().unwrap()) {
        assert_eq!(query(target["expr"].as_str().unwrap()).unwrap()["status"], "success");
    }
}
