//! `tune -- COMMAND`, with shell scripts for commands and `/proc` to find what they left running.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::{TempDir, tempdir};

use crate::{assert_refused, json, stdout, threadworks};

/// Hangs in a grandchild that ignores polite signals, and notes both process ids.
const HANG: &str = "trap '' INT TERM; sleep 600 & echo $$ $! >> pids; wait";

fn tune(options: &str, script: &str, dir: &TempDir) -> Command {
    let mut command = threadworks(&format!("tune {options} -- sh -c"));
    command.arg(script).current_dir(dir).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "it did not happen in time");
        thread::sleep(Duration::from_millis(10));
    }
}

fn noted(dir: &TempDir) -> Vec<String> {
    fs::read_to_string(dir.path().join("pids")).unwrap_or_default().split_whitespace().map(String::from).collect()
}

#[track_caller]
fn assert_none_left(dir: &TempDir) {
    assert!(!noted(dir).is_empty());
    // A dead process has no working directory, and one that took over its id has another.
    let here = dir.path().canonicalize().unwrap();
    eventually(|| noted(dir).iter().all(|pid| !fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd == here)));
}

fn interrupt(child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
}

#[test]
fn the_help_and_the_first_line_say_how_many_commands_run_at_once() {
    for flag in ["tune -h", "tune --help"] {
        let output = threadworks(flag).output().unwrap();
        assert!(stdout(&output).contains("up to 64 at once"), "{output:?}");
    }
    for (options, most) in [("", 64), ("--max-threads 3", 3)] {
        let dir = tempdir().unwrap();
        let stderr = String::from_utf8(tune(options, "exit 1", &dir).output().unwrap().stderr).unwrap();
        assert!(stderr.lines().next().unwrap().contains(&format!("up to {most} at once (--max-threads)")), "{stderr}");
    }
}

#[test]
fn a_command_that_hangs_is_killed_when_its_time_is_up() {
    let dir = tempdir().unwrap();
    assert_refused(&mut tune("--budget 4s", HANG, &dir), "no task finished");
    assert_none_left(&dir);
}

#[test]
fn ctrl_c_reports_the_runs_so_far_and_leaves_no_child() {
    let dir = tempdir().unwrap();
    let script = format!("sleep 0.01; test -e hang || exit 0; {HANG}");
    let mut child = tune("--budget 20s --max-threads 4 --json --report page.html", &script, &dir).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    // The note comes first, and then a line as each run begins.
    progress.nth(2).unwrap().unwrap();
    fs::write(dir.path().join("hang"), "").unwrap();
    eventually(|| !noted(&dir).is_empty());
    interrupt(&child);

    let output = child.wait_with_output().unwrap();
    let report = json(&output);
    assert_eq!((output.status.code(), report["ending"].as_str()), (Some(130), Some("interrupted")));
    assert!(report["measurements"][0]["succeeded"].as_u64() > Some(0), "{report}");
    assert!(fs::read_to_string(dir.path().join("page.html")).unwrap().contains("Interrupted after"));
    assert_none_left(&dir);
}

#[test]
fn ctrl_c_before_any_task_has_ended_says_that_nothing_was_measured() {
    let dir = tempdir().unwrap();
    let child = tune("--budget 10m", HANG, &dir).spawn().unwrap();
    eventually(|| !noted(&dir).is_empty());
    interrupt(&child);
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code() == Some(130) && stdout(&output).starts_with("No size was measured"), "{output:?}");
    assert_none_left(&dir);
}

#[test]
fn what_a_command_leaves_in_the_background_is_ended_and_not_waited_for() {
    let dir = tempdir().unwrap();
    let script = "sleep 600 & echo $! >> pids; sleep 0.01";
    let report = json(&tune("--budget 3s --max-threads 2 --json", script, &dir).output().unwrap());
    assert!(report["task"].is_object(), "{report}");
    assert_none_left(&dir);
}

#[test]
fn a_command_that_always_fails_gets_one_line_with_its_own_words() {
    let mut command = tune("", "echo noise; echo 'no such table' >&2; exit 3", &tempdir().unwrap());
    assert_refused(command.current_dir("/"), r#"exit status: 3, after writing "no such table""#);
}

#[test]
fn failures_are_shown_and_their_words_stay_text() {
    let dir = tempdir().unwrap();
    let script = r"sleep 0.01; mkdir once 2>/dev/null || exit 0; printf '\033[2J<i>\n' >&2; exit 4";
    let output = tune("--budget 3s --max-threads 2 --report page.html", script, &dir).output().unwrap();
    let (text, page) = (stdout(&output), fs::read_to_string(dir.path().join("page.html")).unwrap());
    assert!(text.contains("1 task failed: exit status: 4") && text.contains(r"\u{1b}[2J<i>"), "{text}");
    assert!(page.contains("[2J&lt;i&gt;") && !page.contains("<i>"), "{page}");
}

#[test]
fn a_commands_computing_is_cpu_time_and_not_waiting() {
    let dir = tempdir().unwrap();
    let script = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done";
    let report = json(&tune("--budget 4s --max-threads 1 --json", script, &dir).output().unwrap());
    assert!(report["task"]["cpu_ms"].as_f64() > report["task"]["wait_ms"].as_f64(), "{report}");
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs redis-server"]
fn every_task_counted_reached_a_real_server() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut server = Command::new("redis-server");
    server.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]).stdout(Stdio::null());
    let _server = Server(server.spawn().unwrap());
    eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());

    let args = format!("tune --budget 4s --max-threads 4 --json -- redis-cli -e -p {port} INCR calls");
    let report = json(&threadworks(&args).output().unwrap());
    let sizes = report["measurements"].as_array().unwrap();
    let succeeded: u64 = sizes.iter().map(|size| size["succeeded"].as_u64().unwrap()).sum();
    let calls = Command::new("redis-cli").args(["-p", &port.to_string(), "GET", "calls"]).output().unwrap();
    assert!((1..=stdout(&calls).trim().parse().unwrap()).contains(&succeeded), "{report}");
    assert!(report["recommended"].is_object(), "{report}");
}
