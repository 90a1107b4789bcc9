//! After its first poll, a `run` future's task enters, runs, or leaves the line without another.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use threadworks::{PoolHandle, Rate, RejectReason, Run, RunError, Settings, TaskBuilder, TaskError, Worker};

use crate::rig::*;
use crate::support::{Counter, DropCounter, Gate, Log};

struct Signal {
    woken: AtomicBool,
    thread: Thread,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, SeqCst);
        self.thread.unpark();
    }
}

/// A future that has had its first poll, and gets another only when the test says so.
struct Started<T> {
    future: Run<T>,
    signal: Arc<Signal>,
    result: Option<Result<T, RunError>>,
}

fn start<T>(future: Run<T>) -> Started<T> {
    let signal = Arc::new(Signal { woken: AtomicBool::new(true), thread: thread::current() });
    let mut started = Started { future, signal, result: None };
    started.poll_if_woken();
    started
}

impl<T> Started<T> {
    fn is_woken(&self) -> bool {
        self.signal.woken.load(SeqCst)
    }

    /// Says whether the future has given its result.
    fn poll_if_woken(&mut self) -> bool {
        if self.result.is_none() && self.signal.woken.swap(false, SeqCst) {
            let waker = Waker::from(Arc::clone(&self.signal));
            if let Poll::Ready(result) = Pin::new(&mut self.future).poll(&mut Context::from_waker(&waker)) {
                self.result = Some(result);
            }
        }
        self.result.is_some()
    }

    /// Awaits this future and polls no other.
    #[track_caller]
    fn finish(mut self) -> Result<T, RunError> {
        park_until("the future gives its result", || self.poll_if_woken());
        self.result.unwrap()
    }
}

/// Tries `condition` after each wake-up of one of this thread's futures.
#[track_caller]
fn park_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        thread::park_timeout(SOON.saturating_sub(start.elapsed()));
        assert!(start.elapsed() < SOON, "never happened: {what}");
    }
}

/// Starts `n` futures, and counts their tasks as they run.
fn start_counted(pool: &PoolHandle, n: usize) -> (Vec<Started<usize>>, Counter) {
    let ran = Counter::new();
    let futures = std::iter::repeat_n(ran.clone(), n).map(|ran| start(pool.run(move || ran.bump()))).collect();
    (futures, ran)
}

#[test]
fn a_loop_over_buffered_runs_can_await_another_run() {
    let pool = sized(4, 4, 8).build().unwrap();
    let busy = hold(&pool, 4);
    let mut stream = (0..500).map(|n| start(pool.run(move || n)));
    let mut buffer: VecDeque<_> = stream.by_ref().take(32).collect();
    busy.open();
    let mut results = Vec::new();
    while let Some(oldest) = buffer.pop_front() {
        let n = oldest.finish().unwrap();
        results.push(start(pool.run(move || n)).finish().unwrap());
        buffer.extend(stream.next());
    }
    assert!(results.into_iter().eq(0..500));
}

#[test]
fn unpolled_futures_keep_no_room_from_other_callers() {
    let pool = sized(4, 4, 8).build().unwrap();
    let busy = hold(&pool, 4);
    let _futures = start_counted(&pool, 32);
    busy.open();
    pool.wait_idle();
    soon("a caller that will not wait is accepted", || pool.try_execute(|| ()).is_ok());
}

#[test]
fn buffered_runs_of_one_key_run_in_order_however_they_are_polled() {
    const TASKS: usize = 20_000;
    let (pool, log) = (sized(4, 4, 8).build().unwrap(), Log::new());
    let busy = hold_key(&pool, "account");
    let mut stream = (0..TASKS).map(|n| start(pool.task().key("account").run(log.task(n))));
    let mut buffer: VecDeque<_> = stream.by_ref().take(64).collect();
    busy.open();
    while !buffer.is_empty() {
        park_until("the oldest future gives its result", || {
            for newest_first in buffer.iter_mut().rev() {
                newest_first.poll_if_woken();
            }
            buffer[0].result.is_some()
        });
        buffer.pop_front().unwrap().finish().unwrap();
        buffer.extend(stream.next());
    }
    let order = log.take();
    assert_eq!(order.windows(2).find(|pair| pair[0] > pair[1]), None, "a task ran before an earlier one");
    assert_eq!(order.len(), TASKS);
}

