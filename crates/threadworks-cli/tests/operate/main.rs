//! `status`, `set`, `revert`, `check` and `demo`, run as a user runs them.

mod demo;
mod fleet;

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
    let pool = ThreadPool::builder().name(name).core_threads(1).max_threads(1).build().unwrap();
    let ops = Ops::builder().pool(&pool).token("alice", TOKEN).listen("127.0.0.1:0").start().unwrap();
    let url = ops.local_addr().unwrap().to_string();
    let set = |setting| threadworks(&["set", name, "max_threads=8", setting, "--url", &url]);

    assert!(run(&mut set("core_threads=9"), 1).contains("exceeds max_threads (8)"));
    assert!(run(&mut set("max_threads=9"), 1).contains("given twice"));
    assert!(run(set("timing=true").env("THREADWORKS_TOKEN", ""), 1).contains("THREADWORKS_TOKEN"));
    assert!(run(&mut set("queue_capacity=unbounded"), 0).contains("max_threads 1 -> 8"));
    assert!(run(&mut set("rate_limit=100/5m"), 0).contains("rate_limit unbounded -> 100/5m"));
    assert_eq!(json(&mut set("keep_alive=never"), 0)["settings"]["keep_alive"], "never");
    let status = run(&mut threadworks(&["status", "--url", &url]), 0);
    assert!(status.contains("0/unbounded") && status.contains("never takes effect"), "{status}");
    assert!(status.contains("BLOCKED"), "{status}");
    assert_eq!(json(&mut threadworks(&["status", "--url", &url]), 0)[0]["name"], name);
}

