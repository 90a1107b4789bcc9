//! Finding the settings with which a server can lose acknowledged jobs.

use std::collections::BTreeMap;

use redis::{Cmd, FromRedisValue, InfoDict};

use super::client::QueueClient;
use crate::error::Error;

/// A phrase for each setting that falls short.
pub(super) fn weak_settings(client: &QueueClient) -> Result<Vec<String>, Error> {
    let settings = read_settings(client)?;
    if settings.is_empty() {
        let store = client.name();
        tracing::warn!(%store, "cannot tell whether {store} keeps its jobs: it allows neither CONFIG nor INFO");
    }
    let shortfall = |(setting, value): (&String, &String)| {
        let needed = match setting.as_str() {
            "appendonly" => "yes",
            "appendfsync" => "always",
            "no-appendfsync-on-rewrite" => "no",
            _ if value.starts_with("volatile-") => return None,
            _ => "noeviction",
        };
        (value != needed).then(|| format!("its {setting} is {value}, not {needed}"))
    };
    Ok(settings.iter().filter_map(shortfall).collect())
}

/// Managed servers often forbid `CONFIG`. `INFO` shows the two settings that matter most.
fn read_settings(client: &QueueClient) -> Result<BTreeMap<String, String>, Error> {
    let mut config = redis::cmd("CONFIG");
    config.arg(&["GET", "appendonly", "appendfsync", "no-appendfsync-on-rewrite", "maxmemory-policy"]);
    let mut settings: BTreeMap<String, String> = ask_if_allowed(client, &config)?.unwrap_or_default();
    if let Some(info) = ask_if_allowed::<InfoDict>(client, &redis::cmd("INFO"))? {
        if let Some(enabled) = info.get::<bool>("aof_enabled") {
            settings.insert("appendonly".to_owned(), if enabled { "yes" } else { "no" }.to_owned());
        }
        if let Some(policy) = info.get("maxmemory_policy") {
            settings.insert("maxmemory-policy".to_owned(), policy);
        }
    }
    Ok(settings)
}

/// A call that is not answered is an error, so that a bad network does not let a server pass unchecked.
fn ask_if_allowed<T: FromRedisValue>(client: &QueueClient, command: &Cmd) -> Result<Option<T>, Error> {
    match client.server.call_or_repeat(|connection| command.query(connection)) {
        Err(cause) if cause.is_io_error() => Err(client.explain(cause)),
        answer => Ok(answer.ok()),
    }
}
