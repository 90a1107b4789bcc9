//! `threadworks jobs`, run as a person or a script would run it.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use threadworks::ThreadPool;
use threadworks_durable::{Producer, Queue, Store};
use threadworks_test_servers::{PASSWORD, PostgresServer, RedisServer};

const DEADLINE: Duration = Duration::from_secs(60);
const PROGRAM: &str = env!("CARGO_BIN_EXE_threadworks");

struct Run {
    code: Option<i32>,
    out: String,
    err: String,
}

fn jobs(arguments: &[&str]) -> Run {
    jobs_with(&mut Command::new(PROGRAM), arguments)
}

fn jobs_with(command: &mut Command, arguments: &[&str]) -> Run {
    let output = command.arg("jobs").args(arguments).env_remove("THREADWORKS_STORE").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

fn jobs_json(arguments: &[&str]) -> Value {
    serde_json::from_str(&jobs(&[arguments, &["--json"]].concat()).out).unwrap()
}

/// Makes a dead letter of each text, with the text as its error, and leaves one job waiting. Returns the ids.
fn add_dead_letters(location: &str, texts: &[&str]) -> Vec<String> {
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
    let ids = add_dead_letters(store, &["a", "b", "c", "d", "e"]);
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

    add_dead_letters(store, &[]);
    let unanswered = jobs(&[store, "--purge-all"]);
    assert!(unanswered.err.contains("Delete 5 dead letters") && unanswered.err.contains("--yes"), "{}", unanswered.err);
    assert_eq!((unanswered.code, &jobs_json(&[store])["dead_letters"]), (Some(1), &json!(5)));
    assert_eq!(jobs_json(&[store, "--purge-all", "--yes"])["purged"], 5);
    assert_eq!(jobs_json(&[store])["letters"], json!([]));
}

#[test]
fn a_sqlite_store_is_listed_retried_and_purged() {
    with_file(list_retry_and_purge);
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_store_is_listed_retried_and_purged() {
    let server = RedisServer::start();
    let url = format!("{}?queue=mail", server.url());
    list_retry_and_purge(&url);
    assert_eq!(jobs_json(&[&url])["store"], format!("redis://127.0.0.1:{}/0?queue=mail", server.port()));
    assert!(jobs(&[&url, "--backup", "jobs.db"]).err.contains("redis-cli --rdb"));
    server.run::<()>(&["CONFIG", "SET", "appendonly", "no"]);
    assert!(jobs(&[&url]).err.contains("can lose acknowledged jobs: its appendonly is no"));
    drop(server);
    let run = jobs(&[&url]);
    assert!(run.code == Some(1) && run.err.contains("cannot reach") && !run.err.contains(PASSWORD), "{}", run.err);
}

#[test]
#[ignore = "needs postgresql"]
fn a_postgres_store_is_made_from_the_printed_sql_and_listed_retried_and_purged() {
    let server = PostgresServer::start();
    let url = format!("{}?queue=mail", server.url());
    assert!(jobs(&[&url]).err.contains("there is no job store"));
    server.sql(&jobs(&["--schema"]).out);
    assert_eq!(jobs_json(&[&url])["store"], format!("postgres://127.0.0.1:{}/postgres?queue=mail", server.port()));
    list_retry_and_purge(&url);
    assert!(jobs(&[&url, "--backup", "jobs.db"]).err.contains("pg_dump"));
}

#[test]
fn jobs_are_listed_by_status_and_cancelled() {
    with_file(|location| {
        let dead = add_dead_letters(location, &["a"]).remove(0);
        let producer = Producer::new(&Store::open(location).unwrap());
        let later = producer.job("later".to_owned()).delay(100 * DEADLINE).key("line\nbreak").enqueue().unwrap();
        let later = later.id().to_string();
        let listing = jobs(&[location, "--list", "delayed"]).out;
        assert!(
            listing.contains(&later) && listing.contains("line\\nbreak") && !listing.contains("waits"),
            "{listing}"
        );
        assert_eq!(jobs_json(&[location, "--list", "waiting"])["jobs"][0]["payload"], "\"waits\"");
        assert_eq!(jobs_json(&[location, "--list", "running"])["jobs"], json!([]));
        assert!(jobs(&[location, "--list", "all"]).err.contains("--list takes waiting"));

        let partly = jobs(&[location, "--cancel", &format!("{later},{dead}")]);
        assert_eq!((partly.code, &*partly.out), (Some(1), "cancelled 1 job\n"));
        assert!(partly.err.contains("is a dead letter"), "{}", partly.err);
        assert_eq!(jobs_json(&[location, "--cancel", &later]), json!({ "cancelled": 0, "not_cancelled": [later] }));
    });
}

#[test]
fn stored_text_cannot_command_the_terminal() {
    with_file(|store| {
        let error = format!("red\u{1b}[31m\nline\u{9b}\u{202e}{}", "x".repeat(500));
        add_dead_letters(store, &[&error]);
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
        let (ids, url) = (add_dead_letters(store, &["a"]), "redis://:s3cret@localhost:no-port");
        for (arguments, words) in [
            (&[url][..], "URL is not valid"),
            (&["retry", url], "give one store"),
            (&[store, "--limit", url], "whole number"),
            (&[store, "--purge", &ids[0], "--purge", url], "a job id is a UUID"),
            (&[store, "--backup", url], "not a URL"),
            (&[store, "--retry-all", "--purge-all"], "cannot be used with"),
        ] {
            let run = jobs(arguments);
            assert!(run.code != Some(0) && run.err.contains(words) && !run.err.contains("s3cret"), "{}", run.err);
        }
        assert_eq!(jobs_json(&[store])["dead_letters"], 1);
    });
}

#[test]
fn a_queue_is_paused_and_resumed_and_says_so() {
    with_file(|store| {
        add_dead_letters(store, &[]);
        assert!(jobs(&[store]).out.contains("state         no consumer\n"));
        assert_eq!(jobs(&[store, "--pause"]).out, format!("paused {store}\n"));
        assert!(jobs(&[store]).out.contains("state         paused, no consumer\n"));
        assert_eq!(jobs_json(&[store])["paused"], true);
        assert_eq!(jobs(&[store, "--pause", "--resume"]).code, Some(2));
        assert_eq!(jobs_json(&[store, "--resume"]), json!({ "paused": false }));
        assert!(!Store::open(store).unwrap().stats().unwrap().is_paused);
    });
}

fn list_queues(server: &str) {
    let (pool, store) = (ThreadPool::single(), Store::open(format!("{server}?queue=mail")).unwrap());
    let _queue = Queue::builder(&store).start(&pool, |_: u32, _| Ok(())).unwrap();
    Producer::new(&store.queue("mial").unwrap()).enqueue(7).unwrap();
    assert_eq!(jobs(&[&format!("{server}?queue=mail"), "--pause"]).code, Some(0));

    store.queue("male").unwrap().resume().unwrap();
    for task in [&[][..], &["--resume"], &["--retry-all"], &["--list", "waiting"]] {
        let on_queue = |name| jobs(&[&[format!("{server}?queue={name}").as_str()], task].concat()).err;
        assert!(on_queue("male").contains("queue=male has no job and no consumer"), "{}", on_queue("male"));
        assert_eq!(on_queue("mial"), "");
    }

    let listing = jobs(&[server]).out;
    let rows: Vec<Vec<&str>> = listing.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[1], ["mail", "0", "0", "0", "0", "none", "paused"], "{listing}");
    assert!(rows.len() == 3 && rows[2].starts_with(&["mial", "1"]) && listing.ends_with("no consumer\n"), "{listing}");
    let queue = &jobs_json(&[server])["queues"][1];
    assert_eq!((&queue["name"], &queue["lacks_consumer"]), (&json!("mial"), &json!(true)));
    for needs_queue in [&["--pause"][..], &["--list", "waiting"], &["--retry-all"]] {
        let refused = jobs(&[&[server], needs_queue].concat());
        assert!(refused.code == Some(1) && refused.err.contains("names no queue"), "{}", refused.err);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_url_without_a_queue_lists_them() {
    list_queues(&RedisServer::start().url());
}

#[test]
#[ignore = "needs postgresql"]
fn a_postgres_url_without_a_queue_lists_them() {
    let server = PostgresServer::start();
    assert!(jobs(&[&server.url()]).err.contains("there is no job store"));
    list_queues(&server.url());
}

#[test]
fn a_backup_of_an_open_store_has_its_jobs() {
    with_file(|store| {
        let (open, backup) = (Store::open(store).unwrap(), format!("{store}.backup"));
        Producer::new(&open).enqueue(7).unwrap();
        assert_eq!(jobs_json(&[store, "--backup", &backup]), json!({ "backup": backup }));
        let again = jobs(&[store, "--backup", &backup]);
        assert!(again.code == Some(1) && again.err.contains("exists"), "{}", again.err);
        let report = jobs_json(&[&backup]);
        assert!(report["backlog"] == 1 && report["oldest_due_age_seconds"].is_f64(), "{report}");
    });
}

#[cfg(unix)]
#[test]
fn a_store_that_is_named_like_a_sqlite_url_still_opens() {
    for name in [":memory:", "sqlite:jobs.db", "file:jobs.db?mode=rwc"] {
        let directory = tempfile::tempdir().unwrap();
        Producer::new(&Store::open(directory.path().join(name)).unwrap()).enqueue(7).unwrap();
        let listing = jobs_with(Command::new(PROGRAM).current_dir(&directory), &[name]).out;
        assert!(listing.contains("1 (1 waiting"), "{name}: {listing}");
    }
}

#[cfg(unix)]
#[test]
fn a_user_who_may_only_read_a_closed_store_leaves_it_as_it_was() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    let directory = tempfile::tempdir().unwrap();
    let (store, program) = (directory.path().join("jobs.db"), directory.path().join("threadworks"));
    add_dead_letters(store.to_str().unwrap(), &["a"]);
    // The other user may be unable to reach the program where it was built. A copy that this process wrote could be
    // open for writing in another test's child, and then could not be run.
    assert!(Command::new("cp").arg(PROGRAM).arg(&program).status().unwrap().success());
    for (path, mode) in [(directory.path(), 0o777), (&program, 0o755), (&store, 0o444)] {
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }
    let visit = |arguments: &[&str]| {
        let mut command = Command::new(&program);
        if fs::metadata(&store).unwrap().uid() == 0 {
            // Root may write to any file.
            command.uid(65534).gid(65534);
        }
        jobs_with(command.current_dir(&directory), arguments)
    };

    assert!(visit(&["jobs.db"]).out.contains("dead letters  1"));
    let refusal = visit(&["jobs.db", "--purge-all", "--yes"]).err;
    let mut names: Vec<_> = fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["jobs.db", "jobs.db-locks", "threadworks"]);
    assert!(refusal.contains("may not write"), "{refusal}");
}
