//! The outer crates do not know each other, so what passes between them is checked here.

use std::process::Command;
use std::time::{Duration, Instant};

use threadworks_durable::{Producer, Store};
use threadworks_ops::{JobQueueStats, Ops};

#[test]
fn a_durable_backlog_shows_in_the_metrics() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().join("jobs.db").to_str().unwrap()).unwrap();
    let producer = Producer::new(&store);
    (0..3_u32).for_each(|job| _ = producer.enqueue(job).unwrap());

    let ops = Ops::builder().listen("127.0.0.1:0").start().unwrap();
    let figures =
        move || store.stats().map(|stats| JobQueueStats::new(stats.backlog, stats.oldest_age, stats.dead_letters));
    ops.register_job_queue("mail", figures).unwrap();

    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let url = format!("http://{}/metrics", ops.local_addr().unwrap());
    let started = Instant::now();
    loop {
        let metrics = client.get(&url).call().unwrap().body_mut().read_to_string().unwrap();
        if metrics.lines().any(|line| line == r#"threadworks_job_queue_backlog{queue="mail"} 3"#) {
            break;
        }
        assert!(started.elapsed() < Duration::from_secs(60), "the backlog is not in:\n{metrics}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_sizing_snippet_is_a_config_file() {
    let arguments = ["size", "--cores", "8", "--cpu", "2ms", "--wait", "18ms", "--pool", "订单 \"a\".b"];
    let output = Command::new(env!("CARGO_BIN_EXE_threadworks")).args(arguments).output().unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    let snippet = output.split("\n\n").find(|part| part.starts_with("[pools.")).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pools.toml");
    std::fs::write(&file, format!("{snippet}\n")).unwrap();
    let ops = Ops::builder().config_file(&file).start().unwrap();
    let settings = ops.pool("订单 \"a\".b").unwrap().settings();
    assert_eq!((settings.core_threads, settings.max_threads, settings.queue_capacity), (80, 80, 4000));
}
