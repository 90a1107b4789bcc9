//! The ops crate as a program and its operators use it.

mod access;
mod alarms;
mod api;
mod change_log;
mod chat;
mod config;
mod fixture;
mod followed;
mod harm;
mod job_queues;
mod layers;
mod limits;
mod lone_changes;
mod metrics;
mod mistakes;
mod program;
mod proxy;
mod random_edits;
mod refusals;
mod sources;
