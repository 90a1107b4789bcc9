//! The program as a whole, its config, and a request that it refuses.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{Preview, Values};

#[derive(Debug, Serialize, Deserialize)]
pub struct Instance {
    pub service: String,
    pub instance: String,
    /// Tells this process from an earlier or a later one of the same name.
    pub process: String,
    pub fleet: Option<Store>,
    pub warnings: Vec<String>,
}

/// How the fleet's store is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Store {
    /// Without its password.
    pub address: String,
    pub up: bool,
    pub reached_at: Option<String>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Config {
    pub source: Option<&'static str>,
    pub path: Option<String>,
    pub url: Option<String>,
    pub loaded_at: Option<String>,
    pub error: Option<ConfigFault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigFault {
    pub line: Option<usize>,
    pub message: String,
}

/// What a check of a config has found.
#[derive(Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pools: Option<Vec<CheckedPool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ConfigFault>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckedPool {
    pub name: String,
    pub settings: Values,
    pub warnings: Vec<String>,
}

/// The answer to a request that is not carried out.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub error: String,
    /// The settings and other members of the body that are at fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// The values that are not as the request expected.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub current: Values,
    /// The same for each replica.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub current_on: BTreeMap<String, Values>,
    /// What the request would do now, if that is not what it confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// It stands for a 401 where the console asks.
    #[serde(skip_serializing_if = "Not::not")]
    pub needs_token: bool,
}
