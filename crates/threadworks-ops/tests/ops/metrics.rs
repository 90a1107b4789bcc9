use std::collections::BTreeMap;
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use axum::{Router, routing};
use serde_json::{Value, json};
use threadworks_ops::{JobOutcomes, JobQueueStats, Ops};

use crate::fixture::*;

fn full_page() -> String {
    with_every_metric(|ops| get_text(ops, "/metrics"))
}

fn with_every_metric<T>(read: impl FnOnce(&Ops) -> T) -> T {
    let (pool, file) = (pool(ODD_NAME), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "[pools.open]\nqueue_capacity = 'unbounded'\n").unwrap();
    let ops = served().pool(&pool).config_file(file.path());
    #[cfg(feature = "fleet-sqlite")]
    let store = tempfile::tempdir().unwrap();
    #[cfg(feature = "fleet-sqlite")]
    let ops = ops.fleet(store.path().join("fleet.db"), "shop");
    let ops = ops.start().unwrap();
    let mut stats = JobQueueStats::new(5, Some(Duration::from_secs(2)), 1);
    stats.last_dead_letter_at = Some(SystemTime::now());
    stats.outcomes = Some(JobOutcomes::default());
    ops.register_job_queue("mail", move || Ok::<_, String>(stats.clone())).unwrap();
    pool.task().name(ODD_NAME).submit(|| {}).unwrap().join().unwrap();
    eventually("the job queue", || get(&ops, "/api/job-queues")[0]["backlog"] == 5);
    pool.wait_idle();
    read(&ops)
}

/// A Prometheus server that scrapes pages of the test's own, each as a job of its name.
struct Prometheus {
    process: Child,
    address: SocketAddr,
    _app: App,
    _folder: tempfile::TempDir,
}

