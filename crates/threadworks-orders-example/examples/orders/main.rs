//! An order service that runs as several replicas beside PostgreSQL. Read `service.rs` first.

mod app;
mod database;
mod jobs;
mod order;
mod outside;
mod routes;
mod service;

fn main() -> anyhow::Result<()> {
    service::run()
}
