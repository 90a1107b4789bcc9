//! What requests and jobs are given.

use std::time::Duration;

use threadworks::PoolHandle;
use threadworks_durable::Store;

use crate::database::Database;
use crate::outside::Outside;

#[derive(Clone)]
pub struct App {
    pub queries: PoolHandle,
    pub cpu: PoolHandle,
    pub database: Database,
    pub outside: Outside,
    /// The jobs that a customer is waiting for.
    pub urgent: Store,
    pub bulk: Store,
    /// Its jobs run on the pool that keeps to the partner's rate.
    pub shipping: Store,
    pub query_timeout: Duration,
    pub remind_after: Duration,
}
