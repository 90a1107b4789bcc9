//! The application's database and transactions never suffer for the jobs that it holds.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use postgres::Client;
use threadworks_durable::{ErrorKind, Mode, Producer, Store};
use threadworks_test_servers::{PASSWORD, PgBouncer, PostgresServer};

use crate::place::{Place, drain, fill, first_attempts, gated, threads};
use crate::waiting::{DEADLINE, until};

/// What the manual allows a `Store` with one `Queue`.
pub const CONNECTIONS: i64 = 5;

/// Long enough for three calls in a row to reach their timeout of 5 s. Each could leave a connection behind.
const THREE_TIMEOUTS: Duration = Duration::from_secs(3 * 5 + 2);

pub fn our_connections(watcher: &mut Client) -> i64 {
    let sql = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'threadworks'";
    watcher.query_one(sql, &[]).unwrap().get(0)
}

fn someone_waits_for_a_lock(place: &Place) -> bool {
    !place.postgres_server().sql("SELECT 1 FROM pg_locks WHERE NOT granted").is_empty()
}

/// Runs replicas that add and count jobs while the server hangs, and returns the most connections that they had.
fn most_connections_while_hung(place: &Place, url: &str, hang: &str, go_on: &str) -> i64 {
    let (pool, stop, mut admin, mut watcher) = (threads(2), AtomicBool::new(false), place.connect(), place.connect());
    let replicas = [(); 2].map(|()| gated(&Store::open(url).unwrap(), &pool, Mode::Durable));
    let most = thread::scope(|scope| {
        for (queue, _, gate) in &replicas {
            gate.open();
            scope.spawn(|| {
                while !stop.load(SeqCst) {
                    let _ = (queue.enqueue(0), queue.store().stats());
                }
            });
        }
        replicas[0].1.reach(1);
        hang.split(';').for_each(|statement| admin.batch_execute(statement).unwrap());
        let (began, mut most) = (Instant::now(), 0);
        while began.elapsed() < THREE_TIMEOUTS {
            most = most.max(our_connections(&mut watcher));
            thread::sleep(Duration::from_millis(50));
        }
        go_on.split(';').for_each(|statement| admin.batch_execute(statement).unwrap());
        stop.store(true, SeqCst);
        most
    });
    until("jobs are taken again", || replicas[0].0.enqueue(1).is_ok());
    assert!(replicas[0].0.wait_empty(DEADLINE));
    most
}

const LOSE_STANDBY: &str = "ALTER SYSTEM SET synchronous_standby_names = 'missing'; SELECT pg_reload_conf()";
const FORGET_STANDBY: &str = "ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()";

#[test]
#[ignore = "needs postgresql"]
fn a_locked_table_takes_no_more_connections() {
    let place = Place::postgres();
    let most = most_connections_while_hung(&place, &place.location, "BEGIN; LOCK threadworks.jobs", "COMMIT");
    assert!(most <= 2 * CONNECTIONS, "{most}");
}

#[test]
#[ignore = "needs postgresql"]
fn a_missing_synchronous_standby_takes_no_more_connections() {
    let place = Place::postgres();
    let most = most_connections_while_hung(&place, &place.location, LOSE_STANDBY, FORGET_STANDBY);
    assert!(most <= 2 * CONNECTIONS, "{most}");
}

#[test]
#[ignore = "needs postgresql and pgbouncer"]
fn behind_pgbouncer_a_missing_standby_takes_no_more_connections_than_its_pool() {
    let place = Place::postgres();
    let bouncer = PgBouncer::before(place.postgres_server());
    let most =
        most_connections_while_hung(&place, &format!("{}?queue=mail", bouncer.url()), LOSE_STANDBY, FORGET_STANDBY);
    // Its pool has three, and a backend may linger for a moment after its replacement has come.
    assert!(most <= 6, "{most}");
}

