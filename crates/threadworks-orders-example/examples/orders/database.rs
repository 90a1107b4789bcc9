//! A connection for each worker, whose query is cancelled when its task is.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use postgres::{Client, Error, NoTls};
use threadworks::{PoolHandle, WorkerLocal};

const CANCEL_EVERY: Duration = Duration::from_millis(100);
const MOST_CANCELS: u32 = 50;

#[derive(Clone)]
pub struct Database(WorkerLocal<Client, Error>);

impl Database {
    pub fn new(pool: &PoolHandle, url: &str) -> Self {
        let url = url.to_owned();
        Self(pool.worker_local(move || Client::connect(&url, NoTls)).discard_if(Client::is_closed))
    }

    pub fn with<T, E: From<Error>>(&self, work: impl FnOnce(&mut Client) -> Result<T, E>) -> Result<T, E> {
        self.0.with(|client| {
            let (token, (working, ended)) = (client.cancel_token(), mpsc::channel::<()>());
            // The server ignores a cancel that arrives between two statements, so it is sent until the work has ended.
            let _guard = threadworks::on_cancel(move || {
                for _ in 0..MOST_CANCELS {
                    let _ = token.cancel_query(NoTls);
                    if ended.recv_timeout(CANCEL_EVERY) != Err(RecvTimeoutError::Timeout) {
                        break;
                    }
                }
            });
            // This is dropped before the guard, which waits for its callback.
            let _working = working;
            work(client)
        })?
    }
}