#[test]
fn a_thread_can_block_in_execute_while_its_own_futures_wait_for_room() {
    let pool = sized(4, 4, 8).build().unwrap();
    let busy = hold(&pool, 4);
    let (futures, ran) = start_counted(&pool, 32);
    busy.open();
    // The futures go with the call, so nothing can poll them until it has returned.
    let handle = pool.handle();
    let futures = returns("execute", move || handle.execute(|| ()).map(|()| futures).unwrap());
    soon("every future's task runs", || ran.get() == futures.len());
}

#[test]
fn waiting_tasks_run_unpolled_in_the_order_in_which_they_began_to_wait() {
    for capacity in [0, 1, 3] {
        let (pool, log) = (sized(1, 1, capacity).build().unwrap(), Log::new());
        let busy = hold(&pool, 1);
        let futures: Vec<_> = (0..10).map(|n| start(pool.run(log.task(n)))).collect();
        busy.open();
        soon("every task runs", || pool.stats().completed == 11);
        assert_eq!(log.take(), Vec::from_iter(0..10));
        futures.into_iter().for_each(|future| future.finish().unwrap());
    }
}

#[test]
fn threads_and_futures_wait_in_one_line() {
    let (pool, log) = (sized(1, 1, 0).build().unwrap(), Log::new());
    let busy = hold(&pool, 1);
    let _first = start(pool.run(log.task("first future")));
    let (handle, task) = (pool.handle(), log.task("thread"));
    thread::spawn(move || handle.execute(task).is_ok());
    soon("the thread waits", || pool.stats().blocked == 2);
    let _second = start(pool.run(log.task("second future")));
    busy.open();
    soon("every task runs", || pool.stats().completed == 4);
    assert_eq!(log.take(), ["first future", "thread", "second future"]);
}

#[test]
fn a_future_is_woken_when_its_task_ends_and_not_when_it_enters() {
    let (pool, gate) = (sized(1, 1, 0).build().unwrap(), Gate::new());
    let busy = hold(&pool, 1);
    let mut future = start(pool.run(gate.task()));
    busy.open();
    soon("the task starts", || gate.arrived() == 1);
    assert!(!future.is_woken());
    gate.open();
    park_until("the future is woken", || future.is_woken());
    assert!(future.poll_if_woken());
}

#[test]
fn blocked_counts_the_tasks_that_wait_until_they_enter_or_leave() {
    let (pool, gate) = (sized(1, 1, 1).build().unwrap(), Gate::new());
    let counts = || {
        let stats = pool.stats();
        (stats.accepted, stats.queued, stats.blocked)
    };
    let busy = hold(&pool, 1);
    let _never_polled = pool.run(|| ());
    let mut futures: Vec<_> = (0..5).map(|_| start(pool.run(gate.task()))).collect();
    assert_eq!(counts(), (2, 1, 4));
    futures.pop();
    assert_eq!(counts(), (2, 1, 3));
    busy.open();
    soon("one waiter enters", || counts() == (3, 1, 2));
    gate.open();
    soon("the others enter", || counts() == (5, 0, 0));
}

