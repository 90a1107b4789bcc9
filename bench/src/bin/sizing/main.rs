//! The sizing benchmark.

fn main() {}
