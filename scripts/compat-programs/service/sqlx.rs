//! Uses sqlx and a job store, which share one SQLite, and adds jobs in sqlx's transactions on PostgreSQL.

use sqlx::types::Json;
use sqlx::{Connection, PgConnection, SqliteConnection};
use threadworks_durable::{JobStatus, Producer, Store};
use threadworks_test_servers::PostgresServer;

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        share_sqlite().await?;
        store_a_job_with_its_order_or_not_at_all().await
    })
}

async fn share_sqlite() -> Outcome {
    let mut connection = SqliteConnection::connect("sqlite::memory:").await?;
    let version: String = sqlx::query_scalar("SELECT sqlite_version()").fetch_one(&mut connection).await?;
    let store = Store::open("sqlite::memory:")?;
    Producer::new(&store).job(7).key("customer-3").enqueue()?;
    assert_eq!(store.stats()?.backlog, 1);
    println!("sqlx and a job store run on SQLite {version}");
    Ok(())
}

async fn store_a_job_with_its_order_or_not_at_all() -> Outcome {
    let server = PostgresServer::start();
    let store = Store::open(format!("{}?queue=mail", server.url()))?;
    server.sql("CREATE TABLE orders (number integer)");
    let mut connection = PgConnection::connect(&server.url()).await?;
    for (order, commits) in [(1, false), (2, true)] {
        let mut transaction = connection.begin().await?;
        sqlx::query("INSERT INTO orders VALUES ($1)").bind(order).execute(&mut *transaction).await?;
        let enqueue = Producer::new(&store).job([order]).unique_until_done("order").to_sql()?;
        let id: String =
            sqlx::query_scalar(enqueue.sql()).bind(enqueue.parameter()).fetch_one(&mut *transaction).await?;
        assert_eq!(store.status(id.parse()?)?, None);
        sqlx::query("SELECT threadworks.enqueue(queue => 'mail', job => $1, order_key => $2)")
            .bind(Json([order * 10]))
            .bind("customer-3")
            .execute(&mut *transaction)
            .await?;
        assert_eq!(store.stats()?.backlog, 0);
        if commits { transaction.commit().await? } else { transaction.rollback().await? }
    }
    let jobs: Vec<String> = store.jobs(JobStatus::Waiting, 10)?.into_iter().map(|job| job.payload).collect();
    assert_eq!((jobs, server.sql("TABLE orders")), (vec!["[2]".to_owned(), "[20]".to_owned()], "2".to_owned()));
    println!("a job commits and rolls back with its sqlx transaction");
    Ok(())
}
