//! What is particular to the PostgreSQL store.

use std::thread;

use postgres::fallible_iterator::FallibleIterator;
use threadworks_durable::{ErrorKind, JobStatus, Mode, Producer, Store, postgres_schema};
use threadworks_test_servers::{Certificates, PASSWORD, PgBouncer, PostgresServer};

use crate::place::{Place, drain, fill, first_attempts, gated, impatient, threads};
use crate::waiting::{DEADLINE, until};

/// Adds, fails, retries, lists and cancels jobs in an empty store.
fn exercise(url: &str) {
    let (store, pool) = (Store::open(url).unwrap(), threads(2));
    let producer = Producer::new(&store);
    for job in 0..3 {
        producer.job(job).key("k").unique(job.to_string(), DEADLINE).enqueue().unwrap();
    }
    assert!(store.cancel(store.jobs(JobStatus::Waiting, 9).unwrap()[2].id).unwrap());
    assert!(impatient(&store, 2).start(&pool, |_, _| Err("no".into())).unwrap().wait_empty(DEADLINE));
    assert_eq!((store.dead_letters().count(), store.retry_all_dead_letters().unwrap()), (2, 2));
    assert_eq!(drain(&store), [(0, 3), (1, 3)]);
}

#[test]
#[ignore = "needs postgresql"]
fn replicas_that_start_together_make_one_store_and_queues_stay_apart() {
    let place = Place::postgres();
    let open = |queue: u32| Store::open(place.url_of(&format!("q{queue}"))).unwrap();
    let stores: Vec<Store> = thread::scope(|scope| {
        let replicas: Vec<_> = (0..6).map(|queue| scope.spawn(move || open(queue))).collect();
        replicas.into_iter().map(|replica| replica.join().unwrap()).collect()
    });
    let add = |(job, store)| Producer::new(store).job(job).key("k").unique("u", DEADLINE).enqueue().unwrap().id();
    let ids: Vec<_> = (0..).zip(&stores).map(add).collect();
    assert_eq!((stores[0].status(ids[1]).unwrap(), stores[0].cancel(ids[1]).unwrap()), (None, false));
    for (job, store) in (0..6).zip(&stores).rev() {
        assert_eq!(drain(store), [(job, 1)]);
    }
}

#[test]
#[ignore = "needs postgresql"]
fn a_user_who_may_make_nothing_is_told_of_the_sql_and_needs_only_the_documented_rights() {
    let place = Place::postgres();
    let (server, url) = (place.postgres_server(), place.location.replace("//postgres:", "//app:"));
    server.sql(&format!("CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'"));
    let error = Store::open(&url).unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("threadworks jobs --schema"), "{error}");

    server.sql(postgres_schema());
    assert!(Store::open(&url).unwrap_err().to_string().contains("needs more rights"));
    server.sql("GRANT USAGE ON SCHEMA threadworks TO app; GRANT SELECT ON ALL TABLES IN SCHEMA threadworks TO app");
    let reader = Store::options().open_existing(&url).unwrap();
    assert_eq!((reader.stats().unwrap().backlog, reader.jobs(JobStatus::Waiting, 1).unwrap()), (0, vec![]));
    assert!(Producer::new(&reader).enqueue(0).unwrap_err().to_string().contains("needs more rights"));

    let manual = include_str!("../../../../docs/durable-stores.md");
    let grants: String = manual.lines().filter(|line| line.starts_with("GRANT ")).collect();
    server.sql(&format!("DROP OWNED BY app; {grants}"));
    exercise(&url);
}

