//! The thread that tidies the queues which this process consumes on one server, and meanwhile hears of their new jobs
//! through `LISTEN`. No job waits for either: a consumer also looks for jobs by itself.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use threadworks_connect::postgres::{Address, CallError, Client, Connection, Type};

use super::client::only;
use crate::error::Error;
use crate::store::backend::Listener;

const TIDY_EVERY: Duration = Duration::from_secs(1);
/// How soon the thread ends after its last consumer.
const LOOK_FOR_END_EVERY: Duration = Duration::from_millis(250);
const LONGEST_RECOUNT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listen {
    Always,
    /// Behind a pooler, `LISTEN` would stay on a backend that then serves other clients.
    UnlessPooled,
    Never,
}

/// A consumer is served for as long as it keeps this.
pub(super) struct Subscription {
    queue: Arc<str>,
    listener: Weak<dyn Listener>,
}

pub(super) struct Housekeeping {
    address: Arc<Address>,
    listen: Listen,
    /// The thread runs for as long as this is not empty, and only the thread takes anything out.
    subscriptions: Mutex<Vec<Weak<Subscription>>>,
}

impl Housekeeping {
    pub fn new(address: &Arc<Address>, listen: Listen) -> Self {
        Self { address: Arc::clone(address), listen, subscriptions: Mutex::default() }
    }

    pub fn subscribe(
        self: &Arc<Self>,
        queue: &Arc<str>,
        listener: Weak<dyn Listener>,
    ) -> Result<Arc<Subscription>, Error> {
        let subscription = Arc::new(Subscription { queue: Arc::clone(queue), listener });
        let mut subscriptions = self.subscriptions.lock();
        if subscriptions.is_empty() {
            let (housekeeping, thread) = (Arc::clone(self), thread::Builder::new().name("durable-tidy".to_owned()));
            thread.spawn(move || housekeeping.run()).map_err(Error::no_thread)?;
        }
        subscriptions.push(Arc::downgrade(&subscription));
        Ok(subscription)
    }

    fn subscribers(&self) -> Vec<Arc<Subscription>> {
        self.subscriptions.lock().iter().filter_map(Weak::upgrade).collect()
    }

    fn run(&self) {
        let client = Client::new(&self.address);
        loop {
            let mut subscriptions = self.subscriptions.lock();
            subscriptions.retain(|subscription| subscription.strong_count() > 0);
            if subscriptions.is_empty() {
                // Under the lock, so that the next thread's connection is not one more.
                return drop(client);
            }
            drop(subscriptions);

            // After an error the consumers meet the same trouble, and tell the log.
            let queues: BTreeSet<_> = self.subscribers().iter().map(|it| Arc::clone(&it.queue)).collect();
            for queue in queues {
                let _ = client.call(|connection| tidy(connection, &queue));
            }
            if client.call(|connection| self.wait(connection)).is_err() {
                thread::sleep(TIDY_EVERY);
            }
        }
    }

    /// Passes notifications on until it is time to tidy again.
    fn wait(&self, connection: &mut Connection) -> Result<(), CallError> {
        // It does nothing on a connection that listens already.
        if self.listen == Listen::Always || (self.listen == Listen::UnlessPooled && !connection.is_pooled()) {
            connection.query_as_is("LISTEN threadworks_jobs", &[])?;
        }
        let began = Instant::now();
        while began.elapsed() < TIDY_EVERY && !self.subscribers().is_empty() {
            let heard = connection.notifications(LOOK_FOR_END_EVERY)?;
            for subscriber in self.subscribers() {
                if heard.iter().any(|notification| notification.payload() == &*subscriber.queue)
                    && let Some(listener) = subscriber.listener.upgrade()
                {
                    listener.jobs_added();
                }
            }
        }
        Ok(())
    }
}

fn tidy(connection: &mut Connection, queue: &str) -> Result<(), CallError> {
    let parameters = [(&queue as _, Type::TEXT)];
    let is_recount_due = only(connection.query("SELECT threadworks.tidy_queue($1)", &parameters)?).try_get(0)?;
    if is_recount_due {
        connection.allow(LONGEST_RECOUNT);
        connection.query("SELECT threadworks.recount($1)", &parameters)?;
    }
    Ok(())
}
