//! The lines to paste into the config file.

use std::str::FromStr;

const LONGEST_NAME: usize = 200;

/// A pool's name, fit to be a TOML key.
#[derive(Clone, Debug)]
pub struct PoolName(String);

impl FromStr for PoolName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name.is_empty() || name.len() > LONGEST_NAME || name.chars().any(char::is_control) {
            return Err(format!("a pool's name has 1 to {LONGEST_NAME} bytes and no control characters"));
        }
        Ok(Self(name.to_owned()))
    }
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Sizes {
    pub core_threads: usize,
    pub max_threads: usize,
    pub queue_capacity: usize,
}

impl From<threadworks_sizing::Recommendation> for Sizes {
    fn from(sizes: threadworks_sizing::Recommendation) -> Self {
        Self { core_threads: sizes.core_threads, max_threads: sizes.max_threads, queue_capacity: sizes.queue_capacity }
    }
}

pub fn snippet(PoolName(name): &PoolName, sizes: Sizes) -> String {
    // The two sizes are equal. With `core_threads` in its table, a pool would not use a maximum that is raised later.
    let Sizes { max_threads: threads, queue_capacity, .. } = sizes;
    let bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    // Without control characters, a JSON string is a TOML string.
    let key = if bare { name.clone() } else { serde_json::Value::from(name.as_str()).to_string() };
    format!("[pools.{key}]\nthreads = {threads}\nqueue_capacity = {queue_capacity}")
}
