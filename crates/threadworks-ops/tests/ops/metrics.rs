use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use threadworks_ops::{JobOutcomes, JobQueueStats, Ops};

use crate::fixture::*;

/// Holds every metric that there is.
fn full_page() -> String {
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
    get_text(&ops, "/metrics")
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
