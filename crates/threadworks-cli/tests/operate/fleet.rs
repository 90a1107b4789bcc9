use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;
use threadworks::ThreadPool;
use threadworks_ops::Ops;

use crate::{Running, TOKEN, eventually, json, run, threadworks};

#[test]
fn set_status_and_revert_work_on_all_replicas() {
    let folder = tempfile::tempdir().unwrap();
    let replicas = [("a", 64), ("b\x1b[2J", 64), ("small", 8)].map(|(name, ceiling)| {
        let pool = ThreadPool::builder().name("orders").core_threads(1).max_threads(4).thread_ceiling(ceiling);
        let (pool, ops) = (pool.build().unwrap(), Ops::builder().token("alice", TOKEN).listen("127.0.0.1:0"));
        (ops.pool(&pool).fleet(folder.path().join("fleet.db"), "shop").instance(name).start().unwrap(), pool)
    });
    let url = replicas[0].0.local_addr().unwrap().to_string();
    let command = |line: &str| threadworks(&[&line.split(' ').collect::<Vec<_>>()[..], &["--url", &url]].concat());
    let await_max =
        |sizes| eventually("the sizes", || replicas.each_ref().map(|it| it.1.settings().max_threads) == sizes);

    assert!(run(&mut command("set orders max_threads=5"), 1).contains("--all, --instance NAME or --this-process"));
    assert!(run(&mut command("set orders max_threads=5 --this-process"), 0).contains("4 -> 5 on a, until it ends"));
    eventually("the flag", || run(&mut command("status --all"), 0).contains("orders: max_threads=5"));

    let printed = run(&mut command("set orders max_threads=12 --all --reason peak"), 0);
    assert!(printed.contains("change 1: orders: max_threads 4 -> 12") && printed.contains("revert 1"), "{printed}");
    await_max([12, 12, 4]);
    eventually("the refusal", || run(&mut command("status --all --settings"), 0).contains("change 1 is not applied"));
    assert!(run(&mut command("status --all"), 0).contains("peak"));
    assert!(run(&mut command("set orders max_threads=99 --all"), 1).contains("no live replica could take"));

    let preview = run(&mut command("revert 1 --dry-run"), 0);
    assert!(preview.contains("max_threads 12 -> 4") && preview.contains("on small: max_threads 4 -> 4"), "{preview}");
    let printed = run(&mut command("revert 1"), 0);
    assert!(printed.starts_with(&preview) && printed.contains("change 2: orders: max_threads 12 -> 4"), "{printed}");
    await_max([4, 4, 4]);
    assert!(run(&mut command("revert 9"), 1).contains("no change 9"));

    let change = json(&mut command("set orders max_threads=6 --instance small --expires-in 1h"), 0);
    assert!(change["instances"] == json!(["small"]) && change["expires_at"].is_string(), "{change}");
    await_max([4, 4, 6]);
    run(&mut command("set orders --unset max_threads --all"), 0);
    await_max([4, 4, 4]);
    let both = run(&mut command("set orders threads=3 --all"), 0);
    assert!(both.contains("core_threads") && both.contains("max_threads 4 -> 3"), "{both}");
    await_max([3, 3, 3]);
    run(&mut command("set orders --unset threads --all"), 0);
    await_max([4, 4, 4]);
    assert!(run(&mut command("set orders max_threads=6 --expires-in 1h"), 1).contains("--all"));

    let by_hand = json(&mut command("set orders max_threads=7 --this-process"), 0)["change"]["id"].take();
    run(&mut command("set orders queue_capacity=9 --all"), 0);
    run(&mut command(&format!("revert {by_hand}")), 0);
    await_max([4, 4, 4]);
    assert_eq!(replicas[0].1.settings().queue_capacity, 9, "no other change is undone");

    let (release, held) = std::sync::mpsc::channel::<()>();
    replicas[0].1.execute(move || _ = held.recv()).unwrap();
    let printed = run(&mut command("set orders max_threads=8 --all"), 0);
    assert!(printed.contains("warning: orders: every worker is busy"), "{printed}");
    drop(release);
    assert_eq!(json(&mut command("status --all"), 0)["instances"][2]["pools"][0]["name"], "orders");
}

#[test]
fn the_demo_shows_a_fleet_with_nothing_installed() {
    let printed =
        run(threadworks(&["demo", "--replicas", "3", "--listen", "127.0.0.1:0"]).env_remove("THREADWORKS_TOKEN"), 0);
    for words in [
        r#"on 3 instances: "pod-1", "pod-2", "pod-3""#,
        "orders: core_threads=8 growth=threads-first",
        "change 1: orders: core_threads 2 -> 8",
        "it starts with 8",
        "change 2: orders: core_threads 8 -> 2",
    ] {
        assert!(printed.contains(words), "{words} is not in {printed}");
    }
}

#[test]
fn demos_in_two_processes_form_one_fleet() {
    let folder = tempfile::tempdir().unwrap();
    let demos = ["left", "right"].map(|name| {
        let mut command = threadworks(&["demo", "--stay", "--listen", "127.0.0.1:0", "--instance", name, "--fleet"]);
        let mut demo = Running(command.arg(folder.path().join("fleet.db")).stdout(Stdio::piped()).spawn().unwrap());
        let first_line = BufReader::new(demo.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        (demo, first_line.replace("Console: ", ""))
    });
    eventually("both to be seen", || {
        let view = json(&mut threadworks(&["status", "--all", "--url", &demos[0].1]), 0);
        view["instances"][0]["name"] == "left" && view["instances"][1]["name"] == "right"
    });
}
