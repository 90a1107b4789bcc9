//! Operating a program never harms it, and never stops in silence.

use std::fmt::Write;
use std::sync::mpsc;

use threadworks_ops::Alarm;

use crate::fixture::*;
use crate::followed::{Followed, check};
use crate::program::*;

#[test]
fn a_duration_that_overflows_is_refused_and_the_file_is_still_followed() {
    let file = Followed::new("[pools.a]\nmax_threads = 2\n");
    file.write("[pools.a]\nkeep_alive = '18446744073709551615s 1000ms'\n");
    assert_eq!(file.await_error("longer than any duration"), 2);
    file.write("[pools.a]\nmax_threads = 3\n");
    file.await_max(3);
    assert_eq!(patch(&file.ops, "a", r#"{"keep_alive": "18446744073709551615s500ms500ms"}"#).0, 422);
    assert!(check("alarms.backlog.hold = '18446744073709551615s 1000ms'").unwrap_err().contains("longer than any"));
}

#[test]
fn background_threads_outlive_a_panic_and_show_it() {
    let pool = pool("a");
    let (builder, notices) = with_notices(served().pool(&pool).alarm(Alarm::long_task(MOMENT)));
    let file = Followed::with(builder, "[pools]\n");
    pool.reconfigure_as("code", BREAKS_THE_LOG, |settings| settings.queue_capacity = 9).unwrap();
    eventually("the count", || get_text(&file.ops, "/metrics").contains("threadworks_ops_panics_total 1"));
    assert!(get_text(&file.ops, "/api/instance").contains("panics on the thread tw-ops-monitor: 1"));
    let _stuck = Stuck::on(&pool);
    notices.recv_timeout(DEADLINE).unwrap();

    file.write(&format!("[pools.{BREAKS_THE_LOG}]\nmax_threads = -1\n"));
    eventually("the fault", || get_text(&file.ops, "/metrics").contains("threadworks_config_ok 0"));
    file.write("[pools.a]\nmax_threads = 3\n");
    file.await_max(3);
}

#[test]
fn a_deeply_nested_file_is_refused_on_a_small_stack() {
    let key = vec!["a"; 70].join(".");
    let text = format!("{}1{}", format!("{key} = {{").repeat(70) + "a = ", "}".repeat(70));
    let checker = std::thread::Builder::new().stack_size(256 << 10).spawn(move || check(text)).unwrap();
    assert!(checker.join().unwrap().unwrap_err().contains("levels deep"));
}

#[test]
fn the_largest_config_that_makes_sense_is_within_the_limits() {
    let mut text = String::new();
    for pool in 0..1000 {
        writeln!(text, "[pools.p{pool}]\ncore_threads = 1\nmax_threads = 2").unwrap();
        for alarm in ["activity", "backlog", "refusals", "queue_wait", "long_task"] {
            writeln!(text, "[pools.p{pool}.alarms.{alarm}]\nhold = '1.5s'\nsilence = '1m'\nenabled = true").unwrap();
        }
    }
    assert_eq!(check(text).unwrap()["pools"].as_array().unwrap().len(), 1000);
}

#[test]
fn shutdown_timeout_does_not_wait_for_a_stuck_task() {
    let ops = Followed::new("[pools.stuck]\nmax_threads = 1\n[pools.idle]\n").ops;
    let (pool, (_release, held), (started, running)) =
        (ops.pool("stuck").unwrap(), mpsc::channel::<()>(), mpsc::channel());
    pool.execute(move || _ = (started.send(()), held.recv())).unwrap();
    pool.execute(|| {}).unwrap();
    running.recv_timeout(DEADLINE).unwrap();
    let summary = ops.shutdown_timeout(MOMENT);
    assert_eq!(summary.unfinished_pools.keys().collect::<Vec<_>>(), ["stuck"]);
    let report = &summary.unfinished_pools["stuck"];
    assert_eq!((report.still_running, report.never_started.len()), (1, 1));
}

#[test]
fn a_program_that_logs_through_the_log_crate_gets_the_alarms() {
    struct Logger(mpsc::Sender<String>);
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            let _ = self.0.send(record.args().to_string());
        }
        fn flush(&self) {}
    }

    if child_argument().is_some() {
        let (pool, (sender, lines)) = (pool("a"), mpsc::channel());
        log::set_boxed_logger(Box::new(Logger(sender))).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
        let _ops = threadworks_ops::Ops::builder().pool(&pool).alarm(Alarm::long_task(MOMENT)).start().unwrap();
        let _stuck = Stuck::on(&pool);
        return report(&lines.recv_timeout(DEADLINE).unwrap());
    }
    assert!(start_child(&mut this_binary(), "").1.starts_with("long_task alarm firing"));
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::io::{Read, Write};
    use std::net::TcpStream;
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;
    use std::process::Command;
    use std::sync::mpsc;

    use axum::{Router, routing::post};
    use rustix::process::{Resource, Rlimit, getuid, setrlimit};
    use threadworks_ops::Alarm;

    use crate::fixture::*;
    use crate::followed::check;
    use crate::program::*;

    #[test]
    fn a_wide_file_is_refused_in_little_memory() {
        if child_argument().is_some() {
            for (dots, each) in [(69, 7000), (5, 50_000)] {
                let text: String = (0..each).map(|number| format!("k{number}{}=1\n", ".a".repeat(dots))).collect();
                assert!(text.len() < 1 << 20 && check(text).is_err());
            }
            assert!(check(format!("a = [{}]", "1,".repeat(500_000))).is_err());
            return report("refused");
        }
        let (child, _) = start_child(&mut this_binary(), "");
        assert!(peak_memory(&child) < 100, "{} MiB", peak_memory(&child));
    }

    #[test]
    fn clients_that_never_read_take_bounded_memory_and_crowd_nobody_out() {
        if child_argument().is_some() {
            let ops = served().start().unwrap();
            let pools: Vec<_> = (0..25).map(|number| pool(&format!("{number:0>250}"))).collect();
            for pool in &pools {
                ops.register(pool).unwrap();
                for name in 0..100 {
                    pool.task().name(format!("{name:0>250}")).submit(|| {}).unwrap().join().unwrap();
                }
            }
            return report(&ops.local_addr().unwrap().to_string());
        }
        let (child, address) = start_child(&mut this_binary(), "");
        let scrape = || send("GET", &format!("http://{address}/metrics"), &[], "").1.len();
        assert!(scrape() > 5 << 20);
        let before = peak_memory(&child);
        let ask_and_stop_reading = |_| {
            let mut stream = TcpStream::connect(&address).unwrap();
            stream.set_read_timeout(Some(DEADLINE)).unwrap();
            stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
            stream.read_exact(&mut [0]).unwrap();
            stream
        };
        let _stalled: Vec<_> = (0..100).map(ask_and_stop_reading).collect();
        assert!(scrape() > 5 << 20);
        let growth = peak_memory(&child) - before;
        assert!(growth < 250, "{growth} MiB");
    }

    #[test]
    fn the_api_and_the_webhooks_work_when_no_thread_can_be_started() {
        if let Some(webhook) = child_argument() {
            let pool = pool("a");
            let builder = served().pool(&pool).alarm(Alarm::activity(1).hold(MOMENT)).webhook(webhook);
            let ops = builder.start().unwrap();
            pool.prestart_core_threads();
            setrlimit(Resource::Nproc, Rlimit { current: Some(1), maximum: Some(1) }).unwrap();
            assert!(std::thread::Builder::new().spawn(|| {}).is_err());
            let _stuck = Stuck::on(&pool);
            return report(&url(&ops, ""));
        }
        // The limit does not bind root, so root runs a copy of this binary as nobody.
        let (folder, mut command) = (tempfile::TempDir::new().unwrap(), this_binary());
        if getuid().is_root() {
            std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
            let copy = folder.path().join("program");
            // With `cp`, since a file that this process has written to can be "busy" for a child that it starts.
            assert!(Command::new("cp").arg(command.get_program()).arg(&copy).status().unwrap().success());
            command = Command::new(copy);
            command.uid(65534).current_dir(&folder);
        }
        let (sender, posts) = mpsc::channel();
        let hook = App::serve(Router::new().route("/", post(async move |body: String| _ = sender.send(body))));
        let (_child, base) = start_child(&mut command, &hook.url);

        for threads in [500, 1] {
            let body = format!(r#"{{"core_threads": {threads}, "max_threads": {threads}}}"#);
            assert_eq!(send("PATCH", &format!("{base}/api/pools/a"), &[BEARER], &body).0, 200);
            assert_eq!(send("GET", &format!("{base}/metrics"), &[], "").0, 200);
        }
        assert!(posts.recv_timeout(DEADLINE).unwrap().contains("activity alarm firing"));
    }
}
