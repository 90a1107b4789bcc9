//! Jobs that an application adds in its own transactions. `scripts/compat` does the same through sqlx, which cannot
//! share a workspace with the newest SQLite.

use std::thread;
use std::time::Duration;

use postgres::Client;
use threadworks_durable::{ErrorKind, JobId, JobStatus, Mode, Producer, Store};

use crate::place::{Place, drain, first_attempts, gated, threads};
use crate::waiting::{DEADLINE, until};

fn add(client: &mut Client, job: u32, key: &str) {
    client.execute("SELECT threadworks.enqueue('default', $1, order_key => $2)", &[&job.to_string(), &key]).unwrap();
}

fn shop() -> (Place, Store) {
    let place = Place::postgres();
    let store = place.open();
    place.postgres_server().sql("CREATE TABLE orders (number integer)");
    (place, store)
}

#[test]
#[ignore = "needs postgresql"]
fn through_the_postgres_crate_a_job_is_stored_with_its_order_or_not_at_all() {
    let (place, store) = shop();
    let mut client = place.connect();
    for (order, commits) in [(1, false), (2, true)] {
        let mut transaction = client.transaction().unwrap();
        transaction.execute("INSERT INTO orders VALUES ($1)", &[&order]).unwrap();
        let sql =
            "SELECT threadworks.enqueue(queue => 'default', job => $1, unique_key => 'u', unique_for => '1 day')::text";
        let id: JobId = transaction.query_one(sql, &[&order.to_string()]).unwrap().get::<_, &str>(0).parse().unwrap();
        let mut undone = transaction.savepoint("undone").unwrap();
        undone.batch_execute("SELECT threadworks.enqueue('default', '9', order_key => 'k')").unwrap();
        undone.rollback().unwrap();
        assert_eq!(store.status(id).unwrap(), None);
        if commits { transaction.commit() } else { transaction.rollback() }.unwrap();
        assert_eq!(store.status(id).unwrap(), commits.then_some(JobStatus::Waiting));
    }
    assert_eq!((drain(&store), place.postgres_server().sql("TABLE orders")), (vec![(2, 1)], "2".to_owned()));
    assert_eq!(place.postgres_server().sql("SELECT count(*) FROM threadworks.arriving_jobs"), "0");
}

#[test]
#[ignore = "needs postgresql"]
fn a_keys_order_is_that_of_the_commits_and_an_open_transaction_holds_up_nobody() {
    let (place, store) = shop();
    let [mut slow, mut quick] = [place.connect(), place.connect()];
    for level in ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"] {
        for client in [&mut slow, &mut quick] {
            client.batch_execute(&format!("BEGIN ISOLATION LEVEL {level}")).unwrap();
        }
        add(&mut slow, 3, "k");
        add(&mut slow, 4, "k");
        add(&mut quick, 1, "k");
        Producer::new(&store).job(0).key("k").enqueue().unwrap();
        add(&mut quick, 2, "k");
        quick.batch_execute("COMMIT").unwrap();
        slow.batch_execute("COMMIT").unwrap();
        assert_eq!(drain(&store), first_attempts(0..5), "{level}");
    }
}

#[test]
#[ignore = "needs postgresql"]
fn a_job_that_commits_just_after_the_last_of_its_key_has_ended_still_runs() {
    let ((place, store), pool) = (shop(), threads(2));
    let (queue, seen, gate) = gated(&store, &pool, Mode::Durable);
    queue.job(0).key("k").enqueue().unwrap();
    seen.reach(1);
    // This holds the transaction at the point where its commit has put the job behind the first.
    let mut client = place.connect();
    client.batch_execute("BEGIN; SET CONSTRAINTS ALL IMMEDIATE").unwrap();
    add(&mut client, 1, "k");
    gate.open();
    assert!(queue.wait_empty(DEADLINE));
    client.batch_execute("COMMIT").unwrap();
    seen.reach(2);
    assert_eq!(seen.all(), first_attempts(0..2));
}