#[test]
#[ignore = "needs postgresql and pgbouncer"]
fn it_works_behind_pgbouncer_in_transaction_mode() {
    let (place, pool) = (Place::postgres(), threads(1));
    let bouncer = PgBouncer::before(place.postgres_server());
    exercise(&format!("{}?queue=mail", bouncer.url()));
    let store = Store::open(format!("{}?queue=polled&listen=false", bouncer.url())).unwrap();
    let (_queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    gate.open();
    place.postgres_server().sql("SELECT threadworks.enqueue('polled', '7')");
    seen.reach(1);
}

#[test]
#[ignore = "needs postgresql and openssl"]
fn it_works_over_tls_and_where_transactions_are_serializable() {
    let certificates = Certificates::new();
    let place = Place::postgres_with(PostgresServer::with_tls(&certificates));
    place.postgres_server().sql("ALTER DATABASE postgres SET default_transaction_isolation = serializable");
    let url = place.location.replace("127.0.0.1", "localhost");
    exercise(&format!("{url}&sslmode=verify-full&sslrootcert={}", certificates.authority().display()));
}

#[test]
#[ignore = "needs postgresql"]
fn a_new_job_is_announced_and_a_consumer_listens_again_after_a_restart() {
    let (place, pool) = (Place::postgres(), threads(1));
    let (server, store) = (place.postgres_server(), place.open());
    let mut client = place.connect();
    client.batch_execute("LISTEN threadworks_jobs").unwrap();
    server.sql("SELECT threadworks.enqueue('mail', '0')");
    assert_eq!(client.notifications().timeout_iter(DEADLINE).next().unwrap().unwrap().payload(), "mail");

    let listeners = || server.sql("SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN threadworks_jobs'");
    let (queue, ..) = gated(&store, &pool, Mode::Durable);
    until("the consumer listens", || listeners() == "2");
    server.kill();
    server.revive();
    until("the consumer listens again", || listeners() == "1");
    queue.shutdown().unwrap();
    until("the consumer has hung up", || listeners() == "0");
}

#[test]
#[ignore = "needs postgresql"]
fn jobs_that_are_deleted_by_hand_keep_the_counts_right_and_their_keys_moving() {
    let (place, pool) = (Place::postgres(), threads(1));
    let (server, store) = (place.postgres_server(), place.open());
    server.sql("SELECT threadworks.enqueue('default', job::text, order_key => 'k') FROM generate_series(0, 99) AS job");
    server.sql("DELETE FROM threadworks.jobs WHERE payload::integer NOT BETWEEN 3 AND 5");
    assert_eq!(store.stats().unwrap().backlog, 3);
    assert_eq!(drain(&store), first_attempts(3..6));
    assert_eq!(store.stats().unwrap(), Default::default());
    let (_queue, ..) = gated(&store, &pool, Mode::Durable);
    until("the tallies are summed up", || server.sql("SELECT count(*) < 30 FROM threadworks.job_tallies") == "t");
}

#[test]
#[ignore = "needs postgresql"]
fn what_cannot_be_a_store_is_refused_untouched() {
    let place = Place::postgres();
    let server = place.postgres_server();
    let refusal = |url: &str, words: &str| {
        let error = Store::open(url).unwrap_err();
        assert!(error.kind() == ErrorKind::Incompatible && error.to_string().contains(words), "{error}");
    };
    server.sql("CREATE SCHEMA threadworks; CREATE TABLE threadworks.jobs (theirs text)");
    refusal(&place.location, "not a threadworks job store");
    server.sql("DROP TABLE threadworks.jobs; DROP SCHEMA threadworks");

    let store = place.open();
    fill(&store, [0]);
    server.sql("CREATE OR REPLACE FUNCTION threadworks.job_format() RETURNS integer LANGUAGE sql AS 'SELECT 99'");
    refusal(&place.location, "format version 99");
    server.sql("DROP SCHEMA threadworks CASCADE");
    assert_eq!(Producer::new(&store).enqueue(1).unwrap_err().kind(), ErrorKind::NotFound);

    server.sql("CREATE DATABASE postgres_latin ENCODING LATIN1 TEMPLATE template0");
    refusal(&place.location.replace("/postgres?", "/postgres_latin?"), "its encoding is LATIN1");
    let error = Store::open(place.url_of("a'b"));
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Invalid);
}
