//! The fast queue's blocks, which have two slots here: crossing from one to the next, and using one again.

use crate::kit::{Count, Latch, beside, busy, check, close, set_up, threads, warm};

#[test]
fn two_submitters_cross_into_a_new_block_and_each_keeps_its_order() {
    check(2, || {
        let ((pool, latch, _), starts) = (busy(threads(1)), Count::default());
        let submit_two = move |pool: threadworks::PoolHandle| {
            [starts.clone(), starts.clone()]
                .map(|starts| pool.task().name("pair").submit(move || starts.bump()).unwrap())
        };
        let other = beside(&pool, submit_two.clone());
        let pairs = [submit_two(pool.handle()), other.join()];
        loom::skip_branch();
        latch.open();
        for [first, second] in pairs {
            assert!(first.join().unwrap() < second.join().unwrap());
        }
        assert_eq!(close(pool).completed, 5);
    });
}

#[test]
fn a_block_is_used_again_only_when_every_worker_has_left_it() {
    check(2, || {
        let (pool, release) = (warm(threads(2)), <[Latch; 2]>::default());
        let execute = |release: &Latch| {
            let (started, wait) = (Latch::default(), release.waiter());
            let announce_start = started.opener();
            pool.task().name("one").execute(move || _ = (announce_start(), wait())).unwrap();
            started
        };
        // The workers empty the first block and wait. Three more tasks fill the second, and half of the third.
        let second_block = set_up(|| {
            (0..2).for_each(|_| execute(&release[0]).wait());
            [execute(&release[1]), execute(&release[1]), execute(&release[1])]
        });
        release[0].open();
        // One worker has made the second block a spare, and the other may still be in it. The next task needs a block.
        second_block[1].wait();
        (0..2).for_each(|_| _ = execute(&release[1]));
        second_block[0].wait();
        loom::skip_branch();
        release[1].open();
        assert_eq!(close(pool).completed, 7);
    });
}

#[test]
fn a_worker_follows_a_submitter_into_a_block_that_has_been_used() {
    check(2, || {
        let (pool, starts) = (warm(threads(1)), Count::default());
        set_up(|| (0..3).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap()));
        for expected in 0..2 {
            let starts = starts.clone();
            pool.task().name("next").execute(move || assert_eq!(starts.bump(), expected)).unwrap();
        }
        assert_eq!((close(pool).completed, starts.get()), (5, 2));
    });
}
