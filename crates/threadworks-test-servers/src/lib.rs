//! Real servers for tests and benchmarks, each on a free loopback port with a directory of its own.
//!
//! A server ends when it is dropped, and also if the process that started it is killed. Each derefs to a [`Server`],
//! which can kill, revive and freeze it. Everything here panics on failure, as a test should. `RedisServer` needs the
//! `redis` feature.
//!
//! The servers run only on Unix. The crate also compiles elsewhere, so that a suite can hold their tests as ignored ones.

#![forbid(unsafe_code)]

mod account;
mod certificates;
mod clock;
mod pgbouncer;
mod postgres;
mod proxy;
#[cfg(feature = "redis")]
mod redis;
mod server;

pub use certificates::Certificates;
pub use pgbouncer::PgBouncer;
pub use postgres::PostgresServer;
pub use proxy::{Conditions, Fault, Proxy};
pub use server::Server;

#[cfg(feature = "redis")]
pub use self::redis::RedisServer;

/// The password of every server.
pub const PASSWORD: &str = "open-sesame";