#[test]
#[ignore = "needs postgresql"]
fn a_deferred_foreign_key_and_a_shared_order_key_make_no_deadlock() {
    let place = Place::postgres();
    let [mut a, mut b] = [place.connect(), place.connect()];
    let store = place.open();
    let [first, second] = [0, 1].map(|job| format!("SELECT threadworks.enqueue('default', '{job}', order_key => 'c')"));
    a.batch_execute(
        "CREATE TABLE customers (id integer PRIMARY KEY); INSERT INTO customers VALUES (1);
         CREATE TABLE orders (customer integer REFERENCES customers DEFERRABLE INITIALLY DEFERRED)",
    )
    .unwrap();
    b.batch_execute(&format!("BEGIN; SELECT FROM customers FOR UPDATE; {first}")).unwrap();
    a.batch_execute(&format!("BEGIN; {second}; INSERT INTO orders VALUES (1)")).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| a.batch_execute("COMMIT").unwrap());
        until("the first commit waits for the customer", || someone_waits_for_a_lock(&place));
        b.batch_execute("COMMIT").unwrap();
    });
    assert_eq!(drain(&store), first_attempts(0..2));
}

fn enqueue_unique(client: &mut Client, job: u32, key: &str) -> String {
    let sql = "SELECT threadworks.enqueue('default', $1, unique_key => $2, unique_for => '1 hour')::text";
    client.query_one(sql, &[&job.to_string(), &key]).unwrap().get(0)
}

#[test]
#[ignore = "needs postgresql"]
fn serializable_transactions_with_distinct_unique_keys_all_commit_and_know_a_duplicate() {
    let place = Place::postgres();
    let (store, mut clients) = (place.open(), [place.connect(), place.connect(), place.connect()]);
    let first = enqueue_unique(&mut clients[0], 99, "old");
    for round in 0..10 {
        for (job, client) in (3 * round..).zip(&mut clients) {
            client.batch_execute("BEGIN ISOLATION LEVEL SERIALIZABLE").unwrap();
            enqueue_unique(client, job, &job.to_string());
        }
        for index in [0, 1, 2, 0, 1, 2] {
            assert_eq!(enqueue_unique(&mut clients[index], 98, "old"), first);
        }
        // In the other order, the server could find a serial order for them whatever they had read.
        clients.iter_mut().rev().for_each(|client| client.batch_execute("COMMIT").unwrap());
    }
    assert_eq!(store.stats().unwrap().backlog, 31);
}

#[test]
#[ignore = "needs postgresql"]
fn transactions_that_race_for_unique_keys_all_commit_and_one_job_of_each_key_runs() {
    let place = Place::postgres();
    let (store, [mut a, mut b]) = (place.open(), [place.connect(), place.connect()]);
    for level in ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"] {
        let key = |number: u32| format!("{level} {number}");
        for client in [&mut a, &mut b] {
            client
                .batch_execute(&format!("BEGIN ISOLATION LEVEL {level}; SET LOCAL statement_timeout = '20s'"))
                .unwrap();
        }
        // They take two keys in opposite orders, and the second takes a third after the first has committed it.
        enqueue_unique(&mut a, 0, &key(0));
        enqueue_unique(&mut b, 1, &key(1));
        enqueue_unique(&mut a, 1, &key(1));
        enqueue_unique(&mut b, 0, &key(0));
        enqueue_unique(&mut a, 2, &key(2));
        a.batch_execute("COMMIT").unwrap();
        enqueue_unique(&mut b, 2, &key(2));
        // The transaction that had this one first rolls back.
        a.batch_execute("BEGIN").unwrap();
        enqueue_unique(&mut a, 9, &key(3));
        enqueue_unique(&mut b, 3, &key(3));
        b.batch_execute("COMMIT").unwrap();
        a.batch_execute("ROLLBACK").unwrap();
        let mut runs = drain(&store);
        runs.sort();
        assert_eq!(runs, first_attempts(0..4), "{level}");
    }
}

#[test]
#[ignore = "needs postgresql"]
fn equal_unique_keys_close_no_deadlock_with_the_applications_own_locks() {
    let place = Place::postgres();
    let (store, [mut a, mut b]) = (place.open(), [place.connect(), place.connect()]);
    let enqueue =
        "SELECT threadworks.enqueue('default', n::text, NULL, n::text, '1 hour') FROM generate_series(0, 39) n";
    b.batch_execute("BEGIN; SELECT pg_advisory_xact_lock(1)").unwrap();
    a.batch_execute(&format!("BEGIN; SET LOCAL log_lock_waits = on; {enqueue}")).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| a.batch_execute("SELECT pg_advisory_xact_lock(1); COMMIT").unwrap());
        until("the first waits for the second", || someone_waits_for_a_lock(&place));
        // The server looks for a deadlock once, a second into the first one's wait, and then logs that wait.
        until("the server has looked for a deadlock", || {
            b.batch_execute(&format!("SAVEPOINT again; {enqueue}; ROLLBACK TO again")).unwrap();
            place.postgres_server().log().contains("waiting for ExclusiveLock on advisory lock")
        });
        b.batch_execute(&format!("{enqueue}; COMMIT")).unwrap();
    });
    assert_eq!(drain(&store), first_attempts(0..40));
}

