//! The durable benchmark.

fn main() {}
