//! With nothing else set, a call does what it says.

use std::borrow::Cow;
use std::error::Error;
use std::hash::Hash;
use std::io;
use std::num::{NonZeroU16, NonZeroU128};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pollster::block_on;
use threadworks::{Growth, InvokeError, RejectReason, RunError, ThreadPool};

use crate::{burst, held, support::*};

#[test]
fn a_maximum_that_is_set_alone_or_raised_later_gives_that_many_threads() {
    exit_if_hung();
    burst(&ThreadPool::builder().max_threads(64).build().unwrap(), 64);
    for pool in [ThreadPool::builder().threads(8).queue_capacity(100).build().unwrap(), ThreadPool::fixed(8)] {
        pool.reconfigure(|settings| settings.max_threads = 16).unwrap();
        burst(&pool, 16);
    }
}

#[test]
fn only_a_core_of_its_own_makes_a_pool_grow_queue_first() {
    let builder = ThreadPool::builder;
    for (builder, growth) in [
        (builder().core_threads(2).max_threads(8), Growth::QueueFirst),
        (builder().threads(8).core_threads(2), Growth::QueueFirst),
        (builder().core_threads(2).threads(8), Growth::ThreadsFirst),
        (builder().threads(2).max_threads(8), Growth::ThreadsFirst),
        (builder().growth(Growth::ThreadsFirst).core_threads(2), Growth::ThreadsFirst),
        (builder().growth(Growth::QueueFirst).threads(8), Growth::QueueFirst),
    ] {
        assert_eq!(builder.build().unwrap().settings().growth, growth);
    }
}

#[cfg(feature = "serde")]
#[test]
fn settings_from_a_file_are_completed_as_the_builder_does() {
    let read = |text| serde_json::from_str::<threadworks::Settings>(text).unwrap();
    let built = |builder: threadworks::Builder| builder.build().unwrap().settings();
    assert_eq!(read(r#"{"max_threads": 1}"#), built(ThreadPool::builder().max_threads(1)));
    assert_eq!(read(r#"{"max_threads": 640}"#), built(ThreadPool::builder().max_threads(640)));
    assert_eq!(read(r#"{"core_threads": 640}"#), built(ThreadPool::builder().core_threads(640)));
    assert_eq!(read(r#"{"core_threads": 1, "growth": "threads-first"}"#).growth, Growth::ThreadsFirst);
}

#[test]
fn a_higher_priority_starts_first_and_a_key_still_keeps_its_order() {
    let ((pool, gate), log) = (held(ThreadPool::builder().threads(1)), Log::new());
    pool.execute(log.task("plain")).unwrap();
    pool.task().key(1).priority(-1).execute(log.task("first of its key")).unwrap();
    pool.task().key(1).priority(5).execute(log.task("second of its key")).unwrap();
    pool.task().priority(9).execute(log.task("urgent")).unwrap();
    gate.open();
    pool.wait_idle();
    assert_eq!(log.take(), ["urgent", "plain", "first of its key", "second of its key"]);
}

/// Whether the second waits for the first, as a key and as a group alike.
fn are_one<A, B>(first: A, second: B) -> bool
where
    A: Hash + Eq + Clone + Send + 'static,
    B: Hash + Eq + Clone + Send + 'static,
{
    let (pool, gate) = (ThreadPool::builder().threads(4).group_threads(1).build().unwrap(), Gate::new());
    pool.task().key(first.clone()).execute(gate.task()).unwrap();
    pool.task().group(first).execute(gate.task()).unwrap();
    pool.task().key(second.clone()).execute(gate.task()).unwrap();
    pool.task().group(second).execute(gate.task()).unwrap();
    let held = pool.stats().queued;
    gate.open();
    assert_ne!(held, 1, "keys and groups are told apart in different ways");
    held == 2
}

#[test]
fn integers_are_one_key_exactly_if_their_values_are_equal() {
    assert!(are_one(7, 7_u64) && are_one(7_u8, 7_i128) && are_one(7_usize, 7_i16) && are_one(-7_i8, -7_isize));
    assert!(are_one(NonZeroU16::new(7).unwrap(), 7) && are_one(u64::MAX, i128::from(u64::MAX)));
    assert!(are_one(1_u128 << 100, 1_i128 << 100) && are_one(u128::MAX, NonZeroU128::MAX));
    assert!(!are_one(-1, u64::MAX) && !are_one(-1_i8, u8::MAX) && !are_one(-1_i128, u128::MAX));
    assert!(!are_one(1_u128 << 64, 0) && !are_one(7, "7"));
}

#[test]
fn text_paths_and_bytes_are_one_key_whatever_holds_them() {
    let text = || String::from("acme");
    assert!(are_one(text(), "acme") && are_one(text(), Arc::<str>::from("acme")) && are_one("acme", Arc::new(text())));
    assert!(are_one(Box::<str>::from("acme"), Cow::Borrowed("acme")) && are_one(Cow::<str>::Owned(text()), text()));
    assert!(are_one(PathBuf::from("a/b"), Path::new("a/b")) && are_one(vec![1_u8], Arc::<[u8]>::from([1])));
    assert!(!are_one(text(), Arc::<str>::from("other")));
}

#[test]
fn a_refusal_names_its_pool_however_it_is_reported() {
    for name in ["images", "reports"] {
        let (pool, gate) = held(ThreadPool::builder().name(name).threads(1).queue_capacity(0));
        let error = block_on(pool.run(|| ())).unwrap_err();
        assert!(matches!(error, RunError::Rejected(RejectReason::Saturated)));
        assert_eq!(error.to_string(), format!("pool {name:?} rejected the task: the pool is saturated"));
        assert_eq!(RunError::from(pool.execute(|| ()).unwrap_err()).to_string(), error.to_string());
        gate.open();

        pool.shutdown();
        let message = format!("pool {name:?} rejected the task: the pool is shut down");
        assert_eq!(pool.map([1], |n| n).next().unwrap().unwrap_err().to_string(), message);
        assert_eq!(pool.scope(|s| s.map([1], |n| n).next()).unwrap().unwrap_err().to_string(), message);
        let error = pool.invoke_any([|| Ok::<(), u8>(())]).unwrap_err();
        assert!(matches!(error, InvokeError::Rejected(reason) if reason == RejectReason::Shutdown));
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn a_run_that_got_no_thread_gives_the_cause() {
    for cause in ["out of memory", "too many processes"] {
        let pool = ThreadPool::builder().name("io").thread_factory(move |_| Err(io::Error::other(cause)));
        let error = block_on(pool.build().unwrap().run(|| ())).unwrap_err();
        assert!(matches!(error, RunError::Rejected(RejectReason::SpawnFailed)));
        assert_eq!(error.to_string(), "pool \"io\" rejected the task: a thread could not be started");
        assert_eq!(error.source().unwrap().downcast_ref::<io::Error>().unwrap().to_string(), cause);
    }
}
