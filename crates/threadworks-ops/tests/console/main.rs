//! The console in Chromium, and the routes behind its actions.

#![cfg(target_os = "linux")]

mod actions;
mod address;
mod browser;
mod charts;
mod driver;
#[allow(dead_code, reason = "the other suites use the rest")]
#[path = "../ops/fixture.rs"]
mod fixture;
mod fleet;
mod form;
mod looks;
mod network;
#[allow(dead_code, reason = "the other suites use the rest")]
#[path = "../ops/program.rs"]
mod program;
mod reverts;
mod routes;
mod rows;
mod stage;
mod token;
