//! A network that loses the server's replies.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use threadworks_durable::{Mode, Store};
use threadworks_test_servers::{Fault, Proxy};

use crate::child::{Child, attempts_of};
use crate::place::{Place, dead_letters, drain, fill, first_attempts, gated, impatient, threads};
use crate::waiting::{DEADLINE, Seen, until};
use crate::worker::{Chore, Worker};

on_each_server!(
    a_claim_whose_reply_is_lost_costs_no_attempt_and_is_no_crash,
    lost_replies_to_large_claims_neither_repeat_nor_strand_a_job,
    a_bad_network_does_not_put_off_the_takeover_of_a_dead_consumers_job,
    jobs_in_memory_are_stored_once_though_the_reply_is_lost,
);

/// Stands before a server, and hangs up in place of passing on some of its answers to consumers.
struct Cutter {
    url: String,
    /// One answer in this many is cut; none while it is 0.
    cut_every: Arc<AtomicU32>,
    cuts: Arc<AtomicU32>,
    _proxy: Proxy,
}

impl Cutter {
    fn start(place: &Place, cut_every: u32) -> Self {
        let ((proxy, url), cut_every, cuts) = (place.proxy(), Arc::new(AtomicU32::new(cut_every)), Arc::default());
        let (period, counted, mut answers): (_, Arc<AtomicU32>, _) = (Arc::clone(&cut_every), Arc::clone(&cuts), 0_u32);
        proxy.judge_replies(move |reply| {
            // Redis answers a round with a list that starts with a list, and PostgreSQL names its columns.
            let is_round = (reply[0] == b'*' && reply[2..].starts_with(b"\r\n*"))
                || reply.windows(12).any(|word| word == b"crash_counts");
            answers += u32::from(is_round);
            let is_cut = is_round && answers.is_multiple_of(period.load(SeqCst));
            counted.fetch_add(is_cut.into(), SeqCst);
            is_cut.then_some(Fault::Cut)
        });
        Self { url, cut_every, cuts, _proxy: proxy }
    }
}

fn a_claim_whose_reply_is_lost_costs_no_attempt_and_is_no_crash(place: &Place) {
    let pool = threads(4);
    let (proxy, store) = (Cutter::start(place, 10), place.open());
    fill(&store, 0..300);
    let through_proxy = Store::open(&proxy.url).unwrap();
    let (_queue, seen, gate) = gated(&through_proxy, &pool, Mode::Durable);
    gate.open();
    until("no job is left", || store.stats().unwrap().backlog == 0);
    assert_eq!((seen.sorted(), dead_letters(&store)), (first_attempts(0..300), vec![]));
    assert!(proxy.cuts.load(SeqCst) >= 7);
}

fn lost_replies_to_large_claims_neither_repeat_nor_strand_a_job(place: &Place) {
    let (pool, proxy, store, seen) = (threads(4), Cutter::start(place, 9), place.open(), Seen::new());
    fill(&store, 0..5000);
    let noted = seen.clone();
    let queue = impatient(&Store::open(&proxy.url).unwrap(), 2).claim_ahead(300).start(&pool, move |job, delivery| {
        noted.push((job, delivery.attempt()));
        if job % 50 == 0 && delivery.attempt() == 1 { Err("not yet".into()) } else { Ok(()) }
    });
    assert!(queue.unwrap().wait_empty(DEADLINE));
    let mut expected = [first_attempts(0..5000), (0..5000).step_by(50).map(|job| (job, 2)).collect()].concat();
    expected.sort();
    assert!(seen.sorted() == expected && proxy.cuts.load(SeqCst) > 0);
}

fn a_bad_network_does_not_put_off_the_takeover_of_a_dead_consumers_job(place: &Place) {
    let lease = Duration::from_secs(2);
    let chore = Chore::Await(place.file("release"));
    fill(&place.open(), [chore.clone()]);
    let mut doomed = Child::worker(place, lease, 10);
    until("the job runs", || attempts_of(place, &chore) == [1]);
    doomed.kill();
    std::fs::write(place.file("release"), "").unwrap();

    let proxy = Cutter::start(place, 5);
    assert!(Child::start(Worker::new(place, lease, 10).reaching_store_at(&proxy.url)).finish().success());
    assert_eq!(attempts_of(place, &chore), [1, 2]);
}

fn jobs_in_memory_are_stored_once_though_the_reply_is_lost(place: &Place) {
    let pool = threads(1);
    let (proxy, store) = (Cutter::start(place, 0), place.open());
    let (queue, seen, gate) = gated(&Store::open(&proxy.url).unwrap(), &pool, Mode::Spill);
    for job in 0..4 {
        queue.enqueue(job).unwrap();
    }
    seen.reach(1);
    proxy.cut_every.store(1, SeqCst);
    pool.shutdown_now();
    until("the jobs are stored", || store.stats().unwrap().backlog >= 3);
    let cuts = proxy.cuts.load(SeqCst);
    until("they have been sent again", || proxy.cuts.load(SeqCst) > cuts + 1);
    proxy.cut_every.store(0, SeqCst);
    gate.open();
    queue.shutdown_timeout(DEADLINE).unwrap();
    assert_eq!(drain(&store), first_attempts(1..4));
}
