//! The ops crate as a program and its operators use it.

mod alarms;
mod api;
mod config;
mod console;
mod fixture;
mod metrics;
mod refusals;
