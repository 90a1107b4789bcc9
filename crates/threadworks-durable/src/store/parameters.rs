//! The parameters of a server's URL that are the job store's own.

use super::backend::{MOST_QUEUES, check_queue_name};
use crate::error::{Error, ErrorKind};

pub(super) const NAMES: [&str; 2] = ["queue", "accept_loss"];
const NOT_VALID: &str = "the store's URL is not valid: ";

pub(super) struct ServerParameters {
    /// It sets the queue apart from others on the same server.
    pub queue: Option<String>,
    accepts_loss: bool,
}

impl ServerParameters {
    pub fn read<'a>(parameter: impl Fn(&str) -> Option<&'a str>) -> Result<Self, Error> {
        let queue = parameter("queue");
        queue.map(check_queue_name).transpose().map_err(|error| error.introduced_by(NOT_VALID))?;
        let accepts_loss = flag("accept_loss", parameter("accept_loss"))? == Some(true);
        Ok(Self { queue: queue.map(str::to_owned), accepts_loss })
    }

    /// With a default name, two queues that were given the same URL would run each other's jobs.
    pub fn required_queue(&self) -> Result<&str, Error> {
        self.queue.as_deref().ok_or_else(|| {
            refuse("it names no queue: add ?queue=NAME, or ?queue=default for jobs that were stored without a name")
        })
    }

    /// The error for a server that can lose jobs, unless the URL accepts that.
    pub fn refuse_loss(&self, store: &str, why: &str) -> Result<(), Error> {
        if self.accepts_loss {
            return Ok(());
        }
        let way_out = "change that on the server, or add accept_loss=true to the URL";
        Err(Error::new(ErrorKind::Incompatible, format!("{store} can lose acknowledged jobs: {why}; {way_out}")))
    }
}

/// What messages call a queue of the server with this name.
pub(super) fn store_name(server: &str, queue: &str) -> String {
    format!("{server}{}queue={queue}", if server.contains('?') { '&' } else { '?' })
}

pub(super) fn check_number_of_queues(server: &str, count: usize) -> Result<(), Error> {
    if count <= MOST_QUEUES {
        return Ok(());
    }
    Err(Error::new(ErrorKind::TooLarge, format!("{server} has over {MOST_QUEUES} queues: name one with ?queue=NAME")))
}

pub(super) fn flag(name: &str, value: Option<&str>) -> Result<Option<bool>, Error> {
    let read =
        |value: &str| value.to_ascii_lowercase().parse().map_err(|_| refuse(&format!("`{name}` is true or false")));
    value.map(read).transpose()
}

fn refuse(why: &str) -> Error {
    Error::invalid(format!("{NOT_VALID}{why}"))
}
