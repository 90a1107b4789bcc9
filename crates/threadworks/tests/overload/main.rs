//! What the pool does with a full queue, a slow hook or a busy key.
#![cfg(not(threadworks_loom))]

mod bad_luck;
#[cfg(feature = "tracing")]
mod context;
mod exits;
mod finding;
mod nesting;
mod rig;
mod starting;
#[path = "../support/mod.rs"]
mod support;
mod unpolled;
mod waiters;
mod wakers;
