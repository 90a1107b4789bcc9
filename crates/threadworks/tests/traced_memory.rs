//! What a task allocates when it has a name, is timed and is in a span. One test, since the allocator counts for the
//! whole process, and a global subscriber cannot be taken back.
#![cfg(all(feature = "tracing", not(threadworks_loom)))]

#[path = "support/counting.rs"]
mod counting;
#[path = "support/mod.rs"]
mod support;

use std::hint::black_box;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Wake, Waker};

use counting::allocations;
use support::Counter;
use threadworks::ThreadPool;
use tracing::info_span;
use tracing::subscriber::{set_global_default, with_default};
use tracing_subscriber::registry;

const CALLS: usize = 2_000;
/// For the test harness, for a histogram that meets a new range of times, and for the batches in which the boxes of
/// options go back to the submitter, 32 at a time.
const STRAY_ALLOCATIONS: usize = 100 + CALLS / 32;

/// Counts wake-ups and finished tasks. It is a static so that it takes no room in a closure.
static EVENTS: LazyLock<Counter> = LazyLock::new(Counter::new);

struct CountsEvents;

impl Wake for CountsEvents {
    fn wake(self: Arc<Self>) {
        EVENTS.bump();
    }
}

fn allocations_per_call(call: impl Fn()) -> usize {
    (0..CALLS / 4).for_each(|_| call());
    let before = allocations();
    (0..CALLS).for_each(|_| call());
    (allocations() - before).saturating_sub(STRAY_ALLOCATIONS).div_ceil(CALLS)
}

/// The allocations of one `run` and of one `execute`.
fn measure() -> (usize, usize) {
    let pool = ThreadPool::builder().threads(1).timing(true).build().unwrap();
    let (_entered, waker) = (info_span!("request").entered(), Waker::from(Arc::new(CountsEvents)));
    let run = allocations_per_call(|| {
        let (mut future, mut seen) = (pin!(pool.task().name("render").run(|| 7)), EVENTS.get());
        while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            EVENTS.wait_for(seen + 1);
            seen = EVENTS.get();
        }
    });
    let execute = allocations_per_call(|| {
        let (data, seen) = ([1_u64; 5], EVENTS.get());
        let task = move || {
            black_box(data);
            EVENTS.bump();
        };
        assert_eq!(size_of_val(&task), 40);
        pool.task().name("render").execute(task).unwrap();
        EVENTS.wait_for(seen + 1);
    });
    pool.wait_idle();
    assert_eq!(pool.timings().by_name["render"].run.count(), pool.stats().accepted);
    (run, execute)
}

#[test]
fn a_named_timed_task_in_a_span_costs_one_allocation_to_run_and_none_to_execute() {
    let scoped = with_default(registry(), measure);
    set_global_default(registry()).unwrap();
    let global = measure();
    assert!(
        [scoped, global].into_iter().all(|(run, execute)| run <= 1 && execute == 0),
        "allocations of (run, execute): {scoped:?} with a scoped subscriber, {global:?} with a global one"
    );
}
