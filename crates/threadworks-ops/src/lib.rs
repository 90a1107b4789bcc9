//! Config file, metrics, alarms, admin API and console for threadworks pools.
//!
//! Everything runs inside your process, on a few threads of its own. It needs no async runtime and no other server.
//!
//! ```
//! use std::time::Duration;
//!
//! use threadworks::ThreadPool;
//! use threadworks_ops::{Alarm, Ops};
//!
//! let orders = ThreadPool::builder().name("orders").core_threads(2).max_threads(8).build()?;
//! # #[cfg(feature = "server")] {
//! let ops = Ops::builder()
//!     .pool(&orders)
//!     .alarm(Alarm::queue_wait(Duration::from_millis(500)))
//!     .listen("127.0.0.1:0")
//!     .start()?;
//! println!("console: http://{}/", ops.local_addr().unwrap());
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Keep the [`Ops`] alive for as long as the pools are to be watched. Every call of [`OpsBuilder`] is optional.
//!
//! | To | Use |
//! | --- | --- |
//! | Change settings without a restart | [`OpsBuilder::config_file`], [`Ops::apply_config`], [`OpsBuilder::environment`] |
//! | See the pools and change them in a browser | `OpsBuilder::listen` or `Ops::router`, with `OpsBuilder::token` |
//! | Give Prometheus the metrics | `GET /metrics` on that server, or the text of [`Ops::metrics`] |
//! | Hear of trouble | [`Alarm`], [`OpsBuilder::on_alarm`], and `Webhook` for chat services |
//! | Operate all replicas of a service as one | `OpsBuilder::fleet` |
//!
//! # The config file
//!
//! A pool's settings come from its code, then the config, the environment and the fleet, and the last one that sets a
//! key wins. An edit applies within two seconds. A broken or unknown key changes nothing, and is logged.
//!
//! ```toml
//! [pools.orders]
//! core_threads = 4
//! max_threads = 16
//! queue_capacity = 500
//! keep_alive = "30s"
//! rejection = "abort"
//!
//! [pools.orders.alarms.queue_wait]
//! threshold = "500ms"
//! ```
//!
//! The file `pools.sample.toml` in this package shows every key, and its folder `monitoring` has alert rules and a
//! Grafana dashboard.
//!
//! # Features
//!
//! | Feature | Adds | Default |
//! | --- | --- | --- |
//! | `server` | the console, the API and `/metrics` over HTTP | yes |
//! | `webhooks` | notices to chat services and other receivers | yes |
//! | `config-url` | a config that is polled from a URL | yes |
//! | `durable` | `Ops::register_store`, for a `threadworks-durable` store | no |
//! | `prometheus-client` | `Ops::collector`, for a registry of that crate | no |
//! | `fleet-sqlite`, `fleet-redis`, `fleet-postgres` | `OpsBuilder::fleet`, which operates all replicas as one | no |
//!
//! With no features you still have the config file, the environment, callbacks, the change log and [`Ops::metrics`].

#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module imports only from those listed after it:
// builder, store, ops, http, fleet, control, follow, monitor, metrics, describe, status, reconcile, store_health,
// alarms, registry, entry, jobs, notify, config, changes, request, history, alarm, job_stats, settings, api,
// thread_state, client, identity, time, stamp, background, error, secret, spelling.
mod alarm;
mod alarms;
#[doc(hidden)]
pub mod api;
mod background;
mod builder;
mod changes;
#[cfg(any(feature = "webhooks", feature = "config-url"))]
mod client;
mod config;
#[cfg(feature = "server")]
mod control;
#[cfg(any(feature = "server", feature = "fleet"))]
mod describe;
mod entry;
mod error;
#[cfg(feature = "fleet")]
mod fleet;
mod follow;
#[cfg(fuzzing)]
pub mod fuzzing;
mod history;
#[cfg(feature = "server")]
mod http;
mod identity;
mod job_stats;
mod jobs;
mod metrics;
mod monitor;
mod notify;
mod ops;
mod reconcile;
mod registry;
#[cfg(any(feature = "server", fuzzing))]
#[cfg_attr(not(feature = "server"), expect(dead_code, reason = "the fuzzer parses requests, and carries none out"))]
mod request;
#[cfg(any(feature = "server", feature = "webhooks", feature = "config-url"))]
mod secret;
mod settings;
mod spelling;
mod stamp;
mod status;
#[cfg(feature = "durable")]
mod store;
#[cfg(feature = "fleet")]
mod store_health;
mod thread_state;
mod time;

pub use alarm::{Alarm, AlarmKind, AlarmStatus, Notice};
pub use builder::OpsBuilder;
#[cfg(feature = "config-url")]
pub use config::ConfigUrl;
pub use config::{CheckedFile, check_file};
pub use error::{Error, FileError};
pub use job_stats::{JobOutcomes, JobQueueStats};
#[cfg(feature = "webhooks")]
pub use notify::{Announcement, Webhook};
pub use ops::{Ops, ShutdownSummary};
