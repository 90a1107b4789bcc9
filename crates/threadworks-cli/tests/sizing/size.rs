use serde_json::json;

use crate::{assert_refused, json, stdout, threadworks};

#[test]
fn it_answers_and_shows_its_working() {
    let output = threadworks("size --cores 8 --cpu 2ms --wait 18ms").output().unwrap();
    let text = stdout(&output);
    assert!(output.status.success() && text.starts_with("80 threads\n"), "{text}");
    assert!(text.contains("8 × (1 + 18 ms / 2 ms) = 80\n") && text.contains("80 / 20 ms = 4,000 tasks/s"), "{text}");
    assert!(text.contains("[pools.main]\nthreads = 80\nqueue_capacity = 4000\n"), "{text}");
}

#[test]
fn a_quota_fractional_times_and_the_longest_wait_reach_the_json() {
    let output = threadworks("size --cores 1.5 --cpu 0.5ms --wait 4500us --max-wait 100ms --json").output().unwrap();
    assert_eq!(json(&output)["recommended"], json!({ "core_threads": 15, "max_threads": 15, "queue_capacity": 300 }));
}

#[test]
fn a_thread_rounded_up_does_not_promise_more_than_the_cores_can_do() {
    assert_eq!(json(&threadworks("size --cores 0.5 --cpu 1ms --json").output().unwrap())["throughput"], 500.0);
}

#[test]
fn a_name_that_is_no_bare_key_is_quoted() {
    let output = threadworks("size --cpu 1ms --pool").arg(r#"api.v2 "é"\"#).output().unwrap();
    assert!(stdout(&output).contains(r#"[pools."api.v2 \"é\"\\"]"#), "{output:?}");
}

#[test]
fn nonsense_gets_one_line() {
    for (args, cause) in [
        ("--cpu 0ms", "--cpu must be from 1ns"),
        ("--cpu -1ms", "--cpu"),
        ("--cpu 2", "unit"),
        ("--cpu 2ms --wait 2years", "--wait must be"),
        ("--cpu 2ms --cores 0", "--cores must be"),
        ("--cpu 2ms --cores -4", "--cores must be"),
        ("--cpu 2ms --cores NaN", "--cores must be"),
        ("--cpu 2ms --max-wait 2days", "--max-wait must be"),
        ("--cpu 2ms --pool=", "name"),
    ] {
        assert_refused(&mut threadworks(&format!("size {args}")), cause);
    }
}