#[test]
#[ignore = "needs postgresql"]
fn transactions_that_take_keys_in_any_order_neither_deadlock_nor_strand_a_job() {
    let ((place, store), pool) = (shop(), threads(4));
    let queues = [(); 2].map(|()| gated(&store, &pool, Mode::Durable));
    queues.iter().for_each(|(.., gate)| gate.open());
    thread::scope(|scope| {
        for (seed, level) in (0..).zip(["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]) {
            let (mut client, mut random) = (place.connect(), fastrand::Rng::with_seed(seed));
            scope.spawn(move || {
                for _ in 0..40 {
                    client.batch_execute(&format!("BEGIN ISOLATION LEVEL {level}")).unwrap();
                    for _ in 0..3 {
                        add(&mut client, 0, &random.u8(..12).to_string());
                    }
                    client.batch_execute("COMMIT").unwrap();
                }
            });
        }
    });
    assert!(queues[0].0.wait_empty(DEADLINE));
    assert_eq!(queues.iter().map(|(_, seen, _)| seen.all().len()).sum::<usize>(), 480);
}

#[test]
#[ignore = "needs postgresql"]
fn a_unique_key_in_an_open_transaction_fails_no_other_job() {
    let (place, store) = shop();
    let (mut client, producer, hour) = (place.connect(), Producer::new(&store), Duration::from_secs(3600));
    let sql = "SELECT threadworks.enqueue('default', '0', unique_key => 'u', unique_for => '1 hour')::text";
    client.batch_execute("BEGIN").unwrap();
    let first: String = client.query_one(sql, &[]).unwrap().get(0);
    let answers = ["t", "u", "v"].map(|key| producer.job(1).unique(key, hour).enqueue_async()).map(pollster::block_on);
    let [Ok(_), Err(refusal), Ok(_)] = answers else { panic!("{answers:?}") };
    assert!(refusal.kind() == ErrorKind::Unavailable && refusal.to_string().contains("still open"), "{refusal}");

    client.batch_execute("COMMIT").unwrap();
    assert_eq!(producer.job(1).unique("u", hour).enqueue().unwrap().id().to_string(), first);
    assert_eq!(client.query_one(sql, &[]).unwrap().get::<_, String>(0), first);
}

#[test]
#[ignore = "needs postgresql"]
fn the_function_takes_each_kind_of_json_and_raises_on_bad_arguments() {
    let (place, store) = shop();
    let mut client = place.connect();
    for (arguments, words) in [
        ("'default', '{\"order\": '", "invalid input syntax for type json"),
        ("'default', ''", "invalid input syntax for type json"),
        ("'default', NULL", "job must be JSON"),
        ("NULL, '1'", "queue must be"),
        ("'a b', '1'", "queue must be"),
        ("E'mail\\n', '1'", "queue must be"),
        ("repeat('q', 101), '1'", "queue must be"),
        ("'default', '1', run_at => 'infinity'", "run_at must be"),
        ("'default', '1', unique_key => 'u'", "both unique_key and unique_for"),
        ("'default', '1', unique_key => 'u', unique_for => '-1 s'", "unique_for must be"),
        ("'default', '1', unique_key => '', unique_for => '1 s'", "unique_key must be"),
        ("'default', '1', order_key => repeat('k', 513)", "order_key must be"),
    ] {
        let error = client.batch_execute(&format!("SELECT threadworks.enqueue({arguments})")).unwrap_err();
        assert!(error.as_db_error().unwrap().message().contains(words), "{arguments}: {error:?}");
    }
    let sql = "SET search_path = ''; SET session_replication_role = replica;
               SELECT threadworks.enqueue('default', '0', NULL, 'u' COLLATE \"POSIX\", '1 s', 'k' COLLATE \"POSIX\"),
                      threadworks.enqueue('default', to_json(1)),
                      threadworks.enqueue('default', to_jsonb(2), run_at => '-infinity'),
                      threadworks.enqueue('default', '3', run_at => now() + '0.2 s'), threadworks.enqueue('mail', '4')";
    client.batch_execute(sql).unwrap();
    until("the jobs are counted", || store.stats().unwrap().backlog == 4);
    assert_eq!(drain(&store), first_attempts(0..4));
}
