//! The routes, who may use them, and a server to carry them.

mod access;
mod actor;
mod api;
mod assets;
mod body;
mod console;
#[cfg(feature = "durable")]
mod dead_letters;
mod edit;
#[cfg(feature = "fleet")]
mod fleet;
mod form;
mod handlers;
#[cfg(feature = "durable")]
mod named_store;
#[cfg(feature = "durable")]
mod pause;
mod refusal;
mod routes;
mod server;
mod setup;
mod site;
mod tasks;
mod unsent;
mod views;

pub use setup::{Http, HttpChoices};
pub use site::Subjects;
