//! What every kind of store does.

use std::fmt;
use std::time::Duration;

use crate::stamp::Stamp;
use crate::time::Timestamp;

/// A read gives a larger value as empty. It does the same with every value past [`LARGEST_READ`].
pub const LARGEST_VALUE: usize = 1 << 20;
pub(super) const LARGEST_READ: usize = 64 << 20;
/// A read leaves out any records past this many.
pub(super) const MOST_RECORDS: usize = 100_000;

/// A set of records. Its name, as it displays, is part of the stored format.
#[derive(Clone, Debug, PartialEq)]
pub enum Shelf {
    /// The fleet's layer, and its stamp.
    Layer,
    /// Changes, by id.
    Log,
    /// The requests and actions that were for one process, by id.
    ProcessLog,
    /// The latest change that code has made to each pool of each replica.
    CodeLog,
    /// From version 1: what each replica did with the change that has this stamp.
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only the API's log reads it"))]
    Receipts(Stamp),
    /// Snapshots, by replica.
    Instances,
    /// Histograms, by replica.
    Timings,
    /// For each alarm, what was last announced.
    Announced,
    /// The replicas on which this alarm fires.
    Firing(String),
    /// When the records of replicas that are gone were last removed.
    Sweep,
}

#[cfg(any(feature = "fleet-sqlite", feature = "fleet-postgres"))]
impl Shelf {
    /// Whether its records must outlive a crash of the store. Replicas write the others again within seconds.
    pub(super) fn is_lasting(&self) -> bool {
        matches!(self, Self::Layer | Self::Log | Self::ProcessLog | Self::CodeLog | Self::Receipts(_))
    }
}

impl fmt::Display for Shelf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Layer => f.write_str("layer"),
            Self::Log => f.write_str("log"),
            Self::ProcessLog => f.write_str("process-log"),
            Self::CodeLog => f.write_str("code-log"),
            Self::Receipts(stamp) => write!(f, "receipts:{stamp}"),
            Self::Instances => f.write_str("instances"),
            Self::Timings => f.write_str("timings"),
            Self::Announced => f.write_str("announced"),
            Self::Firing(alarm) => write!(f, "firing:{alarm}"),
            Self::Sweep => f.write_str("sweep"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Keys<'a> {
    All,
    Only(&'a [&'a str]),
}

#[derive(Debug)]
pub struct Record {
    /// The place of its shelf among those that were asked for.
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only the API's log reads it"))]
    pub shelf: usize,
    pub key: String,
    pub written_at: Timestamp,
    pub value: Vec<u8>,
}

#[derive(Debug)]
pub struct Found {
    pub now: Timestamp,
    /// In no particular order.
    pub records: Vec<Record>,
}

impl Found {
    pub fn value(&self, key: &str) -> Option<&[u8]> {
        self.records.iter().find(|record| record.key == key).map(|record| record.value.as_slice())
    }
}

/// A record to write.
#[derive(Debug)]
pub struct Put {
    pub shelf: Shelf,
    pub key: String,
    pub value: Vec<u8>,
}

impl Put {
    pub fn new(shelf: Shelf, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        Self { shelf, key: key.into(), value: value.into() }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Condition<'a> {
    Always,
    /// The first record to be written is missing from the store, or has this value there.
    FirstIsMissingOr(&'a [u8]),
}

impl<'a> Condition<'a> {
    pub(super) fn value(self) -> Option<&'a [u8]> {
        match self {
            Self::Always => None,
            Self::FirstIsMissingOr(value) => Some(value),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Written {
    All,
    /// The condition does not hold. After a lost connection, that can be because this very write has taken effect.
    Nothing,
}

/// It names the cause, and never a password.
#[derive(Clone, Debug)]
pub struct StoreError(pub String);

impl From<threadworks_connect::Error> for StoreError {
    fn from(error: threadworks_connect::Error) -> Self {
        Self(error.to_string())
    }
}

/// One service's part of a store. It connects at first use, and again after a failure.
///
/// The shelves of one call are all [lasting](Shelf::is_lasting), or none is.
pub trait Backend: Send {
    /// The address, without a user or a password.
    fn name(&self) -> String;

    fn read(&mut self, shelves: &[Shelf], keys: Keys<'_>) -> Result<Found, StoreError>;

    /// `records` is not empty, and no two have the same shelf and key.
    fn write(&mut self, condition: Condition<'_>, records: &[Put]) -> Result<Written, StoreError>;

    /// Removes the records that were written at least `age` ago, or whatever their time if there is no `age`.
    fn remove(&mut self, shelf: &Shelf, keys: Keys<'_>, age: Option<Duration>) -> Result<(), StoreError>;
}
