//! Redis. A shelf is a hash, and each value there begins with the time of its writing, in thirteen digits.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use threadworks_connect::redis::driver::{FromRedisValue, Script, ScriptInvocation};
use threadworks_connect::redis::{Address, Client};

use super::backend::{
    Backend, Condition, Found, Keys, LARGEST_READ, LARGEST_VALUE, MOST_RECORDS, Put, Record, Shelf, StoreError, Written,
};
use crate::time::Timestamp;

/// What is escaped in a service's name, so that no service's keys begin with another's prefix.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

macro_rules! script {
    ($file:literal) => {
        LazyLock::new(|| Script::new(concat!(include_str!("common.lua"), include_str!($file))))
    };
}

static READ: LazyLock<Script> = script!("read.lua");
static WRITE: LazyLock<Script> = script!("write.lua");
static REMOVE: LazyLock<Script> = script!("remove.lua");

/// The time, and then the records' shelves, keys, times and values.
type Columns = (i64, Vec<usize>, Vec<Vec<u8>>, Vec<i64>, Vec<Vec<u8>>);

pub struct Redis {
    client: Client,
    prefix: String,
}

impl Redis {
    pub fn new(url: &str, service: &str) -> Result<Self, StoreError> {
        let address = Arc::new(Address::parse(url, &[])?);
        let prefix = format!("threadworks-fleet:{{{}}}:", utf8_percent_encode(service, ESCAPED));
        Ok(Self { client: Client::new(&address), prefix })
    }

    fn hash(&self, shelf: &Shelf) -> String {
        format!("{}{shelf}", self.prefix)
    }

    fn run<T: FromRedisValue>(&mut self, call: &ScriptInvocation<'_>) -> Result<T, StoreError> {
        self.client
            .call_or_repeat(|connection| call.invoke(connection))
            .map_err(|cause| self.client.address().explain(cause).into())
    }
}

impl Backend for Redis {
    fn name(&self) -> String {
        self.client.address().name().to_owned()
    }

    fn read(&mut self, shelves: &[Shelf], keys: Keys<'_>) -> Result<Found, StoreError> {
        let mut call = READ.prepare_invoke();
        for shelf in shelves {
            call.key(self.hash(shelf));
        }
        add_keys(call.arg(LARGEST_VALUE).arg(LARGEST_READ).arg(MOST_RECORDS), keys);
        let (now, places, keys, times, values): Columns = self.run(&call)?;
        let records = places.into_iter().zip(keys).zip(times).zip(values).map(|(((shelf, key), time), value)| {
            let key = String::from_utf8_lossy(&key).into_owned();
            Record { shelf, key, written_at: Timestamp::from(time), value }
        });
        Ok(Found { now: Timestamp::from(now), records: records.collect() })
    }

    fn write(&mut self, condition: Condition<'_>, records: &[Put]) -> Result<Written, StoreError> {
        let mut call = WRITE.prepare_invoke();
        for Put { shelf, key, value } in records {
            call.key(self.hash(shelf)).arg(key).arg(value.as_slice());
        }
        if let Some(expected) = condition.value() {
            call.arg(expected);
        }
        Ok(if self.run(&call)? { Written::All } else { Written::Nothing })
    }

    fn remove(&mut self, shelf: &Shelf, keys: Keys<'_>, age: Option<Duration>) -> Result<(), StoreError> {
        let mut call = REMOVE.key(self.hash(shelf));
        add_keys(call.arg(age.map_or_else(|| "any".to_owned(), |age| age.as_millis().to_string())), keys);
        self.run(&call)
    }
}

/// As `chosen_records` in the scripts takes them.
fn add_keys(call: &mut ScriptInvocation<'_>, keys: Keys<'_>) {
    match keys {
        Keys::All => call.arg("all"),
        Keys::Only(keys) => call.arg("only").arg(keys),
    };
}
