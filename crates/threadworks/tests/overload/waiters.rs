//! A waiter gets its turn, at a cost that does not grow with the line.

use std::hash::{Hash, Hasher};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use threadworks::{PoolHandle, Run, ThreadPool};

use crate::rig::*;
use crate::support::{Gate, Log};

/// A future needs two polls: to join the line, and to get its result.
const MOST_POLLS: usize = 2;

/// Futures that are polled when the test says so. Each is known by its index.
struct Futures {
    entries: Vec<Option<(Run<()>, Waker)>>,
    send: mpsc::Sender<usize>,
    woken: mpsc::Receiver<usize>,
    polls: usize,
    wakes: usize,
    finished: usize,
}

struct Signal(usize, mpsc::Sender<usize>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        _ = self.1.send(self.0);
    }
}

impl Futures {
    fn new() -> Self {
        let (send, woken) = mpsc::channel();
        Self { entries: Vec::new(), send, woken, polls: 0, wakes: 0, finished: 0 }
    }

    /// Adds a future and polls it for the first time.
    fn start(&mut self, future: Run<()>) -> usize {
        let index = self.entries.len();
        self.entries.push(Some((future, Waker::from(Arc::new(Signal(index, self.send.clone()))))));
        self.poll(index);
        index
    }

    fn poll(&mut self, index: usize) {
        let Some((future, waker)) = &mut self.entries[index] else { return };
        self.polls += 1;
        if let Poll::Ready(result) = Pin::new(future).poll(&mut Context::from_waker(waker)) {
            result.unwrap();
            self.abandon(index);
        }
    }

    fn abandon(&mut self, index: usize) {
        self.entries[index] = None;
        self.finished += 1;
    }

    #[track_caller]
    fn next_woken(&mut self) -> usize {
        self.wakes += 1;
        self.woken.recv_timeout(SOON).expect("a future is woken")
    }

    fn are_finished(&self) -> bool {
        self.finished == self.entries.len()
    }

    #[track_caller]
    fn finish(&mut self) {
        while !self.are_finished() {
            let index = self.next_woken();
            self.poll(index);
        }
    }
}

/// One key, which counts the calls of its `Hash` and `Eq`.
#[derive(Clone, Default)]
struct CountedKey(Arc<AtomicUsize>);