impl Prometheus {
    /// Takes each page's name, content type and text.
    fn scrape(pages: Vec<(&str, &'static str, String)>) -> Self {
        let jobs: Vec<_> = pages.iter().map(|&(job, ..)| job).collect();
        let app = App::serve(pages.into_iter().fold(Router::new(), |router, (job, content_type, text)| {
            router.route(&format!("/{job}"), routing::get(async move || ([("content-type", content_type)], text)))
        }));
        let targets = json!([{ "targets": [app.url.strip_prefix("http://")] }]);
        let job = |job| json!({ "job_name": job, "metrics_path": format!("/{job}"), "static_configs": targets });
        let jobs: Vec<_> = jobs.into_iter().map(job).collect();
        let folder = tempfile::tempdir().unwrap();
        let config = json!({ "global": { "scrape_interval": "1s" }, "scrape_configs": jobs });
        std::fs::write(folder.path().join("config.yml"), config.to_string()).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=config.yml", "--storage.tsdb.path=data", "--log.level=error"]);
        let process = command.arg(format!("--web.listen-address={address}")).current_dir(&folder).spawn().unwrap();
        let server = Self { process, address, _app: app, _folder: folder };
        eventually("Prometheus to listen", || TcpStream::connect(address).is_ok());
        eventually("Prometheus to be ready", || send("GET", &format!("http://{address}/-/ready"), &[], "").0 == 200);
        server
    }

    /// The job's series and their values, once it has been scraped. `None` if the scrape failed.
    fn series(&self, job: &str) -> Option<BTreeMap<String, String>> {
        let query = |query: String| {
            let form = [("content-type", "application/x-www-form-urlencoded")];
            let (_, body) = send("POST", &format!("http://{}/api/v1/query", self.address), &form, &query);
            serde_json::from_str::<Value>(&body).unwrap()["data"]["result"].as_array().unwrap().clone()
        };
        let up = || query(format!("query=up{{job='{job}'}}")).pop();
        eventually("a scrape", || up().is_some());
        let entry = |mut series: Value| {
            series["metric"]["job"].take();
            // Libraries differ in how they write a bucket's bound.
            if let Some(le) = series["metric"]["le"].as_str() {
                series["metric"]["le"] = le.parse::<f64>().unwrap().to_string().into();
            }
            (series["metric"].to_string(), series["value"][1].to_string())
        };
        let ours = query(format!("query={{job='{job}',__name__=~'threadworks_.*'}}"));
        (up()?["value"][1] == "1").then(|| ours.into_iter().map(entry).collect())
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_reads_the_same_series_from_each_way_of_adding_them_to_a_page() {
    const TEXT: &str = "text/plain; version=0.0.4";
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    const OWN_PAGE: &str = "# TYPE orders counter\norders_total 1\n# EOF\n";
    let pages = with_every_metric(|ops| {
        eventually("the dead letter's alarm", || ops.metrics().contains("alarm=\"dead_letters\"} 1"));
        vec![
            ("text", TEXT, "orders_total 1\n".to_owned() + &ops.metrics()),
            ("after_the_end", OPEN_METRICS, OWN_PAGE.to_owned() + &ops.metrics()),
            ("open_metrics", OPEN_METRICS, ops.open_metrics() + OWN_PAGE),
            #[cfg(feature = "prometheus-client")]
            ("registry", OPEN_METRICS, in_a_registry::page(&in_a_registry::registry_with(ops))),
        ]
    });
    let prometheus = Prometheus::scrape(pages);
    let series = prometheus.series("text");
    assert!(series.as_ref().unwrap().len() > 100);
    assert_eq!(prometheus.series("after_the_end"), None);
    assert_eq!(prometheus.series("open_metrics"), series);
    #[cfg(feature = "prometheus-client")]
    assert_eq!(prometheus.series("registry"), series);
}

#[test]
fn for_open_metrics_a_counter_has_total_on_its_samples_alone() {
    let page = with_every_metric(Ops::open_metrics);
    assert!(page.contains("\n# TYPE threadworks_ops_panics counter\nthreadworks_ops_panics_total 0\n"), "{page}");
    assert!(page.lines().all(|line| !line.is_empty() && line != "# EOF"), "{page}");
}

#[cfg(feature = "prometheus-client")]
mod in_a_registry {
    use prometheus_client::registry::Registry;

    use super::*;

    pub fn registry_with(ops: &Ops) -> Registry {
        let mut registry = Registry::default();
        registry.register_collector(ops.collector());
        registry
    }

    pub fn page(registry: &Registry) -> String {
        let mut page = String::new();
        prometheus_client::encoding::text::encode(&mut page, registry).unwrap();
        page
    }

    #[test]
    fn the_collector_follows_the_pools_and_lets_go_of_them_with_ops() {
        let (pool, ops) = (pool("a"), Ops::builder().start().unwrap());
        let registry = registry_with(&ops);
        ops.register(&pool).unwrap();
        assert!(page(&registry).contains("\nthreadworks_tasks_accepted_total{pool=\"a\"} 0\n"));
        drop(ops);
        assert_eq!(page(&registry), "# EOF\n");
    }
}

#[test]
fn samples_hold_the_figures_and_names_stay_text() {
    let (page, name) = (full_page(), r#""a\"b'\\/<img src=x><!here>&\n订单""#);
    for sample in [
        format!("tasks_ended_total{{pool={name},outcome=\"completed\"}} 1"),
        format!("run_seconds_bucket{{pool={name},le=\"300\"}} 1"),
        format!("task_run_seconds_count{{pool={name},task={name}}} 1"),
        "queue_capacity{pool=\"open\"} +Inf".to_owned(),
        "job_queue_oldest_seconds{queue=\"mail\"} 2".to_owned(),
        "job_queue_dead_letters{queue=\"mail\"} 1".to_owned(),
    ] {
        assert!(page.contains(&format!("\nthreadworks_{sample}\n")), "{sample} is not in {page}");
    }
}

#[test]
fn submitters_that_wait_for_room_show_as_blocked_until_they_are_accepted() {
    let pool = pool_without_a_queue("a");
    let ops = served().pool(&pool).start().unwrap();
    let shows = |sample: &str| get_text(&ops, "/metrics").contains(&format!("\nthreadworks_{sample}\n"));
    std::thread::scope(|scope| {
        let _stuck = Stuck::on(&pool);
        for _ in 0..2 {
            scope.spawn(|| pool.execute(|| {}).unwrap());
        }
        eventually("both submitters to wait", || shows("blocked_tasks{pool=\"a\"} 2"));
        assert!(shows("queued_tasks{pool=\"a\"} 0"));
        assert_eq!(get(&ops, "/api/pools/a")["stats"]["blocked"], 2);
    });
    assert!(shows("blocked_tasks{pool=\"a\"} 0"));
}

#[test]
fn the_rules_and_the_dashboard_use_only_metrics_that_exist() {
    let page = full_page();
    let shipped =
        concat!(include_str!("../../monitoring/alerts.yml"), include_str!("../../monitoring/grafana-dashboard.json"));
    for word in shipped.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| it.starts_with("threadworks_")) {
        let is_left_out = word.starts_with("threadworks_fleet_") && !cfg!(feature = "fleet-sqlite");
        assert!(is_left_out || page.lines().any(|line| line.split(['{', ' ']).next() == Some(word)), "{word}");
    }
}

#[test]
fn a_stuck_or_failing_job_queue_stalls_no_scrape() {
    let (ops, (_release, held)) = (served().start().unwrap(), mpsc::channel());
    ops.register_job_queue("failing", || Err("no disk")).unwrap();
    ops.register_job_queue("stuck", move || held.recv()).unwrap();
    eventually("the error", || get(&ops, "/api/job-queues")[0]["error"] == "no disk");
    assert!(get_text(&ops, "/metrics").contains("threadworks_job_queue_up{queue=\"stuck\"} 0"));
}

#[test]
fn a_plain_call_gives_the_metrics_without_a_server() {
    let pool = pool("a");
    let page = Ops::builder().pool(&pool).start().unwrap().metrics();
    assert!(page.contains("\nthreadworks_max_threads{pool=\"a\"} 1\n") && page.ends_with('\n'), "{page}");
}

#[test]
#[ignore = "needs prometheus"]
fn the_shipped_rules_alert_once_for_a_job_queue_and_only_for_due_jobs() {
    assert!(Command::new("promtool").args(["test", "rules", "tests/alerts.test.yml"]).status().unwrap().success());
}

#[test]
#[ignore = "needs prometheus"]
fn promtool_accepts_the_metrics_and_the_rules() {
    let mut promtool = Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(full_page().as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
    assert!(Command::new("promtool").args(["check", "rules", "monitoring/alerts.yml"]).status().unwrap().success());
}
