//! threadworks beside its peers.

fn main() {}
