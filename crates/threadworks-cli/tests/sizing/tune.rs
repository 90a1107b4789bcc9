use std::fs;

use crate::{assert_refused, json, stdout, threadworks};

#[test]
fn a_made_up_task_gets_a_table_the_formula_a_snippet_and_a_page() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("tune.html");
    let args = "tune --cpu 50us --wait 2ms --max-threads 4 --budget 4s --pool <b>&co --report";
    let output = threadworks(args).arg(&path).output().unwrap();
    let (text, page) = (stdout(&output), fs::read_to_string(path).unwrap());
    assert!(output.status.success() && text.starts_with("Threads"), "{output:?}");
    for part in ["recommended", "\nMeasured ", "\nFormula ", "[pools.\"<b>&co\"]\nthreads = "] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    assert!(String::from_utf8_lossy(&output.stderr).contains(", run 1\n"), "{output:?}");
    assert_eq!(page.matches("<svg").count(), 2);
    assert!(page.contains("&lt;b&gt;&amp;co"));
    for part in ["<b>", "<script", "src=", "href=", "url(", "NaN"] {
        assert!(!page.contains(part), "{part} in {page}");
    }
}

#[test]
#[ignore = "needs chromium"]
fn on_a_phone_the_page_shows_each_verdict_without_scrolling() {
    let dir = tempfile::tempdir().unwrap();
    let (report, phone) = (dir.path().join("tune.html"), dir.path().join("phone.html"));
    let output = threadworks("tune --cpu 50us --wait 2ms --max-threads 4 --budget 4s --report").arg(&report).output();
    assert!(output.unwrap().status.success());
    let measure = "const cells = [...frames[0].document.querySelectorAll('td')];
        document.title = cells.length > 0 && cells.every((it) => it.getBoundingClientRect().right <= 390)";
    fs::write(&phone, format!(r#"<iframe width="390" src="tune.html" onload="{measure}"></iframe>"#)).unwrap();

    let mut chromium = std::process::Command::new("chromium");
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]);
    let output = chromium.arg(format!("--user-data-dir={}", dir.path().display())).arg(&phone).output().unwrap();
    let page = stdout(&output);
    assert!(page.contains("<title>true</title>"), "{page}");
}

#[test]
fn json_recommends_a_size_that_it_measured() {
    let output = threadworks("tune --cpu 50us --wait 2ms --max-threads 4 --budget 4s --json").output().unwrap();
    let report = json(&output);
    let sizes = report["measurements"].as_array().unwrap();
    let good = sizes.iter().find(|size| size["verdict"] == "good").unwrap();
    assert_eq!(report["recommended"]["core_threads"], good["threads"]);
    assert_eq!(report["recommended"]["max_threads"], good["threads"]);
    assert_eq!(report["recommended"]["queue_capacity"], good["throughput"].as_f64().unwrap().round() as u64);
    assert!(report["formula_threads"].is_u64() && report["version"] == 1);
}

#[test]
fn a_goal_that_no_size_meets_is_said_so() {
    let output = threadworks("tune --cpu 50us --wait 5ms --rate 200 --p99 1ms --budget 4s").output().unwrap();
    let text = stdout(&output);
    assert_eq!(output.status.code(), Some(1));
    assert!(text.contains("\nNo size ") && text.contains("even when run alone") && !text.contains("[pools"), "{text}");
}

#[test]
fn nonsense_gets_one_line() {
    for (args, cause) in [
        ("", "nothing to test"),
        ("--wait 9ms", "nothing to test"),
        ("--cpu 0ms --wait 9ms", "--cpu must be"),
        ("--cpu 1ms --rate -5 --p99 50ms", "--rate must be"),
        ("--cpu 1ms --rate 5 --p99 0ms", "--p99 must be"),
        ("--cpu 1ms --rate 5", "both --rate and --p99"),
        ("--cpu 1ms --budget 0s", "--budget must be"),
        ("--cpu 1ms --max-threads 0", "--max-threads must be"),
        ("--cpu 1ms --wait 1ms --backend-slots 0", "--backend-slots must be"),
        ("--cpu 1ms --wait 1ms --backend-slots -1", "--backend-slots"),
        ("--cpu 1ms --backend-slots 4", "--backend-slots needs a wait"),
        ("--cpu 1ms --report no/such/dir/tune.html", "cannot write the report"),
        ("--cpu 1ms -- true", "not both"),
        ("-- no-such-program-anywhere", "cannot start \"no-such-program-anywhere\""),
    ] {
        assert_refused(&mut threadworks(&format!("tune {args}")), cause);
    }
}

#[test]
fn a_test_that_fails_leaves_the_report_file_as_it_was() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("old.html"), "earlier").unwrap();
    for file in ["old.html", "new.html"] {
        assert_refused(
            threadworks(&format!("tune --report {file} -- no-such-program")).current_dir(&dir),
            "cannot start",
        );
    }
    assert_eq!(fs::read_to_string(dir.path().join("old.html")).unwrap(), "earlier");
    assert!(!dir.path().join("new.html").exists());
}
