//! Settings as a file has them, through serde.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{GivenSizes, Growth, Rejection, Settings, Shedding};
use crate::rate::Rate;

/// Writes "no limit" as an absent value, since TOML has no number as large as `usize::MAX`.
pub(super) fn write_limit<S: Serializer>(limit: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    Some(*limit).filter(|&limit| limit != usize::MAX).serialize(serializer)
}

pub(super) fn write_weight<S: Serializer>(limit: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    Some(*limit).filter(|&limit| limit != u64::MAX).serialize(serializer)
}

/// Reads a value that may be left out. It is written bare, and some formats would tell that from an `Option`.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// The fields are in the order in which they are written, for formats that have no names.
#[derive(Default, Deserialize)]
#[serde(rename = "Settings", default, deny_unknown_fields)]
struct Given {
    #[serde(deserialize_with = "given")]
    core_threads: Option<usize>,
    #[serde(deserialize_with = "given")]
    max_threads: Option<usize>,
    #[serde(deserialize_with = "given")]
    keep_alive: Option<Duration>,
    core_timeout: bool,
    #[serde(deserialize_with = "given")]
    queue_capacity: Option<usize>,
    #[serde(deserialize_with = "given")]
    growth: Option<Growth>,
    rejection: Rejection,
    timing: bool,
    group_threads: Option<usize>,
    group_queue_capacity: Option<usize>,
    rate_limit: Option<Rate>,
    weight_capacity: Option<u64>,
    group_weight_capacity: Option<u64>,
    shedding: Shedding,
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (given, defaults) = (Given::deserialize(deserializer)?, Self::default());
        let Given { core_threads, max_threads, growth, .. } = given;
        let settings = Self {
            keep_alive: given.keep_alive.unwrap_or(defaults.keep_alive),
            core_timeout: given.core_timeout,
            queue_capacity: given.queue_capacity.unwrap_or(defaults.queue_capacity),
            rejection: given.rejection,
            timing: given.timing,
            group_threads: given.group_threads.unwrap_or(usize::MAX),
            group_queue_capacity: given.group_queue_capacity.unwrap_or(usize::MAX),
            rate_limit: given.rate_limit,
            weight_capacity: given.weight_capacity.unwrap_or(u64::MAX),
            group_weight_capacity: given.group_weight_capacity.unwrap_or(u64::MAX),
            shedding: given.shedding,
            ..defaults
        };
        Ok(GivenSizes { threads: None, core_threads, max_threads, growth }.apply(defaults.max_threads, settings))
    }
}
