//! The demo that stays up, and the trouble that it can add.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::{Running, TOKEN, eventually, run, threadworks};

#[test]
fn the_outage_waits_to_be_fixed_beside_a_stuck_task_a_noisy_tenant_and_dead_letters() {
    // A demo that is killed leaves its store behind.
    let folder = tempfile::TempDir::new().unwrap();
    let mut command = threadworks(&["demo", "--trouble", "--listen", "127.0.0.1:0"]);
    let mut demo = Running(command.env("TMPDIR", folder.path()).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(demo.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let console = lines.next().unwrap().strip_prefix("Console: ").unwrap().to_owned();
    assert!(lines.any(|line| line.starts_with("Ctrl-C")));
    let call = |method: &str, route: &str| {
        let request = ureq::http::Request::builder().method(method).uri(format!("{console}api/{route}"));
        let request = request.header("X-Threadworks-Token", TOKEN).body("").unwrap();
        let mut reply = ureq::Agent::config_builder().proxy(None).build().new_agent().run(request).unwrap();
        serde_json::from_slice::<Value>(&reply.body_mut().read_to_vec().unwrap()).unwrap()
    };

    let stuck = || {
        let workers = call("GET", "pools/exports/workers");
        workers.as_array().unwrap().iter().find(|worker| worker["task"] == "fetch-exchange-rates").cloned()
    };
    eventually("the stuck task", || stuck().is_some());
    eventually("the noisy tenant", || call("GET", "pools/exports/groups")[0]["group"] == "tenant-7");
    eventually("the dead letters", || call("GET", "job-queues/mail/dead-letters")["total"] == 3);
    call("POST", &format!("pools/exports/tasks/{}/cancel", stuck().unwrap()["task_id"].as_str().unwrap()));
    eventually("the stuck task to end", || stuck().is_none());
    call("POST", "job-queues/mail/dead-letters/retry");
    eventually("the jobs to succeed", || call("GET", "job-queues")[0]["succeeded"] == 3);

    // Orders expire, so the queue cannot fill, which alone would start more threads.
    eventually("orders to expire", || call("GET", "pools/orders")["stats"]["expired"] != 0);
    assert_eq!(call("GET", "pools/orders")["stats"]["largest"], 2);
}

#[test]
fn with_no_token_given_the_demo_is_open_to_read_and_prints_a_link_that_can_change_it() {
    let mut command = threadworks(&["demo", "--stay", "--listen", "127.0.0.1:0"]);
    let mut demo = Running(command.env_remove("THREADWORKS_TOKEN").stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(demo.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let link = lines.find_map(|line| Some(line.strip_prefix("Re-tune in the console at ")?.to_owned())).unwrap();
    let (url, token) = link.split_once("#token=").unwrap();
    run(threadworks(&["status", "--url", url]).env_remove("THREADWORKS_TOKEN"), 0);
    run(threadworks(&["set", "orders", "core_threads=8", "--url", url]).env("THREADWORKS_TOKEN", token), 0);
}
