//! A job's identity, and its form between `enqueue` and the handler.

mod false_nulls;
mod options;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

#[cfg(feature = "recurring")]
pub(crate) use options::check_key;
pub(crate) use options::{Due, JobOptions, LONGEST_TIME, NewJob, Once};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use crate::error::{Error, ErrorKind};

/// A job's id, the same on every attempt and in the dead-letter list. It is written and read as a UUID's text, also
/// by serde.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(Uuid);

impl JobId {
    pub(crate) fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    /// Reads a stored id. A damaged one is replaced, so that its job cannot block the queue.
    pub(crate) fn from_stored(text: &[u8]) -> Self {
        Uuid::try_parse_ascii(text).map_or_else(|_| Self::generate(), Self)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refusal = |_| Error::invalid("a job id is a UUID, such as 019b5677-3c1e-7f40-a3b2-5d0c8e41f6a9");
        Uuid::try_parse(text.trim()).map(Self).map_err(refusal)
    }
}

impl Serialize for JobId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for JobId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// What became of a job that was accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Added {
    id: JobId,
    is_duplicate: bool,
}

impl Added {
    pub(crate) fn new(id: JobId) -> Self {
        Self { id, is_duplicate: false }
    }

    pub(crate) fn duplicate_of(id: JobId) -> Self {
        Self { id, is_duplicate: true }
    }

    /// The job's id; for a duplicate, the id of the first job with its unique key.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// Whether the job was left out because of its [unique key](crate::JobBuilder::unique).
    pub fn is_duplicate(&self) -> bool {
        self.is_duplicate
    }
}

/// An encoded job and its history.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub id: JobId,
    pub payload: Vec<u8>,
    /// Runs begun, however they ended.
    pub attempts: u32,
    /// Runs that ended in an error or a panic.
    pub failures: u32,
}

impl Job {
    pub fn encode<J: Serialize + DeserializeOwned>(job: &J, max_bytes: usize) -> Result<Self, Error> {
        let unencodable = |what, cause: serde_json::Error| {
            Error::new(ErrorKind::Unencodable, format!("{what}: {cause}")).caused_by(cause)
        };
        let payload = serde_json::to_vec(job).map_err(|cause| unencodable("it cannot be written as JSON", cause))?;
        if payload.len() > max_bytes {
            let message = format!("its JSON ({} bytes) exceeds max_job_bytes ({max_bytes})", payload.len());
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        // Some values are written without complaint, and then cannot be read, or are read as another value.
        let read: J =
            serde_json::from_slice(&payload).map_err(|cause| unencodable("its JSON cannot be read back", cause))?;
        let false_nulls =
            |job| false_nulls::count(job).map_err(|cause| unencodable("it cannot be written as JSON", cause));
        if false_nulls(job)? > false_nulls(&read)? {
            let message = "it holds a NaN, an infinity or a `Some` of nothing, which JSON turns into null";
            return Err(Error::new(ErrorKind::Unencodable, message));
        }
        Ok(Self { id: JobId::generate(), payload, attempts: 0, failures: 0 })
    }

    pub fn json(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.payload)
    }

    pub fn decode<J: DeserializeOwned>(&self) -> serde_json::Result<J> {
        serde_json::from_slice(&self.payload)
    }
}
