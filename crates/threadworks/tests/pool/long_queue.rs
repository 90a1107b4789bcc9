//! A long queue takes tasks in without the lock. Nobody must be able to tell.

use threadworks::{RejectReason, Rejection, TaskError};

use crate::{assert_balanced, held, sized, stuck, support::*};

/// Around the length of one of the queue's blocks, and far beyond.
const LENGTHS: [usize; 9] = [1, 8, 31, 32, 63, 64, 137, 4105, 10_000];

#[test]
fn it_takes_exactly_its_capacity_from_several_threads() {
    for capacity in LENGTHS {
        let (pool, gate) = stuck(capacity, Rejection::Abort);
        let fill = || std::iter::repeat_with(|| pool.execute(|| ())).take_while(Result::is_ok).count();
        let accepted: usize = std::thread::scope(|scope| {
            let submitters = [(); 3].map(|()| scope.spawn(fill));
            submitters.into_iter().map(|submitter| submitter.join().unwrap()).sum()
        });
        assert_eq!((accepted, pool.stats().queued), (capacity, capacity));
        gate.open();
        pool.wait_idle();
        assert_balanced(&pool);
    }
}

#[test]
fn tasks_start_in_order_whatever_their_options_while_the_worker_drains_it() {
    for seed in 0..20 {
        let ((pool, gate), log) = (stuck(usize::MAX, Rejection::Abort), Log::new());
        let mut random = fastrand::Rng::with_seed(seed);
        let opens_at = random.usize(..5000);
        for n in 0..10_000 {
            let task = match random.u32(..400) {
                0 => pool.task().key(n),
                1 => pool.task().expire_after(DEADLINE),
                2..100 => pool.task().name("named"),
                _ => pool.task(),
            };
            task.execute(log.task(n)).unwrap();
            if n == opens_at {
                gate.open();
            }
        }
        pool.wait_idle();
        assert!(log.take().into_iter().eq(0..10_000), "seed {seed}");
    }
}

#[test]
fn its_newest_task_is_counted_and_can_be_cancelled() {
    for length in LENGTHS {
        let (pool, gate) = stuck(usize::MAX, Rejection::Abort);
        (1..length).for_each(|_| pool.execute(|| ()).unwrap());
        let newest = pool.submit(|| ()).unwrap();
        assert!(newest.cancel() && matches!(newest.join(), Err(TaskError::Cancelled)));
        (0..length).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(pool.stats().queued, 2 * length - 1);
        gate.open();
    }
}

#[test]
fn shutdown_now_returns_all_of_it_in_order_with_its_names() {
    for length in LENGTHS {
        let (pool, gate) = stuck(usize::MAX, Rejection::Abort);
        let names: Vec<_> = (0..length).map(|n| (n % 3 == 0).then(|| n.to_string())).collect();
        for name in &names {
            let task = name.clone().map_or_else(|| pool.task(), |name| pool.task().name(name));
            task.execute(|| ()).unwrap();
        }
        let returned = pool.shutdown_now();
        assert!(returned.iter().map(|task| task.name()).eq(names.iter().map(Option::as_deref)));
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Shutdown);
        gate.open();
    }
}

#[test]
fn a_lower_capacity_governs_the_next_task() {
    let (pool, gate) = stuck(1000, Rejection::Abort);
    (0..100).for_each(|_| pool.execute(|| ()).unwrap());
    pool.reconfigure(|settings| settings.queue_capacity = 101).unwrap();
    assert_eq!([(); 2].map(|()| pool.execute(|| ()).is_ok()), [true, false]);
    gate.open();
}

#[test]
fn the_pool_grows_exactly_when_it_is_full() {
    let (pool, gate) = held(sized(1, 2, 100));
    (0..100).for_each(|_| pool.execute(|| ()).unwrap());
    pool.execute(gate.task()).unwrap();
    gate.wait_for_arrivals(2);
    let stats = pool.stats();
    assert_eq!((stats.workers, stats.queued), (2, 100));
    gate.open();
}
