//! State that each worker keeps.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use threadworks::{PoolHandle, Rejection, ThreadPool, WorkerLocal};

use crate::rig::*;
use crate::support::{Counter, DropCounter, Gate};

/// Each state is its number in order of building.
fn numbered(pool: &PoolHandle) -> WorkerLocal<usize, Infallible> {
    let built = Counter::new();
    pool.worker_local(move || Ok(built.bump()))
}

fn read_on(pool: &PoolHandle, local: &WorkerLocal<usize, Infallible>) -> usize {
    let local = local.clone();
    join(pool.submit(move || local.with(|number| *number).unwrap()).unwrap()).unwrap()
}

#[test]
fn a_worker_keeps_its_state_and_other_threads_get_a_fresh_one_for_each_call() {
    let (pool, other_pool) = (ThreadPool::single(), ThreadPool::single());
    let local = numbered(&pool);
    assert_eq!([read_on(&pool, &local), read_on(&pool, &local)], [0, 0]);
    assert_eq!(
        [read_on(&other_pool, &local), read_on(&other_pool, &local), local.with(|number| *number).unwrap()],
        [1, 2, 3]
    );
    assert_eq!(read_on(&pool, &local), 0);
}

#[test]
fn a_nested_call_gets_a_fresh_state_and_leaves_the_kept_one() {
    let pool = ThreadPool::single();
    let local = numbered(&pool);
    let inner = local.clone();
    let nested = pool.submit(move || inner.with(|outer| (*outer, inner.with(|number| *number).unwrap())).unwrap());
    assert_eq!(join(nested.unwrap()).unwrap(), (0, 1));
    assert_eq!(read_on(&pool, &local), 0);
}

#[test]
fn a_failure_to_build_goes_to_that_task_and_the_next_tries_again() {
    let (pool, tries) = (ThreadPool::single(), Counter::new());
    let local = pool.worker_local(move || match tries.bump() {
        0 => Err("refused"),
        1 => panic!("broken"),
        tries => Ok(Rc::new(tries)),
    });
    let results = pool.map(0..4, move |_| local.with(|state| **state)).map(Result::ok).collect::<Vec<_>>();
    assert_eq!(results, [Some(Err("refused")), None, Some(Ok(2)), Some(Ok(2))]);
}

#[test]
fn a_panic_discards_the_state_even_if_its_destructor_panics_too() {
    struct Fragile(usize);
    impl Drop for Fragile {
        fn drop(&mut self) {
            panic!("state {}", self.0);
        }
    }
    let ((pool, panics), built) = (reporting(builder(1, 1, Rejection::Abort)), Counter::new());
    let local = pool.worker_local(move || Ok::<_, Infallible>(Fragile(built.bump())));
    let (first, second) = (local.clone(), local.clone());
    assert!(join(pool.submit(move || first.with(|_| panic!("half done"))).unwrap()).is_err());
    assert_eq!(join(pool.submit(move || second.with(|state| state.0)).unwrap()).unwrap(), Ok(1));
    drop(pool);
    assert_eq!(panics.entries(), ["state 0", "state 1"]);
}

#[test]
fn a_broken_state_is_built_again() {
    let pool = ThreadPool::single();
    let local = numbered(&pool).discard_if(|&number| number == 0);
    assert_eq!([(); 3].map(|()| read_on(&pool, &local)), [0, 1, 1]);
}

#[test]
fn a_state_is_dropped_on_its_worker_before_the_stop_hook_and_any_thread_local() {
    thread_local!(static RUNTIME: Cell<Option<Box<u8>>> = const { Cell::new(None) });
    struct Client(ThreadId, Log<&'static str>);
    impl Drop for Client {
        fn drop(&mut self) {
            let is_usable = self.0 == thread::current().id() && RUNTIME.try_with(|_| ()).is_ok();
            self.1.push(if is_usable { "dropped" } else { "dropped too late" });
        }
    }
    let log = Log::default();
    let (for_hook, for_state) = (log.clone(), log.clone());
    let builder = builder(1, 1, Rejection::Abort).core_timeout(true).keep_alive(Duration::ZERO);
    let pool = builder.on_thread_stop(move || for_hook.push("stopped")).build().unwrap();
    let local = pool.worker_local(move || Ok::<_, Infallible>(Client(thread::current().id(), for_state.clone())));
    pool.execute(move || local.with(|_| RUNTIME.set(Some(Box::new(1)))).unwrap()).unwrap();
    eventually("the worker retires", || log.entries().len() == 2);
    assert_eq!(log.entries(), ["dropped", "stopped"]);
}

#[test]
fn states_that_nobody_can_use_again_do_not_pile_up() {
    let (pool, drops) = (ThreadPool::single(), DropCounter::new());
    for _ in 0..100 {
        let drops = drops.clone();
        let local = pool.worker_local(move || Ok::<_, Infallible>(drops.token()));
        join(pool.submit(move || local.with(|_| ())).unwrap()).unwrap().unwrap();
    }
    eventually("the last is dropped too", || drops.dropped() == 100);
}

#[test]
fn the_states_go_with_the_last_clone_on_workers_that_are_idle_or_busy() {
    struct Connection(ThreadId, Log<bool>);
    impl Drop for Connection {
        fn drop(&mut self) {
            self.1.push(self.0 == thread::current().id());
        }
    }
    let (pool, closed, all_in_use) = (ThreadPool::fixed(4), Log::default(), Gate::new());
    let log = closed.clone();
    let local = pool.worker_local(move || Ok::<_, Infallible>(Connection(thread::current().id(), log.clone())));
    for (local, gate) in std::iter::repeat_n((local.clone(), all_in_use.clone()), 4) {
        pool.execute(move || local.with(|_| gate.wait()).unwrap()).unwrap();
    }
    all_in_use.wait_for_arrivals(4);
    all_in_use.open();
    pool.wait_idle();
    let busy = stall(&pool);
    drop(local);
    eventually("the idle workers drop theirs", || closed.entries().len() == 3);
    drop(busy);
    eventually("the busy one drops its own", || closed.entries().len() == 4);
    assert_eq!((closed.entries(), pool.stats().workers), (vec![true; 4], 4));
}