#[test]
fn a_lone_process_has_expiry_unset_and_revert_and_is_read_with_the_token() {
    let pool = ThreadPool::builder().name("a").threads(1).build().unwrap();
    let ops = Ops::builder().pool(&pool).token("alice", TOKEN).listen("127.0.0.1:0").start().unwrap();
    let url = ops.local_addr().unwrap().to_string();
    let command = |line: &str| threadworks(&[&line.split(' ').collect::<Vec<_>>()[..], &["--url", &url]].concat());
    assert!(run(command("status").env("THREADWORKS_TOKEN", ""), 1).contains("THREADWORKS_TOKEN"));
    for (line, max_threads) in [
        ("set a max_threads=8 --reason peak", 8),
        ("set a max_threads=16 --all --expires-in 1h", 16),
        ("revert 2", 8),
        ("set a --unset max_threads", 1),
    ] {
        run(&mut command(line), 0);
        assert_eq!(pool.settings().max_threads, max_threads, "{line}");
    }
    assert!(run(&mut command("status --all"), 0).contains("peak"));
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
fn a_store_is_registered_in_one_line_and_its_runs_are_counted() {
    let (folder, pool) = (tempfile::TempDir::new().unwrap(), ThreadPool::fixed(1));
    let store = threadworks_durable::Store::open(folder.path().join("jobs.db")).unwrap();
    let ops = Ops::builder().listen("127.0.0.1:0").start().unwrap();
    ops.register_store("mail", &store).unwrap();
    eventually("the first answer", || ops.metrics().contains("threadworks_job_queue_up{queue=\"mail\"} 1"));

    let moment = Duration::from_millis(1);
    let builder = threadworks_durable::Queue::builder(&store).max_attempts(3).backoff(moment, moment);
    let queue = builder.start(&pool, |works: bool, _| if works { Ok(()) } else { Err("no".into()) }).unwrap();
    for works in [true, false] {
        queue.enqueue(works).unwrap();
    }
    for sample in [
        "jobs_succeeded_total{queue=\"mail\"} 1",
        "jobs_failed_total{queue=\"mail\"} 3",
        "jobs_retried_total{queue=\"mail\"} 2",
        "job_queue_alarm_firing{queue=\"mail\",alarm=\"dead_letters\"} 1",
    ] {
        eventually(sample, || ops.metrics().contains(sample));
    }
    let status = run(&mut threadworks(&["status", "--url", &ops.local_addr().unwrap().to_string()]), 0);
    let row: Vec<_> = status.lines().find(|line| line.contains("mail")).unwrap().split_whitespace().collect();
    assert!(matches!(row[..], ["mail", "up", "0", .., "1", "dead_letters"]), "{status}");
}

#[test]
#[ignore = "needs nginx and openssl"]
fn set_works_through_a_proxy_with_a_company_ca_and_a_password() {
    let pool = ThreadPool::builder().name("a").threads(1).build().unwrap();
    let ops = Ops::builder().pool(&pool).token("alice", TOKEN).listen("127.0.0.1:0").start().unwrap();
    let folder = tempfile::TempDir::new().unwrap();
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, more) in [("ca", ""), ("other", ""), ("leaf", leaf)] {
        let line = format!("req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem");
        run(Command::new("openssl").args(format!("{line} {more}").split_whitespace()).current_dir(&folder), 0);
    }
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}}
        http {{
            access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
            scgi_temp_path t; ssl_certificate leaf.pem; ssl_certificate_key leaf.key;
            auth_basic pools; auth_basic_user_file users;
            server {{ listen {address} ssl; location /pools/ {{ proxy_pass http://{}/; }} }}
        }}",
        ops.local_addr().unwrap()
    );
    std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
    std::fs::write(folder.path().join("users"), "ann:{PLAIN}pw\n").unwrap();
    let nginx = Command::new("nginx").arg("-p").arg(folder.path()).args(["-c", "nginx.conf", "-e", "stderr"]).spawn();
    let _nginx = Running(nginx.unwrap());
    eventually("nginx", || std::net::TcpStream::connect(address).is_ok());

    let set = |ca: &str, login: &str, code| {
        let mut command = threadworks(&["set", "a", "max_threads=8", "--url", &format!("https://{address}/pools")]);
        run(command.env("SSL_CERT_FILE", folder.path().join(ca)).env("THREADWORKS_BASIC_AUTH", login), code)
    };
    assert!(set("other.pem", "ann:pw", 1).contains("not signed by a trusted certificate authority"));
    assert!(set("ca.pem", "", 1).contains("THREADWORKS_BASIC_AUTH"));
    assert!(set("ca.pem", "ann:pw", 0).contains("max_threads 1 -> 8"));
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
fn check_with_a_url_asks_the_running_program() {
    let pool = ThreadPool::builder().name("orders").threads(4).build().unwrap();
    let ops = Ops::builder().pool(&pool).listen("127.0.0.1:0").start().unwrap();
    let (file, url) = (tempfile::NamedTempFile::new().unwrap(), ops.local_addr().unwrap().to_string());
    let check = || threadworks(&["check", file.path().to_str().unwrap(), "--url", &url]);

    std::fs::write(&file, "[pools.orders]\nmax_threads = 2\n").unwrap();
    run(&mut threadworks(&["check", file.path().to_str().unwrap()]), 0);
    let cause = "core_threads (4) exceeds max_threads (2); core_threads is from the program's code";
    assert!(run(&mut check(), 1).contains(&format!("line 2: pool \"orders\": {cause}")));
    assert_eq!(json(&mut check(), 1)["error"]["line"], 2);

    std::fs::write(&file, "[pools.order]\nmax_threads = 8\n").unwrap();
    assert!(run(&mut check(), 0).contains("order: the program has no pool of this name"));
    assert_eq!((ops.pools().len(), pool.settings().max_threads), (1, 4));
}

#[test]
fn status_says_where_each_value_is_from_and_set_can_expect_one() {
    let pool = ThreadPool::builder().name("orders").threads(1).thread_ceiling(50).build().unwrap();
    let variables = [("SHOP_POOLS_ORDERS_TIMING", "true"), ("SHOP_POOLS_ORDER_TIMING", "true")];
    let builder = Ops::builder().pool(&pool).environment_from("SHOP", variables).token("alice", TOKEN);
    let ops = builder.listen("127.0.0.1:0").start().unwrap();
    ops.apply_config("[pools.orders]\nmax_threads = 4\nqueue_capacity = 9").unwrap();
    let url = ops.local_addr().unwrap().to_string();
    let set = |setting| threadworks(&["set", "orders", setting, "--expect", "max_threads=4", "--url", &url]);

    assert!(run(&mut set("max_threads=10,000"), 1).contains("no separator"));
    assert!(run(&mut set("max_threads=10_000"), 1).contains("(10000) exceeds the ceiling (50)"));
    run(&mut set("max_threads=32"), 0);
    assert!(run(&mut set("max_threads=8"), 1).contains("max_threads is 32, not 4"));

    let status = |flags: &[&str]| {
        let printed = run(threadworks(&["status", "--url", &url]).args(flags), 0);
        printed.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let printed = status(&[]);
    for row in [
        "orders max_threads 32 changed by api:alice; config says 4 50",
        "orders queue_capacity 9 config",
        "orders timing true environment",
        "SHOP_POOLS_ORDER_* match no registered pool",
    ] {
        assert!(printed.contains(row), "{row} is not in {printed}");
    }
    assert!(!printed.contains("keep_alive") && status(&["--settings"]).contains("orders keep_alive 60s code"));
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
        let reply = request.config().proxy(None).build().call().and_then(|mut reply| reply.body_mut().read_to_vec());
        reply.map(|bytes| serde_json::from_slice::<Value>(&bytes).unwrap())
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
