//! The thread that tidies a consumer's queue, and meanwhile hears of new jobs through `LISTEN`. No job waits for
//! either: a consumer also looks for jobs by itself.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use threadworks_connect::postgres::{CallError, Connection};

use super::client::{QueueClient, only};
use crate::error::Error;
use crate::store::backend::Listener;

const TIDY_EVERY: Duration = Duration::from_secs(1);
/// How soon the thread ends after its session.
const LOOK_FOR_END_EVERY: Duration = Duration::from_millis(250);
const LONGEST_RECOUNT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listen {
    Always,
    /// Behind a pooler, `LISTEN` would stay on a backend that then serves other clients.
    UnlessPooled,
    Never,
}

/// The thread goes on for as long as this is kept.
pub(super) struct Housekeeping {
    _alive: Arc<()>,
}

struct Housekeeper {
    client: QueueClient,
    listen: Listen,
    listener: Weak<dyn Listener>,
    session: Weak<()>,
}

impl Housekeeping {
    pub fn start(client: QueueClient, listen: Listen, listener: Weak<dyn Listener>) -> Result<Self, Error> {
        let alive = Arc::new(());
        let housekeeper = Housekeeper { client, listen, listener, session: Arc::downgrade(&alive) };
        let thread = thread::Builder::new().name("durable-tidy".to_owned());
        thread.spawn(move || housekeeper.run()).map_err(Error::no_thread)?;
        Ok(Self { _alive: alive })
    }
}

impl Housekeeper {
    fn run(self) {
        while self.session.strong_count() > 0 {
            let round = self.client.server.call(|connection| {
                self.tidy(connection)?;
                self.wait(connection)
            });
            // The consumer meets the same trouble, and tells the log.
            if round.is_err() {
                thread::sleep(TIDY_EVERY);
            }
        }
    }

    fn tidy(&self, connection: &mut Connection) -> Result<(), CallError> {
        let is_recount_due =
            only(self.client.query(connection, "SELECT threadworks.tidy_queue($1)", &[])?).try_get(0)?;
        if is_recount_due {
            connection.allow(LONGEST_RECOUNT);
            self.client.query(connection, "SELECT threadworks.recount($1)", &[])?;
            connection.allow(threadworks_connect::TIMEOUT);
        }
        Ok(())
    }

    /// Passes notifications on until it is time to tidy again.
    fn wait(&self, connection: &mut Connection) -> Result<(), CallError> {
        // It does nothing on a connection that listens already.
        if self.listen == Listen::Always || (self.listen == Listen::UnlessPooled && !connection.is_pooled()) {
            connection.query_as_is("LISTEN threadworks_jobs", &[])?;
        }
        let began = Instant::now();
        while self.session.strong_count() > 0 && began.elapsed() < TIDY_EVERY {
            let heard = connection.notifications(LOOK_FOR_END_EVERY)?;
            if heard.iter().any(|notification| notification.payload() == &*self.client.queue)
                && let Some(listener) = self.listener.upgrade()
            {
                listener.jobs_added();
            }
        }
        Ok(())
    }
}
