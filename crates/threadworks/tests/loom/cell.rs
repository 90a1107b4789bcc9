//! A task's cell on its own, without a pool, so that the search can go deeper. Loom checks each use of the
//! closure, the result and the waker against every other.

use std::sync::Mutex;
use std::task::Poll;

use loom::thread;
use threadworks::{Executor, ExecutorExt, Rejected, Task, TaskHandle};

use crate::kit::{Count, Fate, Latch, Probe, block_on, check, check_race, fate, poll};

const PREEMPTIONS: usize = 4;

#[derive(Default)]
struct Keeper(Mutex<Option<Task>>);

impl Executor for Keeper {
    fn execute_task(&self, task: Task) -> Result<(), Rejected<Task>> {
        *self.0.lock().unwrap() = Some(task);
        Ok(())
    }
}

/// Makes a task, and has another thread deal with it.
fn beside<T: Send + 'static>(
    closure: impl FnOnce() -> T + Send + 'static,
    deal_with: fn(Task),
) -> (TaskHandle<T>, thread::JoinHandle<()>) {
    let keeper = Keeper::default();
    let handle = keeper.submit(closure).unwrap();
    let task = keeper.0.into_inner().unwrap().unwrap();
    (handle, thread::spawn(move || deal_with(task)))
}

#[test]
fn the_closure_goes_to_the_runner_or_to_a_cancel() {
    check_race(PREEMPTIONS, [Fate::Ran, Fate::Cancelled], || {
        let probe = Probe::default();
        let (handle, runner) = beside(probe.task(), Task::run);
        let cancelled = handle.cancel();
        let fate = fate(handle.join());
        assert_eq!(fate == Fate::Cancelled, cancelled);
        probe.assert_ended(fate);
        runner.join().unwrap();
        fate
    });
}

#[test]
fn the_closure_is_dropped_by_its_holder_or_by_a_cancel() {
    check_race(PREEMPTIONS, [Fate::Discarded, Fate::Cancelled], || {
        let probe = Probe::default();
        let (handle, holder) = beside(probe.task(), drop);
        handle.cancel();
        let fate = fate(block_on(handle));
        probe.assert_ended(fate);
        holder.join().unwrap();
        fate
    });
}

#[test]
fn the_value_is_dropped_by_the_runner_or_by_a_handle_that_was_polled() {
    check(PREEMPTIONS, || {
        let drops = Count::default();
        let value = drops.on_drop();
        let (mut handle, runner) = beside(move || value, Task::run);
        drop(poll(&mut handle, &Latch::default()));
        drop(handle);
        runner.join().unwrap();
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_waker_may_be_replaced_twice_as_the_task_ends() {
    check(PREEMPTIONS, || {
        let (mut handle, runner) = beside(|| 7, Task::run);
        let early = (0..2).map(|_| poll(&mut handle, &Latch::default())).find(Poll::is_ready);
        let result = if let Some(Poll::Ready(result)) = early { result } else { block_on(handle) };
        assert_eq!(result.unwrap(), 7);
        runner.join().unwrap();
    });
}

#[test]
fn a_thread_and_a_future_that_both_wait_are_both_woken() {
    check(PREEMPTIONS, || {
        let (mut handle, runner) = beside(|| 7, Task::run);
        let woken = Latch::default();
        if poll(&mut handle, &woken).is_pending() {
            assert_eq!(handle.join().unwrap(), 7);
            woken.wait();
        }
        runner.join().unwrap();
    });
}
