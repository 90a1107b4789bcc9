//! Uses Diesel in the handler of a job store, which share one SQLite.

use std::time::Duration;

use diesel::dsl::sql;
use diesel::sql_types::Text;
use diesel::{Connection, RunQueryDsl, SqliteConnection};
use threadworks::ThreadPool;
use threadworks_durable::{Queue, Store};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::current_exe()?.with_file_name("beside-diesel.db");
    let (pool, store) = (ThreadPool::single(), Store::open(path)?);
    let queue = Queue::builder(&store).max_attempts(1).start(&pool, |(), _| {
        let mut connection = SqliteConnection::establish(":memory:")?;
        let version: String = diesel::select(sql::<Text>("sqlite_version()")).get_result(&mut connection)?;
        println!("Diesel and a job store run on SQLite {version}");
        Ok(())
    })?;
    queue.enqueue(())?;
    assert!(queue.wait_empty(Duration::from_secs(60)) && store.outcomes().succeeded > 0);
    Ok(())
}
