//! The parameters of a server's URL that are the job store's own.

use std::sync::Arc;

use crate::error::{Error, ErrorKind};

pub(super) const NAMES: [&str; 2] = ["queue", "accept_loss"];

pub(super) struct ServerParameters {
    /// It sets the queue apart from others on the same server.
    pub queue: Arc<str>,
    accepts_loss: bool,
}

impl ServerParameters {
    pub fn read<'a>(parameter: impl Fn(&str) -> Option<&'a str>) -> Result<Self, Error> {
        // With a default name, two queues that were given the same URL would run each other's jobs.
        let queue = parameter("queue").ok_or_else(|| {
            refuse("it names no queue: add ?queue=NAME, or ?queue=default for jobs that were stored without a name")
        })?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        if !(1..=100).contains(&queue.len()) || !queue.chars().all(is_plain) {
            return Err(refuse("a queue's name is 1 to 100 ASCII letters, digits, `-`, `_`, `.` or `:`"));
        }
        Ok(Self { queue: queue.into(), accepts_loss: flag("accept_loss", parameter("accept_loss"))? == Some(true) })
    }

    /// What messages call the store on the server with this name.
    pub fn store_name(&self, server: &str) -> String {
        format!("{server}{}queue={}", if server.contains('?') { '&' } else { '?' }, self.queue)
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

pub(super) fn flag(name: &str, value: Option<&str>) -> Result<Option<bool>, Error> {
    let read =
        |value: &str| value.to_ascii_lowercase().parse().map_err(|_| refuse(&format!("`{name}` is true or false")));
    value.map(read).transpose()
}

fn refuse(why: &str) -> Error {
    Error::invalid(format!("the store's URL is not valid: {why}"))
}