#[test]
#[ignore = "needs postgresql"]
fn a_contested_key_is_judged_as_of_its_jobs_time_however_late_that_is_done() {
    let place = Place::postgres();
    let (store, [mut a, mut b]) = (place.open(), [place.connect(), place.connect()]);
    let enqueue =
        |job: u32, key: &str| format!("SELECT threadworks.enqueue('default', '{job}', NULL, '{key}', '3 s');");
    for (first, second, key, end) in [(0, 9, "kept", "COMMIT"), (9, 1, "dropped", "ROLLBACK")] {
        a.batch_execute(&format!("BEGIN; {}", enqueue(first, key))).unwrap();
        b.batch_execute(&enqueue(second, key)).unwrap();
        a.batch_execute(end).unwrap();
    }
    // The keys must expire before a consumer judges the contested jobs.
    thread::sleep(Duration::from_millis(3100));
    a.batch_execute(&enqueue(2, "dropped")).unwrap();
    let mut runs = drain(&store);
    runs.sort();
    assert_eq!(runs, first_attempts(0..3));
}

#[test]
#[ignore = "needs postgresql"]
fn a_callers_own_types_are_never_used_with_the_owners_rights() {
    let place = Place::postgres();
    let store = place.open();
    let trap = |name| format!("CREATE DOMAIN pg_temp.{name} AS pg_catalog.{name} CHECK (current_user = session_user);");
    place.postgres_server().sql(&format!(
        "CREATE ROLE app; GRANT USAGE ON SCHEMA threadworks TO app; GRANT ALL ON ALL TABLES IN SCHEMA threadworks TO app;
         SET SESSION AUTHORIZATION app; {}
         SELECT threadworks.admit_job('default', gen_random_uuid(), '0', NULL, 'k', NULL, 0, false);
         SELECT threadworks.enqueue('default', '1'::json, order_key => 'k')",
        ["text", "xid8", "timestamptz"].map(trap).concat()
    ));
    assert_eq!(drain(&store), first_attempts(0..2));
}

#[test]
#[ignore = "needs postgresql"]
fn a_role_with_no_grants_can_enqueue_through_a_security_definer_function() {
    let place = Place::postgres();
    let store = place.open();
    place.postgres_server().sql(&format!(
        "CREATE ROLE web LOGIN PASSWORD '{PASSWORD}';
         CREATE FUNCTION sign_up() RETURNS uuid LANGUAGE sql SECURITY DEFINER SET search_path = ''
         AS $$ SELECT threadworks.enqueue('default', '0', NULL, 'u', '1 hour', 'k') $$"
    ));
    let url = place.postgres_server().url().replace("//postgres:", "//web:");
    Client::connect(&url, postgres::NoTls).unwrap().batch_execute("SELECT sign_up()").unwrap();
    assert_eq!(drain(&store), [(0, 1)]);
}

#[test]
#[ignore = "needs postgresql"]
fn a_long_commit_of_many_keyed_jobs_holds_up_no_other_enqueue() {
    let place = Place::postgres();
    let (store, mut bulk) = (place.open(), place.connect());
    // This holds the transaction at the point where its commit has done all its work.
    bulk.batch_execute(
        "BEGIN; SELECT threadworks.enqueue('default', '1', order_key => n::text) FROM generate_series(1, 2000) AS n;
         SET CONSTRAINTS ALL IMMEDIATE",
    )
    .unwrap();
    for queue in ["default", "mail"] {
        Producer::new(&Store::open(place.url_of(queue)).unwrap()).job(0).key("7").enqueue().unwrap();
        place.postgres_server().sql(&format!("SELECT threadworks.enqueue('{queue}', '0', order_key => '7')"));
    }
    bulk.batch_execute("COMMIT").unwrap();
    assert_eq!(drain(&store).len(), 2002);
}