/// Gives a task `limit` on a pool that stays full. It must leave the line and be freed before its future is polled.
#[track_caller]
fn error_after_leaving_unpolled(limit: fn(TaskBuilder<'_>) -> TaskBuilder<'_>) -> RunError {
    let (pool, drops) = (sized(1, 1, 0).build().unwrap(), DropCounter::new());
    let (busy, token) = (hold(&pool, 1), drops.token());
    let future = start(limit(pool.task()).run(move || drop(token)));
    soon("the closure is freed", || drops.dropped() == 1);
    assert_eq!(pool.stats().blocked, 0);
    let error = future.finish().unwrap_err();
    busy.open();
    pool.wait_idle();
    assert_eq!(pool.stats().completed, 1);
    error
}

#[test]
fn the_end_of_the_wait_for_room_frees_the_closure_unpolled() {
    let error = error_after_leaving_unpolled(|task| task.wait_for_room(MOMENT));
    assert!(matches!(error, RunError::Rejected(RejectReason::Saturated)), "{error:?}");
}

#[test]
fn expiry_frees_the_closure_of_a_waiting_task_unpolled() {
    let error = error_after_leaving_unpolled(|task| task.expire_after(MOMENT));
    assert!(matches!(error, RunError::Task(TaskError::Expired)), "{error:?}");
}

#[test]
fn dropping_a_waiting_future_frees_its_closure_at_once_and_the_line_closes_up() {
    let (pool, drops, log) = (sized(1, 1, 0).build().unwrap(), DropCounter::new(), Log::new());
    let busy = hold(&pool, 1);
    let [_first, second, _third] = [1, 2, 3].map(|n| {
        let (token, task) = (drops.token(), log.task(n));
        start(pool.task().key("account").run(move || (task(), drop(token))))
    });
    drop(second);
    assert_eq!((drops.dropped(), pool.stats().blocked), (1, 2));
    busy.open();
    soon("the others run", || drops.dropped() == 3);
    assert_eq!(log.take(), [1, 3]);
}

#[test]
fn dropping_a_future_whose_task_entered_unpolled_cancels_the_task() {
    let (pool, drops, gate) = (sized(1, 1, 1).build().unwrap(), DropCounter::new(), Gate::new());
    let (busy, token) = (hold(&pool, 1), drops.token());
    pool.execute(gate.task()).unwrap();
    let future = start(pool.run(move || drop(token)));
    busy.open();
    gate.wait_for_arrivals(1);
    soon("the task enters", || pool.stats().accepted == 3);
    drop(future);
    assert_eq!((drops.dropped(), pool.stats().queued, pool.stats().cancelled), (1, 0, 1));
    gate.open();
}

#[test]
fn a_pool_that_is_shut_down_refuses_its_unpolled_waiters_and_terminates() {
    let pool = sized(1, 1, 0).build().unwrap();
    let busy = hold(&pool, 1);
    let (futures, ran) = start_counted(&pool, 3);
    pool.shutdown();
    busy.open();
    assert!(pool.await_termination(SOON));
    assert_eq!((pool.stats().blocked, pool.stats().rejected, ran.get()), (0, 3, 0));
    for future in futures {
        assert!(matches!(future.finish(), Err(RunError::Rejected(RejectReason::Shutdown))));
    }
}

#[test]
fn the_oldest_queued_task_may_be_one_that_waits_for_room() {
    let pool = sized(1, 1, 0).timing(true).build().unwrap();
    let busy = hold(&pool, 1);
    let future = start(pool.run(|| ()));
    soon("the waiter's age shows", || pool.timings().oldest_queued >= Some(MOMENT));
    drop(future);
    assert_eq!(pool.timings().oldest_queued, None);
    busy.open();
}

#[test]
fn the_wait_for_room_is_part_of_the_recorded_wait() {
    const WAIT: Duration = Duration::from_millis(100);
    let pool = sized(1, 1, 0).timing(true).build().unwrap();
    let busy = hold(&pool, 1);
    let future = start(pool.task().name("waiter").run(|| ()));
    // The time itself is what is measured.
    thread::sleep(WAIT);
    busy.open();
    future.finish().unwrap();
    pool.wait_idle();
    let wait = &pool.timings().by_name["waiter"].wait;
    assert_eq!(wait.count(), 1);
    assert!(wait.max() >= WAIT, "a wait of {WAIT:?} was recorded as {:?}", wait.max());
}

/// Holds a worker at the gate that it returns, with a task of a group whose one place in the queue it then fills.
fn fill_group(pool: &PoolHandle, group: &'static str) -> Gate {
    let gate = Gate::new();
    pool.task().group(group).execute(gate.task()).unwrap();
    gate.wait_for_arrivals(1);
    pool.task().group(group).execute(|| ()).unwrap();
    gate
}

#[test]
fn waiters_of_one_key_keep_their_order_when_only_the_later_ones_group_has_room() {
    let (pool, log) = (sized(2, 2, 2).group_threads(1).group_queue_capacity(1).build().unwrap(), Log::new());
    let (full_group, busy) = (fill_group(&pool, "full"), hold(&pool, 1));
    pool.execute(|| ()).unwrap();
    let futures = ["full", "free"].map(|group| start(pool.task().key("account").group(group).run(log.task(group))));
    let (_bystander, bystander_ran) = start_counted(&pool, 1);
    assert_eq!(pool.stats().blocked, 3);
    busy.open();
    soon("a later waiter without the key runs", || bystander_ran.get() == 1);
    full_group.open();
    soon("every task runs", || pool.stats().completed == 7);
    assert_eq!(log.take(), ["full", "free"]);
    futures.into_iter().for_each(|future| future.finish().unwrap());
}

#[test]
fn a_newcomer_whose_group_has_room_does_not_pass_a_waiter_of_its_key() {
    let (pool, log) = (sized(2, 2, 8).group_threads(1).group_queue_capacity(1).build().unwrap(), Log::new());
    let full_group = fill_group(&pool, "full");
    let _futures = ["full", "free"].map(|group| start(pool.task().key("account").group(group).run(log.task(group))));
    full_group.open();
    soon("every task runs", || pool.stats().completed == 4);
    assert_eq!(log.take(), ["full", "free"]);
}

/// Three futures wait behind a stuck worker. They must all run once `raise` has been applied, while it is still stuck.
#[track_caller]
fn assert_waiters_run_after(raise: fn(&mut Settings)) {
    let pool = sized(1, 1, 0).build().unwrap();
    let busy = hold(&pool, 1);
    let (_futures, ran) = start_counted(&pool, 3);
    pool.reconfigure(raise).unwrap();
    soon("every waiter's task runs", || ran.get() == 3);
    busy.open();
}

#[test]
fn more_threads_let_unpolled_waiters_run() {
    assert_waiters_run_after(|s| s.max_threads = 2);
    assert_waiters_run_after(|s| (s.core_threads, s.max_threads) = (4, 4));
}

#[test]
fn a_larger_capacity_lets_unpolled_waiters_in() {
    let pool = sized(1, 1, 0).build().unwrap();
    let busy = hold(&pool, 1);
    let (_futures, ran) = start_counted(&pool, 3);
    pool.reconfigure(|s| s.queue_capacity = 2).unwrap();
    soon("two waiters enter", || (pool.stats().queued, pool.stats().blocked) == (2, 1));
    busy.open();
    soon("every waiter's task runs", || ran.get() == 3);
}

/// A thread factory that waits at `gate`, and fails for the first `failures` calls.
fn slow_factory(gate: &Gate, failures: usize) -> impl Fn(Worker) -> io::Result<JoinHandle<()>> + use<> {
    let (gate, starts) = (gate.clone(), Counter::new());
    move |worker| {
        gate.wait();
        if starts.bump() < failures {
            return Err(io::Error::other("no threads for now"));
        }
        thread::Builder::new().spawn(move || worker.run())
    }
}

#[test]
fn futures_that_came_while_the_first_thread_was_being_started_run_unpolled() {
    for capacity in [0, 8] {
        let slow_start = Gate::new();
        let factory = slow_factory(&slow_start, 0);
        let pool = sized(1, 1, capacity).thread_factory(factory).build().unwrap();
        let handle = pool.handle();
        thread::spawn(move || handle.execute(|| ()).is_ok());
        slow_start.wait_for_arrivals(1);
        let handle = pool.handle();
        let (_futures, ran) = returns("the first polls", move || start_counted(&handle, 3));
        slow_start.open();
        soon("every future's task runs", || ran.get() == 3);
    }
}

#[test]
fn futures_of_one_key_cannot_pass_each_other_when_the_first_thread_fails_to_start() {
    let failing_start = Gate::new();
    let factory = slow_factory(&failing_start, 1);
    let pool = sized(1, 1, 8).thread_factory(factory).build().unwrap();
    let handle = pool.handle();
    let launcher = thread::spawn(move || handle.execute(|| ()).is_ok());
    failing_start.wait_for_arrivals(1);
    let [first, second] = [(); 2].map(|()| start(pool.task().key("account").run(|| ())));
    let without_key = start(pool.run(|| ()));
    failing_start.open();
    assert!(!launcher.join().unwrap());
    for future in [second, first] {
        assert!(matches!(future.finish(), Err(RunError::Rejected(RejectReason::SpawnFailed))));
    }
    without_key.finish().unwrap();
}

#[test]
fn a_task_starts_no_worker_to_pass_one_of_its_key_that_waits_for_a_start() {
    let (slow_start, failing_start, starts, log) = (Gate::new(), Gate::new(), Counter::new(), Log::new());
    let gates = [slow_start.clone(), failing_start.clone()];
    let factory = move |worker: Worker| {
        let number = starts.bump();
        gates.get(number).inspect(|gate| gate.wait());
        if number == 1 {
            return Err(io::Error::other("no threads for now"));
        }
        thread::Builder::new().spawn(move || worker.run())
    };
    let pool = sized(2, 2, 8).thread_factory(factory).build().unwrap();
    for gate in [&slow_start, &failing_start] {
        let handle = pool.handle();
        thread::spawn(move || handle.execute(|| ()).is_ok());
        gate.wait_for_arrivals(1);
    }
    let first = start(pool.task().key("account").run(log.task(1)));
    failing_start.open();
    soon("the failed launcher waits too", || pool.stats().blocked == 2);
    let second = start(pool.task().key("account").run(log.task(2)));
    slow_start.open();
    first.finish().and(second.finish()).unwrap();
    assert_eq!(log.take(), [1, 2]);
}

#[test]
fn a_future_that_finds_no_room_after_the_first_start_cannot_enter_later_out_of_turn() {
    let (slow_start, busy) = (Gate::new(), Gate::new());
    let factory = slow_factory(&slow_start, 0);
    let pool = sized(1, 1, 1).thread_factory(factory).build().unwrap();
    let (handle, task) = (pool.handle(), busy.task());
    let launcher = thread::spawn(move || handle.execute(task).is_ok());
    slow_start.wait_for_arrivals(1);
    let [first, second] = [(); 2].map(|()| start(pool.task().wait_for_room(Duration::ZERO).run(|| ())));
    slow_start.open();
    assert!(launcher.join().unwrap());
    busy.open();
    first.finish().unwrap();
    assert!(matches!(second.finish(), Err(RunError::Rejected(RejectReason::Saturated))));
}

#[test]
fn tasks_that_wait_for_the_rate_get_a_thread_after_the_only_start_has_failed() {
    let failing_start = Gate::new();
    let factory = slow_factory(&failing_start, 4);
    let pool = sized(0, 2, 0).rate_limit(Rate::per_second(1000)).thread_factory(factory).build().unwrap();
    let handle = pool.handle();
    thread::spawn(move || handle.execute(|| ()).is_ok());
    failing_start.wait_for_arrivals(1);
    let (_futures, ran) = start_counted(&pool.handle(), 3);
    failing_start.open();
    soon("every future's task runs", || ran.get() == 3);
}