impl Hash for CountedKey {
    fn hash<H: Hasher>(&self, _: &mut H) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl PartialEq for CountedKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.fetch_add(1, SeqCst);
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for CountedKey {}

#[track_caller]
fn assert_each_future_of_one_key_costs_the_same(pool: ThreadPool, count: usize) {
    let (key, first, log, mut futures) = (CountedKey::default(), Gate::new(), Log::new(), Futures::new());
    pool.task().key(key.clone()).execute(first.task()).unwrap();
    for n in 0..count {
        futures.start(pool.task().key(key.clone()).run(log.task(n)));
    }
    first.open();
    futures.finish();
    let (polls, wakes, key_calls) = (futures.polls, futures.wakes, key.0.load(SeqCst));
    assert!(polls <= MOST_POLLS * count, "{polls} polls of {count} futures");
    assert!(wakes <= (MOST_POLLS - 1) * count, "{wakes} wakes of {count} futures");
    assert!(key_calls <= 4 * count, "{key_calls} calls of Hash and Eq for {count} futures");
    assert!(log.take().into_iter().eq(0..count), "some future ran twice, never or out of turn");
}

#[test]
fn many_futures_of_one_key_each_cost_the_same() {
    assert_each_future_of_one_key_costs_the_same(ThreadPool::fixed(4), 40_000);
}

#[test]
fn futures_of_one_key_are_not_woken_for_idle_workers_that_they_cannot_use() {
    assert_each_future_of_one_key_costs_the_same(sized(16, 16, 0).build().unwrap(), 500);
}

#[test]
fn a_slow_future_gets_its_turn_among_threads_that_keep_submitting_its_key() {
    let (pool, stop) = (sized(4, 4, 0).build().unwrap(), AtomicBool::new(false));
    let polls = thread::scope(|threads| {
        let _stop = StopOnDrop(&stop);
        for _ in 0..4 {
            threads.spawn(|| {
                while !stop.load(SeqCst) {
                    pool.task().key("hot").execute(thread::yield_now).unwrap();
                }
            });
        }
        soon("the key is contended", || pool.stats().saturated >= 4);
        [(); 10].map(|()| {
            let mut futures = Futures::new();
            let future = futures.start(pool.task().key("hot").run(|| ()));
            while !futures.are_finished() && futures.polls <= MOST_POLLS {
                futures.next_woken();
                thread::sleep(Duration::from_millis(1));
                futures.poll(future);
            }
            futures.polls
        })
    });
    assert!(polls.iter().all(|&polls| polls <= MOST_POLLS), "futures were woken in vain; their polls: {polls:?}");
}

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_newcomer_does_not_take_the_place_of_a_waiter_whose_key_is_busy() {
    let newcomers: [fn(&PoolHandle, &Gate); 2] =
        [|pool, gate| drop(pool.try_submit(gate.task())), |pool, gate| drop(pool.try_execute(gate.task()))];
    for newcomer in newcomers {
        let (pool, mut futures) = (sized(1, 4, 1).build().unwrap(), Futures::new());
        let busy = hold_key(&pool, "busy");
        let queued = pool.submit(|| ()).unwrap();
        futures.start(pool.task().key("busy").run(|| ()));
        assert!(queued.cancel());
        newcomer(&pool, &busy);
        assert_eq!((pool.stats().blocked, pool.stats().queued), (0, 1));
        busy.open();
        futures.finish();
    }
}

#[test]
fn a_waiter_gets_its_key_before_a_newcomer() {
    let (pool, log, mut futures) = (sized(2, 2, 0).build().unwrap(), Log::new(), Futures::new());
    let busy = hold_key(&pool, "hot");
    futures.start(pool.task().key("hot").run(log.task("waiter")));
    busy.open();
    pool.task().key("hot").submit(log.task("newcomer")).unwrap().join().unwrap();
    futures.finish();
    assert_eq!(log.take(), ["waiter", "newcomer"]);
}

#[test]
fn a_waiter_that_has_entered_stays_when_a_scheduled_task_falls_due() {
    let (pool, mut futures) = (sized(1, 1, 1).build().unwrap(), Futures::new());
    let busy = hold(&pool, 1);
    let queued = pool.submit(|| ()).unwrap();
    futures.start(pool.run(|| ()));
    assert!(queued.cancel());
    pool.schedule(Duration::ZERO, || ()).unwrap();
    soon("both tasks are queued", || pool.stats().queued == 2);
    busy.open();
    futures.finish();
}

#[test]
fn waiters_whose_key_is_busy_do_not_hold_up_later_ones() {
    let (pool, mut futures) = (sized(2, 2, 0).build().unwrap(), Futures::new());
    let (key, other) = (hold_key(&pool, "busy"), hold(&pool, 1));
    for _ in 0..3 {
        futures.start(pool.task().key("busy").run(|| ()));
    }
    let later = [futures.start(pool.task().key("free").run(other.task())), futures.start(pool.run(|| ()))];
    other.open();
    while futures.finished < later.len() {
        let woken = futures.next_woken();
        assert!(later.contains(&woken), "waiter {woken} was woken although its key is busy");
        futures.poll(woken);
    }
    key.open();
    futures.finish();
}

#[test]
fn waiters_of_one_key_get_room_in_order_however_they_are_polled() {
    let (pool, log, mut futures) = (sized(1, 1, 0).build().unwrap(), Log::new(), Futures::new());
    let busy = hold_key(&pool, "hot");
    for n in 0..4 {
        futures.start(pool.task().key("hot").run(log.task(n)));
    }
    pool.reconfigure(|s| s.queue_capacity = 1).unwrap();
    (0..4).rev().for_each(|index| futures.poll(index));
    busy.open();
    futures.finish();
    assert_eq!(log.take(), [0, 1, 2, 3]);
}

#[test]
fn a_waiter_that_gives_up_passes_its_turn_to_the_next_of_its_key() {
    let (pool, log, mut futures) = (sized(1, 1, 0).build().unwrap(), Log::new(), Futures::new());
    let busy = hold_key(&pool, "hot");
    for n in 0..4 {
        futures.start(pool.task().key("hot").run(log.task(n)));
    }
    futures.abandon(0);
    futures.abandon(1);
    busy.open();
    futures.finish();
    assert_eq!(log.take(), [2, 3]);
}
