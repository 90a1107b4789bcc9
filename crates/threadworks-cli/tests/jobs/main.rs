//! `threadworks jobs`, run as a person or a script would run it.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use threadworks::ThreadPool;
use threadworks_durable::{Producer, Queue, Store};

const DEADLINE: Duration = Duration::from_secs(60);

struct Run {
    code: Option<i32>,
    out: String,
    err: String,
}

fn jobs(arguments: &[&str]) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_threadworks"));
    let output = command.arg("jobs").args(arguments).env_remove("THREADWORKS_STORE").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

fn jobs_json(arguments: &[&str]) -> Value {
    serde_json::from_str(&jobs(&[arguments, &["--json"]].concat()).out).unwrap()
}

/// Makes a dead letter of each text, with the text as its error, and leaves one job waiting. Returns the ids.
fn bury(location: &str, texts: &[&str]) -> Vec<String> {
    let (pool, store) = (ThreadPool::builder().threads(1).build().unwrap(), Store::open(location).unwrap());
    let queue = Queue::builder(&store).max_attempts(1).start(&pool, |text: String, _| Err(text.into())).unwrap();
    let ids = texts.iter().map(|text| queue.enqueue(text.to_string()).unwrap().to_string()).collect();
    assert!(queue.wait_empty(DEADLINE));
    queue.shutdown().unwrap();
    Producer::new(&store).enqueue("waits".to_owned()).unwrap();
    ids
}

fn with_file(test: impl FnOnce(&str)) {
    test(tempfile::tempdir().unwrap().path().join("jobs.db").to_str().unwrap());
}

fn list_retry_and_purge(store: &str) {
    let ids = bury(store, &["a", "b", "c", "d", "e"]);
    let listing = jobs(&[store, "--limit", "2"]).out;
    for words in ["1 (1 waiting, 0 running, 0 delayed)", "dead letters  5", &ids[0], &ids[1], "and 3 more"] {
        assert!(listing.contains(words), "{words} is not in\n{listing}");
    }
    let report = jobs_json(&[store]);
    assert_eq!((&report["backlog"], &report["dead_letters"]), (&json!(1), &json!(5)));
    let letter = &report["letters"][4];
    let expected = json!({
        "id": ids[4], "attempts": 1, "cause": "failed", "error": "e", "payload": "\"e\"", "died_at": letter["died_at"],
    });
    assert_eq!(*letter, expected);

    assert_eq!(jobs(&[store, "--retry", &format!("{0},{1},{0}", ids[0], ids[1])]).out, "retried 2 dead letters\n");
    let partly = jobs(&[store, "--purge", &ids[0], "--purge", &ids[2].to_uppercase()]);
    assert_eq!((partly.code, &*partly.out), (Some(1), "purged 1 dead letter\n"));
    assert!(partly.err.contains(&format!("has no dead letter {}", ids[0])), "{}", partly.err);
    assert_eq!(jobs_json(&["--retry-all", store]), json!({ "retried": 2, "not_found": [] }));
    assert_eq!(jobs_json(&[store])["backlog"], 5);

    bury(store, &[]);
    assert_eq!(jobs_json(&[store, "--purge-all"])["purged"], 5);
    assert_eq!(jobs_json(&[store])["letters"], json!([]));
}

#[test]
fn a_sqlite_store_is_listed_retried_and_purged() {
    with_file(list_retry_and_purge);
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_store_is_listed_retried_and_purged() {
    struct Server(Child);
    impl Drop for Server {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
    let directory = tempfile::tempdir().unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--port", &port, "--requirepass", "s3cret", "--save", ""]);
    let server = Server(command.current_dir(&directory).stdout(Stdio::null()).spawn().unwrap());
    let (url, started) = (format!("redis://:s3cret@127.0.0.1:{port}?queue=mail"), Instant::now());
    while Store::open(&url).is_err() {
        assert!(started.elapsed() < DEADLINE, "redis-server did not start");
        std::thread::sleep(Duration::from_millis(10));
    }

    list_retry_and_purge(&url);
    assert_eq!(jobs_json(&[&url])["store"], format!("redis://127.0.0.1:{port}/0?queue=mail"));
    drop(server);
    let run = jobs(&[&url]);
    assert!(run.code == Some(1) && run.err.contains("cannot reach") && !run.err.contains("s3cret"), "{}", run.err);
}

#[test]
fn stored_text_cannot_command_the_terminal() {
    with_file(|store| {
        let error = format!("red\u{1b}[31m\nline\u{9b}\u{202e}{}", "x".repeat(500));
        bury(store, &[&error]);
        let listing = jobs(&[store]).out;
        assert!(listing.contains(r"red\u{1b}[31m\nline\u{9b}\u{202e}xxx") && listing.contains("x…"), "{listing}");
        assert!(!listing.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
        assert_eq!(jobs_json(&[store])["letters"][0]["error"], error);
    });
}

#[test]
fn a_missing_or_foreign_file_is_named_and_left_alone() {
    with_file(|store| {
        let run = jobs(&[store]);
        assert_eq!((run.code, run.err), (Some(1), format!("error: there is no job store at {store}\n")));
        assert!(!std::fs::exists(store).unwrap());
        std::fs::write(store, "notes").unwrap();
        assert!(jobs(&[store, "--purge-all"]).err.contains("not a threadworks job store"));
        assert_eq!(std::fs::read_to_string(store).unwrap(), "notes");
    });
}

#[test]
fn a_mistake_changes_nothing_and_shows_no_password() {
    with_file(|store| {
        let (ids, url) = (bury(store, &["a"]), "redis://:s3cret@localhost:no-port");
        for (arguments, words) in [
            (&[url][..], "URL is not valid"),
            (&["retry", url], "give one store"),
            (&[store, "--limit", url], "whole number"),
            (&[store, "--purge", &ids[0], "--purge", url], "a job id is a UUID"),
            (&[store, "--retry-all", "--purge-all"], "cannot be used with"),
        ] {
            let run = jobs(arguments);
            assert!(run.code != Some(0) && run.err.contains(words) && !run.err.contains("s3cret"), "{}", run.err);
        }
        assert_eq!(jobs_json(&[store])["dead_letters"], 1);
    });
}
