//! Joining, awaiting and cancelling, and the order in which a task ends.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::{panic::panic_any, pin::pin, time::Duration};
use threadworks::{PoolHandle, Rejection::Abort, TaskError, is_cancelled};

use crate::{assert_balanced, cloned, held, reporting, sized, sleep_for_ever, stuck, support::*};

struct OnWake<F>(F);

impl<F: Fn()> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

fn waker(code: impl Fn() + Send + Sync + 'static) -> Waker {
    Arc::new(OnWake(code)).into()
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn an_awaited_handle_gives_the_value_or_the_panic() {
    let pool = sized(2, 2, 8).build().unwrap();
    pollster::block_on(async {
        for n in 0..200 {
            assert_eq!(pool.submit(move || n).unwrap().await.unwrap(), n);
        }
        let Err(TaskError::Panicked(panic)) = pool.submit(|| panic_any(7_u8)).unwrap().await else { unreachable!() };
        assert_eq!(panic.into_payload().downcast_ref(), Some(&7_u8));
    });
}

#[test]
fn only_the_latest_waker_is_woken() {
    let ((pool, gate), woken) = (stuck(1, Abort), [Counter::new(), Counter::new()]);
    let mut handle = pin!(pool.submit(|| 7).unwrap());
    for count in &woken {
        let waker = waker(cloned!(count => move || _ = count.bump()));
        assert!(handle.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    }
    gate.open();
    woken[1].wait_for(1);
    assert!(matches!(handle.poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(7))));
    assert_eq!(woken[0].get(), 0);
}

#[test]
fn a_panicking_waker_or_destructor_costs_no_worker_and_no_handle() {
    let (builder, panics) = reporting(sized(1, 1, 4));
    let (pool, gate) = held(builder);
    let bomb = OnDrop(|| panic!("capture"));
    assert!(pool.submit(move || drop(bomb)).unwrap().cancel());
    drop(pool.submit(|| OnDrop(|| panic!("result"))).unwrap());
    let mut handle = pool.submit(|| 7).unwrap();
    assert!(pin!(&mut handle).poll(&mut Context::from_waker(&waker(|| panic!("waker")))).is_pending());
    let last = pool.submit(|| 8).unwrap();
    gate.open();
    assert_eq!((last.join().unwrap(), handle.join().unwrap(), pool.stats().workers), (8, 7, 1));
    drop(pool);
    assert_eq!(panics.take(), ["capture", "result", "waker"]);
}

#[test]
fn a_timed_wait_leaves_the_task_alone() {
    let (pool, gate) = stuck(1, Abort);
    let handle = pool.submit(|| 7).unwrap();
    assert!(!handle.wait_timeout(Duration::ZERO) && !handle.wait_timeout(GLANCE) && !handle.is_finished());
    gate.open();
    assert!(handle.wait_timeout(DEADLINE) && handle.wait_timeout(Duration::ZERO) && handle.is_finished());
    assert!(!handle.cancel());
    assert_eq!(handle.join().unwrap(), 7);
}

#[test]
fn cancelling_a_queued_task_frees_its_slot_and_captures() {
    let ((pool, gate), drops) = (stuck(1, Abort), DropCounter::new());
    let token = drops.token();
    let handle = pool.submit(move || drop(token)).unwrap();
    assert!(handle.cancel());
    assert_eq!((drops.dropped(), pool.stats().queued, pool.stats().cancelled), (1, 0, 1));
    assert!(matches!(pollster::block_on(handle), Err(TaskError::Cancelled)));
    gate.open();
}

#[test]
fn a_running_task_is_asked_to_cancel_keeps_its_slot_and_gives_its_value() {
    let (pool, started, ending) = (sized(1, 1, 0).build().unwrap(), Counter::new(), Gate::new());
    let task = cloned!(started, ending => move || {
        let before = is_cancelled();
        started.bump();
        let slept = sleep_for_ever();
        ending.wait();
        (before, slept.is_err(), is_cancelled())
    });
    let handle = pool.submit(task).unwrap();
    started.wait_for(1);
    assert!(!handle.cancel());
    ending.wait_for_arrivals(1);
    assert!(pool.execute(|| ()).is_err() && !handle.is_finished());
    ending.open();
    assert_eq!(handle.join().unwrap(), (false, true, true));
    let next = pool.submit(|| (is_cancelled(), threadworks::sleep(Duration::from_millis(1)).is_ok()));
    assert_eq!(next.unwrap().join().unwrap(), (false, true));
    assert_eq!((pool.stats().completed, pool.stats().cancelled), (2, 0));
}

#[test]
fn a_task_that_its_cancelled_submitter_runs_and_does_not_wait_for_has_its_own_flag() {
    let (pool, gate) = (sized(1, 1, 0).rejection(threadworks::Rejection::CallerRuns).build().unwrap(), Gate::new());
    let (own, wait) = (pool.handle(), gate.task());
    let parent = pool.submit(move || {
        wait();
        let (report, reported) = std::sync::mpsc::channel();
        let before = is_cancelled();
        own.execute(move || report.send(is_cancelled()).unwrap()).unwrap();
        [before, reported.try_recv().unwrap(), is_cancelled()]
    });
    let parent = parent.unwrap();
    gate.wait_for_arrivals(1);
    assert!(!parent.cancel());
    gate.open();
    assert_eq!(parent.join().unwrap(), [true, false, true]);
}

#[test]
fn a_cancel_that_races_the_start_is_true_only_if_the_task_never_runs() {
    let (pool, runs, mut lost) = (sized(2, 2, 8).build().unwrap(), Counter::new(), 0);
    for n in 0..3000 {
        let handle = pool.submit(cloned!(runs => move || runs.bump())).unwrap();
        (0..n % 100).for_each(|_| std::hint::spin_loop());
        let cancelled = handle.cancel();
        assert_eq!(handle.join().is_err(), cancelled);
        lost += usize::from(!cancelled);
    }
    pool.wait_idle();
    assert_eq!(runs.get(), lost);
    assert_balanced(&pool);
}

#[test]
fn only_panics_that_no_handle_sees_are_reported() {
    let (builder, panics) = reporting(sized(1, 1, 4));
    let (pool, gate) = held(builder);
    pool.execute(|| panic!("executed")).unwrap();
    drop(pool.submit(|| panic!("detached")).unwrap());
    let unread = pool.submit(|| panic!("unread")).unwrap();
    let joined = pool.submit(|| panic!("joined {}", 7)).unwrap();
    gate.open();
    assert!(matches!(joined.join(), Err(TaskError::Panicked(panic)) if panic.message() == "joined 7"));
    drop(unread);
    assert_eq!(pool.stats().panicked, 4);
    drop(pool);
    let mut panics = panics.take();
    panics.sort();
    assert_eq!(panics, ["detached", "executed", "unread"]);
}

#[test]
fn a_task_ends_with_its_captures_then_its_hook_then_its_count_then_its_handle() {
    let (log, own) = (Log::new(), Arc::new(Mutex::new(None::<PoolHandle>)));
    let note =
        cloned!(log, own => move |step| log.push((step, own.lock().unwrap().as_ref().unwrap().stats().completed)));
    let pool = sized(1, 1, 0).after_task(cloned!(note => move |_, _| note("hook"))).build().unwrap();
    *own.lock().unwrap() = Some(pool.handle());
    let capture = OnDrop(cloned!(note => move || note("captures")));
    pool.submit(move || _ = std::hint::black_box(&capture)).unwrap().join().unwrap();
    note("handle");
    // A hook that holds its own pool would leak it.
    own.lock().unwrap().take();
    assert_eq!(log.take(), [("captures", 0), ("hook", 0), ("handle", 1)]);
}
