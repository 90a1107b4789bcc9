//! What people really type is accepted, or refused with its cause.

use serde_json::json;

use crate::fixture::*;
use crate::followed::{Followed, check};

#[test]
fn a_count_with_separators_or_a_suffix_is_read_or_its_fault_is_named() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    let set = |text: &str| patch(&ops, "a", &json!({ "queue_capacity": text }).to_string());
    for (text, cause) in [
        ("10,000", "no separator"),
        ("10.000", "no separator"),
        ("10k", "suffix"),
        ("10\u{a0}000", "no-break space"),
        ("\u{200b}10", "invisible character"),
        ("１０", "plain digits"),
        ("99999999999999999999999", "a smaller number"),
    ] {
        let (status, answer) = set(text);
        assert!(status == 422 && answer.contains(cause), "{text}: {answer}");
    }
    for (text, count) in [("10_000", 10_000), ("\u{a0}12 ", 12)] {
        assert_eq!((set(text).0, pool.settings().queue_capacity), (200, count));
    }
}

#[test]
fn a_line_that_is_not_toml_is_explained_by_what_was_typed() {
    for (line, cause) in [
        ("growth = threads-first", r#"needs quotes, as "threads-first""#),
        ("keep_alive = 60s # a minute", r#"needs quotes, as "60s""#),
        ("keep_alive = never", "needs quotes"),
        ("timing = True", "needs quotes"),
        ("queue_capacity = 10,000", "no separator"),
        ("queue_capacity = 10k", "suffix"),
        ("max_threads\u{a0}= 4", "no-break space"),
        ("\u{3000}max_threads = 4", "unusual space"),
        ("growth = “queue-first”", "does not read “"),
    ] {
        let error = check(format!("[pools.a]\n{line}\n")).unwrap_err();
        assert!(error.contains("line 2: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_core_without_a_limit_is_warned_of() {
    let checked = check("[pools.a]\ncore_threads = 'unbounded'\n").unwrap();
    assert!(checked["pools"][0]["warnings"].to_string().contains("starts a thread for each task"), "{checked}");
}

#[test]
fn check_refuses_a_name_that_no_pool_can_have() {
    assert!(check("[pools.\"a\\u0000\"]\n").unwrap_err().contains("NUL"));
}

#[test]
fn an_alarm_for_a_name_that_nothing_has_is_warned_of() {
    let pool = pool("orders");
    let for_pool = |name| threadworks_ops::Alarm::backlog(5).for_pool(name);
    let ops = served().pool(&pool).alarm(for_pool("orders")).alarm(for_pool("order")).start().unwrap();
    ops.apply_config("job_queues.mial.alarms.job_wait.threshold = '1m'").unwrap();
    let warning = |subject| format!("an alarm is set for {subject}, which is not registered");
    assert_eq!(get(&ops, "/api/instance")["warnings"], json!(["pool \"order\"", "job queue \"mial\""].map(warning)));
}

/// Each holds `DB_PASS` or `hunter2`, and the first line of each is at fault.
const SECRET_FILES: [&str; 16] = [
    "DB_PASSWORD=hunter2\n",
    "export DB_PASSWORD=hunter2\n",
    "DB_PASSWORD=\"hunter2\"\n",
    "DB_PASSWORD=“hunter2”\n",
    "DB_PASSWORD=hunter2\rthreads=4\r",
    "DB_PASS.hunter2 = 'x'\n",
    "DB_PASS.hold=hunter2\n",
    "DB_PASS = { hunter2 = 1 }\n",
    "DB_PASSWORD: hunter2\n",
    "{\"DB_PASSWORD\": \"hunter2\"}\n",
    "-----BEGIN DB_PASS KEY-----\nhunter2==\n",
    "hunter2\n",
    "hunter2AAAA=\n",
    "postgres://shop:hunter2@db/shop?sslmode=require\n",
    "<!DOCTYPE html><input name=\"csrf\" value=\"hunter2\">\n",
    "[DB_PASS]\nkey = 'hunter2'\n",
];

#[test]
fn a_line_that_sets_no_known_key_is_named_by_its_number_alone() {
    let long_key = format!("{} = 1\n", "hunter2".repeat(50));
    for header in ["", "[pools]", "[pools.a]", "[alarms]", "[alarms.backlog]", "[job_queues]", "[job_queues.a]"] {
        for secrets in SECRET_FILES.into_iter().chain([long_key.as_str()]) {
            let error = check(format!("{header}\n{secrets}")).unwrap_err();
            let shows_text = error.contains("DB_PASS") || error.contains("hunter2");
            assert!(error.contains("line 2: ") && !shows_text, "{header} {secrets}: {error}");
        }
    }
}

#[test]
fn a_secrets_file_in_place_of_the_config_reaches_neither_the_api_nor_the_log() {
    let file = Followed::new("[pools.a]\n");
    file.write("# The shop's secrets.\nDB_PASSWORD=swordfish\n");
    eventually("the fault", || get(&file.ops, "/api/config")["error"]["line"] == 2);
    eventually("the fault to be logged", || log().contains(&format!("{}, line 2", file.path.display())));
    let shown = get_text(&file.ops, "/api/config") + &log();
    assert!(!shown.contains("DB_PASSWORD") && !shown.contains("swordfish"));
}

#[test]
fn a_near_miss_of_a_key_is_named_without_its_value_or_its_comment() {
    for (text, cause) in [
        ("[pools.a]\nmax_thread = 'hunter2'", "pool \"a\": unknown key \"max_thread\"; the settings are threads, "),
        ("[pools.a]\nmaxThreads = 'hunter2'", "unknown key \"maxThreads\""),
        ("[pools.a]\nalarm = 'hunter2'", "unknown key \"alarm\""),
        ("[alarms.backlog]\ntreshold = 'hunter2'", "unknown key \"treshold\"; an alarm has threshold, "),
        ("[pools.a]\nkeep_alive = 60s # hunter2", "needs quotes"),
    ] {
        let error = check(text).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn an_alarm_that_cannot_fire_is_warned_of_unless_it_is_disabled() {
    let warnings = |lines: &str| check(format!("[pools.a]\n{lines}\n")).unwrap()["pools"][0]["warnings"].to_string();
    for (lines, alarm, way_out) in [
        ("timing = false", "long_task", "set timing = true"),
        ("timing = false", "queue_wait", "set timing = true"),
        ("queue_capacity = 'unbounded'", "backlog", "a number of tasks"),
        ("queue_capacity = 0", "backlog", "raise queue_capacity"),
        ("queue_capacity = 10\nalarms.backlog.threshold = 11", "backlog", "lower the threshold"),
        ("threads = 4\nalarms.activity.threshold = 5", "activity", "lower the threshold"),
        ("core_threads = 2\nmax_threads = 8\nqueue_capacity = 'unbounded'", "activity", "lower the threshold"),
        ("alarms.refusals.threshold = 'unbounded'", "refusals", "lower the threshold"),
        ("timing = true\nalarms.long_task.threshold = 'never'", "long_task", "lower the threshold"),
        ("alarms.activity.hold = 'never'", "activity", "shorten the hold"),
    ] {
        let (enabled, warning) = (warnings(lines), format!("the {alarm} alarm cannot fire"));
        assert!(enabled.contains(&warning) && enabled.contains(way_out), "{lines}: {enabled}");
        assert!(!warnings(&format!("{lines}\nalarms.{alarm}.enabled = false")).contains(&warning), "{lines}");
    }
    let at_the_limits = "threads = 4\nqueue_capacity = 9\nalarms.activity.threshold = 4\nalarms.backlog.threshold = 9";
    assert_eq!(warnings(&format!("timing = true\n{at_the_limits}")), "[]");
    assert_eq!(warnings("timing = true"), "[]");
}
