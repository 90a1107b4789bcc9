//! Closures of every size and alignment, on every way into and out of a pool.
#![cfg(not(threadworks_loom))]

#[path = "support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use support::{Counter, Gate, watchdog};
use threadworks::{Executor, Rejection, Task, ThreadPool};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's guarantees are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the memory came from `alloc` above.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[derive(Default)]
struct Tally {
    runs: AtomicUsize,
    drops: AtomicUsize,
    damaged: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Destructor {
    Returns,
    Panics,
}

/// Each test has a type with a tally of its own, since a closure of no size cannot point to one.
trait Shape: Send + 'static {
    const DESTRUCTOR: Destructor;
    fn tally() -> &'static Tally;
}

/// `SIZE` bytes, aligned as an `A`.
#[repr(C)]
struct Capture<S: Shape, A, const SIZE: usize> {
    alignment: [A; 0],
    bytes: [u8; SIZE],
    shape: PhantomData<S>,
}

impl<S: Shape, A: Send + 'static, const SIZE: usize> Capture<S, A, SIZE> {
    fn closure() -> impl FnOnce() + Send + 'static {
        let capture =
            Self { alignment: [], bytes: std::array::from_fn(|index| index as u8 ^ 0xA5), shape: PhantomData };
        move || {
            let _capture = capture;
            S::tally().runs.fetch_add(1, SeqCst);
        }
    }
}

impl<S: Shape, A, const SIZE: usize> Drop for Capture<S, A, SIZE> {
    fn drop(&mut self) {
        let aligned = std::hint::black_box(std::ptr::from_ref(self).addr()) % align_of::<A>() == 0;
        let whole = self.bytes.iter().enumerate().all(|(index, &byte)| byte == index as u8 ^ 0xA5);
        S::tally().damaged.fetch_add(usize::from(!aligned || !whole), SeqCst);
        S::tally().drops.fetch_add(1, SeqCst);
        if S::DESTRUCTOR == Destructor::Panics {
            resume_unwind(Box::new("a destructor"));
        }
    }
}

fn takes_every_way<S: Shape, F: FnOnce() + Send + 'static>(closure: fn() -> F, allocations: usize) {
    let panics = Counter::new();
    let (tally, reported) = (S::tally(), panics.clone());
    let here = |code: &mut dyn FnMut()| _ = catch_unwind(AssertUnwindSafe(code)).inspect_err(|_| _ = panics.bump());
    let mut ways = 0;
    let mut expect = |way: &str, runs: usize| {
        ways += 1;
        let counts = [&tally.runs, &tally.drops, &tally.damaged].map(|count| count.swap(0, SeqCst));
        assert_eq!(counts, [runs, 1, 0], "runs, drops and damage of a closure that was {way}");
        assert_eq!(panics.get(), if S::DESTRUCTOR == Destructor::Panics { ways } else { 0 }, "{way}");
    };
    let builder = ThreadPool::builder().threads(1).queue_capacity(1).on_panic(move |_| _ = reported.bump());
    let pool = builder.on_rejected(|_, offer| offer.take().run()).rejection(Rejection::Abort).build().unwrap();
    let set_policy = |policy| pool.reconfigure(|settings| settings.rejection = policy).unwrap();

    for way in ["given to a new worker", "given to an idle worker"] {
        pool.execute(closure()).unwrap();
        pool.wait_idle();
        expect(way, 1);
    }
    drop(pool.submit(closure()).unwrap().join().inspect_err(|_| _ = panics.bump()));
    expect("submitted", 1);

    let before = ALLOCATIONS.get();
    let task = Task::new(closure());
    assert_eq!(ALLOCATIONS.get() - before, allocations);
    pool.execute_task(task).unwrap();
    pool.wait_idle();
    expect("made into a task", 1);

    let gate = Gate::new();
    pool.execute(gate.task()).unwrap();
    gate.wait_for_arrivals(1);
    assert!(pool.submit(closure()).unwrap().cancel());
    expect("cancelled", 0);

    set_policy(Rejection::DiscardOldest);
    pool.execute(closure()).unwrap();
    pool.execute(|| ()).unwrap();
    expect("evicted", 0);
    for (policy, runs) in [(Rejection::Discard, 0), (Rejection::CallerRuns, 1), (Rejection::Custom, 1)] {
        set_policy(policy);
        pool.execute(closure()).unwrap();
        expect(&format!("left to the policy {policy}"), runs);
    }

    here(&mut || pool.try_execute(closure()).unwrap_err().into_inner()());
    expect("refused and then called", 1);
    here(&mut || pool.try_submit(closure()).unwrap_err().into_inner()());
    expect("refused a handle and then called", 1);
    here(&mut || drop(pool.try_execute(closure())));
    expect("refused and then dropped", 0);

    pool.reconfigure(|settings| settings.queue_capacity = 3).unwrap();
    (0..2).for_each(|_| pool.execute(closure()).unwrap());
    let mut returned = pool.shutdown_now();
    here(&mut || returned.pop().unwrap().run());
    expect("returned and then run", 1);
    drop(returned);
    expect("returned and then dropped", 0);
    gate.open();
}

#[repr(align(16))]
struct Align16;
#[repr(align(64))]
struct Align64;
#[repr(align(4096))]
struct Align4096;

macro_rules! shapes {
    ($($name:ident: $size:literal bytes as $align:ty, $allocations:literal allocations;)+) => {$(
        mod $name {
            use super::*;
            shapes!(@test is_run_and_dropped_once, Returns, $size, $align, $allocations);
            shapes!(@test is_dropped_once_if_its_destructor_panics, Panics, $size, $align, $allocations);
        }
    )+};
    (@test $name:ident, $destructor:ident, $size:literal, $align:ty, $allocations:literal) => {
        #[test]
        fn $name() {
            struct This;
            impl Shape for This {
                const DESTRUCTOR: Destructor = Destructor::$destructor;
                fn tally() -> &'static Tally {
                    static TALLY: std::sync::LazyLock<Tally> = std::sync::LazyLock::new(Tally::default);
                    &TALLY
                }
            }
            assert_eq!(size_of::<Capture<This, $align, $size>>(), $size);
            watchdog(|| takes_every_way::<This, _>(Capture::<This, $align, $size>::closure, $allocations));
        }
    };
}

shapes! {
    zero_sized: 0 bytes as u8, 0 allocations;
    zero_sized_and_over_aligned: 0 bytes as Align64, 0 allocations;
    one_byte: 1 bytes as u8, 0 allocations;
    at_the_limit: 40 bytes as u64, 0 allocations;
    one_byte_past_the_limit: 41 bytes as u8, 1 allocations;
    one_word_past_the_limit: 48 bytes as u64, 1 allocations;
    small_and_over_aligned: 16 bytes as Align16, 1 allocations;
    a_whole_page: 4096 bytes as Align4096, 1 allocations;
}
