//! The threads themselves: how many, what they are called, and when they are gone.

use std::{cell::Cell, hint::black_box, thread, time::Duration};
use threadworks::ThreadPool;

use crate::{burst, cloned, sized, support::*};

/// Runs a closure as a thread-local's destructor.
struct AtExit(Option<Box<dyn FnOnce()>>);

impl Drop for AtExit {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

fn at_thread_exit(code: impl FnOnce() + 'static) {
    thread_local!(static LAST_WORDS: Cell<Option<AtExit>> = const { Cell::new(None) });
    LAST_WORDS.set(Some(AtExit(Some(Box::new(code)))));
}

#[test]
fn termination_waits_for_every_slow_thread_local_destructor() {
    let done = Counter::new();
    let builder = sized(2, 6, 0).keep_alive(Duration::from_millis(1));
    let hook = cloned!(done => move || {
        at_thread_exit(cloned!(done => move || {
            thread::sleep(GLANCE);
            done.bump();
        }))
    });
    let pool = builder.on_thread_start(hook).build().unwrap();
    burst(&pool, 6);
    eventually("the spare workers retire", || pool.stats().workers == 2);
    pool.shutdown();
    assert!(pool.await_termination(DEADLINE));
    assert_eq!(done.get(), 6);
}

#[test]
#[cfg_attr(windows, ignore = "Windows lets no thread start or exit during a thread-local's destructor")]
fn every_waiter_waits_for_the_destructor_of_a_worker_that_retired_earlier() {
    let (pool, exit) = (sized(0, 1, 1).keep_alive(Duration::ZERO).build().unwrap(), Gate::new());
    let wait = exit.task();
    pool.execute(|| at_thread_exit(wait)).unwrap();
    exit.wait_for_arrivals(1);
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
    pool.shutdown();
    thread::scope(|s| {
        let waiters = [(); 2].map(|()| s.spawn(|| pool.await_termination(DEADLINE)));
        thread::sleep(GLANCE);
        let early = waiters.iter().any(|waiter| waiter.is_finished());
        exit.open();
        assert!(!early);
        assert!(waiters.into_iter().all(|waiter| waiter.join().unwrap()));
    });
}

#[test]
fn a_trickle_of_tasks_lets_a_grown_pool_shrink() {
    let keep_alive = Duration::from_millis(100);
    let pool = sized(1, 32, 0).keep_alive(Duration::MAX).build().unwrap();
    burst(&pool, 32);
    assert_eq!(pool.stats().workers, 32);
    pool.reconfigure(|s| s.keep_alive = keep_alive).unwrap();
    // Taking turns would give each of the 32 a task well within its keep-alive.
    eventually("one or two workers remain", || {
        pool.submit(|| ()).unwrap().join().unwrap();
        pool.stats().workers <= 2
    });
    assert_eq!(pool.stats().largest, 32);
}

#[test]
fn the_longest_keep_alive_means_never() {
    for keep_alive in [Duration::MAX, Duration::from_secs(u64::MAX / 2), Duration::from_nanos(u64::MAX - 1)] {
        let pool = sized(0, 3, 0).keep_alive(keep_alive).core_timeout(true).build().unwrap();
        burst(&pool, 3);
        thread::sleep(GLANCE);
        assert_eq!(pool.stats().workers, 3);
    }
}

#[test]
fn the_longest_timeout_means_never() {
    let slow = || {
        thread::sleep(Duration::from_millis(5));
        Ok::<_, ()>(7)
    };
    for never in [Duration::MAX, Duration::from_secs(u64::MAX / 2), Duration::from_nanos(u64::MAX - 1)] {
        let pool = sized(1, 1, 0).build().unwrap();
        assert!(pool.submit(slow).unwrap().wait_timeout(never));
        assert!(matches!(pool.invoke_all_timeout([slow], never).unwrap()[..], [Ok(Ok(7))]));
        assert_eq!(pool.invoke_any_timeout([slow], never).unwrap(), 7);
        pool.submit(slow).unwrap();
        let patient = pool.task().wait_for_room(never).expire_after(never).submit(slow).unwrap();
        let report = pool.shutdown_timeout(never);
        assert_eq!((report.never_started.len(), report.still_running), (0, 0));
        assert_eq!(patient.join().unwrap(), Ok(7));

        let pool = sized(1, 1, 0).build().unwrap();
        pool.submit(slow).unwrap();
        pool.shutdown();
        assert!(pool.await_termination(never));
    }
}

#[test]
fn the_longest_delay_and_period_mean_never() {
    let (pool, runs) = (sized(1, 1, 4).build().unwrap(), Counter::new());
    let run = cloned!(runs => move || _ = runs.bump());
    let delayed = pool.schedule(Duration::MAX, run.clone()).unwrap();
    pool.schedule_at_fixed_rate(Duration::ZERO, Duration::MAX, run.clone()).unwrap();
    pool.schedule_with_fixed_delay(Duration::ZERO, Duration::MAX, run).unwrap();
    runs.wait_for(2);
    assert!(!delayed.wait_timeout(GLANCE));
    assert_eq!(runs.get(), 2);
}

#[test]
fn workers_get_the_stack_that_was_asked_for() {
    let pool = sized(1, 1, 0).stack_size(64 << 20).build().unwrap();
    // Twice the standard library's default.
    assert_eq!(pool.submit(|| black_box(&[black_box(7_u8); 4 << 20])[1 << 20]).unwrap().join().unwrap(), 7);
}

/// Set `EXPECTED_CPUS` to check the default under a CPU limit.
#[test]
fn the_default_size_is_the_cpus_available() {
    let available = thread::available_parallelism().unwrap().get();
    let cpus = std::env::var("EXPECTED_CPUS").map_or(available, |cpus| cpus.parse().unwrap());
    let pool = ThreadPool::builder().build().unwrap();
    assert_eq!((pool.settings().core_threads, pool.settings().max_threads), (cpus, cpus));
    let gate = Gate::new();
    (0..cpus + 3).for_each(|_| pool.execute(gate.task()).unwrap());
    assert_eq!((pool.stats().workers, pool.stats().queued), (cpus, 3));
    gate.open();
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{collections::BTreeSet, env, fs, io, process::Command};

    use super::*;

    #[test]
    fn a_long_name_leaves_twelve_workers_distinct_in_the_os() {
        for name in ["monthly-report-renderer", "月次レポートの描画係", "ééééééééééééé", "🦀🦀🦀🦀🦀", ""]
        {
            let pool = sized(12, 12, 0).name(name).build().unwrap();
            burst(&pool, 12);
            let mut names = BTreeSet::new();
            for worker in pool.workers() {
                let shown = fs::read_to_string(format!("/proc/self/task/{}/comm", worker.os_thread_id.unwrap()));
                assert_eq!(shown.unwrap().trim_end(), worker.name);
                assert!(worker.name.starts_with(&name.chars().take(3).collect::<String>()), "{}", worker.name);
                names.insert(worker.name);
            }
            assert_eq!((names.len(), pool.name()), (12, name));
        }
    }

    #[test]
    fn a_process_confined_to_one_cpu_gets_one_thread() {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
        let first = allowed.trim().split([',', '-']).next().unwrap();
        let mut command = Command::new("taskset");
        command.args(["-c", first]).arg(env::current_exe().unwrap()).env("EXPECTED_CPUS", "1");
        match command.args(["--exact", "threads::the_default_size_is_the_cpus_available"]).output() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => eprintln!("skipped: needs taskset"),
            output => {
                let output = output.unwrap();
                assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
            }
        }
    }
}
