//! The routes, who may use them, and a server to carry them.

mod access;
mod actor;
mod assets;
mod body;
mod changes;
mod console;
#[cfg(feature = "durable")]
mod dead_letters;
mod fleet;
mod handlers;
#[cfg(feature = "durable")]
mod named_store;
mod path;
#[cfg(feature = "durable")]
mod pause;
mod reads;
mod refusal;
mod routes;
mod server;
mod setup;
mod site;
mod tasks;
mod unsent;
mod views;

pub use setup::{Http, HttpChoices};
