//! A server whose clock is set while it runs.

use std::thread;
use std::time::Duration;

use threadworks_durable::Mode;

use crate::place::{Place, first_attempts, gated, threads};
use crate::waiting::DEADLINE;

/// A consumer looks for expired leases once a second, and shows no sign of a look that finds none.
const TIME_FOR_A_SWEEP: Duration = Duration::from_millis(1100);
/// A new consumer takes no job over in its first 6 s.
const STARTUP_GRACE: Duration = Duration::from_secs(6 + 1);

#[cfg(feature = "redis")]
#[test]
#[ignore = "needs redis-server"]
fn on_redis_a_step_of_the_clock_takes_no_job_over_and_repeats_no_tick() {
    check(&Place::redis_with(threadworks_test_servers::RedisServer::with_own_clock()));
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs postgresql"]
fn on_postgres_a_step_of_the_clock_takes_no_job_over_and_repeats_no_tick() {
    check(&Place::postgres_with(threadworks_test_servers::PostgresServer::with_own_clock()));
}

fn check(place: &Place) {
    steps_forward_take_no_job_over(place);
    #[cfg(feature = "recurring")]
    a_step_back_repeats_no_tick(place);
}

fn steps_forward_take_no_job_over(place: &Place) {
    let pool = threads(8);
    let (holder, seen, gate) = gated(&place.open(), &pool, Mode::Durable);
    for job in 0..2 {
        holder.job(job).key("k").enqueue().unwrap();
    }
    seen.reach(1);
    let others = [(); 3].map(|()| gated(&place.open(), &pool, Mode::Durable));
    thread::sleep(STARTUP_GRACE);
    // Which consumer meets a step first is a matter of chance, so there are several steps.
    for minutes in 1..=4 {
        place.server().unwrap().set_clock_ahead(60 * minutes);
        thread::sleep(TIME_FOR_A_SWEEP);
    }
    assert!(others.iter().all(|(_, seen, _)| seen.all().is_empty()));
    drop(others);
    gate.open();
    assert!(holder.wait_empty(DEADLINE));
    assert_eq!(seen.all(), first_attempts(0..2));
}

#[cfg(feature = "recurring")]
fn a_step_back_repeats_no_tick(place: &Place) {
    const DAY: i64 = 86_400;
    let (store, pool) = (place.open(), threads(1));
    let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let three_oclock = (now / DAY + 3) * DAY + 3 * 3600;
    // Says how many jobs a start at this many seconds from the tick adds.
    let jobs_at = |seconds: i64| {
        place.server().unwrap().set_clock_ahead(three_oclock + seconds - now);
        let before = store.outcomes().succeeded;
        let builder = crate::place::builder(&store).recurring("daily", "0 3 * * *", "UTC", || 0);
        builder.start(&pool, |_, _| Ok(())).unwrap().shutdown().unwrap();
        crate::place::drain(&store);
        store.outcomes().succeeded - before
    };
    assert_eq!([-3 * DAY / 2, 30, -150, 30, DAY + 30].map(jobs_at), [0, 1, 0, 0, 1]);
    // A clock that was a year fast does not stop the job for a year.
    assert_eq!([365 * DAY, DAY + 60, 2 * DAY + 30].map(jobs_at), [1, 0, 1]);
}
