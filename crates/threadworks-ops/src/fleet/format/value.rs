//! What all stored values have in common.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::changes::Change;
use crate::settings::Uptake;

/// A value that is a record of the store. Each kind has a version of its own.
pub trait Stored: DeserializeOwned {
    const VERSION: u32 = 1;
}

impl Stored for Change {
    const VERSION: u32 = 2;
}

impl Stored for Uptake {}

pub fn encode<T: Stored + Serialize>(value: &T) -> Vec<u8> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        version: u32,
        #[serde(flatten)]
        value: &'a T,
    }
    serde_json::to_vec(&Versioned { version: T::VERSION, value }).expect("stored values are objects with text for keys")
}

/// The error completes the sentence "it cannot be read:".
pub fn decode<T: Stored>(bytes: &[u8]) -> Result<T, String> {
    match version_of(bytes)? {
        version if version == T::VERSION => parse(bytes),
        version => {
            Err(format!("it has version {version}, and this release of threadworks reads version {}", T::VERSION))
        }
    }
}

pub(super) fn version_of(bytes: &[u8]) -> Result<u32, String> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    // A value from `encode` begins with its version, which saves reading it twice.
    match bytes.strip_prefix(b"{\"version\":") {
        Some([digit @ b'1'..=b'9', b',', ..]) => Ok((digit - b'0').into()),
        _ if bytes.is_empty() => Err("it is empty or too large".to_owned()),
        _ => parse(bytes).map(|Header { version }| version),
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = str::from_utf8(bytes).map_err(|_| "it is damaged")?;
    // serde's own message could repeat a megabyte of the value.
    serde_json::from_str(text).map_err(|error| format!("it is damaged near byte {}", error.column()))
}
