//! The ops benchmark.

fn main() {}
