//! One replica at one moment, as it shows itself to the others.
//!
//! It is stored as lines of JSON: the snapshot, and then each pool's profile, in order of name. A profile is most of
//! the text and is the same on most replicas, so a reader can recognise its line without parsing it. The lines are one
//! LZ4 block, after their length in four bytes, least significant first.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::buckets::Buckets;
use super::value::{Stored, decode, encode};
use crate::api::{Activity, Setup, Values, Worker};
use crate::fleet::store::LARGEST_VALUE;
use crate::settings::{Override, Uptake};
use crate::spelling::{MOST_POOLS, check_name};
use crate::stamp::Stamp;

pub const MOST_REPLICAS: usize = 1000;
/// A replica is forgotten after this long without a snapshot.
pub const FORGOTTEN_AFTER: Duration = Duration::from_secs(300);

/// The most JSON in one snapshot, and in all that are read together.
const LARGEST_TEXT: usize = 8 << 20;
const MOST_TEXT: usize = 128 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Tells this process from another that has the same name.
    pub run: Stamp,
    pub console_url: Option<String>,
    /// The last change of the layer that the replica has acted on.
    pub last_change: u64,
    /// The id of the last entry of its own log.
    #[serde(default)]
    pub last_own_change: u64,
    pub warnings: Vec<String>,
    pub pools: BTreeMap<String, PoolSnapshot>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PoolSnapshot {
    #[serde(skip, default = "placeholder")]
    pub profile: Arc<Profile>,
    pub activity: Activity,
    /// The waits that `activity.recent` covers.
    pub recent_waits: Buckets,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub long_tasks: Vec<Worker>,
}

/// Stands in until the pool's own line is read.
fn placeholder() -> Arc<Profile> {
    static EMPTY: LazyLock<Arc<Profile>> = LazyLock::new(Arc::default);
    Arc::clone(&EMPTY)
}

/// A pool's settings, and all that another replica needs in order to tell whether it could take a change.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub setup: Arc<Setup>,
    /// What each layer below the fleet's contributes, by the layer's name.
    pub layers: BTreeMap<String, Values>,
    pub by_hand: Vec<Override>,
    pub handler: Handler,
    /// For the changes that are in force on it, by id.
    #[serde(rename = "receipts")]
    pub uptake: BTreeMap<u64, Uptake>,
}

/// Whether a pool has the handler that `rejection = "custom"` needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Handler {
    Missing,
    #[default]
    #[serde(other)]
    Present,
}

impl Stored for Snapshot {}

impl Snapshot {
    pub fn encode(&self) -> Result<Vec<u8>, String> {
        let mut text = encode(self);
        for pool in self.pools.values() {
            text.push(b'\n');
            serde_json::to_writer(&mut text, &*pool.profile).map_err(|error| error.to_string())?;
        }
        let bytes = lz4_flex::compress_prepend_size(&text);
        if text.len() > LARGEST_TEXT || bytes.len() > LARGEST_VALUE {
            let (plain, compressed) = (LARGEST_TEXT >> 20, LARGEST_VALUE >> 20);
            return Err(format!("its snapshot is over {plain} MiB, or over {compressed} MiB when compressed"));
        }
        Ok(bytes)
    }
}

/// Reads many snapshots. Each distinct profile is parsed and held once.
#[derive(Default)]
pub struct Decoder {
    profiles: BTreeMap<String, Arc<Profile>>,
    text_read: usize,
}

impl Decoder {
    /// The error completes the sentence "it cannot be read:".
    pub fn decode(&mut self, bytes: &[u8]) -> Result<Snapshot, String> {
        let (length, block) = lz4_flex::block::uncompressed_size(bytes).map_err(|_| "it is empty or too large")?;
        if length > LARGEST_TEXT {
            return Err("it is damaged or too large".to_owned());
        }
        self.text_read += length;
        if self.text_read > MOST_TEXT {
            return Err(format!("the fleet's snapshots together are over {} MiB", MOST_TEXT >> 20));
        }
        let text = lz4_flex::decompress(block, length).ok().and_then(|text| String::from_utf8(text).ok());
        let text = text.ok_or("it is damaged")?;
        let mut lines = text.split('\n');
        let mut snapshot: Snapshot = decode(lines.next().unwrap_or_default().as_bytes())?;
        if snapshot.pools.len() > MOST_POOLS {
            return Err(format!("it has more than {MOST_POOLS} pools"));
        }
        for (name, pool) in &mut snapshot.pools {
            check_name("pool", name)?;
            pool.profile = self.profile(lines.next().unwrap_or_default())?;
        }
        // A page may make a link of it.
        snapshot.console_url.take_if(|url| !url.starts_with("http://") && !url.starts_with("https://"));
        Ok(snapshot)
    }

    fn profile(&mut self, line: &str) -> Result<Arc<Profile>, String> {
        if let Some(profile) = self.profiles.get(line) {
            return Ok(Arc::clone(profile));
        }
        let profile = Arc::new(serde_json::from_str(line).map_err(|_| "the settings of a pool are damaged")?);
        self.profiles.insert(line.to_owned(), Arc::clone(&profile));
        Ok(profile)
    }
}
