//! What the queues of one server share.

use std::collections::BTreeSet;
use std::sync::Arc;

use threadworks_connect::redis::{Address, Client};

use super::client::AROUND_QUEUE;
use crate::error::{Error, from_connect};
use crate::store::backend::check_queue_name;
use crate::store::parameters::{self, ServerParameters};

const KEYS_PER_SCAN: usize = 5000;

pub(super) struct Server {
    pub parameters: ServerParameters,
    pub appends: Arc<Client>,
    pub queries: Arc<Client>,
}

impl Server {
    pub fn at(url: &str) -> Result<Self, Error> {
        let address = Arc::new(Address::parse(url, &parameters::NAMES).map_err(from_connect)?);
        let parameters = ServerParameters::read(|name| address.parameter(name))?;
        Ok(Self { parameters, appends: Arc::new(Client::new(&address)), queries: Arc::new(Client::new(&address)) })
    }

    /// It reads the names of all the server's keys, a part at a time.
    pub fn queue_names(&self) -> Result<BTreeSet<String>, Error> {
        let ((before, after), address) = (AROUND_QUEUE, self.queries.address());
        let (end, mut cursor, mut names) = (format!("{after}meta"), 0_u64, BTreeSet::new());
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(format!("{before}*{end}")).arg("COUNT").arg(KEYS_PER_SCAN);
            let found = self.queries.call_or_repeat(|connection| scan.query::<(u64, Vec<Vec<u8>>)>(connection));
            let (next, keys) = found.map_err(|cause| from_connect(address.explain(cause)))?;
            let found =
                keys.iter().filter_map(|key| str::from_utf8(key).ok()?.strip_prefix(before)?.strip_suffix(&end));
            names.extend(found.filter(|name| check_queue_name(name).is_ok()).map(str::to_owned));
            parameters::check_number_of_queues(address.name(), names.len())?;
            if next == 0 {
                return Ok(names);
            }
            cursor = next;
        }
    }
}
