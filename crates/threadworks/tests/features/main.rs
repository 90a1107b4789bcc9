//! What is built on top of the pool: task options, scopes, maps, schedules, futures and context.
#![cfg(not(threadworks_loom))]

mod cancel;
mod children;
mod context;
mod cut_short;
mod expiry;
mod groups;
mod idle;
mod keys;
mod map;
mod options;
mod rate;
mod rig;
mod run;
#[cfg(feature = "tokio")]
mod runtime;
mod schedule;
mod scope;
#[cfg(feature = "tower")]
mod service;
mod shedding;
#[cfg(feature = "tracing")]
mod spans;
mod start_order;
#[path = "../support/mod.rs"]
mod support;
mod task_set;
mod timer_options;
mod weights;
mod worker_local;