#[test]
#[ignore = "needs postgresql"]
fn a_transaction_with_a_job_can_be_prepared() {
    let place = Place::postgres_with(PostgresServer::with_settings(&["max_prepared_transactions=2"]));
    let (store, mut client) = (place.open(), place.connect());
    client.batch_execute("BEGIN; SELECT threadworks.enqueue('default', '0'); PREPARE TRANSACTION 'order'").unwrap();
    client.batch_execute("COMMIT PREPARED 'order'").unwrap();
    assert_eq!(drain(&store), [(0, 1)]);
}

#[test]
#[ignore = "needs postgresql and pgbouncer"]
fn no_listen_is_left_on_a_pooled_connection() {
    let (place, pool) = (Place::postgres_with(PostgresServer::with_settings(&["log_statement=all"])), threads(1));
    let (server, bouncer) = (place.postgres_server(), PgBouncer::before(place.postgres_server()));
    let tidy_calls = || server.log().matches("SELECT threadworks.tidy_queue($1)").count();
    for url in [format!("{}&pgbouncer=true", place.location), format!("{}?queue=default", bouncer.url())] {
        let earlier_calls = tidy_calls();
        let (_queue, seen, gate) = gated(&Store::open(url).unwrap(), &pool, Mode::Durable);
        gate.open();
        server.sql("SELECT threadworks.enqueue('default', '0')");
        seen.reach(1);
        // A consumer that listens sends its `LISTEN` between these two calls, from the same thread.
        until("the queue has been tidied twice", || tidy_calls() >= earlier_calls + 2);
    }
    assert!(!server.log().contains("LISTEN threadworks_jobs"));
}

#[test]
#[ignore = "needs postgresql"]
fn the_stores_own_commits_are_synchronous_whatever_the_default() {
    let place = Place::postgres_with(PostgresServer::with_settings(&["synchronous_commit=off"]));
    let store = place.open();
    place.postgres_server().sql(
        "CREATE TABLE commits (setting text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
         AS $$ BEGIN INSERT INTO public.commits VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON threadworks.jobs
         DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()",
    );
    fill(&store, [0]);
    drain(&store);
    assert_eq!(place.postgres_server().sql("TABLE commits"), "on\non\non");
}

#[test]
#[ignore = "needs postgresql"]
fn a_server_that_does_not_flush_is_refused_unless_that_is_accepted() {
    let place = Place::postgres_with(PostgresServer::with_settings(&["fsync=off"]));
    let error = Store::open(&place.location).unwrap_err();
    assert!(error.kind() == ErrorKind::Incompatible && error.to_string().contains("fsync is off"), "{error}");
    fill(&Store::open(format!("{}&accept_loss=true", place.location)).unwrap(), [0]);
}

#[test]
#[ignore = "needs postgresql"]
fn beside_an_open_transaction_a_job_with_a_busy_key_reads_no_more_as_jobs_go_by() {
    const JOBS: i64 = 800;
    let (place, pool) = (Place::postgres(), threads(4));
    let (mut open, mut watcher) = (place.connect(), place.connect());
    place.open();
    open.batch_execute("BEGIN; SELECT pg_current_xact_id()").unwrap();
    // Half of the jobs come from a `Producer` and half from the function. Each finds its key idle.
    let mut entries_read_after_more_jobs = || {
        let ((queue, seen, gate), mut client) = (gated(&place.open(), &pool, Mode::Durable), place.connect());
        gate.open();
        for round in 1..=JOBS as usize / 2 {
            queue.job(0).key("a").enqueue().unwrap();
            client.batch_execute("SELECT threadworks.enqueue('default', '0', order_key => 'b')").unwrap();
            seen.reach(2 * round);
        }
        drop((queue, client));
        // A backend reports its reads as it ends.
        until("the store has hung up", || our_connections(&mut watcher) == 0);
        let sql =
            "SELECT sum(idx_tup_read)::bigint FROM pg_stat_user_indexes WHERE indexrelname ~ 'by_key|by_xid|floors'";
        watcher.query_one(sql, &[]).unwrap().get::<_, i64>(0)
    };
    let [.., before, after] = [(); 3].map(|()| entries_read_after_more_jobs());
    // By now each key has had a thousand jobs, with an entry or more for each. A search passes those of about 32.
    assert!((after - before) / JOBS < 600, "{} entries were read for each job", (after - before) / JOBS);
}
