use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use threadworks::ThreadPool;
use threadworks_sizing::{Ending, Error, LoadTest, Report, Verdict};

const MS: Duration = Duration::from_millis(1);

fn nap() -> Result<(), String> {
    thread::sleep(2 * MS);
    Ok(())
}

/// A test that is stopped once it has made `runs` runs, so that a busy machine cannot leave it with fewer.
fn stopped_after(runs: usize) -> LoadTest {
    let stop = Arc::new(AtomicBool::new(false));
    let mut announced = 0..;
    LoadTest::new()
        .budget(Duration::from_secs(12))
        .max_threads(8)
        .stop_flag(Arc::clone(&stop))
        .on_progress(move |_| stop.store(announced.next() > Some(runs), Ordering::SeqCst))
}

fn runs(report: &Report) -> usize {
    report.measurements.iter().map(|size| size.runs.len()).sum()
}

#[test]
fn a_stopped_test_reports_the_runs_that_were_complete() {
    let report = stopped_after(3).run(nap).unwrap();
    assert_eq!((report.ending, runs(&report)), (Ending::Interrupted, 3));
    let recommended = report.recommended.unwrap();
    let chosen = report.measurements.iter().find(|size| size.verdict == Verdict::Good).unwrap();
    assert_eq!((recommended.core_threads, recommended.max_threads), (chosen.threads, chosen.threads));
    assert_eq!(recommended.queue_capacity, chosen.throughput.round() as usize);
    assert!(chosen.latency.mean() >= 2 * MS && report.failures.is_empty());

    let pool = ThreadPool::builder().threads(20).build().unwrap();
    assert_eq!(pool.reconfigure(|settings| recommended.apply(settings)).unwrap().max_threads, chosen.threads);
}

#[test]
fn quick_failures_and_panics_are_counted_and_are_not_throughput() {
    let calls = AtomicU64::new(0);
    let task = move || match calls.fetch_add(1, Ordering::SeqCst) {
        1 => panic!("boom"),
        call if call % 10 == 0 => nap(),
        _ => Err("busy".to_owned()),
    };
    let report = stopped_after(1).max_threads(1).run(task).unwrap();
    let size = &report.measurements[0];
    assert!(size.throughput <= 510.0, "one thread has time for 500 naps a second: {size:?}");
    assert!(size.failed > size.succeeded && report.failures["busy"] >= size.failed);
    assert_eq!(report.failures["panicked: boom"], 1);
}

#[test]
fn a_task_that_always_fails_is_an_error_that_names_the_cause() {
    let error = LoadTest::new().run(|| Err::<(), _>("no route to host")).unwrap_err();
    assert!(matches!(&error, Error::AllFailed { cause, .. } if cause == "no route to host"), "{error}");
}

/// A task whose calls hang where `hangs` says so, until the sender is dropped.
fn hanging(
    hangs: impl Fn() -> bool + Send + Sync,
) -> (mpsc::Sender<()>, impl Fn() -> Result<(), String> + Send + Sync) {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    (release, move || if hangs() { released.lock().unwrap().recv().map_err(|e| e.to_string()) } else { nap() })
}

#[test]
fn a_task_that_never_returns_does_not_hold_the_test() {
    let (_release, task) = hanging(|| true);
    let error = LoadTest::new().budget(Duration::from_secs(1)).run(task).unwrap_err();
    assert!(matches!(error, Error::NeverFinished { .. }), "{error}");
}

#[test]
fn a_task_that_hangs_under_load_is_a_failure_and_the_test_goes_on() {
    // The first pool times the task alone. One task of the second hangs.
    let (pools, hung) = (Arc::new(AtomicU64::new(0)), AtomicBool::new(false));
    let built = Arc::clone(&pools);
    let (_release, task) = hanging(move || pools.load(Ordering::SeqCst) == 2 && !hung.swap(true, Ordering::SeqCst));
    let builder = move || {
        built.fetch_add(1, Ordering::SeqCst);
        ThreadPool::builder()
    };
    let report = stopped_after(2).pool(builder).run(task).unwrap();
    assert_eq!((runs(&report), report.failures["did not finish"]), (2, 1));
}

#[test]
fn latency_counts_from_when_a_task_was_due() {
    // One thread has time for half the rate, so each 10 ms task is later than the one before.
    let task = || (0..5).try_for_each(|_| nap());
    let report = stopped_after(1).max_threads(1).goal(200.0, 50 * MS).max_wait(60_000 * MS).run(task).unwrap();
    let size = &report.measurements[0];
    assert_eq!((report.recommended, size.verdict, size.on_time), (None, Verdict::FallsBehind, Some(0.0)));
    assert!(size.latency.quantile(0.5) > 50 * MS && size.refused == 0, "{size:?}");
}

#[test]
fn tasks_that_find_the_queue_full_miss_the_goal() {
    let report = stopped_after(1).max_threads(1).goal(2000.0, 60_000 * MS).max_wait(MS).run(nap).unwrap();
    let size = &report.measurements[0];
    assert!(size.refused > size.succeeded && size.on_time < Some(0.5), "{size:?}");
}

#[test]
fn an_easy_goal_is_met_by_one_thread() {
    let report = stopped_after(3).goal(10.0, 60_000 * MS).max_wait(5000 * MS).run(|| Ok::<_, String>(())).unwrap();
    let recommended = report.recommended.unwrap();
    assert_eq!((recommended.max_threads, recommended.queue_capacity), (1, 50));
}

#[test]
fn every_run_has_the_hooks_of_the_users_pool() {
    thread_local!(static CONNECTED: Cell<bool> = const { Cell::new(false) });
    let test = stopped_after(1).pool(|| ThreadPool::builder().on_thread_start(|| CONNECTED.set(true)));
    let report = test.run(|| if CONNECTED.get() { nap() } else { Err("no connection".into()) }).unwrap();
    assert!(report.failures.is_empty() && report.measurements[0].succeeded > 0);
}

#[test]
fn options_out_of_range_are_refused_before_any_task_runs() {
    for (test, name) in [
        (LoadTest::new().budget(Duration::ZERO), "budget"),
        (LoadTest::new().budget(Duration::MAX), "budget"),
        (LoadTest::new().max_threads(0), "max_threads"),
        (LoadTest::new().max_wait(Duration::MAX), "max_wait"),
        (LoadTest::new().goal(-1.0, MS), "rate"),
        (LoadTest::new().goal(f64::NAN, MS), "rate"),
        (LoadTest::new().goal(1.0, Duration::ZERO), "p99"),
    ] {
        let error = test.run(|| Err::<(), _>("it ran")).unwrap_err();
        assert!(matches!(error, Error::Invalid { argument, .. } if argument == name), "{error}");
    }
}
