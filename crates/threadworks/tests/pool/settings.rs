//! Defaults, impossible settings, huge ones, and the error types.

use std::{cell::Cell, error::Error, time::Duration};
use threadworks::{Growth, Rejection, Settings, ThreadPool};

use crate::{burst, held, sized};

#[test]
fn the_defaults_are_as_documented() {
    let s = ThreadPool::builder().build().unwrap().settings();
    assert_eq!((s.keep_alive, s.core_timeout, s.queue_capacity), (Duration::from_secs(60), false, 1024));
    assert_eq!((s.growth, s.rejection, s.timing), (Growth::ThreadsFirst, Rejection::Abort, false));
    assert_eq!(s, Settings::default());
}

#[test]
fn a_size_left_unset_yields_to_the_one_set() {
    let cpus = Settings::default().max_threads;
    for (builder, core, max) in [
        (ThreadPool::builder().core_threads(cpus + 5), cpus + 5, cpus + 5),
        (ThreadPool::builder().core_threads(0), 0, cpus),
        (ThreadPool::builder().max_threads(1), 1, 1),
        (ThreadPool::builder().max_threads(cpus + 5), cpus, cpus + 5),
    ] {
        let s = builder.build().unwrap().settings();
        assert_eq!((s.core_threads, s.max_threads), (core, max));
    }
}

#[test]
fn an_impossible_setting_is_named_with_its_value() {
    for (builder, field, words) in [
        (sized(0, 0, 1), "max_threads", "(0)"),
        (ThreadPool::builder().threads(0), "max_threads", "(0)"),
        (sized(8, 4, 1), "core_threads", "core_threads (8) exceeds max_threads (4)"),
        (sized(1, 1, 1).name("a\0b"), "name", "NUL"),
        (sized(1, 1, 1).name("n".repeat(1 << 20)), "name", "1048576"),
        (sized(1, 1, 1).rejection(Rejection::Custom), "rejection", "on_rejected"),
        #[cfg(target_pointer_width = "64")]
        (sized(1, 1, 1).stack_size(usize::MAX), "stack_size", "18446744073709551615"),
    ] {
        let error = builder.build().unwrap_err();
        assert_eq!(error.field(), field);
        assert!(error.to_string().contains(field) && error.to_string().contains(words), "{error}");
    }
    let pool = sized(1, 1, 1).build().unwrap();
    assert_eq!(pool.reconfigure(|s| s.rejection = Rejection::Custom).unwrap_err().field(), "rejection");
}

#[test]
fn huge_limits_neither_allocate_nor_overflow() {
    const MOST: usize = usize::MAX;
    for (core, max, queue, workers) in [(MOST, MOST, MOST, 4), (1, MOST, MOST, 1), (0, MOST, 1, 3), (2, 2, MOST - 1, 2)]
    {
        let (pool, gate) = held(sized(core, max, queue).rejection(Rejection::Block));
        (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
        assert_eq!((pool.stats().workers, pool.stats().queued), (workers, 4 - workers));
        gate.open();
    }
    let pool = sized(1, 1, 0).build().unwrap();
    pool.reconfigure(|s| (s.core_threads, s.max_threads, s.queue_capacity) = (MOST, MOST, MOST)).unwrap();
    burst(&pool, 3);
    assert_eq!(pool.stats().largest, 3);
}

#[test]
fn policies_and_growth_orders_read_back_in_any_letter_case() {
    use Rejection::*;
    let policies = [Abort, CallerRuns, Discard, DiscardOldest, Block, Custom];
    assert_eq!(policies.map(|p| p.to_string()).join(" "), "abort caller-runs discard discard-oldest block custom");
    assert_eq!(policies.map(|policy| policy.to_string().to_uppercase().parse()), policies.map(Ok));
    assert_eq!("Threads-First".parse(), Ok(Growth::ThreadsFirst));
    let error = "lazy".parse::<Growth>().unwrap_err().to_string();
    assert!(error.contains("lazy") && error.contains("queue-first, threads-first"), "{error}");
}

#[test]
fn every_error_fits_a_shared_error_box() {
    fn boxed<E: Error + Send + Sync + 'static>(error: E) -> String {
        Box::<dyn Error + Send + Sync>::from(error).to_string()
    }
    let pool = sized(1, 1, 0).name("reports").build().unwrap();
    assert!(boxed(pool.submit(|| panic!("boom")).unwrap().join().unwrap_err()).contains("boom"));
    assert!(boxed(pool.invoke_any([|| "x".parse::<u8>()]).unwrap_err()).contains("invalid digit"));
    assert!(boxed(pool.reconfigure(|s| s.max_threads = 0).unwrap_err()).contains("max_threads"));
    pool.shutdown();
    let not_sync = Cell::new(0);
    assert!(boxed(pool.execute(move || not_sync.set(1)).unwrap_err()).contains("reports"));
    let _ = (boxed::<threadworks::RunError>, boxed::<threadworks::Cancelled>, boxed::<threadworks::Panic>);
}

#[cfg(feature = "serde")]
mod serde {
    use serde_json::{from_value, json, to_value};
    use threadworks::{RunState, WorkerState};

    use super::*;

    #[test]
    fn settings_go_out_and_come_back() {
        let builder = sized(2, 4, usize::MAX).keep_alive(Duration::MAX).growth(Growth::ThreadsFirst);
        let settings = builder.rejection(Rejection::CallerRuns).build().unwrap().settings();
        let value = to_value(&settings).unwrap();
        assert_eq!([&value["growth"], &value["rejection"]], ["threads-first", "caller-runs"]);
        assert_eq!(ThreadPool::builder().settings(from_value(value).unwrap()).build().unwrap().settings(), settings);
    }

    #[test]
    fn a_missing_field_is_its_default_and_an_unknown_one_is_an_error() {
        let mut expected = Settings::default();
        expected.queue_capacity = 5;
        assert_eq!(from_value::<Settings>(json!({"queue_capacity": 5})).unwrap(), expected);
        assert!(from_value::<Settings>(json!({"max_thread": 5})).unwrap_err().to_string().contains("max_thread"));
    }

    #[test]
    fn stats_and_states_keep_their_names() {
        let pool = sized(1, 1, 0).build().unwrap();
        burst(&pool, 1);
        let stats = json!({
            "workers": 1, "largest": 1, "active": 0, "queued": 0, "blocked": 0, "scheduled": 0, "accepted": 1, "rejected": 0,
            "saturated": 0, "completed": 1, "panicked": 0, "cancelled": 0, "discarded": 0, "expired": 0,
            "returned": 0, "diverted": 0, "timed_out": 0, "weight": 0, "patience": null, "shed": 0
        });
        assert_eq!(to_value(pool.stats()).unwrap(), stats);
        assert_eq!(to_value((RunState::Tidying, WorkerState::Idle)).unwrap(), json!(["tidying", "idle"]));
    }
}
