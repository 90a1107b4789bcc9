//! Adding jobs by SQL: the statement of `to_sql`, and `unique_until_done`.

use std::time::{Duration, SystemTime};

use threadworks_durable::{ErrorKind, JobBuilder, JobId, JobStatus, Producer, Store};

use crate::place::{Place, drain};
use crate::waiting::{HOUR, until};

const UNTIL_DONE: &str =
    "SELECT threadworks.enqueue('default', '1', unique_key => 'k', unique_until_done => true)::text";

#[tokio::test]
#[ignore = "needs postgresql"]
async fn a_typed_job_commits_and_rolls_back_with_a_tokio_postgres_transaction_and_keeps_its_options() {
    let place = tokio::task::spawn_blocking(Place::postgres).await.unwrap();
    let store = place.open().queue("mail").unwrap();
    let (mut client, connection) =
        tokio_postgres::connect(&place.postgres_server().url(), postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let (producer, odd) = (Producer::<String>::new(&store), "it's \"$1\"; \\ \0 é 🧵");
    let mut add = async |job: JobBuilder<'_, String>, commits: bool| -> JobId {
        let (enqueue, transaction) = (job.to_sql().unwrap(), client.transaction().await.unwrap());
        let id: String = transaction.query_one(enqueue.sql(), &[&enqueue.parameter()]).await.unwrap().get("id");
        if commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
        id.parse().unwrap()
    };
    let job = || producer.job(odd.to_owned());

    let rolled_back = add(job().unique_until_done("a"), false).await;
    assert_eq!(store.status(rolled_back).unwrap(), None);
    let first = add(job().unique_until_done("a").key("it's \"k\""), true).await;
    assert_eq!(add(job().unique("a", HOUR), true).await, first);
    let [stored] = &store.jobs(JobStatus::Waiting, 9).unwrap()[..] else { panic!("not one job") };
    assert_eq!((stored.id, stored.key.as_deref()), (first, Some("it's \"k\"")));
    assert_eq!(serde_json::from_str::<String>(&stored.payload).unwrap(), odd);

    let in_2033 = SystemTime::UNIX_EPOCH + Duration::from_millis(2_000_000_000_123);
    let windowed = add(job().delay(HOUR).unique("b", HOUR), true).await;
    add(job().at(in_2033), true).await;
    let [sooner, later] = &store.jobs(JobStatus::Delayed, 9).unwrap()[..] else { panic!("not two jobs") };
    let delay = sooner.due_at.unwrap().duration_since(sooner.stored_at).unwrap();
    assert!(sooner.id == windowed && delay > HOUR * 9 / 10 && delay <= HOUR && later.due_at == Some(in_2033));
    let held = place.postgres_server().sql("SELECT key FROM threadworks.unique_keys WHERE expires_at IS NULL");
    assert_eq!(held, "a");
    assert_eq!(job().key("").to_sql().unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn only_a_store_in_postgres_gives_sql() {
    let error = Producer::new(&Store::open(":memory:").unwrap()).job(7).to_sql().unwrap_err();
    assert!(error.to_string().contains("is not in PostgreSQL"), "{error}");
    assert_eq!(error.into_job(), 7);
}

#[test]
#[ignore = "needs postgresql"]
fn no_way_to_call_the_function_is_ambiguous() {
    let place = Place::postgres();
    let (store, mut client) = (place.open(), place.connect());
    let (queues, jobs) = (["", "::text", "::varchar"], ["", "::text", "::varchar", "::json", "::jsonb"]);
    let options = [
        "",
        ", NULL",
        ", '2020-01-01'",
        ", NULL, NULL, NULL, 'k'",
        ", order_key => 'k'::varchar",
        ", unique_until_done => false",
        ", NULL, md5(random()::text), NULL, NULL, true",
    ];
    for (queue, job) in queues.into_iter().flat_map(|queue| jobs.map(|job| (queue, job))) {
        for options in options {
            let call = format!("SELECT threadworks.enqueue('default'{queue}, '1'{job}{options})");
            client.batch_execute(&call).unwrap_or_else(|error| panic!("{call}: {error:?}"));
        }
    }
    client.execute("SELECT threadworks.enqueue($1, $2)", &[&"default", &"1"]).unwrap();
    client
        .execute("SELECT threadworks.enqueue($1, $2, NULL, $3, NULL, NULL, $4)", &[&"default", &"1", &"k", &true])
        .unwrap();
    assert_eq!(store.stats().unwrap().backlog, 3 * 5 * 7 + 2);

    for arguments in ["unique_until_done => true", "unique_key => 'k', unique_for => '1h', unique_until_done => true"] {
        let error =
            client.batch_execute(&format!("SELECT threadworks.enqueue('default', '1', {arguments})")).unwrap_err();
        assert!(error.as_db_error().unwrap().message().contains("unique_until_done needs a unique_key"), "{error:?}");
    }
}

#[test]
#[ignore = "needs postgresql"]
fn the_function_holds_a_key_until_the_job_has_ended_or_is_deleted_by_hand() {
    let place = Place::postgres();
    let (store, server) = (place.open(), place.postgres_server());
    let endings: [&dyn Fn(); 3] = [
        &|| assert_eq!(drain(&store), [(1, 1)]),
        &|| drop(server.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; DELETE FROM threadworks.jobs; COMMIT")),
        &|| drop(server.sql("TRUNCATE threadworks.jobs; SELECT threadworks.recount('default')")),
    ];
    for end in endings {
        let first = server.sql(UNTIL_DONE);
        server.sql("SELECT threadworks.tidy_queue('default'), threadworks.recount('default')");
        assert_eq!(server.sql(UNTIL_DONE), first);
        end();
        assert_eq!(place.stored_unique_keys(), 0);
    }
}

#[test]
#[ignore = "needs postgresql"]
fn of_two_open_transactions_with_one_key_one_job_is_left_and_holds_the_key() {
    let place = Place::postgres();
    let store = Store::options().keep_outcomes(HOUR).open(&place.location).unwrap();
    let [mut first, mut second] = [place.connect(), place.connect()];
    for (ending, status) in [("ROLLBACK", JobStatus::Succeeded), ("COMMIT", JobStatus::Cancelled)] {
        first.batch_execute(&format!("BEGIN; {UNTIL_DONE}")).unwrap();
        let id: String = second.query_one(UNTIL_DONE, &[]).unwrap().get(0);
        first.batch_execute(ending).unwrap();
        until("it is decided", || {
            store.stats().unwrap();
            place.postgres_server().sql("TABLE threadworks.contested_keys").is_empty()
        });
        assert!(Producer::new(&store).job(1).unique_until_done("k").enqueue().unwrap().is_duplicate());
        assert_eq!((drain(&store), place.stored_unique_keys()), (vec![(1, 1)], 0));
        assert_eq!(store.status(id.parse().unwrap()).unwrap(), Some(status));
    }
}
